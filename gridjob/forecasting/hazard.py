"""The daily hazard: how a day's weather multiplies the faults that its season usually has."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import softmax

from gridjob import priors
from gridjob.arrays import Floats, Ints
from gridjob.forecasting.climate import DAYS_BEHIND, Climate
from gridjob.forecasting.day_regression import DayRegression
from gridjob.forecasting.day_scores import DayScorer
from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.forecasting.season import day_of_year, waves
from gridjob.forecasting.sensitivity import Sensitivity
from gridjob.learning.storage import storable
from gridjob.states.clock import DAY, ticks
from gridjob.states.daily_weather import DAYS_AHEAD
from gridjob.states.fleet import Values
from gridjob.states.state import FleetRecord, State

REGRESSION = "regression"


class DayScores(NamedTuple):
    total: Floats  # the log of the hazard, up to a constant
    parts: Floats  # with a further axis: each series' part in the regression's
    alone: dict[str, Floats]  # each scorer's own


class Cleaned(NamedTuple):
    record: FleetRecord
    lasting: float  # the factor of the last months' weather, which is left in the record


@storable("day_model", "regression scorers weights most")
@dataclass(frozen=True)
class DayModel:
    """The regression and the models that score a day's conditions, weighed."""

    regression: DayRegression
    scorers: dict[str, DayScorer]
    weights: dict[str, float]
    most: float = np.inf

    def scores(self, weather: Floats, before: Floats, days: Ints) -> DayScores:
        parts = self.weights[REGRESSION] * self.regression.parts(weather, before)
        given = conditions(weather, before, days)
        alone = {
            name: scorer.log_factor(given).reshape(weather.shape[:-1])
            for name, scorer in self.scorers.items()
        }
        total = parts.sum(axis=-1) + sum(self.weights[name] * own for name, own in alone.items())
        return DayScores(np.minimum(total, self.most), parts, alone)


