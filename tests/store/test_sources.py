"""Inputs read from a utility's own tables."""

from datetime import UTC, date, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from pydantic import ValidationError

from gridjob.errors import InputError, JobError
from gridjob.inputs import ALARM, FAULT, FEEDER
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.settings.sources import Sources
from gridjob.store.database import Database
from gridjob.store.inputs import extent
from gridjob.store.inputs.records import read_records, read_rows
from gridjob.store.inputs.sources import open_inputs
from tests.conftest import backfill, query

AS_OF = datetime(2024, 7, 1, tzinfo=UTC)
# Local times where the clocks do not change, so that none is ambiguous.
THEIR_SCHEMA = """
    CREATE SCHEMA "OMS";
    CREATE TABLE "OMS"."Circuit List" AS TABLE grid.feeder;
    ALTER TABLE "OMS"."Circuit List" RENAME feeder_id TO "Circuit %";
    ALTER TABLE "OMS"."Circuit List" RENAME length_km TO "LENGTH_KM";
    ALTER TABLE "OMS"."Circuit List" ALTER customers TYPE int, ALTER latitude TYPE numeric,
        ALTER in_service_from TYPE date, ALTER "Circuit %" TYPE char(12);
    CREATE TABLE "OMS".outage AS
        SELECT feeder_id AS circuit, occurred_at AT TIME ZONE 'Asia/Tokyo' AS "Start", restored_at,
               cause, customers_out::int, recorded_at AT TIME ZONE 'Asia/Tokyo' AS entered, kv
        FROM grid.fault, unnest(ARRAY[20, 132]) AS kv;
    CREATE TABLE "OMS".event AS TABLE grid.alarm_event;
    CREATE TABLE "OMS".reading AS TABLE grid.grid_state;
    CREATE INDEX ON "OMS".reading (observed_at);
    CREATE VIEW "OMS".load AS TABLE "OMS".reading;
    CREATE TABLE "OMS".weather AS TABLE grid.weather;
    CREATE TABLE "OMS".job AS TABLE grid.maintenance;
    TRUNCATE grid.feeder, grid.fault, grid.alarm_event, grid.grid_state, grid.weather,
             grid.maintenance;
    ANALYZE;
    GRANT USAGE ON SCHEMA "OMS" TO reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA "OMS" TO reader
"""
MAPPING = {
    "feeder": {"table": '"OMS"."Circuit List"', "columns": {"feeder_id": "Circuit %"}},
    "fault": {
        "table": '"OMS".outage',
        "where": "kv < 40 AND cause NOT LIKE '%{test}%' -- medium voltage",
        "columns": {"feeder_id": "circuit", "occurred_at": "start", "recorded_at": "entered"},
        "other_columns": False,
        "timezone": "Asia/Tokyo",
    },
    "alarm_event": {"query": 'SELECT * FROM "OMS".event;\n'},
    "grid_state": {"table": '"OMS".load'},
    "weather": {"table": '"OMS".weather'},
    "maintenance": {"table": '"OMS".job'},
}


@pytest.fixture(scope="module")
def reader(server):
    """Makes URLs for a role that may write nothing."""
    server.execute("CREATE ROLE reader LOGIN")
    return lambda database: database.address.url.replace("//gridjob@", "//reader@")


@pytest.fixture(scope="module")
def theirs(server, imported, reader):
    database = server.new_database(like=imported)
    query(database, THEIR_SCHEMA)
    return database


def mapped(settings, **everywhere):
    sources = Sources(**{name: source | everywhere for name, source in MAPPING.items()})
    return settings.model_copy(update={"sources": sources})


def read(database, table, as_of=None, /, timezone="UTC", **source):
    settings = Settings(timezone=timezone, sources={table.name: source})
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        return read_rows(inputs.rows(table, as_of))


