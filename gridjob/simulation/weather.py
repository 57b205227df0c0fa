"""Weather as three daily Markov chains, so that its future can be averaged exactly."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.simulation.days import summer, timestamps
from gridjob.simulation.fleet import area_names


@dataclass(frozen=True)
class Chain:
    levels: Floats
    transition: Floats  # from today's level (row) to tomorrow's (column)

    @property
    def long_run(self) -> Floats:
        return np.linalg.matrix_power(self.transition, 1024)[0]

    def draw(self, days: int, places: int, rng: np.random.Generator) -> Ints:
        thresholds = self.transition.cumsum(axis=1)[:, :-1]
        states = np.empty((days, places), dtype=np.int64)
        today = rng.choice(len(self.levels), places, p=self.long_run / self.long_run.sum())
        for day, luck in enumerate(rng.random((days, places, 1))):
            states[day] = today = (luck > thresholds[today]).sum(axis=1)
        return states


def _spells(levels: Floats, memory: float, spread: float) -> Chain:
    closeness = np.exp(-0.5 * ((levels - memory * levels[:, None]) / spread) ** 2)
    return Chain(levels, closeness / closeness.sum(axis=1, keepdims=True))


CHAINS = {
    # Degrees above the season's normal.
    "heat": _spells(np.linspace(-8, 8, 9), memory=0.85, spread=1.7),
    # Millimetres: dry, showers, downpour.
    "rain": Chain(
        np.array([0.0, 4.0, 22.0]),
        np.array([[0.82, 0.15, 0.03], [0.42, 0.45, 0.13], [0.25, 0.45, 0.30]]),
    ),
    # Damage: calm, gale, major storm.
    "storms": Chain(
        np.array([0.0, 1.0, 6.0]),
        np.array([[0.984, 0.012, 0.004], [0.80, 0.15, 0.05], [0.65, 0.30, 0.05]]),
    ),
}
_GUST_M_S = np.array([7.0, 20.0, 31.0])
_STORM_RAIN_MM = np.array([0.0, 6.0, 30.0])


def normal_temperature(day: int | Ints) -> Floats:
    return 15 + 10 * summer(day)


@dataclass(frozen=True)
class Weather:
    start: int
    states: dict[str, Ints]  # of each chain, by day and area

    def on(self, day: int | Ints, chain: str) -> Ints:
        return self.states[chain][day - self.start]

    def temperature(self, day: int) -> Floats:
        return normal_temperature(day) + CHAINS["heat"].levels[self.on(day, "heat")]

    def major_event_days(self, days: range) -> list[int]:
        return [day for day in days if self.on(day, "storms")[0] == 2]


def draw_weather(days: range, areas: int, rng: np.random.Generator) -> Weather:
    def everywhere(chain: str) -> Ints:
        return CHAINS[chain].draw(len(days), 1, rng).repeat(areas, axis=1)

    # Heat waves and storms cover the whole grid; rain is local.
    rain = CHAINS["rain"].draw(len(days), areas, rng)
    return Weather(
        days.start, {"heat": everywhere("heat"), "rain": rain, "storms": everywhere("storms")}
    )


def weather_table(weather: Weather, days: range, rng: np.random.Generator) -> pl.DataFrame:
    """What each area's station measured: the true levels with some noise."""
    temperature = np.stack([weather.temperature(day) for day in days])
    day, area = np.indices(temperature.shape).reshape(2, -1)
    storms = weather.on(np.array(days), "storms").ravel()
    rain = CHAINS["rain"].levels[weather.on(np.array(days), "rain").ravel()]
    rain = rain + _STORM_RAIN_MM[storms]
    return pl.DataFrame(
        {
            "weather_area": area_names(area),
            "observed_at": timestamps(days.start + day + 1),
            "temperature_c": rng.normal(temperature.ravel(), 0.7).round(1),
            "rain_mm": (rain * rng.lognormal(0, 0.25, len(day))).round(1),
            "gust_m_s": (_GUST_M_S[storms] + rng.normal(0, 2, len(day))).clip(0.5).round(1),
        }
    )
