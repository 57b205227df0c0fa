"""Forecasts and their outcomes as sums, which add up over slots."""

import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import logit

from gridjob.arrays import Floats, Ints, Mask
from gridjob.evaluation.segments import ALL, ORDINARY
from gridjob.members import MEMBER_COLUMNS

MODELS = {
    "published": "probability",
    **{column.removeprefix("p_"): column for column in MEMBER_COLUMNS},
    "occ_raw": "occ_raw",
    "gmm_raw": "gmm_raw",
}
IN_DETAIL = ("published", "history")  # the others have segment `all` only
FORECAST_COLUMNS = (*MODELS.values(), "expected_faults", "expected_faults_ordinary")

TOP_SHARES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75])
# Steps of 1, 2, 5, because most forecasts of a rare event are small.
_RARE = [0, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05]
BIN_EDGES = np.array([*_RARE, *np.arange(1, 11) / 10])
# Each reliability bin is split into narrow cells, on which the calibration line is fitted.
_LOG_ODDS = np.setdiff1d(np.union1d(np.arange(-16, 17), np.arange(-8, 3, 1 / 8)), [0])
CELL_STARTS = np.union1d(BIN_EDGES[:-1], 1 / (1 + np.exp(-_LOG_ODDS)))
TINY = float(np.finfo(float).eps)  # a raw score of 0 or 1 would have an infinite loss

# Where each sum lies in a row of totals.
SQUARED_ERROR, LOSS, PAIRED_LOSS, HISTORY_LOSS = range(4)
CAPTURED = slice(4, 4 + len(TOP_SHARES))
FORECASTS, FAULTS, EXPECTED = (
    slice(CAPTURED.stop + i * len(CELL_STARTS), CAPTURED.stop + (i + 1) * len(CELL_STARTS))
    for i in range(3)
)
WIDTH = EXPECTED.stop

# For the AUC of a long record, scores are counted in steps of 1/64 in log-odds, up to 16 from even.
_STEPS, _REACH = 64, 16

Row = tuple[str, str]  # model and segment


