"""The paper's two models, fitted to tell states that a fault followed from those it did not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from gridjob.forecasting.design import Design
from gridjob.forecasting.panel import Inputs, Panel
from gridjob.learning.gmm import GMMClassifier
from gridjob.learning.occ import FORECAST_SETTINGS, OCCClassifier
from gridjob.learning.regions import membership
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable
from gridjob.states.clock import YEAR_DAYS, Floats, Ints, Mask
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

_ROWS_OF_EACH_CLASS = 800
_N_NUMBERS = 6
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
        cls, features: tuple[Feature, ...], design: Design, strengths: Floats, inputs: Inputs
    ) -> Self:
        """`strengths` says how much each column of the design matrix matters."""
        numbers: dict[str, int] = {}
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
        nominal: list[str] = []
        for column in np.argsort(-strengths[: len(design.terms)], kind="stable"):
            term = design.terms[column]
            feature = features[term.feature]
            if term.shape == "level" and not nominal:
                nominal.append(feature.name)
                others[feature.name] = term.feature
            is_number = term.shape in ("plain", "log") and term.feature not in position.values()
            if is_number and len(numbers) < _N_NUMBERS:
                numbers[feature.name] = int(column)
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

    def frame(self, inputs: Inputs, matrix: Values) -> pl.DataFrame:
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
    def fit(cls, view: View, states: pl.DataFrame, faulted: Mask, seed: int) -> Self:
        occ = OCCClassifier(view.space, **FORECAST_SETTINGS, random_state=seed)
        gmm = GMMClassifier(
            view.space, (4, 8, 12), (1, 2, 3), n_init=1, n_landmarks=96, random_state=seed
        )
        return cls(view, occ.fit(states, faulted), gmm.fit(states, faulted))

    def scores(self, inputs: Inputs, matrix: Values) -> dict[str, Floats]:
        """Each model's own score, which rises with risk."""
        states = self.view.frame(inputs, matrix)
        return {
            "occ": self.occ.decision_function(states),
            "gmm": self.gmm.decision_function(states),
        }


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
        panel.weight[rows] * np.minimum(outcomes.telling[rows], 1),
        panel.weight[rows] * ~faulted,
    )
    totals = [np.bincount(time, weight) for weight in weights]
    share = totals[0] * (totals[1] > 0)
    size = min(_ROWS_OF_EACH_CLASS, int(np.count_nonzero(weights[0])))
    chosen = []
    for weight, total in zip(weights, totals, strict=True):
        running = np.cumsum(weight * (share / np.maximum(total, 1e-12))[time])
        marks = (np.arange(size) + random.random()) / size * running[-1]
        chosen.append(rows[np.unique(running.searchsorted(marks))])
    return np.sort(np.concatenate(chosen))
