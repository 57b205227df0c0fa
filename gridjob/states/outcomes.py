"""What happened after a forecast: the labels for training, comparison and evaluation."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FAULT, FEEDER
from gridjob.settings import Settings
from gridjob.states.clock import DAY, LATEST, column_ticks
from gridjob.states.columns import places
from gridjob.states.faults import counted_faults
from gridjob.states.health import coverage
from gridjob.states.records import Records


class FaultsAhead(NamedTuple):
    """For each feeder and horizon, its range of rows in Labels.faults."""

    low: Ints
    high: Ints

    @property
    def faulted(self) -> Mask:
        return self.high > self.low

    def total(self, amounts: Floats | Mask) -> Floats:
        """`amounts` has one for each fault row."""
        running = np.append(0.0, np.cumsum(amounts))
        return running[self.high] - running[self.low]


class Labels:
    """The counted faults in the records, ready to be asked about many horizons."""

    def __init__(self, records: Records, settings: Settings) -> None:
        self.faults = counted_faults(records, settings)
        self.feeder_ids = records.tables[FEEDER.name]["feeder_id"].sort()
        self._at = column_ticks(self.faults["occurred_at"])
        self._times = np.sort(self._at)
        self._keys = self._key(places(self.faults["feeder_id"], self.feeder_ids), self._at)

    def _key(self, feeders: NDArray[np.integer], at: Ints | int) -> Ints:
        """One number that sorts by feeder and then by time."""
        return feeders.astype(np.int64) * (len(self._times) + 1) + self._times.searchsorted(at)

    def ahead(self, feeders: NDArray[np.integer], now: Ints | int, days: Ints | int) -> FaultsAhead:
        """The rows with now <= occurred_at < now + days. `feeders` are places in `feeder_ids`."""
        low, high = (self._key(feeders, at) for at in (now, now + days * DAY))
        return FaultsAhead(self._keys.searchsorted(low), self._keys.searchsorted(high))

    def first_at(self, ahead: FaultsAhead) -> Ints:
        return np.where(ahead.faulted, np.append(self._at, LATEST)[ahead.low], LATEST)


def outcomes(windows: pl.DataFrame, records: Records, settings: Settings) -> pl.DataFrame:
    """`windows` (feeder_id, as_of, horizon_days, any others) in the same order, with outcomes.

    `faulted` says whether any counted row lies in the horizon, and `n_faults` counts the merged
    faults that start there. `faulted_ordinary` and `n_faults_ordinary` leave out major event days.
    All four are null where the horizon is still open at `records.as_of`, or the fault feed does
    not cover all of it in the feeder's district.
    """
    labels = Labels(records, settings)
    feeders = places(windows["feeder_id"].cast(pl.String), labels.feeder_ids)
    now, days = column_ticks(windows["as_of"]), windows["horizon_days"].cast(pl.Int64).to_numpy()
    ahead = labels.ahead(feeders, now, days)
    known = pl.Series(coverage(records, FAULT, settings).knows(feeders, now, now + days * DAY))

    def count(chosen: Mask) -> pl.Expr:
        return pl.when(known).then(pl.Series(ahead.total(chosen)).cast(pl.Int32))

    starts, major = (labels.faults[name].to_numpy() for name in ("starts_fault", "is_major"))
    return windows.with_columns(
        faulted=pl.when(known).then(pl.Series(ahead.faulted)),
        n_faults=count(starts),
        faulted_ordinary=count(~major) > 0,
        n_faults_ordinary=count(starts & ~major),
    )
