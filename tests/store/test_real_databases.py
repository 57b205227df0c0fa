"""What utilities' databases do: loaders, row-level security, types, settings and encodings."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from psycopg.types.json import Jsonb

from gridjob.errors import InputError
from gridjob.importing.onboarding.from_database import propose_sources
from gridjob.inputs import ALARM, FAULT, FEEDER, WEATHER
from gridjob.settings import Settings
from gridjob.states.reliability import yearly_indices
from gridjob.store.database import Database, is_passing, value
from gridjob.store.inputs.copies import refresh_copies
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import open_inputs
from tests.conftest import query

AS_OF = datetime(2024, 7, 1, tzinfo=UTC)
ROW = "SELECT 1 AS feeder_id, timestamptz '2024-06-01Z' AS occurred_at"


def read(database, table, **sources):
    settings = Settings(sources=sources)
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        return read_rows(inputs.rows(table, AS_OF))


def proposed(database):
    sections = propose_sources(database, None, None, "UTC").sections
    return {s.title[9:-1]: s.keys | {"columns": s.columns} for s in sections}


@pytest.mark.parametrize(
    ("name", "swap"),
    [
        ("oms.log", "DROP TABLE oms.log CASCADE; ALTER TABLE next.log SET SCHEMA oms"),
        ("oms.log", "ALTER TABLE oms.log RENAME TO old; ALTER TABLE oms.new RENAME TO log"),
        ("oms.log", "ALTER SCHEMA oms RENAME TO old; ALTER SCHEMA next RENAME TO oms"),
        ("shown", "CREATE OR REPLACE VIEW shown AS TABLE oms.new"),
        ("shown", "DROP VIEW shown; CREATE VIEW shown AS TABLE oms.new"),
        ("parts", "ALTER TABLE parts ATTACH PARTITION oms.new DEFAULT"),
    ],
)
def test_a_table_filled_and_swapped_in_during_a_snapshot_is_not_read_as_empty(database, name, swap):
    query(
        database,
        f"""
        CREATE SCHEMA oms; CREATE SCHEMA next; CREATE TABLE oms.log AS {ROW};
        CREATE VIEW shown AS TABLE oms.log;
        CREATE TABLE oms.new (LIKE oms.log); CREATE TABLE next.log (LIKE oms.log);
        CREATE TABLE parts (LIKE oms.log) PARTITION BY LIST (feeder_id)
        """,
    )
    with pytest.raises(psycopg.Error, match="reloaded") as failure, database.snapshot() as reading:
        query(database, f"INSERT INTO oms.new {ROW}; INSERT INTO next.log {ROW}")
        query(database, swap)
        reading.execute(f"TABLE {name}")
    assert is_passing(failure.value)
    assert len(read(database, FAULT, fault={"table": name})) == 1


def test_a_load_that_is_rolled_back_or_only_adds_rows_stops_no_read(database):
    query(database, f"CREATE TABLE log AS {ROW}")
    with database.snapshot() as reading:
        with database.transaction() as loader:
            loader.execute("TRUNCATE log; ALTER TABLE log RENAME TO other")
            loader.rollback()
        query(database, f"INSERT INTO log {ROW}; ANALYZE log")
        assert value(reading, "SELECT count(*) FROM log") == 1


def test_rows_hidden_by_a_policy_are_an_error(server, database):
    server.execute("CREATE ROLE restricted LOGIN")
    query(
        database,
        f"""
        SET LOCAL search_path = public;
        CREATE TABLE log AS {ROW} UNION ALL SELECT 2, '2024-06-02'; CREATE VIEW whole AS TABLE log;
        ALTER TABLE log ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON log USING (feeder_id = 1);
        GRANT SELECT ON log, whole, grid.feeder TO restricted;
        GRANT USAGE ON SCHEMA grid TO restricted
        """,
    )
    restricted = Database(database.address.url.replace("//gridjob@", "//restricted@"))
    with pytest.raises(InputError, match=r"row-level security.*BYPASSRLS"):
        read(restricted, FAULT, fault={"table": "log"})
    assert len(read(restricted, FAULT, fault={"table": "whole"})) == 2


@pytest.mark.parametrize(
    ("listed", "logged"), [("citext",) * 2, ("text", "citext"), ("citext", "text")]
)
def test_citext_ids_take_the_feeder_lists_spelling(database, listed, logged):
    query(
        database,
        f"""
        CREATE EXTENSION citext;
        CREATE TABLE list (feeder_id {listed}, weather_area {listed});
        INSERT INTO list VALUES ('Ab1', 'North');
        CREATE TABLE log (feeder_id {logged}, weather_area {logged}, occurred_at date);
        INSERT INTO log VALUES ('ab1', 'NORTH', '2024-01-01'), ('AB1', 'north', '2024-01-02')
        """,
    )
    sources = {
        "feeder": {"table": "list"},
        "fault": {"table": "log"},
        "weather": {"table": "log", "columns": {"observed_at": "occurred_at"}},
    }
    assert read(database, FAULT, **sources)["feeder_id"].to_list() == ["Ab1"] * 2
    assert read(database, WEATHER, **sources)["weather_area"].to_list() == ["North"] * 2
    if logged == "citext":
        assert read(database, FEEDER, fault={"table": "log"})["feeder_id"].to_list() == ["ab1"]
        assert read(database, FAULT, fault={"table": "log"})["feeder_id"].to_list() == ["ab1"] * 2


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_a_recording_time_that_stands_for_none_keeps_its_row(migrated, kind):
    times = f"unnest('{{infinity,-infinity,9999-12-31,0001-01-01,2024-08-01}}'::{kind}[])"
    rows = read(migrated, FAULT, fault={"query": f"{ROW}, {times} AS recorded_at"})
    assert rows["recorded_at"].to_list() == [None] * 4


def test_the_proposed_filter_takes_an_infinite_end_for_a_fault(database):
    query(
        database,
        """
        CREATE TABLE public.outages (feeder_id text, occurred_at timestamp, restored_at timestamp);
        INSERT INTO outages VALUES
            ('brief', '2024-01-01', '2024-01-01 00:01'), ('open', '2024-01-02', 'infinity')
        """,
    )
    sources = proposed(database)
    assert read(database, FAULT, **sources)["feeder_id"].to_list() == ["open"]
    assert read(database, ALARM, **sources)["feeder_id"].to_list() == ["brief"]


def test_no_setting_of_the_database_changes_what_is_read(server, database):
    query(
        database,
        """
        CREATE SCHEMA "Their Own"; CREATE TABLE "Their Own".log AS SELECT 1 AS id;
        CREATE FUNCTION "Their Own".abs(float8) RETURNS float8 RETURN 0
        """,
    )
    ((name,),) = query(database, "SELECT current_database()")
    for setting in (
        *("IntervalStyle = iso_8601", "bytea_output = escape", "array_nulls = off"),
        *("standard_conforming_strings = off", "transform_null_equals = on"),
        *("quote_all_identifiers = on", 'search_path = "Their Own", pg_catalog'),
        *("DateStyle = German", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -5"),
    ):
        server.execute(f"ALTER DATABASE {name} SET {setting}")
    found = query(
        Database(database.address.url + "&client_encoding=LATIN1"),
        r"""
        SELECT interval '1h', 'a'::bytea::text AS a, ('{NULL}'::text[])[1], 'a\n' AS b, id = NULL,
               quote_ident('a'), abs(-1 / 3::float8), timestamptz '2024-07-01', 'Łódź' AS c
        FROM log
        """,
    )
    assert found == [(timedelta(hours=1), r"\x61", None, r"a\n", None, "a", 1 / 3, AS_OF, "Łódź")]


@pytest.fixture
def unencoded(server):
    server.execute("CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
    server.names.append("bytes")
    return Database(server.url("bytes"))


def test_a_database_without_an_encoding_stores_accents(unencoded):
    document = {"district": "Forlì"}
    assert query(unencoded, "SELECT %s", [Jsonb(document)]) == [(document,)]


def test_text_that_is_not_utf8_is_read_once_its_encoding_is_named(unencoded):
    query(
        unencoded,
        r"""
        CREATE TABLE circuits AS SELECT 'Forlì' AS feeder_id;
        CREATE TABLE outages AS
        SELECT unnest(ARRAY['Forlì', E'Forl\xec']) AS feeder_id, date '2024-01-01' AS occurred_at
        """,
    )
    with pytest.raises(InputError, match='encoding = "WIN1252"'):
        read(unencoded, FAULT, feeder={"table": "circuits"}, fault={"table": "outages"})
    assert read(unencoded, FAULT, **proposed(unencoded))["feeder_id"].to_list() == ["Forlì"] * 2


def test_a_longitude_over_180_keeps_its_position(database):
    query(database, "INSERT INTO grid.feeder (feeder_id, longitude) VALUES ('a', 243), ('b', 180)")
    with database.transaction() as connection:
        refresh_copies(connection, Settings(), AS_OF, yearly_indices)
    assert query(database, "SELECT longitude FROM gridjob.feeder ORDER BY 1") == [(-117,), (180,)]
