"""The compact states that the paper's two models read, and the sample that they learn from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.attribution import by_feature, traced
from gridjob.forecasting.members.base import FitTask, StateRows
from gridjob.forecasting.members.history import History
from gridjob.forecasting.panel import Panel
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable
from gridjob.states.clock import YEAR_DAYS
from gridjob.states.fleet import Values

_ROWS_OF_EACH_CLASS, _FEWEST_OF_EACH_CLASS = 2000, 10
_FEWEST_KEPT = 60
_N_COLUMNS, _LEAST_SHARE = 7, 0.002
_HISTORY, _ALARMS = "history", "alarms"


@storable("state_view", "history numbers others space")
@dataclass(frozen=True)
class StateView:
    """A compact state: every kind of feature, but only the numbers that say the most.

    In a dissimilarity, each feature that says nothing blurs those that say something.
    """

    history: History  # untrained
    numbers: dict[str, int]  # columns of the design matrix
    others: dict[str, int]  # features
    space: FeatureSpace

    @classmethod
    def choose(cls, task: FitTask, rows: StateRows, risk: Floats) -> Self:
        """The columns that, beside history, tell most of `risk`, the boosted member's."""
        features, design, inputs = task.features, task.design, rows.inputs
        matrix = task.history.appended_to(rows)
        others = {
            feature.name: i for i, feature in enumerate(features) if feature.group == "season"
        }
        circular = dict.fromkeys(others, YEAR_DAYS)
        position = {
            feature.column: index
            for index, feature in enumerate(features)
            if (feature.group, feature.measure) == ("place", "number")
            and np.fmax.reduce(np.abs(inputs.values[:, index])) <= 180
        }
        shapes = np.array([term.shape for term in design.terms], dtype=str)
        is_number = np.isin(shapes, ("plain", "log")) & ~np.isin(
            design.sources, [*position.values()]
        )
        is_number &= ~np.array([features[source].is_fleet_wide for source in design.sources], bool)
        numbers: dict[str, int] = {}
        nominal: list[str] = []
        for column in _forward_selection(matrix, risk, is_number | (shapes == "level")):
            source = design.terms[column].feature
            if is_number[column]:
                numbers[features[source].name] = column
            elif features[source].name not in nominal:
                nominal.append(features[source].name)
                others[features[source].name] = source
        has_location = {"latitude", "longitude"} <= position.keys()
        if has_location:
            others |= {name: position[name] for name in ("latitude", "longitude")}
        space = FeatureSpace(
            numeric=[_HISTORY, *numbers],
            nominal=nominal,
            circular=circular,
            location=("latitude", "longitude") if has_location else None,
            sequence=[_ALARMS] if inputs.alarms_known.any() else None,
        )
        return cls(task.history, {_HISTORY: len(design.terms), **numbers}, others, space)

    def contributions(self, rows: StateRows, log_risk: Floats) -> Floats:
        """A model's log-risk, traced to the features that its states hold."""
        others = np.flatnonzero(np.isin(rows.sources, list(self.others.values())))
        columns = np.union1d(others, list(self.numbers.values()))
        parts = traced(log_risk, self.history.appended_to(rows)[:, columns])
        sources = np.array([*rows.sources, self.history.record])[columns]
        return by_feature(parts, sources, rows.inputs.values.shape[1])

    def frame(self, rows: StateRows) -> pl.DataFrame:
        inputs, numbers = rows.inputs, [*rows.matrix.T, self.history.column(rows)]
        columns = {name: numbers[column] for name, column in self.numbers.items()}
        columns |= {name: inputs.values[:, index] for name, index in self.others.items()}
        if self.space.location:
            for name, most in zip(self.space.location, (90, 360), strict=True):
                columns[name] = np.where(np.abs(columns[name]) <= most, columns[name], np.nan)
        frame = pl.DataFrame(columns)
        if not self.space.sequence:
            return frame
        ages = pl.Series(inputs.alarm_ages).arr.to_list()
        return frame.with_columns(pl.when(pl.Series(inputs.alarms_known)).then(ages).alias(_ALARMS))


@dataclass(frozen=True)
class StateClassifier:
    """A member that tells states that a fault followed from those it did not."""

    view: StateView
    classifier: Any

    share_kept: ClassVar[float]  # of the fault states, the riskiest

    @classmethod
    def fit(cls, task: FitTask) -> Self | None:
        faulted, chosen = task.panel.outcomes[task.days].faulted, task.panel.rows(task.times)
        if np.bincount(faulted[chosen], minlength=2).min() < _FEWEST_OF_EACH_CLASS:
            return None
        chosen = _balanced_sample(task.panel, chosen, task.days, task.seed)
        if np.bincount(faulted[chosen], minlength=2).min() < 2:
            return None
        rows = task.all_rows.take(chosen)
        risk = task.earlier["boosted"].log_risk(rows)
        view = StateView.choose(task, rows, risk)
        # Scores fall on every side of a cluster. Around the middle of all fault states, many of
        # them mere chance, the worst feeders would look safer than middling ones.
        faulted = faulted[chosen]
        ranked = np.sort(risk[faulted])[::-1]
        least = ranked[: max(int(cls.share_kept * len(ranked)), _FEWEST_KEPT)][-1]
        kept = ~faulted | (risk >= least)
        states = view.frame(rows).filter(kept)
        return cls(view, cls.fitted(view.space, states, faulted[kept], task.seed))

    @staticmethod
    def fitted(space: FeatureSpace, states: pl.DataFrame, faulted: Mask, seed: int) -> Any:
        raise NotImplementedError

    def log_risk(self, rows: StateRows) -> Floats:
        return self.classifier.decision_function(self.view.frame(rows))

    def contributions(self, rows: StateRows, log_risk: Floats) -> Floats:
        return self.view.contributions(rows, log_risk)


def _forward_selection(matrix: Values, risk: Floats, is_allowed: Mask) -> Iterator[int]:
    """Forward selection after the last column, so that no two columns say the same."""
    columns = (matrix - matrix.mean(axis=0)).astype(np.float64)
    # Of what the columns chosen so far leave unexplained: products of columns, and with the risk.
    products, left = columns.T @ columns, (risk - risk.mean()) @ columns
    best = matrix.shape[1] - 1
    for _ in range(_N_COLUMNS):
        shared = products[best] / (products[best, best] or 1)
        products, left = products - np.outer(shared, products[best]), left - shared * left[best]
        gains = np.r_[is_allowed, False] * left**2 / (products.diagonal() + 1)
        best = int(gains.argmax())
        if gains[best] <= _LEAST_SHARE * len(risk) * risk.var():
            return
        yield best


def _balanced_sample(panel: Panel, rows: Ints, days: int, seed: int) -> Ints:
    """As many fault states as normal ones from each time, so that the time itself tells nothing."""
    random = np.random.default_rng(seed)
    outcomes = panel.outcomes[days]
    time, faulted = panel.time[rows], outcomes.faulted[rows]
    weights = (
        panel.weight[rows] * np.minimum(outcomes.damped[rows], 1),
        panel.weight[rows] * ~faulted,
    )
    totals = [np.bincount(time, weight) for weight in weights]
    share = totals[0] * (totals[1] > 0)
    size = min(_ROWS_OF_EACH_CLASS, int(np.count_nonzero(weights[0])))
    chosen = []
    for weight, total in zip(weights, totals, strict=True):
        running = np.cumsum(weight * (share / np.maximum(total, 1e-12))[time])
        draws = (np.arange(size) + random.random()) / size * running[-1]
        chosen.append(rows[np.unique(running.searchsorted(draws))])
    return np.sort(np.concatenate(chosen))
