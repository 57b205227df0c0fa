"""Sums by week or month, so that an evaluation reads only forecasts whose outcomes are new.

Each is kept under a hash of all that went into it, so a stale one is never found and a lost one is
made again. Slots are added in time order, so the sums do not depend on what had been kept.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.evaluation.forecasts import ForecastReader
from gridjob.evaluation.hashes import hash_of, mixed, sum_before
from gridjob.evaluation.record import Closed, TrackRecord
from gridjob.evaluation.sums import WIDTH, Sums

# Up to so many forecasts for a horizon, every score is kept for the AUC.
EXACT_UP_TO = 200_000


class Periods:
    """One horizon's sums, brought up to date for one evaluation after another."""

    def __init__(self, stored: Mapping[int, bytes], forecasts: ForecastReader) -> None:
        self._stored, self._forecasts = stored, forecasts
        self.sums: dict[int, Sums] = {}  # by hash, oldest first
        self.running: Floats = np.zeros((1, 0, WIDTH))  # the totals before each period

    def update(self, record: TrackRecord, closed: Closed) -> None:
        exact = bool(record.history.n_in_service[closed.slots].sum() <= EXACT_UP_TO)
        slot_hashes = _slot_hashes(record, closed, exact)
        periods = record.history.periods(closed.horizon_days)
        edges = np.flatnonzero(np.diff(periods[closed.slots], prepend=-1, append=-1))
        keys = np.add.reduceat(slot_hashes, edges[:-1]).tolist()
        earlier, self.sums = self.sums, {}
        n_same = sum(np.cumprod([old == new for old, new in zip(earlier, keys, strict=False)]))

        to_add: list[tuple[int, Sums]] = []
        for key, (start, end) in zip(keys, pairwise(edges.tolist()), strict=True):
            if not (sums := earlier.get(key)):
                done, sums = self._begun(earlier, slot_hashes[start:end])
                sums = sums or Sums.empty(len(record.rows), exact=exact)
                to_add += [(number, sums) for number in range(start + done, end)]
            self.sums[key] = sums
        slots = [int(closed.slots[number]) for number, _ in to_add]
        forecasts = self._forecasts.each(closed.horizon_days, slots, closed.slots.max(initial=-1))
        for (number, sums), own in zip(to_add, forecasts, strict=True):
            sums.add(record.judge(closed, number, own), len(record.segments.names))

        if self.running.shape[1] != len(record.rows):
            self.running = np.zeros((len(np.unique(periods)) + 1, len(record.rows), WIDTH))
        for number in range(n_same, len(keys)):
            np.add(self.running[number], self.sums[keys[number]].totals, self.running[number + 1])

    def _begun(self, earlier: dict[int, Sums], slot_hashes: Ints) -> tuple[int, Sums | None]:
        """The sums of as many of a period's first slots as can be found, and their number."""
        for done, key in reversed(list(enumerate(slot_hashes.cumsum().tolist(), 1))):
            if key in earlier:
                return done, earlier[key]
            if key in self._stored:
                return done, Sums.from_bytes(self._stored[key])
        return 0, None


def _slot_hashes(record: TrackRecord, closed: Closed, exact: bool) -> Ints:
    """Of all that goes into each slot's sums."""
    history = record.history
    # A feeder that enters service leaves the sums of earlier slots as they are.
    feeders = sum_before(history.listed_from, record.segments.hashes, history.at[closed.slots] + 1)
    return mixed(closed.hashes, feeders, hash_of(record.rows, exact))
