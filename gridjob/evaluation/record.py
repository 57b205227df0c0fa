"""The track record as it stood at one slot: which horizons had closed, and with what outcomes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridjob.arrays import Ints, Mask
from gridjob.evaluation.forecasts import Forecasts
from gridjob.evaluation.hashes import digest, hash_of, mixed
from gridjob.evaluation.published import Layout, PublishedSlots
from gridjob.evaluation.segments import NO_WORK, OF_ANY_FEEDER
from gridjob.evaluation.sums import Judged
from gridjob.states.clock import DAY
from gridjob.states.columns import places


@dataclass(frozen=True)
class Closed:
    """The slots that can be judged for one horizon, oldest first."""

    horizon_days: int
    slots: Ints
    is_known: Mask  # by area and slot: whether the fault feed covered the horizon
    hashes: Ints  # of each slot's forecasts and outcomes
    # Of what only one segment depends on:
    ordinary_hashes: Ints
    work_hashes: Ints


class TrackRecord:
    """What was known at one slot of a history."""

    def __init__(self, history: PublishedSlots, slot: int, earlier: Self | None = None) -> None:
        """An `earlier` record saves working out the same segments again."""
        self.history, self.slot = history, slot
        now = int(history.at[slot])
        self.layout: Layout = history.layout(slot, earlier.layout if earlier else None)

        known = history.log.known_at(now)
        self.is_fault, self.is_ordinary = np.zeros((2, len(history.log.at)), bool)
        self.is_fault[known.rows], self.is_ordinary[known.rows] = True, ~known.is_major
        self.is_work = history.work.preventive(now, self.is_fault)
        self._faults = history.faults.only(self.is_fault)
        self._ordinary = history.faults.only(self.is_ordinary)
        self._work = history.work.events.only(self.is_work)

        # Area 0 is all of the grid but the districts with gaps of their own, which follow it.
        coverage = history.health.at(history.as_of(slot))
        names = sorted({gap.area for gap in coverage.gaps if gap.area is not None})
        self.areas = np.zeros(len(coverage.areas), np.int64)
        if names:
            self.areas += places(coverage.areas, names) + 1
        self._coverages = [coverage, *map(coverage.in_area, names)]
        self._area_hashes = np.array([0, *map(hash_of, names)])
        self._has_feeders = np.bincount(self.areas, history.listed_from <= now, len(names) + 1) > 0
        self.closed = [self._closed(days) for days, has in history.horizons.items() if has[slot]]

    def _closed(self, days: int) -> Closed:
        history = self.history
        slots = history.ended(days, self.slot)
        starts = history.at[slots]
        ends, no_area = starts + days * DAY, np.full(len(slots), -1)
        is_known = np.array([own.knows(no_area, starts, ends) for own in self._coverages])
        kept = is_known[self._has_feeders].any(axis=0)
        slots, starts, ends = slots[kept], starts[kept], ends[kept]
        is_known = is_known.compress(kept, axis=1)
        faults, ordinary, work = (
            own.hash_within(starts, ends) for own in (self._faults, self._ordinary, self._work)
        )
        unjudged = self._area_hashes @ ~is_known + history.deleted_hashes(ends)
        hashed = mixed(history.hashes[slots] + days, faults, unjudged)
        return Closed(days, slots, is_known, hashed, ordinary, work)

    def digest(self) -> str:
        """Changes when the judged forecasts or their outcomes do."""
        hindsight = self.history.hindsight
        parts = (
            (c.horizon_days, c.hashes, c.ordinary_hashes, c.work_hashes, hindsight[c.slots])
            for c in self.closed
        )
        return digest(*(item for part in parts for item in part))

    def judge(self, closed: Closed, number: int, forecasts: Forecasts, wanted: Mask) -> Judged:
        """The `wanted` feeders' forecasts in one of the closed slots, if their outcome is known."""
        slot, size = closed.slots[number], len(wanted)
        start = self.history.at[slot]
        end = start + closed.horizon_days * DAY
        # Once a feeder has left the register, nothing says whether it faulted.
        is_listed = (self.history.listed_from <= start) & (end <= self.history.listed_until)
        is_judged = wanted & is_listed & closed.is_known[self.areas, number]
        kept = np.flatnonzero(is_judged[forecasts.feeders])
        feeders = forecasts.feeders[kept]
        faulted, ordinary, is_followed = (
            own.befell(size, start, end)[feeders]
            for own in (self._faults, self._ordinary, self._work)
        )
        segments = (
            self.history.segments[[slot]].repeat(len(feeders), axis=0),
            np.where(is_followed, -1, OF_ANY_FEEDER.index(NO_WORK)),
            self.layout.segments.numbers.take(feeders, axis=0),
        )
        return Judged(
            forecasts.probabilities.take(kept, axis=1).astype(float),
            forecasts.ordinary_share[kept].astype(float),
            faulted,
            ordinary,
            np.column_stack(segments),
        )
