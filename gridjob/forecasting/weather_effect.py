"""How unseasonable weather moves the fleet's faults in a stored model of release 0.1.0."""

from dataclasses import dataclass

import numpy as np

from gridjob.arrays import Floats
from gridjob.forecasting.season import waves
from gridjob.learning.storage import storable

_MOST_SPREADS = 3.0


@storable("weather_effect", "seasonal spreads slopes offset")
@dataclass(frozen=True)
class WeatherEffect:
    """It reads the fleet's mean of each weather column of the design matrix, NaN if unknown."""

    seasonal: Floats  # from the waves of the year to each term's usual value
    spreads: Floats
    slopes: Floats
    offset: float

    def factor(self, day: float, weather: Floats) -> float:
        unusual = (_terms(weather) - waves(np.array([day]))[0] @ self.seasonal) / self.spreads
        if np.isnan(unusual).all():
            return 1.0
        unusual = np.nan_to_num(np.clip(unusual, -_MOST_SPREADS, _MOST_SPREADS))
        return float(np.exp(unusual @ self.slopes - self.offset))


def _terms(weather: Floats) -> Floats:
    """Each column, and its upper part: a warm week matters in summer, and not in spring."""
    return np.concatenate([weather, np.maximum(weather - 0.5, 0)], axis=-1)