@dataclass(frozen=True)
class Sums:
    """Of one horizon, over one or more slots."""

    totals: Floats  # by row and place
    has_forecasts: Mask  # by slot and row
    # The AUC of segment `all` comes from one of these two. The other is empty.
    scores: NDArray[np.float32]  # by model and forecast, and then the outcomes
    histogram: NDArray[np.int32]  # by model, outcome and step

    def __add__(self, later: Self) -> Self:
        return type(self)(
            self.totals + later.totals,
            np.vstack([self.has_forecasts, later.has_forecasts]),
            np.hstack([self.scores, later.scores]),
            self.histogram + later.histogram,
        )

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        for field in fields(self):
            np.save(content, getattr(self, field.name))
        return zlib.compress(content.getvalue(), level=1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = io.BytesIO(zlib.decompress(content))
        return cls(*(np.load(arrays) for _ in fields(cls)))


def report_rows(segments: Sequence[str]) -> list[Row]:
    detailed = [(model, name) for model in IN_DETAIL for name in (ORDINARY, *segments)]
    return [(model, ALL) for model in MODELS] + detailed


def sum_slots(judged: pl.DataFrame, exact: Sequence[bool], rows: Sequence[Row]) -> Iterator[Sums]:
    """The sums of several slots at once. `exact` says of each whether to keep its scores.

    `judged` is sorted by `number`, which is the slot's place in `exact`. It has the forecast
    columns, the outcomes, and any number of columns segment_* that hold a segment's name or null.
    """
    slot = judged["number"].to_numpy().astype(np.int64)
    scores = np.array([judged[column].to_numpy() for column in MODELS.values()], float).clip(0, 1)
    history, faulted = scores[list(MODELS).index("history")], judged["faulted"].to_numpy()
    ordinary = judged["faulted_ordinary"].to_numpy()
    share = (judged["expected_faults_ordinary"] / judged["expected_faults"]).fill_nan(1).clip(0, 1)

    def without_storms(p: Floats) -> Floats:
        return np.where(np.isnan(p), np.nan, 1 - (1 - p) ** share.to_numpy().astype(float))

    totals = np.zeros((len(exact) * len(rows), WIDTH))
    first = slot * len(rows)
    for model, p in zip(MODELS, scores, strict=True):
        places = {segment: place for place, (own, segment) in enumerate(rows) if own == model}
        groupings = [first + places[ALL]]
        if model in IN_DETAIL:
            calm = without_storms(p), without_storms(history), ordinary
            add_forecasts(totals, *calm, [first + places[ORDINARY]])
            for column in judged.select("^segment_.*$"):
                place = column.replace_strict(places, default=-1, return_dtype=pl.Int64).to_numpy()
                groupings.append(np.where(place < 0, -1, first + place))
        add_forecasts(totals, p, history, faulted, groupings)

    edges = slot.searchsorted(np.arange(len(exact) + 1))
    for number, own in enumerate(totals.reshape(len(exact), len(rows), WIDTH)):
        part = slice(edges[number], edges[number + 1])
        kept = np.vstack([scores[:, part], faulted[part]]).astype(np.float32)
        has_forecasts = own[None, :, FORECASTS].sum(axis=-1) > 0
        if exact[number]:
            yield Sums(own.copy(), has_forecasts, kept, np.zeros(0, np.int32))
        else:
            yield Sums(own.copy(), has_forecasts, kept[:, :0].copy(), _histogram(kept))


def add_forecasts(
    totals: Floats, p: Floats, history: Floats, faulted: Mask, groupings: Sequence[Ints]
) -> None:
    """Each grouping gives each forecast the row of `totals` that it is added to, or -1."""
    loss, paired = _loss(p, faulted), ~np.isnan(history)
    terms = {
        SQUARED_ERROR: np.square(p - faulted),
        LOSS: loss,
        PAIRED_LOSS: np.where(paired, loss, 0),
        HISTORY_LOSS: np.where(paired, _loss(history, faulted), 0),
    }
    cell = CELL_STARTS.searchsorted(p, side="right") - 1
    flat = totals.reshape(-1)
    for grouping in groupings:
        own = np.flatnonzero((grouping >= 0) & ~np.isnan(p))
        row, hit = grouping[own], faulted[own]
        for place, term in terms.items():
            np.add.at(flat, row * WIDTH + place, term[own])
        for cells, term in (FORECASTS, np.ones(len(own))), (FAULTS, hit * 1.0), (EXPECTED, p[own]):
            np.add.at(flat, row * WIDTH + cells.start + cell[own], term)
        for place, captured in enumerate(_captured(row, p[own], hit), CAPTURED.start):
            np.add.at(flat, row[hit] * WIDTH + place, captured)


def _loss(p: Floats, faulted: Mask) -> Floats:
    return -np.log(np.maximum(np.where(faulted, p, 1 - p), TINY))


def _captured(ranking: Ints, p: Floats, faulted: Mask) -> Floats:
    """By top share and fault, how much of it lies in that share. Ties share their places."""
    # The bits of a positive float rise with its value, so one sort orders all the rankings.
    keys = ranking << 32 | np.abs(p).astype(np.float32).view(np.int32)
    ordered, sizes = np.sort(keys), np.bincount(ranking)
    low, high = (ordered.searchsorted(keys[faulted], side) for side in ("left", "right"))
    above = sizes.cumsum()[ranking[faulted]] - high
    return ((TOP_SHARES[:, None] * sizes[ranking[faulted]] - above) / (high - low)).clip(0, 1)


def _histogram(scores: NDArray[np.float32]) -> NDArray[np.int32]:
    model, forecast = np.nonzero(~np.isnan(scores[:-1]))
    step = (logit(scores[model, forecast]).clip(-_REACH, _REACH) + _REACH) * _STEPS
    counts = np.zeros((len(MODELS), 2, 2 * _REACH * _STEPS + 1), np.int32)
    np.add.at(counts, (model, scores[-1, forecast].astype(int), step.astype(int)), 1)
    return counts
