"""Which of a what-if's rows had no effect, and why."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.importing.overlay import IS_MOVED, IS_STORED
from gridjob.inputs import (
    FAULT,
    FEEDER,
    INSPECTION,
    MAINTENANCE,
    READINGS,
    WEATHER,
    WEATHER_FORECAST,
    Feed,
    InputTable,
)
from gridjob.slots import period_start
from gridjob.states.daily_weather import DAYS_AHEAD
from gridjob.states.faults import is_counted
from gridjob.steps.unpublished import Unpublished

WHY = "GRIDJOB WHY"


def unused_rows(
    table: InputTable, rows: pl.DataFrame, real: Unpublished, supposed: Unpublished
) -> pl.DataFrame:
    """Those rows, each with the first cause that applies in the column WHY."""
    causes = (pl.when(is_so).then(pl.lit(why)) for is_so, why in _causes(table, real, supposed))
    return rows.with_columns(pl.coalesce(causes).alias(WHY)).drop_nulls(WHY)


def _causes(
    table: InputTable, real: Unpublished, supposed: Unpublished
) -> Iterator[tuple[pl.Expr, str]]:
    state, owner = supposed.state, pl.col(table.owner)
    yield pl.col(IS_STORED) & ~pl.col(IS_MOVED), "The inputs already hold the same row."

    serving = pl.concat([real.state.feeder_ids, state.feeder_ids]).implode()
    feeders = supposed.records.tables[FEEDER.name].filter(pl.col("feeder_id").is_in(serving))
    is_used = owner.is_in(feeders[table.owner].implode())
    if table.is_by_area:
        yield ~is_used, "No feeder in service has this weather_area."
    else:
        yield ~is_used, "The feeder is not in service."

    if table is WEATHER_FORECAST:
        yield from _of_forecast(real, supposed)
    elif isinstance(table, Feed):
        yield from _of_feed(table, supposed)

    moved = real.forecasts.join(
        supposed.forecasts, ["feeder_id", "horizon_days"], "full", coalesce=True
    ).filter(pl.col("expected_faults").ne_missing(pl.col("expected_faults_right")))
    has_moved = feeders.join(moved, "feeder_id", "semi")[table.owner]
    yield ~owner.is_in(has_moved.implode()), _UNMOVED.get(table, "The model gives it no weight.")


def _of_forecast(real: Unpublished, supposed: Unpublished) -> Iterator[tuple[pl.Expr, str]]:
    state, zone = supposed.state, supposed.slot.settings.zone
    valid, area, weather = pl.col("valid_at"), pl.col("weather_area"), state.weather
    today = period_start(state.as_of, "day", zone)
    yield valid <= today, "The day that it forecasts is over."
    last = today + timedelta(days=DAYS_AHEAD)
    yield valid > last, f"Weather forecasts count only for the next {DAYS_AHEAD - 1} days."
    before = dict(zip(real.state.weather.areas, real.state.weather.forecast, strict=True))
    same = [
        name
        for name, days in zip(weather.areas, weather.forecast, strict=True)
        if np.isnan(days).all() or np.array_equal(days, before.get(name, ()), equal_nan=True)
    ]
    yield (
        area.is_in(same),
        "It is too old, says what the real forecast says, or covers too few of a day's hours.",
    )
    is_used = supposed.prediction.daily.is_forecast.any()
    yield pl.lit(not is_used), "The model has learned no effect of this weather on this grid."


def _of_feed(feed: Feed, supposed: Unpublished) -> Iterator[tuple[pl.Expr, str]]:
    state, at = supposed.state, pl.col(feed.clock)
    if feed in READINGS:
        yield at >= state.as_of, "A reading counts only once its time has come."
    if feed is FAULT:
        yield ~is_counted(supposed.slot.settings), "The settings exclude its cause."
    elif feed is not WEATHER:
        reach = feed.lookback
        yield at < state.as_of - reach, f"A forecast looks back only {reach.days:,} days at these."
    if feed is MAINTENANCE:
        work = state.after_work.work
        ids = supposed.records.tables[FEEDER.name]["feeder_id"].sort()
        repairs = pl.DataFrame(
            {"feeder_id": ids.gather(work.feeder[work.is_repair]), "at": work.at[work.is_repair]}
        )
        is_repair = pl.struct("feeder_id", at=at.dt.epoch("us")).is_in(
            repairs.to_struct().implode()
        )
        yield (
            ~is_repair & (at >= state.as_of - timedelta(days=priors.RECENT_WORK_DAYS)),
            "A recent job counts only if it has a renewed_share, or its kind is among "
            "repair_kinds in the settings.",
        )
    elif feed not in (FAULT, WEATHER):
        is_learned = any(feature.table == feed.name for feature in state.features)
        yield pl.lit(not is_learned), f"The model was trained without {feed.title.lower()}."
        yield pl.lit(not state.coverage[feed.name].is_live), feed.when_silent


_UNMOVED: dict[InputTable, str] = {
    FEEDER: "The model gives no weight to the columns that changed.",
    MAINTENANCE: "The model finds no risk on this feeder that the job would remove.",
    INSPECTION: "The model gives this result no weight, or finds no risk that it would remove.",
}
