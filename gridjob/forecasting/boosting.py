"""Fitting the boosted member, and the history model beneath it."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from gridjob import priors
from gridjob.forecasting.boosted import Boosted, for_trees, with_history
from gridjob.forecasting.history import History
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.poisson import Counts
from gridjob.forecasting.regression import Regression, Roles
from gridjob.forecasting.trees import Trees
from gridjob.states.clock import Floats, Ints
from gridjob.states.fleet import Values

_FEWEST_TREES, _MOST_TREES = 20, 100
_TREE_COLUMNS = 16
_FEW, _TIMES_EXPECTED = 2, 3


def fit_boosted(
    history: History,
    roles: Roles,
    inputs: Covariates,
    design_matrix: Values,
    counts: Counts,
    seed: int,
) -> Boosted:
    counts = _tamed(counts, history.log_risk(inputs))
    history = history.fit(inputs, counts)
    matrix = with_history(history, inputs, design_matrix)
    regression = Regression.fit(history, roles, inputs, matrix, counts)
    n_faults = counts.totals.sum()
    if n_faults < priors.FEWEST_FOR_TREES:
        return Boosted(regression, np.zeros(0, np.int64), None)

    log_risk = regression.log_risk(inputs, matrix)
    expected = counts.expected(log_risk)
    columns = promising(matrix, regression.strengths, counts, expected, _TREE_COLUMNS)
    rows = expected > 0
    model = HistGradientBoostingRegressor(
        loss="poisson",
        learning_rate=0.1,
        max_iter=int(np.clip(n_faults / priors.FAULTS_PER_TREE, _FEWEST_TREES, _MOST_TREES)),
        max_depth=3,
        min_samples_leaf=40,
        l2_regularization=100.0,
        early_stopping=False,
        random_state=seed,
    )
    model.fit(
        for_trees(matrix[:, columns], log_risk)[rows],
        counts.faults[rows] / expected[rows],
        sample_weight=(counts.weight * expected)[rows],
    )
    return Boosted(regression, columns, Trees.of([trees[0].nodes for trees in model._predictors]))


def _tamed(counts: Counts, log_risk: Floats) -> Counts:
    """Ten trips in one bad night say little more about a feeder than two."""
    most = _FEW + _TIMES_EXPECTED * counts.expected(log_risk)
    return replace(counts, faults=np.minimum(counts.faults, most))


def promising(
    matrix: Values, strengths: Floats, counts: Counts, expected: Floats, most: int
) -> Ints:
    """The strongest columns, and those along which faults differ most from what was expected."""
    errors, weight = counts.weight * (counts.faults - expected), counts.weight * expected
    misfit = np.zeros(matrix.shape[1])
    for index, column in enumerate(matrix.T):
        band = (np.clip(column, -2, 3.9) + 2).astype(np.intp)
        misfit[index] = (np.bincount(band, errors) ** 2 / (np.bincount(band, weight) + 10)).sum()
    ranks = [np.argsort(np.argsort(-by, kind="stable")) for by in (strengths, misfit)]
    return np.sort(np.argsort(np.minimum(*ranks), kind="stable")[:most])
