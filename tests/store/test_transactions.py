"""SQL text and Core statements share one transaction, and one kind of error."""

import psycopg
import pytest
import sqlalchemy as sa

from gridjob.store.database import is_passing, value
from gridjob.store.runs import BACKFILL_TOKEN, has_token
from tests.conftest import query

ADD = BACKFILL_TOKEN.insert().values(token="a")


def test_both_kinds_of_statement_see_each_other_and_roll_back_together(database):
    with pytest.raises(psycopg.errors.UniqueViolation), database.transaction() as connection:
        connection.execute("INSERT INTO gridjob_store.backfill_token VALUES ('b')")
        connection.core.execute(ADD)
        assert value(connection, "SELECT count(*) FROM gridjob_store.backfill_token") == 2
        connection.core.execute(ADD)
    with database.snapshot() as connection:
        assert not has_token(connection, "a") and not has_token(connection, "b")


def test_core_statements_run_under_the_snapshots_limits(database):
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction), database.snapshot() as connection:
        assert connection.core.scalar(sa.func.current_setting("lock_timeout")) == "2min"
        connection.core.execute(ADD)


@pytest.mark.parametrize("through_core", [False, True])
def test_a_lost_connection_is_reported_by_its_cause(database, through_core):
    # Older versions of psycopg give the cause in words, but not as a class of its own.
    shut_down = pytest.raises(psycopg.OperationalError, match="due to administrator command")
    with shut_down as lost, database.transaction() as connection:
        send = connection.core.exec_driver_sql if through_core else connection.execute
        send("SELECT pg_terminate_backend(pg_backend_pid())")
    assert is_passing(lost.value)


def test_a_kept_connection_is_reused_replaced_once_lost_and_closed_at_the_end(database):
    def backend():
        with kept.snapshot() as connection:
            return value(connection, "SELECT pg_backend_pid()")

    with database.kept_open() as kept:
        first = backend()
        with kept.transaction() as connection:  # the snapshot's mode has not stayed
            connection.core.execute(ADD)
            assert backend() != first
        lost = backend()
        assert backend() == lost
        query(database, "SELECT pg_terminate_backend(%s, 5000)", [lost])
        assert backend() != lost
        with kept.transaction() as last:
            assert has_token(last, "a")
    assert last.closed
