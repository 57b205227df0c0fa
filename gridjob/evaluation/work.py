"""Which forecasts work followed. A fault that it prevented makes a good forecast look too high."""

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.evaluation.events import Events
from gridjob.evaluation.hashes import hashes
from gridjob.settings import Settings
from gridjob.states.clock import column_ticks, local_days
from gridjob.states.columns import places

# Work so soon after a fault is its repair. Counting it would take the faults out of the segment.
_RESTORATION_DAYS = 3


class WorkLog:
    """Jobs and inspections by feeder and time, beside a log of faults in that same order."""

    def __init__(
        self, work: pl.DataFrame, ids: pl.Series, faults: Events, days: Ints, settings: Settings
    ) -> None:
        """`work` has feeder_id, worked_at and known. `days` are the faults' local days."""
        work = work.with_columns(place=places(work["feeder_id"], ids)).sort("place", "worked_at")
        feeders, at = work["place"].cast(pl.Int64).to_numpy(), column_ticks(work["worked_at"])
        self.events = Events.of(feeders, at, hashes(work.select("feeder_id", "worked_at")))
        self._known_from, self._fault_feeders = work["known"].to_numpy(), faults.feeders

        # By local days: work recorded by its date alone would seem to precede that day's fault.
        worked = (feeders << 32) + local_days(work["worked_at"], settings)
        fault_days = (faults.feeders << 32) + days
        self._repaired = fault_days.searchsorted([worked - _RESTORATION_DAYS, worked + 1])

        times = np.sort(faults.at)
        # Odd for a fault's own time, and even for a time between two faults.
        work_keys, fault_keys = (
            (own.feeders << 32) + times.searchsorted(own.at) + times.searchsorted(own.at, "right")
            for own in (self.events, faults)
        )
        self._until_fault = work_keys.searchsorted(fault_keys, "right")
        self._before_fault = work_keys.searchsorted(fault_keys)

    def preventive(self, now: int, is_fault_known: Mask) -> Mask:
        """The rows that were known, and were not the repair of a known fault."""
        first, end = np.append(0, is_fault_known.cumsum())[self._repaired]
        return (self._known_from <= now) & (first == end)

    def around(self, faults: Ints, chosen: Mask) -> Ints:
        """For each fault, its feeder's last chosen row up to then and first from then on, or -1."""
        rows, count = np.append(np.flatnonzero(chosen), -1), np.append(0, chosen.cumsum())
        near = rows[[count[self._until_fault[faults]] - 1, count[self._before_fault[faults]]]]
        is_own = np.append(self.events.feeders, -1)[near] == self._fault_feeders[faults]
        return np.where(is_own, near, -1)
