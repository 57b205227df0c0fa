"""The strongest member: a regression built on fault history, then trees that correct it."""

from dataclasses import dataclass

import numpy as np

from gridjob.forecasting.attribution import by_feature, following
from gridjob.forecasting.history import History
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.regression import Regression
from gridjob.forecasting.trees import Trees
from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Ints
from gridjob.states.fleet import Values

_STEPS_PER_SPREAD = 4


@storable("boosted")
@dataclass(frozen=True)
class Boosted:
    regression: Regression
    tree_columns: Ints  # the trees read these, and then the regression's log-risk
    trees: Trees | None

    @property
    def history(self) -> History:
        return self.regression.history

    def scores(self, inputs: Covariates, design_matrix: Values) -> dict[str, Floats]:
        """Its log-risk, and that of the history model that it builds on."""
        matrix = with_history(self.history, inputs, design_matrix)
        log_risk = self.regression.log_risk(inputs, matrix)
        if self.trees:
            coarse = for_trees(matrix[:, self.tree_columns], log_risk)
            log_risk = log_risk + self.trees.contributions(coarse).sum(axis=1)
        return {"history": self.history.log_risk(inputs), "boosted": log_risk}

    def contributions(self, inputs: Covariates, design_matrix: Values) -> Floats:
        """Each feature's part in each row's log-risk, up to a constant."""
        matrix = with_history(self.history, inputs, design_matrix)
        parts = self.regression.contributions(inputs, matrix)
        if self.trees is None:
            return parts
        log_risk = self.regression.log_risk(inputs, matrix)
        splits = self.trees.contributions(for_trees(matrix[:, self.tree_columns], log_risk))
        sources = self.regression.roles.sources[self.tree_columns]
        corrections = by_feature(splits[:, :-1], sources, parts.shape[1])
        return following(log_risk + splits[:, -1], parts) + corrections


def with_history(history: History, inputs: Covariates, design_matrix: Values) -> Values:
    return np.vstack([design_matrix.T, history.log_risk(inputs)], dtype=np.float32).T


def for_trees(columns: Values, log_risk: Floats) -> Values:
    """A few dozen values a column: enough for the trees, and quick for them to bin."""
    return np.round(np.column_stack([columns, log_risk.astype(np.float32)]) * _STEPS_PER_SPREAD)
