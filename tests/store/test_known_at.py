"""The store's SQL and the arrays agree on what was known, to the microsecond."""

from datetime import timedelta
from itertools import product

import polars as pl
import pytest
from psycopg import sql

from gridjob.inputs import ALL_FEEDS, ALL_TABLES, INSPECTION
from gridjob.settings import Settings
from gridjob.states.knowledge import known_at
from gridjob.store.frames import write_frame
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import open_inputs
from tests.records import day

NOW, WAIT = day(10), timedelta(hours=2)
STEPS = [timedelta(microseconds=n) for n in (-1, 0, 1)]


@pytest.fixture(scope="module")
def empty(server, migrated):
    return server.new_database(like=migrated)


@pytest.mark.parametrize("table", [t for t in ALL_TABLES if t.clock], ids=lambda t: t.name)
def test_rows_at_the_edges_of_knowledge(empty, table):
    times = list(product([NOW + s for s in STEPS], [None, *(NOW + WAIT + s for s in STEPS)]))
    rows = pl.DataFrame(times, [table.clock, "recorded_at"], orient="row")
    ids = {
        name: pl.lit(day(12) if table.columns[name] == "time" else "1")
        for name in table.required
        if name != table.clock
    }
    wanted = {
        (at, recorded)
        for at, recorded in times
        if (at < NOW if table in (*ALL_FEEDS, INSPECTION) else at <= NOW)
        and (recorded or NOW) <= NOW + WAIT
    }
    with empty.transaction() as connection, open_inputs(connection, Settings()) as inputs:
        write_frame(connection, sql.Identifier("grid", table.name), rows.with_columns(**ids))
        assert set(read_rows(inputs.rows(table, NOW).only(rows.columns)).rows()) == wanted
    assert set(rows.filter(known_at(table, rows, NOW, Settings())).rows()) == wanted