def test_their_schema_gives_the_records_of_the_imported_form(theirs, imported, grid_settings):
    with theirs.snapshot() as one, imported.snapshot() as other:
        found = read_records(one, AS_OF, mapped(grid_settings))
        wanted = read_records(other, AS_OF, grid_settings)
    for part in "tables", "activity":
        for name, frame in getattr(wanted, part).items():
            assert_frame_equal(getattr(found, part)[name], frame, check_row_order=False)


def test_a_database_that_may_only_be_read_gives_the_same_forecasts(
    database, theirs, reader, backfilled, grid_settings, monkeypatch
):
    monkeypatch.setenv("OMS_URL", reader(theirs))
    settings = mapped(grid_settings, url_variable="OMS_URL")
    backfill(Job(database, settings), date(2024, 7, 1), date(2024, 7, 8))
    forecasts = """
        SELECT as_of, horizon_days, feeder_id, probability, p_occ, p_gmm, flags, name
        FROM gridjob.feeder_forecast JOIN gridjob.feeder USING (feeder_id)
        WHERE as_of < '2024-07-09' ORDER BY 1, 2, 3
    """
    assert query(database, forecasts) == query(backfilled, forecasts) != []
    assert query(database, "SELECT count(last_maintenance_at) FROM gridjob.current_risk")[0][0]


def test_a_libpq_service_names_another_database(database, theirs, reader, tmp_path, monkeypatch):
    options = "".join(f"{k}={v}\n" for k, v in conninfo_to_dict(reader(theirs)).items())
    (tmp_path / "services").write_text(f"[oms]\n{options}")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    assert len(read(database, FEEDER, service="oms", **MAPPING["feeder"])) == 80


def test_how_a_database_is_reached_is_no_part_of_the_hash():
    plain = mapped(Settings())
    assert mapped(plain, url_variable="A").hash == mapped(plain, service="b").hash == plain.hash
    assert mapped(plain, where="true").hash != plain.hash
    columns = [("feeder_id", "a"), ("occurred_at", "b")]
    assert (
        mapped(plain, columns=dict(columns)).hash == mapped(plain, columns=dict(columns[::-1])).hash
    )


@pytest.mark.parametrize(
    "source",
    [{}, {"table": "a", "query": "b"}, {"table": "a", "url_variable": "postgresql://u:p@h/d"}],
)
def test_a_source_that_names_no_single_place_is_refused(source):
    with pytest.raises(ValidationError):
        Sources(fault=source)


def test_their_types_become_ours(migrated):
    rows = read(
        migrated,
        ALARM,
        query="""
            SELECT 7.0::numeric(5, 2) AS feeder_id, date '2024-07-01' AS occurred_at, 3 AS kind,
                   interval '90s' AS duration_s, 2.5::money AS cost, '{1}'::int[] AS tags
            UNION ALL SELECT NULL, '2024-07-01', 1, NULL, NULL, NULL
            UNION ALL SELECT 8, 'infinity', 1, NULL, NULL, NULL
        """,
        timezone="CET",
    )
    assert rows.rows() == [("7", datetime(2024, 6, 30, 22, tzinfo=UTC), "3", 90, None, 2.5, "{1}")]


@pytest.mark.parametrize("change", ["2024-03-31 01:00", "2024-10-27 01:00"])
def test_local_times_are_filtered_exactly_across_a_clock_change(migrated, change):
    middle = pl.lit(datetime.fromisoformat(change + "Z"))
    times = f"generate_series(timestamp '{change}' - interval '5h', '{change[:10]} 09:00', '20min')"
    source = {"query": f"SELECT 1 AS feeder_id, {times} AS occurred_at"}
    settings = Settings(timezone="Europe/Rome", sources={"fault": source})
    with migrated.snapshot() as connection, open_inputs(connection, settings) as inputs:
        rows = inputs.rows(FAULT)
        every = read_rows(rows)["occurred_at"]
        for minutes in range(-210, 211, 30):
            edge = pl.select(middle + pl.duration(minutes=minutes)).item()
            assert len(read_rows(rows.before(edge))) == (every < edge).sum()
            assert len(read_rows(rows.since(edge))) == (every >= edge).sum()


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_an_index_on_their_time_column_is_used(database, kind):
    query(
        database,
        f"""
        CREATE TABLE events AS
        SELECT n % 9 AS id, (timestamp '2010-01-01' + n * interval '12h')::{kind} AS at
        FROM generate_series(1, 20000) AS n;
        CREATE INDEX by_time ON events (at); ANALYZE events
        """,
    )
    source = {
        "table": "events",
        "where": "id > 0",
        "columns": {"feeder_id": "id", "occurred_at": "at"},
    }
    settings = Settings(timezone="Europe/Rome", sources={"alarm_event": source})
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        rows = inputs.rows(ALARM, AS_OF)
        for statement in rows.since(AS_OF.replace(month=6)).query, extent.end_of(rows, "DESC"):
            plan = str(connection.execute(sql.SQL("EXPLAIN ") + statement).fetchall())
            assert "by_time" in plan and "Index Cond" in plan and "Sort" not in plan


