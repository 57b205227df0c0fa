from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from gridjob.settings import Settings
from gridjob.states.reliability import yearly_indices
from gridjob.store.inputs.copies import refresh_copies
from tests.conftest import query
from tests.jobs.conftest import wait_until

NOW = datetime(2024, 6, 1, tzinfo=UTC)


def refresh(database, now=NOW, **settings):
    with database.transaction() as connection:
        return refresh_copies(connection, Settings(**settings), now, yearly_indices)


def test_the_copies_follow_the_inputs(database):
    query(
        database,
        """
        INSERT INTO grid.feeder (feeder_id, name) VALUES ('007', 'Mill'), ('7', NULL);
        INSERT INTO grid.fault (feeder_id, occurred_at, cause, customers_out) VALUES
            ('007', '2024-05-01 10:00', NULL, 5), ('007', '2024-05-01 10:30', 'trees', 90),
            ('007', '2024-05-02', 'Planned', 1), ('7', '2024-05-01 10:40', NULL, NULL),
            ('unlisted', '2024-05-03', NULL, NULL);
        INSERT INTO grid.maintenance VALUES ('7', '2024-05-05'), ('7', '2024-06-05')
        """,
    )
    faults = "SELECT feeder_id, cause, customers_out, n_rows FROM gridjob.counted_fault ORDER BY 1"
    feeders = "SELECT name, last_maintenance_at::date::text FROM gridjob.feeder ORDER BY feeder_id"
    versions = "SELECT xmin::text FROM gridjob_store.counted_fault ORDER BY feeder_id"
    assert refresh(database)
    assert query(database, faults) == [("007", "trees", 90, 2), ("7", None, None, 1)]
    assert query(database, feeders) == [("Mill", None), (None, "2024-05-05")]
    before = query(database, versions)
    assert not refresh(database)

    assert refresh(database, datetime(2024, 6, 6, tzinfo=UTC))
    assert query(database, feeders)[1] == (None, "2024-06-05")
    assert query(database, versions) == before

    assert refresh(database, faults={"exclude_causes": ["planned", "trees"]})
    assert query(database, faults)[0] == ("007", None, 5, 1)
    query(database, "DELETE FROM grid.feeder")
    assert refresh(database)
    assert query(database, faults) == query(database, feeders) == []


def test_a_refresh_waits_for_an_import_that_adds_a_column_without_deadlocking(database):
    with ThreadPoolExecutor() as pool, database.transaction() as importing:
        importing.execute("ALTER TABLE grid.fault ADD voltage float8")
        waiting = pool.submit(refresh, database)
        wait_until(lambda: query(database, "SELECT pid FROM pg_locks WHERE NOT granted"))
        assert refresh_copies(importing, Settings(), NOW, yearly_indices)
    assert waiting.result() is False
