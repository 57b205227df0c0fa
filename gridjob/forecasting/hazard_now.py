"""The daily hazard in one state: of the days just past, and of those to come."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.climate import DAYS_BEHIND
from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.forecasting.hazard import Days, Hazard, surprise
from gridjob.forecasting.season import day_of_year
from gridjob.states.clock import DAY, ticks
from gridjob.states.daily_weather import DAYS_AHEAD
from gridjob.states.fleet import Values
from gridjob.states.state import State


class HazardNow:
    """`cleaned` is the fleet's record with each day's exposure counted by its hazard, so that a
    spell of bad weather does not pass for a lasting change."""

    def __init__(self, hazard: Hazard, state: State) -> None:
        self._hazard, self._state = hazard, state
        weather, climate = state.weather, hazard.climate
        past = weather.today + np.arange(-weather.observed.shape[1], 0)
        observed = climate.standard(weather.observed, weather.columns)
        whole = climate.completed(observed, weather.areas, past)
        scenarios, yesterday = climate.scenarios(weather), DAYS_BEHIND - 1
        both, self._unknown = np.array(scenarios[:2]), scenarios.unknown[:, yesterday:]
        self._days = weather.today + np.arange(-1, DAYS_AHEAD)
        recent, self._scores = hazard.model.scores(
            Days(whole[:, 1:], whole[:, :-1], past[1:]),
            Days(both[:, :, yesterday:], both[:, :, yesterday - 1 : -1], self._days[:, None]),
        )
        is_observed = np.asarray(~np.isnan(observed[:, 1:]).all(axis=2))
        passing, self._lasting = self._passing(self._past(past[1:], recent.total, is_observed))
        self.cleaned = replace(state.fleet, exposure=state.fleet.exposure * passing)

    def ahead(self, matrix: Values, rate: float) -> DaysAhead:
        """`rate` is the level's faults a feeder and day."""
        hazard, state, scores, days = self._hazard, self._state, self._scores, self._days
        weather, climate = state.weather, hazard.climate
        factors = self._over_usual(scores.total, hazard.seasonal)
        alone = {
            name: self._over_usual(own, hazard.alone[name]).mean(axis=2)[:, 1:]
            for name, own in scores.alone.items()
        }
        shares = softmax(scores.total, axis=3)[:, :, 1:, None]
        parts, usual_parts = (shares @ scores.parts[:, :, 1:])[:, :, :, 0]

        told = climate.standard(weather.forecast, weather.columns)
        beyond = climate.beyond_record(told).max(axis=2)
        # The records cannot say that such weather is harmless.
        lead = np.nan_to_num(weather.lead).astype(np.int64).clip(max=DAYS_AHEAD)
        credit = np.clip(beyond / priors.WEATHER_REACH - 1, 0, 1)
        least = 1 + (hazard.high - 1) * credit * np.array(priors.FORECAST_CORRELATIONS)[lead]
        raised = np.maximum(least / factors[:, 1:].mean(axis=2), 1)
        factors[:, 1:] *= np.where(credit > 0, raised, 1)[..., None]

        def padded(by_area: Any, value: float) -> Any:
            return np.concatenate([by_area, np.full((1, *by_area.shape[1:]), value, by_area.dtype)])

        area, calendar = weather.area % (len(weather.areas) + 1), hazard.model.regression.weekdays
        factors = padded(factors, 1) * calendar[days % 7, None]
        carried = self._carried(rate * factors[area, 0].mean(), rate)
        fleet, now = state.after_work.fleet, ticks(state.as_of)
        return DaysAhead(
            area,
            min((now - int(fleet.midnights[fleet.day_of(now)])) / DAY, 1),
            factors[:, 1:] * carried[:, None],
            calendar[days[1:] % 7],
            padded(climate.by_column(parts - usual_parts), 0),
            hazard.sensitivity.of(state, matrix),
            padded(~np.isnan(told).all(axis=2), False),
            padded(beyond > priors.BEYOND_RECORD, False),
            hazard.noise,
            hazard.most_ordinary,
            climate.signs(weather, parts - usual_parts),
            {name: padded(own, 1) * calendar[days[1:] % 7] for name, own in alone.items()},
        )

    def _carried(self, expected: float, rate: float) -> Floats:
        """Damage comes to light for days: the factor on each, after more faults than expected."""
        record = self._state.fleet
        if len(record.exposure) < 2 or not (exposure := record.exposure[-2]):
            return np.ones(DAYS_AHEAD)
        faults = record.ordinary[-2] + record.major[-2]
        slope, mean = self._hazard.carry
        excess = surprise(faults, exposure * expected, exposure * rate) - mean
        return np.exp(slope * excess * 0.5 ** np.arange(DAYS_AHEAD))

    def _usual(self, seasonal: Floats, days: Ints) -> Floats:
        areas = self._hazard.climate.places(self._state.weather.areas)
        return seasonal[areas][:, day_of_year(days)]

    def _over_usual(self, scores: Floats, seasonal: Floats) -> Floats:
        """From the scores of the likely scenarios and of the usual ones."""
        (likely, usual), unknown = np.exp(scores), self._unknown
        mean = self._usual(seasonal, self._days) * self._lasting
        # Where nothing is known, the luck of the scenarios must cancel.
        return likely / (mean ** (1 - unknown) * usual.mean(axis=2) ** unknown)[..., None]

    def _past(self, days: Ints, scores: Floats, is_observed: Mask) -> Floats:
        """The fleet's factor on each day of its record, with these recent ones; NaN if unknown."""
        hazard, state = self._hazard, self._state
        weather, record = state.weather, state.fleet
        weights = np.bincount(weather.area + 1, state.faults_seen + 1, len(weather.areas) + 1)[1:]
        weights = weights[:, None] * is_observed
        recent = (weights * np.exp(scores) / self._usual(hazard.seasonal, days)).sum(axis=0)
        recent /= np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
        factors = np.full(len(record.exposure), np.nan)
        for first, known in ((hazard.climate.first_day, hazard.past), (days[0], recent)):
            place = first - record.first_day + np.arange(len(known))
            kept = (place >= 0) & (place < len(factors)) & ~np.isnan(known)
            factors[place[kept]] = known[kept]
        weekday = (record.first_day + np.arange(len(factors))) % 7
        return factors * hazard.model.regression.weekdays[weekday]

    def _passing(self, factors: Floats) -> tuple[Floats, float]:
        """Each past day's factor over that of the months before it, and today's such divisor.

        Weather that has been unusual for months, as from a moved station, belongs to the level.
        """
        record = self._state.fleet
        is_used = (record.exposure > 0) & (record.major == 0) & ~np.isnan(factors)
        if not is_used.any():
            return np.ones(len(factors)), 1.0
        factors = np.where(is_used, factors / factors[is_used].mean(), 1)
        from_one = pl.Series(np.r_[1, factors])
        lasting = from_one.ewm_mean(half_life=priors.LASTING_WEATHER_DAYS, adjust=False).to_numpy()
        return np.where(is_used, factors / lasting[1:], 1), float(lasting[-1])
