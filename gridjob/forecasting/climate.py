"""The weather that may come: the usual climate, moved by what was observed and what is forecast.

Weather is standardised, so no unit or name matters. An anomaly is its departure from the season.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.season import days_apart, waves
from gridjob.learning.storage import storable
from gridjob.states.daily_weather import DAYS_AHEAD, Weather, WeatherHistory
from gridjob.states.fleet import Values
from gridjob.states.weather_parts import HIGHEST, LOWEST, MEAN, STATISTICS

DAYS_BEHIND = 3  # scenarios start this long before today, from what was observed
# Scenarios start on every third of the past days nearest this time of year. Neighbours overlap.
_NEAREST_DAYS, _DAYS_APART = 120, 3


class Scenarios(NamedTuple):
    """By area, day, scenario and series. The days run from DAYS_BEHIND before today."""

    likely: Floats
    usual: Floats  # had nothing been observed or forecast
    unknown: Floats  # by area and day: the share of the climate's variance that is left


class Signs(NamedTuple):
    """By area and day ahead: what in the forecast matters most, in the records' own units."""

    name: NDArray[np.str_]
    value: Floats
    usual: Floats


@storable(
    "climate",
    "columns series areas centre spread bounds seasonal first_day anomalies persistence covariance "
    "trust n_archived",
)
@dataclass(frozen=True)
class Climate:
    """A series is one statistic of one column, such as the day's highest wind."""

    columns: tuple[str, ...]
    series: Ints  # a row for each: its place in `columns`, and its statistic
    areas: tuple[str, ...]
    centre: Floats
    spread: Floats
    bounds: Floats  # the lowest and the highest on record
    seasonal: Floats  # by area, from the waves of the year; the last serves any other area
    first_day: int
    anomalies: Floats  # of the area with the fullest record, by day
    persistence: Floats  # of an anomaly from one day to the next
    covariance: Floats
    trust: Floats  # by lead: a forecast anomaly's bias, its slope, and the spread that it leaves
    n_archived: Ints  # by lead: the days of forecasts that this was learned from

    @classmethod
    def fit(cls, history: WeatherHistory) -> Self | None:
        """None if no column has enough days that differ."""
        if not len(series := _series(history.observed)):
            return None
        raw = history.observed[..., series[:, 0], series[:, 1]].astype(np.float64)
        raw = _without_errors(raw)
        centre, spread = np.nanmean(raw, axis=(0, 1)), np.nanstd(raw, axis=(0, 1))
        observed = (raw - centre) / spread
        days = history.first_day + np.arange(observed.shape[1])
        seasonal = _seasonal(observed, days)
        usual = waves(days) @ seasonal[:-1]
        anomalies = observed - usual
        variance = np.nanmean(anomalies**2, axis=(0, 1)) + 1e-6
        persistence = _mean(anomalies[:, 1:] * anomalies[:, :-1]) / variance
        flat = np.nan_to_num(anomalies[~np.isnan(anomalies).all(axis=2)])
        climate = cls(
            history.columns,
            series,
            history.areas,
            centre,
            spread,
            np.array([np.nanmin(observed, axis=(0, 1)), np.nanmax(observed, axis=(0, 1))]),
            seasonal,
            history.first_day,
            anomalies[np.isnan(anomalies).sum(axis=(1, 2)).argmin()],
            persistence.clip(0, 0.95),
            flat.T @ flat / len(flat) + 0.02 * np.diag(variance),
            np.zeros(0),
            np.zeros(0, np.int64),
        )
        told = [
            climate.bounded(climate.standard(forecast, history.columns)) - usual
            for forecast in np.moveaxis(history.forecast, 2, 0)
        ]
        trust = [
            _trust(forecast, anomalies, variance, prior)
            for forecast, prior in zip(told, priors.FORECAST_CORRELATIONS, strict=True)
        ]
        n_archived = [(~np.isnan(forecast + anomalies)).any(axis=(0, 2)).sum() for forecast in told]
        return replace(climate, trust=np.array(trust), n_archived=np.array(n_archived))

    def standard(self, values: Values, columns: tuple[str, ...]) -> Floats:
        """Values by column and statistic, as the series."""
        result = np.full((*values.shape[:-2], len(self.series)), np.nan)
        # One row a day says nothing of the day's extremes.
        has_extremes = (values[..., HIGHEST] > values[..., LOWEST]).any(axis=-1)
        for place, (column, statistic) in enumerate(self.series):
            if (name := self.columns[column]) in columns:
                own = values[..., columns.index(name), statistic]
                result[..., place] = np.where(has_extremes | (statistic == MEAN), own, np.nan)
        return (result - self.centre) / self.spread

    def by_column(self, parts: Floats) -> Floats:
        """The sums of each column's series."""
        return parts @ np.eye(len(self.columns))[self.series[:, 0]]

    def bounded(self, weather: Floats) -> Floats:
        low, high = self.bounds
        return np.clip(weather, low - priors.WEATHER_REACH, high + priors.WEATHER_REACH)

    def beyond_record(self, weather: Floats) -> Floats:
        """By how many standard deviations each value lies outside the record; 0 if unknown."""
        return np.fmax(np.maximum(self.bounds[0] - weather, weather - self.bounds[1]), 0)

    def usual(self, areas: tuple[str, ...], days: Ints) -> Floats:
        return waves(days) @ self.seasonal[self.places(areas)]

    def places(self, areas: tuple[str, ...]) -> Ints:
        return np.array([self.areas.index(a) if a in self.areas else -1 for a in areas], np.int64)

    def completed(self, weather: Floats, areas: tuple[str, ...], days: Ints) -> Floats:
        """By area and day. An unknown value is what the season and the day's others suggest."""
        usual = self.usual(areas, days)
        anomalies = self.bounded(weather) - usual
        return self.bounded(usual + self._spread_to_all(anomalies[:, :, None])[:, :, 0])

    def scenarios(self, weather: Weather) -> Scenarios:
        """Past spells of this season, each shifted to agree with what is known now."""
        days = weather.today + np.arange(-DAYS_BEHIND, DAYS_AHEAD)
        usual, spells = self.usual(weather.areas, days), self._spells(days)
        given = np.concatenate([weather.observed[:, -DAYS_BEHIND:], weather.forecast], axis=1)
        lead = np.nan_to_num(weather.lead).astype(np.int64).clip(max=len(self.trust) - 1)
        trust = np.zeros((*usual.shape[:2], 3, len(self.series)))
        trust[:, :DAYS_BEHIND, 1], trust[:, DAYS_BEHIND:] = 1, self.trust[lead]
        is_late = np.isnan(weather.observed[:, -1]).all(axis=(1, 2))
        given[is_late, DAYS_BEHIND - 1] = weather.forecast_of_yesterday[is_late]
        trust[is_late, DAYS_BEHIND - 1] = self.trust[1]
        bias, slope, left = np.moveaxis(trust, 2, 0)
        told = self.standard(given, weather.columns)
        mean = bias + slope * (self.bounded(told) - usual)
        shifts = self._spread_to_all(mean[:, :, None] + (left[:, :, None] - 1) * spells)
        unknown = np.where(np.isnan(told), 1, left**2).mean(axis=2)
        for day in range(1, len(days)):
            is_untold = np.isnan(told[:, day]).all(axis=1)
            shifts[is_untold, day] = self.persistence * shifts[is_untold, day - 1]
        climate = usual[:, :, None] + spells
        return Scenarios(self.bounded(climate + shifts), self.bounded(climate), unknown)

    def signs(self, weather: Weather, parts: Floats) -> Signs:
        """For each area and day ahead, the series forecast that is beyond the record, or else that
        has the largest of these parts."""
        told = self.standard(weather.forecast, weather.columns)
        far = self.beyond_record(told) > priors.WEATHER_REACH
        chosen = np.where(np.isnan(told), -np.inf, parts + 100 * far).argmax(axis=2)
        usual = self.usual(weather.areas, weather.today + np.arange(DAYS_AHEAD))
        low, high = self.bounds
        value, usual = (
            np.take_along_axis(own * self.spread + self.centre, chosen[..., None], 2)[..., 0]
            for own in (told, usual.clip(low, high))
        )
        names = [
            self.columns[column]
            if statistic == MEAN
            else f"{STATISTICS[statistic]} {self.columns[column]}"
            for column, statistic in self.series
        ]
        return Signs(np.array(names)[chosen], value, usual)

    def _spells(self, days: Ints) -> Floats:
        """By day, scenario and series."""
        starts = np.flatnonzero(~np.isnan(self.anomalies).all(axis=1))
        nearest = np.argsort(days_apart(self.first_day + starts, days[0]), kind="stable")
        spells = (
            np.sort(starts[nearest[:_NEAREST_DAYS]])[::_DAYS_APART] + np.arange(len(days))[:, None]
        )
        anomalies = np.nan_to_num(self.anomalies[spells % len(self.anomalies)])
        return anomalies - anomalies.mean(axis=1, keepdims=True)

    def _spread_to_all(self, shifts: Floats) -> Floats:
        """By area, day, scenario and series. Unknown series move as they do with the known ones."""
        flat = shifts.reshape(-1, *shifts.shape[2:])
        is_known: Mask = ~np.isnan(flat[:, 0])
        result = np.nan_to_num(flat)
        for known in np.unique(is_known[is_known.any(axis=1) & ~is_known.all(axis=1)], axis=0):
            rows = (is_known == known).all(axis=1)
            slopes = np.linalg.solve(self.covariance[np.ix_(known, known)], self.covariance[known])
            result[rows] = flat[rows][..., known] @ slopes
        return result.reshape(shifts.shape)


