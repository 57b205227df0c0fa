"""The strongest member: a regression built on fault history, then trees that correct it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Ints
from gridjob.forecasting.attribution import by_feature, following
from gridjob.forecasting.members.base import FitTask, StateRows
from gridjob.forecasting.members.history import History
from gridjob.forecasting.members.regression import Regression, Roles
from gridjob.forecasting.members.trees import Trees
from gridjob.forecasting.poisson import Counts
from gridjob.learning.kernels import BLOCK_ROWS, chunks
from gridjob.learning.storage import storable
from gridjob.states.fleet import Values

_STEPS_PER_SPREAD, _TREE_COLUMNS = 4, 16
_FEWEST_TREES, _MOST_TREES = 20, 100
_BAND_EDGES = (-np.inf, -1, 0, 1, 2, 3)  # in spreads


@storable("boosted", "regression tree_columns trees")
@dataclass(frozen=True)
class Boosted:
    regression: Regression
    tree_columns: Ints  # the trees read these, and then the regression's log-risk
    trees: Trees | None

    @classmethod
    def fit(cls, task: FitTask) -> Self:
        history, rows, counts = task.earlier["history"], task.rows, task.counts
        assert isinstance(history, History)
        assert history.record is not None
        roles = Roles.of(task.features, np.r_[rows.sources, history.record])
        matrix, checked = history.appended_to(rows), task.checked.get("boosted")
        start = checked.regression if isinstance(checked, Boosted) else None
        regression = Regression.fit(history, roles, rows.inputs, matrix, counts, start)
        n_faults = counts.totals.sum()
        if n_faults < priors.FEWEST_FOR_TREES:
            return cls(regression, np.zeros(0, np.int64), None)

        log_risk = regression.log_risk(rows.inputs, matrix)
        expected = counts.expected(log_risk)
        columns = promising(matrix, regression.strengths, counts, expected, _TREE_COLUMNS)
        n_trees = int(np.clip(n_faults / priors.FAULTS_PER_TREE, _FEWEST_TREES, _MOST_TREES))
        trees = Trees.fit(_coarse(matrix[:, columns], log_risk), counts, expected, n_trees)
        return cls(regression, columns, trees)

    def log_risk(self, rows: StateRows) -> Floats:
        matrix = self.regression.history.appended_to(rows)
        log_risk = self.regression.log_risk(rows.inputs, matrix)
        return log_risk + self._corrections(matrix, log_risk).sum(axis=1)

    def contributions(self, rows: StateRows, log_risk: Floats) -> Floats:
        matrix = self.regression.history.appended_to(rows)
        parts = self.regression.contributions(rows.inputs, matrix)
        uncorrected = self.regression.log_risk(rows.inputs, matrix)
        splits = self._corrections(matrix, uncorrected)
        sources = self.regression.roles.sources[self.tree_columns]
        corrections = by_feature(splits[:, :-1], sources, parts.shape[1])
        return following(log_risk, following(uncorrected + splits[:, -1], parts) + corrections)

    def _corrections(self, matrix: Values, log_risk: Floats) -> Floats:
        """What the trees add, by the column that they split on."""
        if self.trees is None:
            return np.zeros((len(matrix), 1))
        return self.trees.contributions(_coarse(matrix[:, self.tree_columns], log_risk))


def _coarse(columns: Values, log_risk: Floats) -> Values:
    """A few dozen values a column: enough for the trees, and quick for them to bin."""
    return np.round(np.column_stack([columns, log_risk.astype(np.float32)]) * _STEPS_PER_SPREAD)


def promising(
    matrix: Values, strengths: Floats, counts: Counts, expected: Floats, most: int
) -> Ints:
    """The strongest columns, and those along which faults differ most from what was expected."""
    by_row = (counts.weight * [counts.faults - expected, expected]).astype(np.float32)
    beyond = np.zeros((len(_BAND_EDGES), 2, matrix.shape[1]))
    for rows in chunks(len(matrix), BLOCK_ROWS):
        beyond += [
            by_row[:, rows] @ (matrix[rows] >= edge).astype(np.float32) for edge in _BAND_EDGES
        ]
    errors, weight = np.diff(beyond[::-1], axis=0, prepend=0).swapaxes(0, 1)
    misfit = (errors**2 / (weight + 10)).sum(axis=0)
    ranks = [np.argsort(np.argsort(-by, kind="stable")) for by in (strengths, misfit)]
    return np.sort(np.argsort(np.minimum(*ranks), kind="stable")[:most])
