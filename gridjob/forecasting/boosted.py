"""The strongest member: a regression that corrects fault history, then trees that correct both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from gridjob.forecasting.poisson import Counts, fit_coefficients
from gridjob.forecasting.trees import Trees
from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Ints
from gridjob.states.fleet import Values

# Coefficients are Student-t beforehand: most are near zero, and a few may be large.
_TYPICAL, _DEGREES = 0.04, 2.0
_HISTORY_SPREAD = 0.3
_FEWEST_FAULTS_FOR_TREES = 300
_TREE_COLUMNS = 16
_STEPS_PER_SPREAD = 4
_N_TREES, _RATE, _L2 = 30, 0.1, 100.0


@storable("boosted")
@dataclass(frozen=True)
class Boosted:
    """It reads a design matrix whose last column is fault history's log-risk."""

    coefficients: Floats
    tree_columns: Ints
    trees: Trees | None

    @classmethod
    def fit(cls, matrix: Values, counts: Counts, seed: int) -> Self:
        coefficients = _regression(matrix, counts)
        if counts.totals.sum() < _FEWEST_FAULTS_FOR_TREES:
            return cls(coefficients, np.zeros(0, np.int64), None)
        expected = counts.expected((matrix @ coefficients.astype(np.float32)).astype(np.float64))
        columns = _promising(matrix, coefficients, counts, expected)
        rows = expected > 0
        model = HistGradientBoostingRegressor(
            loss="poisson",
            learning_rate=_RATE,
            max_iter=_N_TREES,
            max_depth=3,
            min_samples_leaf=40,
            l2_regularization=_L2,
            early_stopping=False,
            random_state=seed,
        )
        model.fit(
            _coarse(matrix[:, columns][rows]),
            counts.faults[rows] / expected[rows],
            sample_weight=(counts.weight * expected)[rows],
        )
        return cls(coefficients, columns, Trees.of(model))

    def contributions(self, matrix: Values) -> Floats:
        """Each column's part in each row's log-risk."""
        parts = matrix * self.coefficients
        if self.trees:
            coarse = _coarse(matrix[:, self.tree_columns])
            parts[:, self.tree_columns] += self.trees.contributions(coarse)
        return parts

    def log_risk(self, matrix: Values) -> Floats:
        return self.contributions(matrix).sum(axis=1)


def _regression(matrix: Values, counts: Counts) -> Floats:
    mean = np.r_[np.zeros(matrix.shape[1] - 1), 1.0]
    variance = np.r_[np.full(matrix.shape[1] - 1, (2 * _TYPICAL) ** 2), _HISTORY_SPREAD**2]
    first, curvature = fit_coefficients(matrix, counts, mean, np.diag(1 / variance))
    # Each coefficient's own prior variance, by EM on the quadratic approximation.
    evidence = (curvature + np.diag(1 / variance)) @ (first - mean)
    for _ in range(20):
        covariance = np.linalg.inv(curvature + np.diag(1 / variance))
        squares = (covariance @ evidence) ** 2 + np.diag(covariance)
        variance[:-1] = (squares[:-1] + _DEGREES * _TYPICAL**2) / (_DEGREES + 1)
    start = mean + covariance @ evidence
    return fit_coefficients(matrix, counts, mean, np.diag(1 / variance), start=start)[0]


def _promising(matrix: Values, coefficients: Floats, counts: Counts, expected: Floats) -> Ints:
    """The columns that matter most to the regression, and those along which it errs most."""
    errors, weight = counts.weight * (counts.faults - expected), counts.weight * expected
    misfit = np.zeros(matrix.shape[1])
    for index, column in enumerate(matrix.T):
        band = (np.clip(column, -2, 3.9) + 2).astype(np.intp)
        misfit[index] = (np.bincount(band, errors) ** 2 / (np.bincount(band, weight) + 10)).sum()
    ranks = [np.argsort(np.argsort(-by, kind="stable")) for by in (np.abs(coefficients), misfit)]
    return np.sort(np.argsort(np.minimum(*ranks), kind="stable")[:_TREE_COLUMNS])


def _coarse(matrix: Values) -> Values:
    """A few dozen values a column: enough for the trees, and quick for them to bin."""
    return np.round(matrix * _STEPS_PER_SPREAD)
