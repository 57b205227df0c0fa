"""Forecasts and their outcomes as sums, which add up over slots."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
from gridjob.evaluation import scores
from gridjob.evaluation.scores import Scores
from gridjob.evaluation.segments import ALL, OF_ANY_FEEDER, ORDINARY
from gridjob.learning.kernels import kernel
from gridjob.members import MEMBER_COLUMNS

MODELS = {
    "published": "probability",
    **{column.removeprefix("p_"): column for column in MEMBER_COLUMNS},
    "occ_raw": "occ_raw",
    "gmm_raw": "gmm_raw",
}
IN_DETAIL = ("published", "history")  # the others have segment `all` only

TOP_SHARES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75])
# Steps of 1, 2, 5, because most forecasts of a rare event are small.
_RARE = [0, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05]
BIN_EDGES = np.array([*_RARE, *np.arange(1, 11) / 10])
# Each reliability bin is split into narrow cells, on which the calibration line is fitted.
_LOG_ODDS = np.setdiff1d(np.union1d(np.arange(-16, 17), np.arange(-8, 3, 1 / 8)), [0])
CELL_STARTS = np.union1d(BIN_EDGES[:-1], 1 / (1 + np.exp(-_LOG_ODDS)))
TINY = float(np.finfo(float).eps)  # a raw score of 0 or 1 would have an infinite loss

_HISTORY = list(MODELS).index("history")
_PLACE = 2**32 - 1

# Where each sum lies in a row of totals. The last three have a place for each cell.
SQUARED_ERROR, LOSS, PAIRED_LOSS, HISTORY_LOSS, PROBABILITY, CAPTURED = range(6)
FORECASTS, FAULTS, EXPECTED, WIDTH = (
    CAPTURED + len(TOP_SHARES) + part * len(CELL_STARTS) for part in range(4)
)

Row = tuple[str, str]  # model and segment


def report_rows(segments: Sequence[str]) -> list[Row]:
    return [
        (model, name) for model in MODELS for name in (segments if model in IN_DETAIL else [ALL])
    ]


class Judged(NamedTuple):
    """The forecasts of one slot and horizon whose outcome is known."""

    probabilities: Floats  # by model and forecast, or NaN
    ordinary_share: Floats  # of the expected faults
    faulted: Mask
    faulted_ordinary: Mask
    segments: Ints  # by forecast: the numbers of its segments, or -1


@dataclass
class Sums:
    """Of one horizon, over any number of slots."""

    hashes: Ints  # of all that went into each row
    totals: Floats  # by row and place
    has_forecasts: Mask  # by row and slot
    scores: Scores

    @classmethod
    def empty(cls, *, exact: bool) -> Self:
        no_scores = scores.empty(len(MODELS), exact=exact)
        return cls(np.zeros(0, np.int64), np.zeros((0, WIDTH)), np.zeros((0, 0), bool), no_scores)

    def carried_over(self, hashes: Ints) -> tuple[Self, Mask]:
        """New sums for `hashes`, by row and slot, and which rows could be taken from these.

        Those rows hold the first slots. All else is zero.
        """
        done = self.has_forecasts.shape[1]
        places = {hashed: place for place, hashed in enumerate(self.hashes.tolist())}
        old = np.array([places.get(own, -1) for own in hashes[:, :done].sum(axis=1).tolist()])
        found = old >= 0
        totals, has_forecasts = np.zeros((len(old), WIDTH)), np.zeros(hashes.shape, bool)
        totals[found] = self.totals[old[found]]
        has_forecasts[found, :done] = self.has_forecasts[old[found]]
        return type(self)(hashes.sum(axis=1), totals, has_forecasts, self.scores), found

    def add(self, number: int, slot: Judged, rows: Mask, n_segments: int) -> None:
        """Add the slot with that number to some of the rows."""
        history, ordinary = slot.probabilities[_HISTORY], OF_ANY_FEEDER.index(ORDINARY)
        only_all = np.zeros((len(history), 1), np.int64)

        def without_storms(p: Floats) -> Floats:
            return np.where(np.isnan(p), np.nan, 1 - (1 - p) ** slot.ordinary_share)

        if rows[0]:
            self.scores = scores.added(self.scores, slot.probabilities, slot.faulted)
        own = slice(0)
        for model, p in zip(MODELS, slot.probabilities, strict=True):
            own = slice(own.stop, own.stop + (n_segments if model in IN_DETAIL else 1))
            totals, wanted, has = self.totals[own], rows[own], self.has_forecasts[own, number]
            if model not in IN_DETAIL:
                if wanted[0]:
                    has |= add_forecasts(totals, p, history, slot.faulted, only_all)
                continue
            if wanted[ordinary]:
                calm = without_storms(p), without_storms(history), slot.faulted_ordinary
                has |= add_forecasts(totals, *calm, only_all + ordinary)
            if wanted.sum() > wanted[ordinary]:
                segments = np.where(wanted[slot.segments], slot.segments, -1)
                has |= add_forecasts(totals, p, history, slot.faulted, segments)

    def __bytes__(self) -> bytes:
        content = io.BytesIO()
        for field in fields(self):
            np.save(content, getattr(self, field.name))
        return zlib.compress(content.getvalue(), level=1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = io.BytesIO(zlib.decompress(content))
        return cls(*(np.load(arrays) for _ in fields(cls)))


def add_forecasts(totals: Floats, p: Floats, history: Floats, faulted: Mask, rows: Ints) -> Mask:
    """Add each forecast of one slot to its rows of `totals`, and say which rows got any."""
    given = np.flatnonzero(~np.isnan(p))
    # Ties in order of feeder, so that a row's sums do not depend on which other rows are made.
    keys = np.abs(p[given]).astype(np.float32).view(np.int32).astype(np.int64) << 32 | given
    counts = np.zeros((3, len(totals)), np.int64)
    _add_in_order(totals, p, history, faulted, rows, np.sort(keys), *counts)
    return counts[0] > 0


@kernel
def _add_in_order(
    totals: Floats,
    p: Floats,
    history: Floats,
    faulted: Mask,
    rows: Ints,
    keys: Ints,
    sizes: Ints,
    no_higher: Ints,
    tied: Ints,
) -> None:
    """By rising probability, a run of ties at a time. Ties share their places in the ranking.

    A key has the bits of a probability, which rise with its value, and then its place in `p`.
    """
    start = end = cell = np.intp(0)
    _count(sizes, rows, keys, start, len(keys))
    while start < len(keys):
        any_faulted = False
        while end < len(keys) and keys[end] >> 32 == keys[start] >> 32:
            any_faulted |= faulted[keys[end] & _PLACE]
            end += 1
        _count(no_higher, rows, keys, start, end)
        if any_faulted:
            for row in range(len(tied)):
                tied[row] = 0
            _count(tied, rows, keys, start, end)
        for place in range(start, end):
            i = keys[place] & _PLACE
            while cell + 1 < len(CELL_STARTS) and CELL_STARTS[cell + 1] <= p[i]:
                cell += 1
            while CELL_STARTS[cell] > p[i]:  # ties in single precision may straddle an edge
                cell -= 1
            loss, history_loss = _loss(p[i], faulted[i]), _loss(history[i], faulted[i])
            for column in range(rows.shape[1]):
                row = rows[i, column]
                if row < 0:
                    continue
                totals[row, SQUARED_ERROR] += (p[i] - faulted[i]) ** 2
                totals[row, LOSS] += loss
                totals[row, PROBABILITY] += p[i]
                totals[row, FORECASTS + cell] += 1
                totals[row, EXPECTED + cell] += p[i]
                if not np.isnan(history[i]):
                    totals[row, PAIRED_LOSS] += loss
                    totals[row, HISTORY_LOSS] += history_loss
                if faulted[i]:
                    totals[row, FAULTS + cell] += 1
                    for top in range(len(TOP_SHARES)):
                        room = TOP_SHARES[top] * sizes[row] - (sizes[row] - no_higher[row])
                        totals[row, CAPTURED + top] += min(max(room / tied[row], 0.0), 1.0)
        start = end


@kernel
def _count(counts: Ints, rows: Ints, keys: Ints, start: int, end: int) -> None:
    for place in range(start, end):
        for column in range(rows.shape[1]):
            row = rows[keys[place] & _PLACE, column]
            if row >= 0:
                counts[row] += 1


@kernel
def _loss(p: float, faulted: bool) -> float:
    return -np.log(max(p if faulted else 1 - p, TINY))