def test_an_outage_log_alone_lists_each_feeder_from_its_first_known_row(migrated):
    log = """
        SELECT id AS feeder_id, at::date AS occurred_at, entered::date AS recorded_at FROM (VALUES
            (1, '2024-06-01', NULL), (1, '2024-08-01', NULL), (2, '2024-07-01', NULL),
            (3, '2024-06-01', '2024-07-02')
        ) AS log (id, at, entered)
    """
    settings, later = Settings(sources={"fault": {"query": log}}), AS_OF.replace(day=2)
    with migrated.snapshot() as connection:
        listed = read_records(connection, AS_OF, settings).tables["feeder"]
        assert listed["feeder_id"].to_list() == ["1"]
        assert extent.feeders_in_service(connection, [AS_OF, later], settings) == {
            AS_OF: 1,
            later: 3,
        }


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"table": "OMS.outage"}, 'relation "oms.outage" does not exist.*quoting capitals'),
        ({"table": "Outage Log"}, "not a valid identifier.*quoting capitals"),
        ({"table": "grid.fault"}, "permission denied.*USAGE on the schema"),
        (
            {"table": '"OMS".outage'},
            "(?s)feeder_id is needed.*occurred_at is needed.*circuit, Start",
        ),
        (
            MAPPING["fault"] | {"columns": {"cause": "why"}},
            'columns.cause = "why", but there is no',
        ),
        (MAPPING["fault"] | {"where": "volts < 40"}, 'column "volts" does not exist'),
        ({"query": "SELECT 1 AS feeder_id, 'x' AS occurred_at"}, "occurred_at must be a time"),
        ({"query": "SELECT 1 AS a, 2 AS a"}, "two of its columns"),
        ({"query": "SELEC 1"}, "syntax error"),
        ({"query": "SELECT 1 feeder_id, now() occurred_at, '1,5' customers_out"}, '"1,5"'),
        ({"table": "a", "url_variable": "GRIDJOB_UNSET"}, "GRIDJOB_UNSET, is not set"),
    ],
)
def test_a_source_that_cannot_be_read_says_why(theirs, reader, source, message):
    with pytest.raises(InputError, match=message):
        read(Database(reader(theirs)), FAULT, **source)


def test_a_feeder_listed_twice_is_refused(migrated):
    settings = Settings(sources={"feeder": {"query": "SELECT unnest('{7,7,8}'::int[]) feeder_id"}})
    with migrated.snapshot() as connection, pytest.raises(InputError, match="such as '7'"):
        read_records(connection, AS_OF, settings)


@pytest.mark.parametrize("password", ["s3cret", "s3cret@"])
def test_a_failure_to_connect_gives_no_password_away(migrated, server, monkeypatch, password):
    monkeypatch.setenv("OMS_URL", server.url("missing").replace("@", f":{password}@", 1))
    with pytest.raises(JobError, match=r"OMS_URL|cannot connect") as failure:
        read(migrated, FAULT, table="a", url_variable="OMS_URL")
    assert "s3cret" not in str(failure.value)
