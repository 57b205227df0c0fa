"""What was known when. The store's SQL filters and the arrays of states both follow from this."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.inputs import FEEDER, INSPECTION, Feed, InputTable
from gridjob.settings import Settings
from gridjob.states.clock import EARLIEST, TICK, column_ticks, ticks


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
    known = np.full(len(rows), EARLIEST)
    for times, delay in _delayed(table, rows, settings):
        np.maximum(known, times + delay, out=known)
    return known


def known_at(
    table: InputTable, rows: pl.DataFrame, as_of: datetime, settings: Settings
) -> pl.Series:
    known = np.ones(len(rows), dtype=bool)
    for times, delay in _delayed(table, rows, settings):
        known &= times <= ticks(as_of) - delay
    return pl.Series(known)


def _delayed(
    table: InputTable, rows: pl.DataFrame, settings: Settings
) -> Iterator[tuple[Ints, int]]:
    for name, delay in delays(table, settings).items():
        if rows[name].null_count() < len(rows):
            yield column_ticks(rows[name]), ticks(delay)


def without_later_times(table: InputTable, rows: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    later = [
        pl.when(pl.col(column.name) <= as_of).then(column.name)
        for column in rows
        if is_hidden_until_past(table, column.name)
        and column.dtype.is_temporal()
        and (column_ticks(column) > ticks(as_of)).any()
    ]
    return rows.with_columns(later) if later else rows
