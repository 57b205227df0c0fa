"""How unseasonable weather moves the whole fleet's faults within a horizon."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from gridjob import priors
from gridjob.learning.storage import storable
from gridjob.states.clock import YEAR_DAYS, Floats

_FEWEST_TIMES, _SEASON_KNOWN_DAYS = 12, 330
_MOST_SPREADS = 3.0


@storable("weather_effect", "seasonal spreads slopes offset")
@dataclass(frozen=True)
class WeatherEffect:
    """It reads the fleet's mean of each weather column of the design matrix, NaN if unknown."""

    seasonal: Floats  # from the waves of the year to each term's usual value
    spreads: Floats
    slopes: Floats
    offset: float

    @classmethod
    def fit(
        cls, days: Floats, weather: Floats, faults: Floats, forecast: Floats, overlap: float
    ) -> Self | None:
        """Each row is a time, in days since 1970, with what the level then forecast."""
        known = ~np.isnan(weather).all(axis=1) & (forecast > 0)
        if known.sum() < _FEWEST_TIMES:
            return None
        days, faults, forecast = days[known], faults[known], forecast[known]
        terms, waves = _terms(np.nan_to_num(weather[known])), _waves(days)
        if np.ptp(days) < _SEASON_KNOWN_DAYS:
            waves[:, 1:] = 0
        seasonal = np.linalg.solve(waves.T @ waves + 0.1 * np.eye(waves.shape[1]), waves.T @ terms)
        unusual = terms - waves @ seasonal
        spreads = unusual.std(axis=0) + 0.05
        unusual = np.clip(unusual / spreads, -_MOST_SPREADS, _MOST_SPREADS)

        surprise, chance = np.log((faults + 0.5) / (forecast + 0.5)), 1 / (forecast + 0.5)
        surprise -= np.average(surprise, weights=1 / chance)
        other_causes = max(np.average(surprise**2 - chance, weights=1 / chance), 0)
        slopes = _few_slopes(unusual, surprise, 1 / (chance + other_causes) / overlap)
        offset = np.log(np.average(np.exp(unusual @ slopes), weights=forecast))
        return cls(np.asarray(seasonal, np.float64), spreads, slopes, float(offset))

    def factor(self, day: float, weather: Floats) -> float:
        unusual = (_terms(weather) - _waves(np.array([day]))[0] @ self.seasonal) / self.spreads
        if np.isnan(unusual).all():
            return 1.0
        unusual = np.nan_to_num(np.clip(unusual, -_MOST_SPREADS, _MOST_SPREADS))
        return float(np.exp(unusual @ self.slopes - self.offset))


def _terms(weather: Floats) -> Floats:
    """Each column, and its upper part: a warm week matters in summer, and not in spring."""
    return np.concatenate([weather, np.maximum(weather - 0.5, 0)], axis=-1)


def _waves(days: Floats) -> Floats:
    turns = 2 * np.pi / YEAR_DAYS * np.outer(days, [1, 2])
    return np.column_stack([np.ones(len(days)), np.sin(turns), np.cos(turns)])


def _few_slopes(terms: Floats, target: Floats, precision: Floats) -> Floats:
    """A sum of single effects, each averaged over which term it belongs to, if any."""
    information = precision @ terms**2 + 1 / priors.WEATHER_EFFECT_SD**2
    effects = np.zeros((priors.N_WEATHER_EFFECTS, terms.shape[1]))
    for effect in list(effects) * 5:
        effect[:] = 0
        slopes = (precision * (target - terms @ effects.sum(axis=0))) @ terms / information
        evidence = (slopes**2 * information - np.log(information * priors.WEATHER_EFFECT_SD**2)) / 2
        odds = np.r_[
            evidence + np.log(priors.WEATHER_EFFECT_CHANCE / len(slopes)),
            np.log(1 - priors.WEATHER_EFFECT_CHANCE),
        ]
        effect[:] = softmax(odds)[:-1] * slopes
    return effects.sum(axis=0)
