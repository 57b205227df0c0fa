"""Feeds that half fail. The grid and its true probabilities stay as they were."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

import numpy as np
import polars as pl

from gridjob.errors import InputError
from gridjob.inputs import (
    ALARM,
    FAULT,
    GRID_STATE,
    MAINTENANCE,
    WEATHER,
    WEATHER_FORECAST,
    InputTable,
)

KINDS = {
    "faults_stop": FAULT,
    "faults_trickle": FAULT,
    "only_planned": FAULT,
    "ids_change": FAULT,
    "causes_empty": FAULT,
    "alarms_stop": ALARM,
    "alarms_multiply": ALARM,
    "readings_empty": GRID_STATE,
    "weather_empty": WEATHER,
    "forecasts_stop": WEATHER_FORECAST,
    "maintenance_stops": MAINTENANCE,
}
_TRICKLE = 0.03
_MULTIPLE = 10


@dataclass(frozen=True)
class Damage:
    kind: str
    first_day: date
    last_day: date
    area: str | None = None  # a district or, for weather, a weather area

    @classmethod
    def parse(cls, text: str, last_day: date) -> Self:
        """KIND:DAYS or KIND:DAYS:AREA, for the last days of the records."""
        kind, days, area, *more = [*text.split(":"), "", ""]
        if kind not in KINDS or not days.isdecimal() or not 0 < int(days) < 36_500 or any(more):
            raise InputError(
                f"Damage {text!r} must be KIND:DAYS or KIND:DAYS:AREA, as in faults_stop:90. "
                f"The kinds are {', '.join(KINDS)}."
            )
        return cls(kind, last_day - timedelta(days=int(days) - 1), last_day, area or None)

    def owners(self, feeders: pl.DataFrame) -> pl.Series:
        """The feeders or weather areas whose rows are damaged."""
        feed = KINDS[self.kind]
        areas = feeders[feed.owner if feed.is_by_area else "district"]
        if self.area is not None and self.area not in areas:
            raise InputError(f"No area is named {self.area!r}: {', '.join(areas.unique().sort())}.")
        return feeders[feed.owner].filter(areas == self.area if self.area else areas.is_not_null())

    def applied(self, table: InputTable, rows: pl.DataFrame, feeders: pl.DataFrame) -> pl.DataFrame:
        if table != KINDS[self.kind]:
            return rows
        at, random = pl.col(str(table.clock)), np.random.default_rng(0)
        start = datetime.combine(self.first_day, time(), UTC)
        end = datetime.combine(self.last_day + timedelta(days=1), time(), UTC)
        hit = at.is_between(start, end, closed="left")
        hit &= pl.col(table.owner).is_in(self.owners(feeders).implode())
        match self.kind:
            case "faults_trickle":
                return rows.filter(~hit | pl.Series(random.random(len(rows)) < _TRICKLE))
            case "only_planned":
                return rows.filter(~hit | (pl.col("cause") == "planned"))
            case "ids_change":
                renamed = pl.when(hit).then("F" + pl.col("feeder_id")).otherwise("feeder_id")
                return rows.with_columns(feeder_id=renamed)
            case "causes_empty":
                return rows.with_columns(cause=pl.when(~hit).then("cause"))
            case "readings_empty" | "weather_empty":
                values = [name for name in rows.columns if name not in table.columns]
                return rows.with_columns(pl.when(~hit).then(name).alias(name) for name in values)
            case "alarms_multiply":
                more = pl.concat([rows.filter(hit)] * (_MULTIPLE - 1))
                seconds = random.integers(0, (end - start).days * 86400, len(more))
                times = pl.lit(start) + pl.duration(seconds=pl.lit(pl.Series(seconds)))
                more = more.with_columns(times.cast(rows["occurred_at"].dtype).alias("occurred_at"))
                return pl.concat([rows, more]).unique(table.identity, maintain_order=True).sort(at)
        return rows.filter(~hit)
