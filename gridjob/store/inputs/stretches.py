"""How much one read may hold, and reading the large feeds for a stretch of times."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import polars as pl
import psycopg
from psycopg import sql

from gridjob.inputs import ALARM, ALL_TABLES, GRID_STATE
from gridjob.settings import Settings
from gridjob.states.records import Records
from gridjob.store.database import Connection, value
from gridjob.store.inputs.records import read_feeders, read_records, read_rows
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.inputs.summaries import read_readings

# Feeders times moments. Five years of weekly training states fit up to 2,300 feeders.
_MOST_STATES = 600_000
_LARGE = (ALARM, GRID_STATE)
_PARTS = 3
# Of the rows that the first snapshot saw. A source may drop its oldest ones as time passes.
_LEAST_LEFT = 0.99


def times_per_read(connection: Connection, as_of: datetime, settings: Settings) -> int:
    """Memory grows with each: readings are summed up for its windows, and alarms reach back."""
    with open_inputs(connection, settings) as inputs:
        n_feeders = len(read_feeders(inputs, as_of)["feeder"])
    return max(1, _MOST_STATES // max(1, n_feeders))


def read_latest_stretch(
    connection: Connection, as_of: datetime, settings: Settings, times: Sequence[datetime]
) -> Records:
    """Alarms and readings for `as_of` alone, and all else for the earlier `times` too."""
    small = [table for table in ALL_TABLES if table not in _LARGE]
    records = read_records(connection, as_of, settings, small, times=times, activity_of=_LARGE)
    return with_stretch(connection, records, settings, [as_of])


def count_rows(connection: Connection, as_of: datetime, settings: Settings) -> dict[str, int]:
    """Of each feed that is read by stretches, known at `as_of`."""
    query = sql.SQL("SELECT count(*) {}")
    with open_inputs(connection, settings) as inputs:
        feeds = [inputs.rows(feed, as_of) for feed in _LARGE]
        return {
            rows.table.name: value(rows.connection, query.format(rows.source)) for rows in feeds
        }


def require_rows_left(
    connection: Connection, as_of: datetime, settings: Settings, counted: dict[str, int]
) -> None:
    """A reload between two stretches could leave a gap that the inputs' fingerprint never shows."""
    for name, n_rows in count_rows(connection, as_of, settings).items():
        if n_rows < _LEAST_LEFT * counted[name]:
            raise psycopg.errors.SerializationFailure(
                f"{name} lost rows while it was being read. Try again."
            )


def with_stretch(
    connection: Connection, records: Records, settings: Settings, times: Sequence[datetime]
) -> Records:
    """From `read_latest_stretch`, the records for some of its times, in rising order."""
    with open_inputs(connection, settings) as inputs:
        alarms, readings = (inputs.rows(feed, records.as_of) for feed in _LARGE)
        groups, totals = read_readings(readings, times, settings)
        # In parts, since reading and sorting rows takes three times their room.
        start = times[0] - ALARM.lookback
        edges = [*(start + (times[-1] - start) * n / _PARTS for n in range(_PARTS)), times[-1]]
        parts = [read_rows(alarms.since(first).before(end)) for first, end in pairwise(edges)]
    tables = {ALARM.name: pl.concat(parts, rechunk=False), GRID_STATE.name: groups}
    return replace(
        records,
        tables={**records.tables, **tables},
        totals={**records.totals, GRID_STATE.name: totals},
        times=frozenset(times),
    )
