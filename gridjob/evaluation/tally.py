"""One slot's forecasts and outcomes as sums, which add up over slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gridjob.evaluation.ranking import ScoreCounts
from gridjob.evaluation.segments import ALL, ORDINARY
from gridjob.states.clock import Floats, Ints, Mask, column_ticks

MODELS = {
    "published": "probability",
    "occ": "p_occ",
    "gmm": "p_gmm",
    "history": "p_history",
    "boosted": "p_boosted",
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

# Where each sum lies in a row of a tally.
SQUARED_ERROR, LOSS, PAIRED_LOSS, HISTORY_LOSS = range(4)
CAPTURED = slice(4, 4 + len(TOP_SHARES))
FORECASTS, FAULTS, EXPECTED = (
    slice(CAPTURED.stop + i * len(CELL_STARTS), CAPTURED.stop + (i + 1) * len(CELL_STARTS))
    for i in range(3)
)
WIDTH = EXPECTED.stop


@dataclass(frozen=True)
class Total:
    """Of one model in one segment."""

    slots: Ints  # the as_of of each slot that it had forecasts in
    sums: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(np.concatenate([self.slots, other.slots]), self.sums + other.sums)


Totals = dict[tuple[str, str], Total]  # by model and segment


@dataclass(frozen=True)
class Tally:
    totals: Totals
    scores: ScoreCounts  # of segment `all`

    def __add__(self, other: Self) -> Self:
        both = {
            key: own + other.totals[key] for key, own in self.totals.items() if key in other.totals
        }
        return type(self)(self.totals | other.totals | both, self.scores + other.scores)


def tally_slot(judged: pl.DataFrame, whole: Sequence[str], *, exact: bool) -> Tally:
    """Tally one slot and horizon.

    `judged` has as_of, the forecast columns, the outcomes, and the columns of `feeder_segments`.
    `whole` names the segments to which the whole slot belongs.
    """
    scores = judged.select(MODELS.values()).to_numpy().T.astype(float).clip(0, 1)
    by_model = dict(zip(MODELS, scores, strict=True))
    history, faulted = by_model["history"], judged["faulted"].to_numpy()
    sums = {(model, ALL): _sums(p, history, faulted) for model, p in by_model.items()}

    groups = {
        name: np.array(rows)
        for column in judged.select("^segment_.*$")
        for name, rows in column.to_frame().with_row_index().group_by(column.name).all().rows()
        if name is not None
    }
    ordinary = judged["faulted_ordinary"].to_numpy()
    share = (judged["expected_faults_ordinary"] / judged["expected_faults"]).fill_nan(1).clip(0, 1)

    def without_storms(p: Floats) -> Floats:
        return 1 - (1 - p) ** share.to_numpy().astype(float)

    for model in IN_DETAIL:
        p = by_model[model]
        sums |= {(model, name): sums[model, ALL] for name in whole}
        calm = np.where(np.isnan(p), np.nan, without_storms(p))
        sums[model, ORDINARY] = _sums(calm, without_storms(history), ordinary)
        for name, rows in groups.items():
            sums[model, name] = _sums(p[rows], history[rows], faulted[rows])
    slot = column_ticks(judged["as_of"][:1])
    totals = {key: Total(slot, row) for key, row in sums.items() if row[FORECASTS].any()}
    return Tally(totals, ScoreCounts.of(scores, faulted, exact=exact))


def _sums(p: Floats, history: Floats, faulted: Mask) -> Floats:
    row = np.zeros(WIDTH)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    if not len(order):
        return row
    p, history, faulted = p[order], history[order], faulted[order]
    loss, paired = _loss(p, faulted), ~np.isnan(history)
    row[SQUARED_ERROR] = np.square(p - faulted).sum()
    row[LOSS] = loss.sum()
    row[PAIRED_LOSS] = loss[paired].sum()
    row[HISTORY_LOSS] = _loss(history[paired], faulted[paired]).sum()
    row[CAPTURED] = _captured(p[::-1], faulted[::-1])
    cells = CELL_STARTS.searchsorted(p, side="right") - 1
    for place, weights in ((FORECASTS, None), (FAULTS, faulted), (EXPECTED, p)):
        row[place] = np.bincount(cells, weights, len(CELL_STARTS))
    return row


def _loss(p: Floats, faulted: Mask) -> Floats:
    return -np.log(np.maximum(np.where(faulted, p, 1 - p), TINY))


def _captured(falling: Floats, faulted: Mask) -> Floats:
    """Faults among the top shares of the ranking. Tied feeders share their places equally."""
    ends = np.flatnonzero(np.concatenate([[True], falling[1:] != falling[:-1], [True]]))
    found = np.concatenate([[0], faulted.cumsum()])[ends]
    return np.interp(TOP_SHARES * len(falling), ends, found)
