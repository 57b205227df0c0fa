"""The paper's two models, fitted to tell states that a fault followed from those it did not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from gridjob.forecasting.design import Design
from gridjob.forecasting.panel import Covariates, Panel
from gridjob.learning.gmm import GMMClassifier
from gridjob.learning.occ import FORECAST_SETTINGS, OCCClassifier
from gridjob.learning.regions import membership
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable
from gridjob.states.clock import YEAR_DAYS, Floats, Ints, Mask
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

_ROWS_OF_EACH_CLASS, _FEWEST_TO_JUDGE = 1000, 30
_N_COLUMNS, _LEAST_SHARE = 7, 0.002
_HISTORY, _ALARMS = "history", "alarms"


@storable("state_view")
@dataclass(frozen=True)
class View:
    """A compact state: every kind of feature, but only the numbers that say the most.

    In a dissimilarity, each feature that says nothing blurs those that say something.
    """

    numbers: dict[str, int]  # columns of the design matrix
    others: dict[str, int]  # features
    space: FeatureSpace

    @classmethod
    def choose(
        cls,
        features: tuple[Feature, ...],
        design: Design,
        inputs: Covariates,
        matrix: Values,
        risk: Floats,
    ) -> Self:
        """The columns of the design matrix that, beside history, tell most of the rows' `risk`."""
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
        return cls({_HISTORY: len(design.terms), **numbers}, others, space)

    def columns(self, design: Design) -> Ints:
        """The columns of the design matrix, history's last, that tell what a state holds."""
        others = np.flatnonzero(np.isin(design.sources, list(self.others.values())))
        return np.union1d(others, list(self.numbers.values()))

    def frame(self, inputs: Covariates, matrix: Values) -> pl.DataFrame:
        columns = {name: matrix[:, column] for name, column in self.numbers.items()}
        columns |= {name: inputs.values[:, index] for name, index in self.others.items()}
        if self.space.location:
            for name, most in zip(self.space.location, (90, 360), strict=True):
                columns[name] = np.where(np.abs(columns[name]) <= most, columns[name], np.nan)
        frame = pl.DataFrame(columns)
        if not self.space.sequence:
            return frame
        ages = pl.Series(inputs.alarm_ages).arr.to_list()
        return frame.with_columns(pl.when(pl.Series(inputs.alarms_known)).then(ages).alias(_ALARMS))


@storable("recognisers")
@dataclass(frozen=True)
class Recognisers:
    view: View
    occ: OCCClassifier
    gmm: GMMClassifier

    @classmethod
    def fit(cls, view: View, states: pl.DataFrame, faulted: Mask, feeder: Ints, seed: int) -> Self:
        occ = OCCClassifier(view.space, **FORECAST_SETTINGS, fit_novelty=False, random_state=seed)
        gmm = GMMClassifier(
            view.space,
            (4, 8, 12),
            (1, 2, 3),
            n_init=1,
            n_landmarks=96,
            n_folds=2,
            random_state=seed,
        )
        # A feeder's states are much alike, so judged on its own feeders, more clusters always win.
        apart = np.unique(feeder, return_inverse=True)[1] % 3 == 0
        if np.bincount(2 * apart + faulted, minlength=4).min() < _FEWEST_TO_JUDGE:
            occ.set_params(n_clusters=1).fit(states, faulted)
        else:
            judged = states.filter(apart), faulted[apart]
            occ.fit(states.filter(~apart), faulted[~apart], validation=judged)
        return cls(view, occ, gmm.fit(states, faulted))

    def scores(self, states: pl.DataFrame) -> dict[str, Floats]:
        """Each model's own score, which rises with risk."""
        return {
            "occ": self.occ.decision_function(states),
            "gmm": self.gmm.decision_function(states),
        }


def _forward_selection(matrix: Values, risk: Floats, is_allowed: Mask) -> Iterator[int]:
    """Forward selection after the last column, so that no two columns say the same."""
    columns = (matrix - matrix.mean(axis=0)).astype(np.float64)
    left, best = risk - risk.mean(), matrix.shape[1] - 1
    for _ in range(_N_COLUMNS):
        unit = columns[:, best] / (np.linalg.norm(columns[:, best]) or 1)
        columns, left = columns - np.outer(unit, unit @ columns), left - unit * (unit @ left)
        gains = np.r_[is_allowed, False] * (left @ columns) ** 2 / ((columns**2).sum(axis=0) + 1)
        best = int(gains.argmax())
        if gains[best] <= _LEAST_SHARE * len(risk) * risk.var():
            return
        yield best


def raw_scores(scores: dict[str, Floats]) -> dict[str, Floats]:
    """The paper's uncalibrated scores, from 0 to 1."""
    if not scores:
        return {}
    return {"occ_raw": membership(1 - scores["occ"]), "gmm_raw": expit(scores["gmm"])}


def balanced_sample(panel: Panel, rows: Ints, days: int, seed: int) -> Ints:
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