def _series(observed: Values) -> Ints:
    """Those that vary. Of daily rows, only the mean."""
    found = []
    for column, statistic in np.ndindex(*observed.shape[2:]):
        own, mean = observed[..., column, statistic], observed[..., column, MEAN]
        known = ~np.isnan(own)
        is_enough = known.any(axis=0).sum() >= priors.FEWEST_WEATHER_DAYS and np.ptp(own[known])
        if is_enough and (statistic == MEAN or np.mean(own[known] != mean[known]) > 0.1):
            found.append((column, statistic))
    return np.array(found, np.int64)


def _without_errors(raw: Floats) -> Floats:
    """A code for a missing value, such as -9999, would flatten all real weather."""
    low, high = np.nanquantile(raw, [0.02, 0.98], axis=(0, 1))
    reach = np.where(high > low, priors.WEATHER_ERROR_RANGES * (high - low), np.inf)
    return np.where((raw < low - reach) | (raw > high + reach), np.nan, raw)


def _seasonal(observed: Floats, days: Ints) -> Floats:
    """Each area's, shrunk to that of all areas, which comes last."""
    terms = waves(days)

    def fitted(values: Floats, n_areas: Floats, strength: float) -> Floats:
        information = np.einsum("ds,di,dj->sij", n_areas, terms, terms)
        information += strength * np.eye(terms.shape[1])
        return np.linalg.solve(information, (values.T @ terms)[..., None])[..., 0].T

    known = ~np.isnan(observed) * 1.0
    common = fitted(np.nansum(observed, axis=0), known.sum(axis=0), 3 * len(observed))
    apart = np.nan_to_num(observed - terms @ common)
    own = [common + fitted(*area, 10) for area in zip(apart, known, strict=True)]
    return np.array([*own, common])


def _mean(values: Floats) -> Floats:
    """Over areas and days; 0 if none is known."""
    return np.nansum(values, axis=(0, 1)) / np.maximum((~np.isnan(values)).sum(axis=(0, 1)), 1)


def _trust(told: Floats, seen: Floats, variance: Floats, prior: float) -> Floats:
    """The regression of observed anomalies on forecast ones, with some days imagined at `prior`."""
    is_pair = ~np.isnan(told + seen)
    n_days = is_pair.any(axis=0).sum(axis=0)
    real = n_days / (n_days + priors.FORECAST_PRIOR_DAYS)
    told, seen = np.where(is_pair, told, np.nan), np.where(is_pair, seen, np.nan)
    told_mean, seen_mean = _mean(told), _mean(seen)
    told, seen = told - told_mean, seen - seen_mean
    across = real * _mean(told * seen) + (1 - real) * prior * variance
    of_told, of_seen = (real * _mean(part**2) + (1 - real) * variance for part in (told, seen))
    slope = np.maximum(across / of_told, 0)
    left = np.sqrt(np.maximum(of_seen - slope * across, 0) / of_seen)
    return np.array([real * (seen_mean - slope * told_mean), slope, left])
