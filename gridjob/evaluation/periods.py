"""Sums by week or month, so that an evaluation reads only forecasts whose outcomes are new.

A period is kept under a hash of its forecasts and outcomes, and each of its rows under a hash of
all that went into the row. So nothing stale is ever found, and only what is not found is made
again: for a new major event day, say, one segment. Slots are added in time order, so the sums do
not depend on what had been kept.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
from gridjob.evaluation.forecasts import ForecastReader
from gridjob.evaluation.hashes import mixed
from gridjob.evaluation.record import Closed, TrackRecord
from gridjob.evaluation.segments import NO_WORK, OF_ANY_FEEDER, ORDINARY
from gridjob.evaluation.sums import WIDTH, Sums

# Up to so many forecasts for a horizon, every score is kept for the AUC.
EXACT_UP_TO = 200_000


class _Addition(NamedTuple):
    """A slot that some rows of a period's sums still lack."""

    sums: Sums
    place: int  # in its period
    number: int  # among the closed slots
    rows: Mask


class Periods:
    """One horizon's sums, brought up to date for one evaluation after another."""

    def __init__(self, stored: Mapping[int, bytes], forecasts: ForecastReader) -> None:
        self._stored, self._forecasts = stored, forecasts
        self.sums: dict[int, Sums] = {}  # by hash, oldest first
        self.changed: set[int] = set()  # the hashes of those that differ from the stored ones
        self.running: Floats = np.zeros((1, 0, WIDTH))  # the totals before each period
        self._wholes: list[int] = []  # for each period, one hash of all its rows

    def update(self, record: TrackRecord, closed: Closed) -> None:
        exact = bool(record.history.n_in_service[closed.slots].sum() <= EXACT_UP_TO)
        row_hashes = _row_hashes(record, closed)
        slot_hashes = mixed(row_hashes[0], exact)  # the first row holds every forecast
        in_order = slot_hashes + (2 * np.arange(len(row_hashes)) + 1) @ row_hashes
        periods = record.history.periods(closed.horizon_days)
        edges = np.flatnonzero(np.diff(periods[closed.slots], prepend=-1, append=-1))
        keys, wholes = np.add.reduceat([slot_hashes, in_order], edges[:-1], axis=1).tolist()

        earlier, standing = self.sums, set(self._wholes)
        self.sums, to_add = {}, []
        for key, whole, (start, end) in zip(keys, wholes, pairwise(edges.tolist()), strict=True):
            if whole in standing:
                self.sums[key] = earlier[key]
                continue
            begun = self._begun(earlier, slot_hashes[start:end]) or Sums.empty(exact=exact)
            sums, found = begun.carried_over(row_hashes[:, start:end])
            self.sums[key], done = sums, begun.has_forecasts.shape[1]
            for place in range(done if found.all() else 0, end - start):
                to_add.append(_Addition(sums, place, start + place, ~found | (place >= done)))
                self.changed.add(key)
        self._add(record, closed, to_add)

        if self.running.shape[1] != len(row_hashes):
            self.running = np.zeros((len(np.unique(periods)) + 1, len(row_hashes), WIDTH))
        is_same = [old == new for old, new in zip(self._wholes, wholes, strict=False)]
        for number in range([*is_same, False].index(False), len(keys)):
            np.add(self.running[number], self.sums[keys[number]].totals, self.running[number + 1])
        self._wholes = wholes

    def _add(self, record: TrackRecord, closed: Closed, to_add: list[_Addition]) -> None:
        layout, slots = record.layout, [int(closed.slots[own.number]) for own in to_add]
        forecasts = self._forecasts.each(closed.horizon_days, slots, closed.slots.max(initial=-1))
        for (sums, place, number, rows), own in zip(to_add, forecasts, strict=True):
            feeders = np.logical_or.reduce(layout.segments.members[layout.row_segments[rows]])
            judged = record.judge(closed, number, own, feeders)
            sums.add(place, judged, rows, len(layout.segments.names))

    def _begun(self, earlier: dict[int, Sums], slot_hashes: Ints) -> Sums | None:
        """The sums of as many of a period's first slots as can be found."""
        for key in reversed(slot_hashes.cumsum().tolist()):
            if key in earlier:
                return earlier[key]
            if key in self._stored:
                return Sums.from_bytes(self._stored[key])
        return None


def _row_hashes(record: TrackRecord, closed: Closed) -> Ints:
    """By row and slot. Their sum over any slots changes with all that those add to the row."""
    layout = record.layout
    hashed = layout.hashes.take(closed.slots, axis=1)
    for segment, own in (ORDINARY, closed.ordinary_hashes), (NO_WORK, closed.work_hashes):
        hashed[layout.row_segments == OF_ANY_FEEDER.index(segment)] += own
    return hashed * (closed.hashes | 1)
