"""Load, current and voltage, made a few days at a time so that no grid is too large to write."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from gridjob.simulation.days import timestamps
from gridjob.simulation.fleet import SimulatedFleet
from gridjob.simulation.weather import Weather

_CHUNK_ROWS = 100_000
_NOMINAL_KV = 20.0


def reading_chunks(
    fleet: SimulatedFleet,
    weather: Weather,
    days: range,
    every: timedelta,
    first_wanted: int,
    rng: np.random.Generator,
) -> Iterator[pl.DataFrame]:
    """Chunks that end before the day `first_wanted` only draw their noise, and hold no rows."""
    per_day = timedelta(days=1) // every
    # Daily readings are taken at noon.
    clock = np.sort((0.5 + np.arange(per_day) / per_day) % 1)
    times = np.add.outer(np.array(days), clock).ravel()
    temperature = weather.temperatures(days).repeat(per_day, axis=0)
    step = max(1, _CHUNK_ROWS // len(fleet))
    for first in range(0, len(times), step):
        moments = times[first : first + step]
        moment, feeder = np.nonzero(fleet.in_service(moments[:, None]))
        noise = rng.standard_normal((len(feeder), 2))
        if moments[-1] < first_wanted:
            moment, feeder, noise = moment[:0], feeder[:0], noise[:0]
        load_noise, voltage_noise = noise.T
        degrees = temperature[first : first + step]
        cooling_and_heating = 1 + 0.025 * (degrees - 20).clip(0) + 0.008 * (10 - degrees).clip(0)
        weekend = (np.floor(moments) + 3) % 7 >= 5
        habit = (0.85 + 0.15 * np.cos(2 * np.pi * (moments - 0.6))) * np.where(weekend, 0.9, 1)
        demand = (cooling_and_heating * habit[:, None])[moment, fleet.area[feeder]]
        load = fleet.loading[feeder] * demand * (1 + 0.05 * load_noise)
        yield pl.DataFrame(
            {
                "feeder_id": fleet.ids(feeder),
                "observed_at": timestamps(moments).gather(moment),
                "load_pct": (100 * load).round(1),
                "current_a": (load * fleet.column("rating_a")[feeder]).round(1),
                "voltage_kv": (_NOMINAL_KV * (1.02 - 0.04 * load) + 0.1 * voltage_noise).round(2),
            }
        )