def conditions(weather: Floats, before: Floats, days: Ints) -> Floats:
    """What a DayScorer reads."""
    season = waves(np.broadcast_to(days, weather.shape[:-1]).ravel())[:, [1, 3]]
    return np.hstack([*(part.reshape(len(season), -1) for part in (weather, before)), season])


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

    def usual(self, areas: tuple[str, ...], days: Ints) -> Floats:
        return self.seasonal[self.climate.places(areas)][:, day_of_year(days)]

    def cleaned(self, state: State) -> Cleaned:
        """The record with each day's exposure counted by its hazard, so that a spell of bad
        weather does not pass for a lasting change.

        Weather that has been unusual for months, as from a moved station, belongs to the level.
        """
        record, factors = state.fleet, self._past(state)
        is_used = (record.exposure > 0) & (record.major == 0) & ~np.isnan(factors)
        if not is_used.any():
            return Cleaned(record, 1.0)
        factors = np.where(is_used, factors / factors[is_used].mean(), 1)
        smoothed = pl.Series(np.r_[1, factors]).ewm_mean(
            half_life=priors.LASTING_WEATHER_DAYS, adjust=False
        )
        lasting = smoothed.to_numpy()[1:]
        exposure = record.exposure * np.where(is_used, factors / lasting, 1)
        return Cleaned(replace(record, exposure=exposure), float(lasting[-1]))

    def ahead(self, state: State, matrix: Values, rate: float, lasting: float) -> DaysAhead:
        """`rate` is the level's faults a feeder and day, and `lasting` is from `cleaned`."""
        weather, climate = state.weather, self.climate
        days = weather.today + np.arange(-1, DAYS_AHEAD)
        scenarios, yesterday = climate.scenarios(weather), DAYS_BEHIND - 1
        both, unknown = np.array(scenarios[:2]), scenarios.unknown[:, yesterday:]
        scores = self.model.scores(
            both[:, :, yesterday:], both[:, :, yesterday - 1 : -1], days[:, None]
        )

        def over_usual(scores: Floats, seasonal: Floats) -> Floats:
            likely, usual = np.exp(scores)
            mean = seasonal[climate.places(weather.areas)][:, day_of_year(days)] * lasting
            # Where nothing is known, the luck of the scenarios must cancel.
            return likely / (mean ** (1 - unknown) * usual.mean(axis=2) ** unknown)[..., None]

        factors = over_usual(scores.total, self.seasonal)
        alone = {
            name: over_usual(own, self.alone[name]).mean(axis=2)[:, 1:]
            for name, own in scores.alone.items()
        }
        shares = softmax(scores.total, axis=3)[:, :, 1:, None]
        parts, usual_parts = (shares @ scores.parts[:, :, 1:])[:, :, :, 0]

        told = climate.standard(weather.forecast, weather.columns)
        beyond = climate.beyond_record(told).max(axis=2)
        # The records cannot say that such weather is harmless.
        lead = np.nan_to_num(weather.lead).astype(np.int64).clip(max=DAYS_AHEAD)
        credit = np.clip(beyond / priors.WEATHER_REACH - 1, 0, 1)
        least = 1 + (self.high - 1) * credit * np.array(priors.FORECAST_CORRELATIONS)[lead]
        raised = np.maximum(least / factors[:, 1:].mean(axis=2), 1)
        factors[:, 1:] *= np.where(credit > 0, raised, 1)[..., None]

        def padded(by_area: Any, value: float) -> Any:
            return np.concatenate([by_area, np.full((1, *by_area.shape[1:]), value, by_area.dtype)])

        area, calendar = weather.area % (len(weather.areas) + 1), self.model.regression.weekdays
        factors = padded(factors, 1) * calendar[days % 7, None]
        carried = self._carried(state, rate * factors[area, 0].mean(), rate)
        fleet, now = state.after_work.fleet, ticks(state.as_of)
        return DaysAhead(
            area,
            min((now - int(fleet.midnights[fleet.day_of(now)])) / DAY, 1),
            factors[:, 1:] * carried[:, None],
            calendar[days[1:] % 7],
            padded(climate.by_column(parts - usual_parts), 0),
            self.sensitivity.of(state, matrix),
            padded(~np.isnan(told).all(axis=2), False),
            padded(beyond > priors.BEYOND_RECORD, False),
            self.noise,
            self.most_ordinary,
            climate.signs(weather, parts - usual_parts),
            {name: padded(own, 1) * calendar[days[1:] % 7] for name, own in alone.items()},
        )

    def _carried(self, state: State, expected: float, rate: float) -> Floats:
        """Damage comes to light for days: the factor on each, after more faults than expected."""
        record = state.fleet
        if len(record.exposure) < 2 or not (exposure := record.exposure[-2]):
            return np.ones(DAYS_AHEAD)
        faults = record.ordinary[-2] + record.major[-2]
        slope, mean = self.carry
        excess = surprise(faults, exposure * expected, exposure * rate) - mean
        return np.exp(slope * excess * 0.5 ** np.arange(DAYS_AHEAD))

    def _past(self, state: State) -> Floats:
        """The fleet's factor on each day of its record; NaN if unknown."""
        weather, record = state.weather, state.fleet
        days = weather.today + np.arange(-weather.observed.shape[1], 0)
        observed = self.climate.standard(weather.observed, weather.columns)
        whole = self.climate.completed(observed, weather.areas, days)
        scores = self.model.scores(whole[:, 1:], whole[:, :-1], days[1:]).total
        weights = np.bincount(weather.area + 1, state.faults_seen + 1, len(weather.areas) + 1)[1:]
        weights = weights[:, None] * ~np.isnan(observed[:, 1:]).all(axis=2)
        recent = (weights * np.exp(scores) / self.usual(weather.areas, days[1:])).sum(axis=0)
        recent /= np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
        factors = np.full(len(record.exposure), np.nan)
        for first, known in ((self.climate.first_day, self.past), (days[1], recent)):
            place = first - record.first_day + np.arange(len(known))
            kept = (place >= 0) & (place < len(factors)) & ~np.isnan(known)
            factors[place[kept]] = known[kept]
        return (
            factors
            * self.model.regression.weekdays[(record.first_day + np.arange(len(factors))) % 7]
        )


def surprise(faults: Floats, expected: Floats | float, usual: Floats | float) -> Floats:
    """Too few faults count for nothing, since some may be yet to be reported."""
    return np.log((faults + usual + 1) / (expected + usual + 1)).clip(0, 2)
