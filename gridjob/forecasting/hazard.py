"""The daily hazard: how a day's weather multiplies the faults that its season usually has."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.forecasting.climate import Climate
from gridjob.forecasting.day_regression import DayRegression
from gridjob.forecasting.day_scores import DayScorer
from gridjob.forecasting.season import waves
from gridjob.forecasting.sensitivity import Sensitivity
from gridjob.learning.storage import storable

REGRESSION = "regression"


class Days(NamedTuple):
    """The last axis of the weather is by series."""

    weather: Floats
    before: Floats  # that of the day before
    days: Ints


class DayScores(NamedTuple):
    total: Floats  # the log of the hazard, up to a constant
    parts: Floats  # with a further axis: each series' part in the regression's
    alone: dict[str, Floats]  # each scorer's own


@storable("day_model", "regression scorers weights most")
@dataclass(frozen=True)
class DayModel:
    """The regression and the models that score a day's conditions, weighed."""

    regression: DayRegression
    scorers: dict[str, DayScorer]
    weights: dict[str, float]
    most: float = np.inf

    def scores(self, *given: Days) -> list[DayScores]:
        """Several at once, since a scorer takes nearly as long over a few days as over many."""
        rows = [conditions(*days) for days in given]
        starts = np.cumsum([len(own) for own in rows])[:-1]
        by_scorer = {
            name: np.split(scorer.log_factor(np.vstack(rows)), starts)
            for name, scorer in self.scorers.items()
        }
        found = []
        for place, (weather, before, _) in enumerate(given):
            parts = self.weights[REGRESSION] * self.regression.parts(weather, before)
            alone = {name: own[place].reshape(parts.shape[:-1]) for name, own in by_scorer.items()}
            total = parts.sum(axis=-1) + sum(self.weights[name] * alone[name] for name in alone)
            found.append(DayScores(np.minimum(total, self.most), parts, alone))
        return found


def conditions(weather: Floats, before: Floats, days: Ints) -> Floats:
    """What a DayScorer reads."""
    season = waves(np.broadcast_to(days, weather.shape[:-1]).ravel())[:, [1, 3]]
    return np.hstack(
        [*(part.reshape(len(season), part.shape[-1]) for part in (weather, before)), season]
    )


@storable(
    "hazard",
    "climate model seasonal sensitivity past high noise carry most_ordinary card alone",
)
@dataclass(frozen=True)
class Hazard:
    climate: Climate
    model: DayModel
    seasonal: Floats  # by the climate's area and day of the year: the mean of the model's hazard
    sensitivity: Sensitivity
    past: Floats  # the fleet's factor on each of the climate's days; NaN if unknown
    high: float  # the factor of a day that is among the worst on record
    noise: float
    carry: Floats  # the slope on yesterday's surprise, and that one's mean
    most_ordinary: float
    card: dict[str, Any]
    alone: dict[str, Floats]  # like `seasonal`, for each scorer by itself


def surprise(faults: Floats, expected: Floats | float, usual: Floats | float) -> Floats:
    """Too few faults count for nothing, since some may be yet to be reported."""
    return np.log((faults + usual + 1) / (expected + usual + 1)).clip(0, 2)
