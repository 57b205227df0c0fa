from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from psycopg import sql

from gridjob.settings import Settings
from gridjob.store.frames import read_frame, write_frame
from gridjob.store.inputs.records import fingerprints, read_records
from tests.conftest import query

AS_OF = datetime(2024, 6, 1, tzinfo=UTC)


def read(database):
    with database.snapshot() as connection:
        return read_records(connection, AS_OF, Settings())


def test_only_what_was_known_is_read(database):
    query(
        database,
        """
        INSERT INTO grid.feeder (feeder_id, in_service_from, in_service_to) VALUES
            ('007', '-infinity', 'infinity'), ('7', '2024-06-01', '2024-06-02'),
            ('retired', NULL, '2024-05-01'), ('planned', '2024-06-02', NULL);
        INSERT INTO grid.fault (feeder_id, cause, occurred_at, recorded_at, restored_at) VALUES
            ('7', 'known', '2024-05-31 23:59:59.999999', '2024-06-01 02:00', '2024-06-01 00:01'),
            ('7', 'never stamped', '2024-05-30', NULL, '2024-05-31'),
            ('7', 'at the slot', '2024-06-01', NULL, NULL),
            ('7', 'recorded late', '2024-05-01', '2024-06-01 02:00:01', NULL)
        """,
    )
    records = read(database)
    assert dict(records.tables["feeder"].select("feeder_id", "in_service_to").rows()) == {
        "007": None,
        "7": None,
        "retired": datetime(2024, 5, 1, tzinfo=UTC),
    }
    assert dict(records.tables["fault"].select("cause", "restored_at").rows()) == {
        "known": None,
        "never stamped": datetime(2024, 5, 31, tzinfo=UTC),
    }
    assert records.tables["fault"]["occurred_at"].max().microsecond == 999_999


def test_users_own_columns_of_any_type_are_read(database):
    query(
        database,
        """
        ALTER TABLE grid.feeder ADD "load %" numeric, ADD buried bool, ADD "a""{b}" varchar(9),
            ADD laid date, ADD shift time, ADD tags int[];
        INSERT INTO grid.feeder (feeder_id, "load %", buried, "a""{b}", laid, shift, tags,
                                 customers)
        VALUES ('1', 0.5, true, 'x,"y"', '1990-01-01', '06:00', '{1}', 'Infinity'),
               ('2', 'NaN', NULL, '', '2030-01-01', NULL, NULL, 3)
        """,
    )
    columns = ["load %", "buried", 'a"{b}', "laid", "shift", "tags", "customers"]
    assert read(database).tables["feeder"].sort("feeder_id").select(columns).rows() == [
        (0.5, 1.0, 'x,"y"', datetime(1990, 1, 1, tzinfo=UTC), "06:00:00", "{1}", None),
        (None, None, None, None, None, None, 3.0),
    ]


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        ("UPDATE grid.fault SET cause = 'planned'", True),
        ("INSERT INTO grid.alarm_event VALUES ('1', '2024-05-01')", True),
        ("INSERT INTO grid.fault VALUES ('1', '2024-06-01')", False),
        ("UPDATE grid.fault SET restored_at = '2024-07-01'", False),
    ],
)
def test_the_fingerprint_follows_what_was_known(database, change, noticed):
    def current():
        with database.snapshot() as connection:
            return fingerprints(connection, [AS_OF], Settings())

    query(database, "INSERT INTO grid.fault VALUES ('1', '2024-05-01')")
    before = current()
    query(database, change)
    assert (current() != before) == noticed


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE grid.alarm_event SET kind = 'trip' WHERE occurred_at = '2020-01-01 12:00'",
        "UPDATE grid.fault SET feeder_id = CASE feeder_id WHEN '1' THEN '2' ELSE '1' END",
    ],
    ids=["an old row of a large feed", "two faults swap feeders"],
)
def test_the_fingerprint_misses_no_edit(database, change):
    def current():
        with database.snapshot() as connection:
            return fingerprints(connection, [AS_OF], Settings())

    query(database, "INSERT INTO grid.fault VALUES ('1', '2024-05-01'), ('2', '2024-05-02')")
    if "alarm" in change:
        minutes = "generate_series(timestamptz '2020-01-01', '2020-12-31', '1 minute')"
        query(database, f"INSERT INTO grid.alarm_event SELECT '1', {minutes}")
    before = current()
    query(database, change)
    assert current() != before


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.none() | st.text('\\.,"\n\r N\ufeffé', max_size=4), max_size=5))
def test_text_survives_the_round_trip(database, texts):
    frame = pl.DataFrame({"text": texts}, schema={"text": pl.String}).with_row_index("n")
    with database.transaction() as connection:
        connection.execute("CREATE TEMP TABLE t (n int, text text)")
        write_frame(connection, sql.Identifier("t"), frame)
        back = read_frame(connection, "SELECT n, text FROM t ORDER BY n", frame.schema)
    assert back.equals(frame)
