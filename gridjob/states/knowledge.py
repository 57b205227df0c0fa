"""What was known when. The store's SQL filters and the arrays of states both follow from this."""

from datetime import datetime, timedelta
from functools import reduce

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.inputs import FEEDER, INSPECTION, Feed, InputTable
from gridjob.settings import Settings
from gridjob.states.clock import TICK, column_ticks, ticks


def delays(table: InputTable, settings: Settings) -> dict[str, timedelta]:
    """A row is known once each of these times, if it has one, plus its delay, has come."""
    if table == FEEDER:
        return {"in_service_from": timedelta()}
    # An event at as_of belongs to the horizon. A change holds from its very moment on.
    return {
        str(table.clock): TICK if isinstance(table, Feed) or table == INSPECTION else timedelta(),
        "recorded_at": -settings.schedule.wait_for_data,
    }


def is_hidden_until_past(table: InputTable, column: str) -> bool:
    """Whether a known row's time, such as restored_at, is null until it has come."""
    return column not in (table.clock, table.subject, "recorded_at")


def known_from(table: InputTable, rows: pl.DataFrame, settings: Settings) -> Ints:
    """The earliest as_of that may use each row."""
    times = delays(table, settings).items()
    return reduce(np.maximum, (column_ticks(rows[name]) + ticks(delay) for name, delay in times))


def known_at(
    table: InputTable, rows: pl.DataFrame, as_of: datetime, settings: Settings
) -> pl.Series:
    return pl.Series(known_from(table, rows, settings) <= ticks(as_of))


def without_later_times(table: InputTable, rows: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    return rows.with_columns(
        pl.when(pl.col(name) <= as_of).then(name)
        for name, kind in rows.schema.items()
        if kind.is_temporal() and is_hidden_until_past(table, name)
    )
