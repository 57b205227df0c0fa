"""Weather as three daily Markov chains, so that its future can be averaged exactly."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.simulation.days import summer, timestamps
from gridjob.simulation.fleet import area_names


@dataclass(frozen=True)
class Chain:
    levels: Floats
    transition: Floats  # from today's level (row) to tomorrow's (column)

    @cached_property
    def long_run(self) -> Floats:
        return np.linalg.matrix_power(self.transition, 1024)[0]

    def draw(
        self, days: int, places: int, rng: np.random.Generator, after: Ints | None = None
    ) -> Ints:
        thresholds = self.transition.cumsum(axis=1)[:, :-1].tolist()

        def tomorrow(level: int, luck: float) -> int:
            return bisect_left(thresholds[level], luck)

        before = rng.choice(len(self.levels), places, p=self.long_run / self.long_run.sum())
        before = before if after is None else after
        lucks = rng.random((days, places)).T.tolist()
        walks = [
            list(accumulate(luck, tomorrow, initial=level))
            for luck, level in zip(lucks, before.tolist(), strict=True)
        ]
        return np.column_stack(walks)[1:]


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
_LOCAL = "rain"  # heat waves and storms cover the whole grid
# How far off a forecaster's evidence is a day ahead, in steps between levels, and its daily growth.
_ERROR = {"heat": 0.75, "rain": 0.4, "storms": 0.2}
_ERROR_GROWTH = 1.22
_ISSUED_AT = 0.75  # of a day


def normal_temperature(day: int | Ints) -> Floats:
    return 15 + 10 * summer(day)


@dataclass(frozen=True)
class Weather:
    start: int
    states: dict[str, Ints]  # of each chain, by day and area
    # What forecasters see of each state, by day, lead less 1, and area. Each lead's evidence is the
    # shorter one's with more noise, so that older forecasts add nothing to the newest.
    evidence: dict[str, Floats] = field(default_factory=dict)

    @property
    def forecast_days(self) -> int:
        return self.evidence[_LOCAL].shape[1] if self.evidence else 0

    def transitions(self, first: int | Ints, chain: str) -> Iterator[Floats]:
        """Without end, into each day from `first` on, given the evidence of the evening before.

        The last three axes are the area, the level on the day before, and the level on the day.
        """
        plain, steps = CHAINS[chain].transition, []
        later = np.ones(len(plain))
        for ahead in reversed(range(self.forecast_days)):
            seen = self.evidence[chain][first - self.start + ahead, ahead]
            miss = (seen[..., None] - np.arange(len(plain))) / _error(chain, ahead)
            joint = plain * (np.exp(-0.5 * miss**2) * later)[..., None, :]
            later = joint.sum(axis=-1)
            steps.append(joint / later[..., None])
            later = later / later.max(axis=-1, keepdims=True)
        yield from reversed(steps)
        while True:
            yield plain[None]

    def chances(self, first: int | Ints, chain: str) -> Floats:
        """Of each level, as forecast on the evening before `first`: by lead, ..., area, level."""
        chances = [np.eye(len(CHAINS[chain].levels))[self.on(first - 1, chain)]]
        for step in islice(self.transitions(first, chain), self.forecast_days):
            chances.append(np.einsum("...i,...ij->...j", chances[-1], step))
        return np.stack(chances)[1:]

    def on(self, day: int | Ints, chain: str) -> Ints:
        return self.states[chain][day - self.start]

    def temperatures(self, days: range) -> Floats:
        """By day and area."""
        day = np.array(days)
        return normal_temperature(day)[:, None] + CHAINS["heat"].levels[self.on(day, "heat")]

    def major_event_days(self, days: range) -> list[int]:
        return [day for day in days if self.on(day, "storms")[0] == 2]


def draw_weather(days: range, areas: int, rng: np.random.Generator) -> Weather:
    def everywhere(chain: str) -> Ints:
        return CHAINS[chain].draw(len(days), 1, rng).repeat(areas, axis=1)

    rain = CHAINS["rain"].draw(len(days), areas, rng)
    return Weather(
        days.start, {"heat": everywhere("heat"), "rain": rain, "storms": everywhere("storms")}
    )


def _error(chain: str, ahead: int | Ints) -> Floats:
    return np.asarray(_ERROR[chain] * _ERROR_GROWTH**ahead)


def with_forecasts(weather: Weather, n_days: int, rng: np.random.Generator) -> Weather:
    """The same weather, drawn on for `n_days` more, and foreseen that far."""
    states, evidence = {}, {}
    for name, past in weather.states.items() if n_days else ():
        areas = past.shape[1]
        own = past if name == _LOCAL else past[:, :1]
        own = np.vstack([own, CHAINS[name].draw(n_days, own.shape[1], rng, own[-1])])
        added = np.sqrt(np.diff(_error(name, np.arange(n_days)) ** 2, prepend=0))
        noise = rng.standard_normal((len(own), n_days, own.shape[1])) * added[:, None]
        seen = own[:, None] + noise.cumsum(axis=1)
        states[name] = np.broadcast_to(own, (len(own), areas))
        evidence[name] = np.broadcast_to(seen, (len(own), n_days, areas))
    return Weather(weather.start, states or weather.states, evidence)


def forecast_table(weather: Weather, days: range) -> pl.DataFrame:
    """Each evening's forecasts: the mean of what the evidence allows."""
    chances = {name: weather.chances(np.array(days) + 1, name) for name in CHAINS}
    mean = {name: (chances[name] @ chain.levels).ravel() for name, chain in CHAINS.items()}
    ahead, issue, area = np.indices(chances["heat"].shape[:-1]).reshape(3, -1)
    day = days.start + issue + 1 + ahead
    return pl.DataFrame(
        {
            "weather_area": area_names(area),
            "issued_at": timestamps((days.start + issue).astype(np.float64) + _ISSUED_AT),
            "valid_at": timestamps(day + 1),
            "temperature_c": (normal_temperature(day) + mean["heat"]).round(1),
            "rain_mm": (mean["rain"] + (chances["storms"] @ _STORM_RAIN_MM).ravel()).round(1),
            "gust_m_s": (chances["storms"] @ _GUST_M_S).ravel().round(1),
        }
    ).sort("issued_at", "weather_area", "valid_at")


def weather_table(weather: Weather, days: range, rng: np.random.Generator) -> pl.DataFrame:
    """What each area's station measured: the true levels with some noise."""
    temperature = weather.temperatures(days)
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
