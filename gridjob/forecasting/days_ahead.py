"""The weather's factor on each coming day, and its sum over a horizon."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.climate import Signs
from gridjob.forecasting.level import Level
from gridjob.states.daily_weather import DAYS_AHEAD

_MOST_LOG_TILT = 2.0


class WeatherFactor(NamedTuple):
    """Faults within some days, over those of the level."""

    feeders: Floats
    fleet: float = 1.0
    ordinary: float = 1.0  # the fleet's, short of major events
    usual: float = 1.0  # in usual weather, which leaves only the days of the week
    variance: float = 0.0  # of the log of the fleet's, from not knowing the weather
    noise: float = 0.0  # and from all else
    is_forecast: Mask | bool = False

    def applied_to(self, level: Level) -> Level:
        # Without a forecast, the level's own variance holds that of the weather.
        variance = self.variance * float(np.mean(self.is_forecast))
        return level._replace(
            total=level.total * self.fleet,
            ordinary=level.ordinary * self.ordinary,
            log_variance=level.log_variance + variance,
            estimation_variance=level.estimation_variance + variance,
        )


@dataclass(frozen=True)
class DaysAhead:
    """By area and local day from today. The last area stands for feeders that have none."""

    area: Ints  # of each feeder
    elapsed: float  # of today
    factors: Floats  # over the level, with a further axis of scenarios
    calendar: Floats  # by day: the factor in usual weather
    parts: Floats  # with a further axis of weather columns: what sensitivities multiply
    sensitivity: Floats  # by feeder and weather column
    is_forecast: Mask
    is_extreme: Mask
    noise: float  # the variance of a day's log-hazard, given its weather
    most_ordinary: float  # the factor beyond which a day is a major event day
    signs: Signs
    alone: dict[str, Floats]  # the factors by each model of the conditions, without the others

    def between(self, risk: Floats, start: int, end: int) -> WeatherFactor:
        """From `start` to `end` days from now. Past the days ahead, the weather is the usual."""
        shares = self.shares(start, end) / (end - start)
        rest = max(1 - float(shares.sum()), 0)
        weights = np.bincount(self.area, risk / risk.sum(), len(self.factors))
        fleet = np.tensordot(weights, self.factors, 1)
        totals, by_day = shares @ fleet + rest, shares * fleet.mean(axis=1)
        return WeatherFactor(
            feeders=self._by_feeder(risk) @ shares + rest,
            fleet=float(totals.mean()),
            ordinary=float(shares @ np.minimum(fleet.mean(axis=1), self.most_ordinary) + rest),
            usual=float(shares @ self.calendar + rest),
            variance=float(np.log(totals).var()),
            noise=self.noise * float(by_day @ by_day / totals.mean() ** 2),
            is_forecast=self.any_of(self.is_forecast, start, end),
        )

    def by_each_alone(self, risk: Floats, days: int) -> dict[str, float]:
        """The fleet's factor within these days, by each model of the conditions."""
        shares = self.shares(0, days) / days
        weights = np.bincount(self.area, risk / risk.sum(), len(self.factors))
        return {name: 1 + float(weights @ (own - 1) @ shares) for name, own in self.alone.items()}

    def shares(self, start: int, end: int) -> Floats:
        """Of each local day, between these many days from now."""
        return np.diff((np.arange(DAYS_AHEAD + 1) - self.elapsed).clip(start, end))

    def any_of(self, days: Mask, start: int, end: int) -> Mask:
        """For each feeder, whether one of its area's `days` lies then."""
        return np.asarray(days[:, self.shares(start, end) > 0].any(axis=1))[self.area]

    def _by_feeder(self, risk: Floats) -> Floats:
        """Sensitivities share out each area's faults, and leave its total as it is."""
        weighed = risk[:, None] * self._tilts
        cells = self.area[:, None] * DAYS_AHEAD + np.arange(DAYS_AHEAD)
        totals = np.bincount(cells.ravel(), weighed.ravel()).reshape(-1, DAYS_AHEAD)
        tilts = self._tilts * (np.bincount(self.area, risk)[self.area, None] / totals[self.area])
        return tilts * self._mean_factors

    @cached_property
    def _mean_factors(self) -> Floats:
        """By feeder and day."""
        return self.factors.mean(axis=2)[self.area]

    @cached_property
    def _tilts(self) -> Floats:
        """By feeder and day."""
        tilts = np.einsum("fc,fdc->fd", self.sensitivity, self.parts[self.area])
        return np.exp(tilts.clip(-_MOST_LOG_TILT, _MOST_LOG_TILT))
