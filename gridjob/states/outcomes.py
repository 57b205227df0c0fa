"""What happened after a forecast: the labels for training and comparison."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FEEDER
from gridjob.settings import Settings
from gridjob.states.clock import DAY, LATEST, column_ticks
from gridjob.states.columns import places
from gridjob.states.faults import counted_faults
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
