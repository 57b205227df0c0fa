"""The two members that are fitted anew for each horizon: fault history and the boosted model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridjob.forecasting.boosted import Boosted
from gridjob.forecasting.history import History
from gridjob.forecasting.panel import Inputs, Panel
from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Ints
from gridjob.states.fleet import Values


@storable("regressions")
@dataclass(frozen=True)
class Regressions:
    history: History
    boosted: Boosted

    @classmethod
    def fit(
        cls, start: History, panel: Panel, matrix: Values, rows: Ints, days: int, seed: int
    ) -> Self:
        inputs, counts = panel.inputs.take(rows), panel.counts(rows, days, favour_recent=True)
        history = start.fit(inputs, counts)
        return cls(history, Boosted.fit(with_history(history, inputs, matrix[rows]), counts, seed))

    def scores(self, inputs: Inputs, matrix: Values) -> dict[str, Floats]:
        return {
            "history": self.history.log_risk(inputs),
            "boosted": self.boosted.log_risk(with_history(self.history, inputs, matrix)),
        }


def with_history(history: History, inputs: Inputs, matrix: Values) -> Values:
    return np.column_stack([matrix, history.log_risk(inputs).astype(np.float32)])
