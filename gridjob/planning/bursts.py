"""A feeder's burst of alarms, and how the grid's earlier bursts like it ended."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.inputs import ALARM, FAULT
from gridjob.settings import Settings
from gridjob.states.clock import DAY, column_ticks, ticks
from gridjob.states.columns import places
from gridjob.states.health import coverage
from gridjob.states.outcomes import Labels
from gridjob.states.records import Records

LOOKBACK = timedelta(days=3 * 365)
_WINDOWS = (1, 3, 7)  # in days
RECENT = timedelta(days=max(_WINDOWS))
_FEWEST = 10  # like bursts, for a share to be worth stating


@dataclass(frozen=True)
class Burst:
    n_alarms: int
    within_days: int
    with_fault: bool  # whether the feeder had a fault in those days
    n_like: int
    n_followed_by_fault: int
    share_followed: float | None  # None: too few to tell
    median_days_to_fault: float | None


def burst(
    feeder_id: str, alarms: pl.DataFrame, records: Records, settings: Settings, horizon_days: int
) -> Burst | None:
    """None without a recent alarm. `alarms` has feeder_id and occurred_at, for the whole grid.

    A like burst is a moment at which a feeder reached as many alarms in as many days, also with or
    without a fault among them. It counts if its whole horizon is on record. A feeder's next one
    counts only after that horizon, so that no fault is credited twice.
    """
    labels, now = Labels(records, settings), ticks(records.as_of)
    feeder, at = _by_feeder_and_time(alarms, labels.feeder_ids)
    is_own = (labels.feeder_ids == feeder_id).to_numpy()[feeder]

    counts = {days: int((at[is_own] >= now - days * DAY).sum()) for days in _WINDOWS}
    days = max(_WINDOWS, key=lambda days: min(counts[days], 2))  # the shortest to hold several
    if not (n_alarms := counts[days]):
        return None
    with_fault = bool(labels.ahead(feeder[is_own][:1], now - days * DAY, days).faulted[0])

    is_real = ~coverage(records, ALARM, settings).hides(feeder, at)
    feeder, at = feeder[is_real], at[is_real]
    last = np.arange(n_alarms - 1, len(at))
    first = last - (n_alarms - 1)
    last = last[(feeder[first] == feeder[last]) & (at[last] - at[first] <= days * DAY)]
    # An alarm at the very time of a fault is part of it, and foretells nothing.
    feeder, at = feeder[last], at[last] + 1
    is_like = labels.ahead(feeder, at - days * DAY, days).faulted == with_fault
    is_like &= coverage(records, FAULT, settings).knows(feeder, at, at + horizon_days * DAY)
    feeder, at = feeder[is_like], at[is_like]
    apart = _apart(feeder, at, max(days, horizon_days) * DAY)
    ahead = labels.ahead(feeder[apart], at[apart], horizon_days)
    waits = (labels.first_at(ahead) - at[apart])[ahead.faulted] / DAY
    is_enough = len(apart) >= _FEWEST
    return Burst(
        n_alarms,
        days,
        with_fault,
        len(apart),
        len(waits),
        len(waits) / len(apart) if is_enough else None,
        float(np.median(waits)) if is_enough and len(waits) else None,
    )


def _by_feeder_and_time(alarms: pl.DataFrame, feeder_ids: pl.Series) -> tuple[Ints, Ints]:
    """Those of known feeders. Sorted as numbers, which take far less room than ids."""
    feeder, at = places(alarms["feeder_id"], feeder_ids), column_ticks(alarms["occurred_at"])
    order = np.lexsort((at, feeder))[np.count_nonzero(feeder < 0) :]
    return feeder[order].astype(np.int64), at[order]


def _apart(feeder: Ints, at: Ints, gap: int) -> Ints:
    """The rows that come more than `gap` after their feeder's last chosen row."""
    chosen, previous, free_from = [], -1, 0
    # Through memoryviews, since lists of millions of numbers would take five times the room.
    for row, (own, time) in enumerate(zip(feeder.data, at.data, strict=True)):
        if own != previous or time > free_from:
            chosen.append(row)
            previous, free_from = own, time + gap
    return np.array(chosen, np.int64)
