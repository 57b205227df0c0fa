"""A sample of a grid's past states, each labelled by whether a fault followed."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.comparison.sample import FEWEST_OF_A_CLASS, Sample
from gridjob.errors import InputError
from gridjob.inputs import FAULT, RANGES
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.build import build_states
from gridjob.states.clock import YEAR_DAYS, ticks
from gridjob.states.feature_plan import plan_features
from gridjob.states.features import Feature
from gridjob.states.health import coverage
from gridjob.states.lookback import TRAINING_SPAN
from gridjob.states.outcomes import Labels
from gridjob.states.records import Records
from gridjob.states.state import State

_SHORTEST_STEP_DAYS = 3
_ALARMS, _FAULTED, _KEY = "alarm ages", "is faulted", "random key"


def sample_grid(records: Records, settings: Settings, days: int, most: int, seed: int) -> Sample:
    """As many fault states as normal ones, each drawn evenly from all feeders and times."""
    times = _closed_times(records, settings, days)
    features = plan_features(records, settings)
    labels = Labels(records, settings)
    random = np.random.default_rng(seed)
    kept = pl.DataFrame()
    for state in build_states(records, settings, times, features):
        faulted = labels.ahead(state.places, ticks(state.as_of), days).faulted
        keys = pl.DataFrame({_FAULTED: faulted, _KEY: random.random(len(faulted))})
        # Only the lowest keys are ever kept, so memory does not grow with the grid's history.
        drawn = _lowest(keys.with_row_index(), most // 2)
        rows = _frame(state, drawn["index"].to_numpy().astype(np.int64)).hstack(drawn.drop("index"))
        kept = _lowest(pl.concat([kept, rows]), most // 2)
    n_faults = int(kept[_FAULTED].sum())
    if (fewer := min(n_faults, len(kept) - n_faults)) >= FEWEST_OF_A_CLASS:
        kept = _lowest(kept, fewer)
    first, last = (time.astimezone(settings.zone).date() for time in (times[0], times[-1]))
    return Sample(
        f"Feeders on {len(times)} dates from {first} to {last}. "
        f"A state is a fault state if a fault followed within {days} days.",
        kept.drop(_FAULTED, _KEY),
        kept[_FAULTED].to_numpy(),
        _kinds(features, kept),
        settings.simulated,
        {f.name: f.label for f in features} | {_ALARMS: "times of the latest alarms"},
    )


def sample_times(as_of: datetime, settings: Settings, days: int) -> list[datetime]:
    """Local midnights a whole horizon apart, so that no fault labels two states."""
    today = as_of.astimezone(settings.zone).date()
    backs = reversed(range(days, TRAINING_SPAN.days, max(days, _SHORTEST_STEP_DAYS)))
    return [day_start(today - timedelta(days=back), settings.zone) for back in backs]


def _closed_times(records: Records, settings: Settings, days: int) -> list[datetime]:
    feed = coverage(records, FAULT, settings)
    times = sample_times(records.as_of, settings, days)
    closed = [time for time in times if feed.covers(time, time + timedelta(days=days))]
    if not closed:
        raise InputError(
            f"The fault records cover no whole horizon of {days} days. Give a shorter --horizon."
        )
    return closed


def _lowest(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    return rows.filter(pl.col(_KEY).rank("ordinal").over(_FAULTED) <= count)


def _frame(state: State, rows: Ints) -> pl.DataFrame:
    frame = pl.DataFrame(state.values[rows], [f.name for f in state.features], orient="row")
    ages = pl.Series(state.alarm_ages(rows)) if state.alarm_ages and len(rows) else pl.lit(None)
    return frame.with_columns(ages.cast(pl.List(pl.Float32)).alias(_ALARMS))


def _kinds(features: tuple[Feature, ...], states: pl.DataFrame) -> dict[str, Any]:
    known = [f for f in features if states[f.name].is_not_nan().any()]
    # Projected coordinates are plain numbers.
    position = {
        f.column: f.name
        for f in known
        if f.column in ("latitude", "longitude")
        and (f.group, f.measure) == ("place", "number")
        and not (states[f.name].fill_nan(0).abs() > RANGES[f.column][1]).any()
    }
    has_location = {"latitude", "longitude"} <= position.keys()
    location = (position["latitude"], position["longitude"]) if has_location else None
    nominal = [f.name for f in known if f.measure == "category"]
    circular = {f.name: YEAR_DAYS for f in known if f.measure == "day_of_year"}
    others = {*nominal, *circular, *(location or ())}
    return {
        "numeric": [f.name for f in known if f.name not in others],
        "nominal": nominal,
        "circular": circular,
        "location": location,
        "sequence": [_ALARMS] if states[_ALARMS].count() else [],
    }
