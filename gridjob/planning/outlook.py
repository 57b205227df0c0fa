"""Faults to expect on each of the next local days, for the grid and for each district."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats
from gridjob.forecasting.prediction import Daily
from gridjob.planning.lists import lists
from gridjob.planning.past import FaultRecord
from gridjob.planning.ranges import AreaRanges, fault_range, range_chance
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.state import State


def day_outlook(
    past: FaultRecord,
    ranges: AreaRanges,
    dispersion: Floats,
    daily: Daily,
    totals: Mapping[int, Floats],
    state: State,
    settings: Settings,
) -> pl.DataFrame:
    """A row for each area, with a list over the days.

    `dispersion` is each feeder's variance beyond Poisson's, over its squared mean. `totals`
    has the feeders' published expected faults, by rising horizon.
    """
    first_day = state.as_of.astimezone(settings.zone).date()
    gone = (state.as_of - day_start(first_day, settings.zone)) / timedelta(days=1)
    factors = _reconciling(daily.expected, totals)
    expected, usual = (
        _by_local_day(factors * part, gone) for part in (daily.expected, daily.usual)
    )
    kinds = ["grid", "district"] if any(past.areas["district"].names) else ["grid"]
    clumping = 1 + dispersion * expected
    moments = [ranges.by_day(kind, expected, clumping, daily.log_variance) for kind in kinds]
    mean, variance = np.concatenate(moments, axis=1)
    low, high = fault_range(mean, variance)

    def by_area(amounts: Floats) -> Floats:
        return np.hstack([past.areas[kind].total(amounts) for kind in kinds]).T

    columns: dict[str, NDArray[Any]] = {
        "expected": mean.astype(np.float32),
        "low": low,
        "high": high,
        "range_chance": range_chance(mean, variance, low, high).astype(np.float32),
        "usual": by_area(usual).astype(np.float32),
        "has_weather_forecast": by_area(daily.is_forecast.astype(float)) > 0,
    }
    return pl.DataFrame(
        {
            **past.named(kinds),
            **{name: lists(values) for name, values in columns.items()},
            "first_day": [first_day] * len(mean),
            "starts_mid_day": np.full(len(mean), gone > 0),
        }
    )


def _reconciling(expected: Floats, totals: Mapping[int, Floats]) -> Floats:
    """Factors that make each feeder's days add up to its forecasts, whose models differ."""
    factors, start, before = np.ones_like(expected), 0, np.zeros(expected.shape[1])
    for days, total in totals.items():
        if days <= len(expected):
            factors[start:days] = (total - before).clip(1e-9) / expected[start:days].sum(axis=0)
            start, before = days, total
    return factors


def _by_local_day(amounts: Floats, gone: float) -> Floats:
    """From periods of 24 hours that start when the share `gone` of the first day has passed."""
    days = (1 - min(gone, 23 / 24)) * amounts
    days[1:] += (amounts - days)[:-1]
    return days
