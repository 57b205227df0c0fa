"""Counting the feeder-days with a fault: one fault seen by thirty forecasts is still one."""

import numpy as np

from gridjob.arrays import Ints, Mask
from gridjob.evaluation.published import PublishedSlots
from gridjob.evaluation.record import Closed, TrackRecord
from gridjob.evaluation.segments import NO_WORK, OF_ANY_FEEDER, ORDINARY
from gridjob.learning.kernels import kernel
from gridjob.states.clock import DAY


class FaultDays:
    """For one horizon of a history."""

    def __init__(self, history: PublishedSlots, horizon_days: int) -> None:
        at, horizon, faults = history.at, horizon_days * DAY, history.faults
        # The range of slots within whose horizon each fault, or each job, lies.
        last = np.minimum(faults.at, history.listed_until[faults.feeders] - horizon)
        self._first, self._end = at.searchsorted([faults.at - horizon, last], "right")
        worked = history.work.events.at
        self._work_first = np.append(at.searchsorted(worked - horizon, "right"), len(at))
        self._work_end = np.append(at.searchsorted(worked, "right"), 0)

    def count(self, record: TrackRecord, closed: Closed, segments: Ints, covered: Mask) -> Ints:
        """For each row, from the number of its segment and the closed slots that it covers."""
        history, n_slots = record.history, closed.slots.max(initial=-1) + 1
        faults = np.flatnonzero(record.is_fault & (self._first < np.minimum(self._end, n_slots)))
        first, end = self._first[faults], np.minimum(self._end[faults], n_slots)
        # A forecast that no work followed lies wholly between the work before and after the fault.
        before, after = history.work.around(faults, record.is_work)
        between = (
            np.maximum(first, self._work_end[before]),
            np.minimum(end, self._work_first[after]),
        )
        ranges = np.array([(first, end), (first, end * record.is_ordinary[faults]), between])
        kinds = np.zeros(len(record.layout.segments.names), np.int64)
        kinds[[OF_ANY_FEEDER.index(ORDINARY), OF_ANY_FEEDER.index(NO_WORK)]] = 1, 2
        closed_before = closed.slots.searchsorted(np.arange(len(history.at) + 1))
        starts = history.faults.feeders[faults].searchsorted(np.arange(len(record.areas) + 1))

        # Most models cover the same slots, so their rows are counted once.
        keys = list(zip(segments.tolist(), map(bytes, np.packbits(covered, axis=1)), strict=True))
        same = {key: row for row, key in enumerate(keys)}
        rows = np.array([same[key] for key in keys])
        counts = np.zeros(len(segments), np.int64)
        _count(
            counts,
            np.unique(rows),
            kinds[segments],
            record.layout.segments.members[segments],
            covered,
            closed.is_known,
            record.areas,
            starts,
            history.log.day[faults],
            closed_before[ranges],
            np.zeros(len(closed.slots) + 1, np.int64),
        )
        return counts[rows]


@kernel
def _count(
    counts: Ints,
    rows: Ints,
    kinds: Ints,
    members: Mask,
    covered: Mask,
    is_known: Mask,
    areas: Ints,
    starts: Ints,
    days: Ints,
    ranges: Ints,
    next_covered: Ints,
) -> None:
    """A fault counts if its range holds a slot that the row covers and that was known there."""
    n_slots = covered.shape[1]
    next_covered[n_slots] = n_slots
    for row in rows:
        for slot in range(n_slots - 1, -1, -1):
            next_covered[slot] = slot if covered[row, slot] else next_covered[slot + 1]
        first, end, count = ranges[kinds[row], 0], ranges[kinds[row], 1], 0
        for feeder in range(len(areas)):
            if not members[row, feeder]:
                continue
            counted_day = -(2**62)
            for fault in range(starts[feeder], starts[feeder + 1]):
                slot = next_covered[first[fault]]
                while slot < end[fault] and not is_known[areas[feeder], slot]:
                    slot = next_covered[slot + 1]
                if slot < end[fault] and days[fault] != counted_day:
                    counted_day = days[fault]
                    count += 1
        counts[row] = count
