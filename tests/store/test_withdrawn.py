"""A user's own event_id through the migration, and withdrawn faults in past slots."""

from datetime import UTC, datetime

import pytest
from alembic import command

from gridjob.runtime.job import Job
from gridjob.states.feature_plan import plan_features
from gridjob.steps.reading import SlotReader
from gridjob.store.inputs.records import read_records
from gridjob.store.migrate import alembic_config, migrate
from tests.conftest import query


@pytest.mark.parametrize("kind", ["float8", "bigint"])
def test_a_users_own_event_id_keeps_its_values(server, kind):
    database = server.new_database()
    command.upgrade(alembic_config(database), "0022")
    query(database, f"ALTER TABLE grid.fault ADD event_id {kind}")
    query(
        database,
        "INSERT INTO grid.fault (feeder_id, occurred_at, event_id) "
        "VALUES ('a', now(), 2024031300000017)",
    )
    migrate(database)
    assert query(database, "SELECT event_id::text FROM grid.fault") == [("2024031300000017",)]


def test_slots_of_one_read_see_a_fault_only_until_its_withdrawal(server, imported, grid_settings):
    database = server.new_database(like=imported)
    query(
        database,
        """
        WITH gone AS (
            DELETE FROM grid.fault WHERE occurred_at = (SELECT min(occurred_at) FROM grid.fault)
            RETURNING *
        )
        INSERT INTO gridjob_store.replaced_row
        SELECT 'fault', feeder_id, occurred_at, to_jsonb(gone.*), NULL, '2024-07-10', true FROM gone
        """,
    )
    query(database, "UPDATE grid.fault SET event_id = cause")
    slots = [datetime(2024, 7, day, tzinfo=UTC) for day in (1, 8, 15, 22)]
    with database.snapshot() as connection:
        corrected = [read_records(connection, slot, grid_settings) for slot in slots]
    features = plan_features(corrected[0], grid_settings)
    assert "event_id" not in {feature.column for feature in features}

    reader = SlotReader(Job(database, grid_settings), slots)
    more = [
        len(reader.read(now.as_of, features)[0].tables["fault"]) - len(now.tables["fault"])
        for now in corrected
    ]
    assert more == [1, 1, 0, 0]
