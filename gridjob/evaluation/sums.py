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
    segments: Ints  # by forecast: the numbers of its segments, or -1. The first is `all`.


@dataclass
class Sums:
    """Of one horizon, over any number of slots."""

    totals: Floats  # by row and place
    has_forecasts: Mask  # by slot and row
    scores: Scores

    @classmethod
    def empty(cls, n_rows: int, *, exact: bool) -> Self:
        no_scores = scores.empty(len(MODELS), exact=exact)
        return cls(np.zeros((n_rows, WIDTH)), np.zeros((0, n_rows), bool), no_scores)

    def add(self, slot: Judged, n_segments: int) -> None:
        history = slot.probabilities[list(MODELS).index("history")]
        only_all = np.ascontiguousarray(slot.segments[:, :1])
        ordinary = np.full_like(only_all, OF_ANY_FEEDER.index(ORDINARY))

        def without_storms(p: Floats) -> Floats:
            return np.where(np.isnan(p), np.nan, 1 - (1 - p) ** slot.ordinary_share)

        first, counts = 0, []
        for model, p in zip(MODELS, slot.probabilities, strict=True):
            if model in IN_DETAIL:
                own = self.totals[first : first + n_segments]
                calm = without_storms(p), without_storms(history), slot.faulted_ordinary
                added = add_forecasts(own, p, history, slot.faulted, slot.segments)
                added += add_forecasts(own, *calm, ordinary)
            else:
                own = self.totals[first : first + 1]
                added = add_forecasts(own, p, history, slot.faulted, only_all)
            counts.append(added)
            first += len(own)
        self.has_forecasts = np.vstack([self.has_forecasts, np.concatenate(counts) > 0])
        self.scores = scores.added(self.scores, slot.probabilities, slot.faulted)

    def __bytes__(self) -> bytes:
        content = io.BytesIO()
        for field in fields(self):
            np.save(content, getattr(self, field.name))
        return zlib.compress(content.getvalue(), level=1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = io.BytesIO(zlib.decompress(content))
        return cls(*(np.load(arrays) for _ in fields(cls)))


def add_forecasts(totals: Floats, p: Floats, history: Floats, faulted: Mask, rows: Ints) -> Ints:
    """Add each forecast of one slot to its rows of `totals`, and count what each row got."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    counts = np.zeros((3, len(totals)), np.int64)
    _add_in_order(totals, p, history, faulted, rows, order, *counts)
    sizes: Ints = counts[0]
    return sizes


@kernel
def _add_in_order(
    totals: Floats,
    p: Floats,
    history: Floats,
    faulted: Mask,
    rows: Ints,
    order: Ints,
    sizes: Ints,
    no_higher: Ints,
    tied: Ints,
) -> None:
    """By rising probability, a run of ties at a time. Ties share their places in the ranking."""
    _count(sizes, rows, order, 1)
    start = end = cell = 0
    while start < len(order):
        while end < len(order) and np.float32(p[order[end]]) == np.float32(p[order[start]]):
            end += 1
        _count(no_higher, rows, order[start:end], 1)
        _count(tied, rows, order[start:end], 1)
        for i in order[start:end]:
            while cell + 1 < len(CELL_STARTS) and CELL_STARTS[cell + 1] <= p[i]:
                cell += 1
            loss, history_loss = _loss(p[i], faulted[i]), _loss(history[i], faulted[i])
            for row in rows[i]:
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
        _count(tied, rows, order[start:end], -1)
        start = end


@kernel
def _count(counts: Ints, rows: Ints, forecasts: Ints, step: int) -> None:
    for i in forecasts:
        for column in range(rows.shape[1]):
            if rows[i, column] >= 0:
                counts[rows[i, column]] += step


@kernel
def _loss(p: float, faulted: bool) -> float:
    return -np.log(max(p if faulted else 1 - p, TINY))
