"""Any table comes back equal, whatever plan the server chooses."""

from collections import Counter
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gridjob.settings import Settings
from gridjob.store.frames import TIME, read_frame
from gridjob.store.inputs.records import read_records
from tests.conftest import query

PLANS = {
    "default": "SELECT",
    "sorts": "SET work_mem = '64kB'; SET enable_hashagg = off; SET enable_hashjoin = off",
    "spills": "SET work_mem = '64kB'; SET enable_sort = off",
    "parallel": """
        SET work_mem = '64kB'; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2""",
}
AWKWARD = ["", " ", '"', '""', ",", "\n", "\r", "a\r\n", "\\.", "\\N", "NULL", "\ufeffa", "#", "é"]
LETTERS = st.characters(codec="utf-8", exclude_characters="\0")
KINDS = [
    ("text", pl.String, st.sampled_from(AWKWARD) | st.text(LETTERS)),
    ("float8", pl.Float64, st.floats()),
    ("float4", pl.Float32, st.floats(width=32)),
    ("int8", pl.Int64, st.integers(-(2**63), 2**63 - 1)),
    ("bool", pl.Boolean, st.booleans()),
    ("date", pl.Date, st.dates(date(100, 1, 1))),
    ("timestamptz", TIME, st.datetimes(datetime(100, 1, 1), timezones=st.just(UTC))),  # noqa: DTZ001
]


@st.composite
def tables(draw):
    kinds = draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=5))
    row = st.tuples(*(st.none() | values for _, _, values in kinds))
    return kinds, draw(st.lists(row, max_size=12))


def tallied(rows):
    """NaN equals nothing, and two spellings of UTC differ in repr."""
    return Counter(tuple((str(cell), cell is None) for cell in row) for row in rows)


@pytest.mark.parametrize("plan", PLANS)
def test_any_table_comes_back_equal(database, plan):
    @given(tables(), st.sampled_from([1, 1, 300]))
    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    def check(table, copies):
        kinds, rows = table
        columns = ", ".join(f"c{place} {kind}" for place, (kind, _, _) in enumerate(kinds))
        with connection.transaction(force_rollback=True):
            connection.execute(f"CREATE TABLE t ({columns})")
            insert = f"INSERT INTO t VALUES ({', '.join(['%s'] * len(kinds))})"
            connection.cursor().executemany(insert, rows)
            connection.execute(f"INSERT INTO t SELECT t.* FROM t, generate_series(2, {copies})")
            schema = {f"c{place}": kind for place, (_, kind, _) in enumerate(kinds)}
            frame = read_frame(connection, "TABLE t", schema)
        assert frame.schema == schema
        assert tallied(frame.rows()) == tallied(rows * copies)

    with database.transaction() as connection:
        connection.execute(PLANS[plan])
        check()


def test_every_value_of_a_large_log_stays_on_its_row(database):
    query(
        database,
        """
        INSERT INTO grid.fault (feeder_id, occurred_at, restored_at, cause, customers_out)
        SELECT n, at, CASE WHEN n % 3 > 0 THEN at + '1h' END,
               CASE WHEN n % 5 > 0 THEN 'cause ' || n END, CASE WHEN n % 7 > 0 THEN n END
        FROM generate_series(1, 120000) AS n,
             LATERAL (SELECT timestamptz '2020-01-01Z' + n * interval '10min') AS t(at)
        """,
    )
    n, at = pl.col("feeder_id").cast(pl.Int64), pl.col("occurred_at")
    for plan in PLANS.values():
        with database.snapshot() as connection:
            connection.execute(plan)
            records = read_records(connection, datetime(2025, 1, 1, tzinfo=UTC), Settings())
        faults = records.tables["fault"]
        expected = faults.with_columns(
            occurred_at=datetime(2020, 1, 1, tzinfo=UTC) + pl.duration(minutes=10 * n),
            restored_at=pl.when(n % 3 > 0).then(at + pl.duration(hours=1)),
            cause=pl.when(n % 5 > 0).then("cause " + pl.col("feeder_id")),
            customers_out=pl.when(n % 7 > 0).then(n.cast(pl.Float64)),
        )
        assert faults.height == 120_000
        assert faults.equals(expected)


def test_the_tests_server_has_default_settings(database):
    changed = query(
        database,
        """
        SELECT name FROM pg_settings WHERE category ~ '^(Query Tuning|Resource Usage)'
        AND reset_val <> boot_val AND name !~ 'shared_|max_stack_depth|_buffers$|io_max_concurrency'
        """,
    )
    assert changed == []
