import os
import subprocess
import sys
from pathlib import Path

import pytest
from alembic import command

from gridjob.store.migrate import alembic_config, migrate
from gridjob.store.version import HEAD
from tests.conftest import query

CHECKOUT = Path(__file__).parents[2]


def test_migrations_build_the_declared_tables(database):
    command.check(alembic_config(database))  # raises on any difference


def test_a_missing_column_is_a_difference_but_a_users_own_is_not(database):
    query(database, "ALTER TABLE grid.feeder ADD insulation text; CREATE TABLE grid.own (a int)")
    command.check(alembic_config(database))
    query(database, "ALTER TABLE grid.fault DROP cause CASCADE")
    with pytest.raises(Exception, match="cause"):
        command.check(alembic_config(database))


def test_every_view_and_column_has_a_comment(migrated):
    comments = query(
        migrated,
        """
        SELECT relname, attname, obj_description(c.oid), col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
        WHERE relnamespace = 'gridjob'::regnamespace
        """,
    )
    assert {"feeder_forecast", "current_risk", "run_log"} <= {row.relname for row in comments}
    assert [row for row in comments if not all(row)] == []


def test_migrating_again_changes_nothing(database):
    catalogue = "SELECT oid, xmin::text FROM pg_class WHERE relkind = 'v' ORDER BY 1"
    before = query(database, catalogue)
    migrate(database)
    assert query(database, catalogue) == before


def test_alembic_does_the_same_as_migrate(server):
    database = server.new_database()
    subprocess.run(
        [sys.executable, "-m", "alembic", "upgrade", "head"],
        cwd=CHECKOUT,
        env=os.environ | {"GRIDJOB_DATABASE_URL": database.address.url},
        check=True,
    )
    assert query(database, "SELECT count(*) FROM gridjob.current_risk") == [(0,)]
    assert query(database, "TABLE gridjob_store.alembic_version") == [(HEAD,)]


@pytest.mark.parametrize(("version", "remedy"), [("0001", "migrate"), ("9999", "Upgrade gridjob")])
def test_another_schema_version_is_refused(gridjob, database, version, remedy):
    query(database, "UPDATE gridjob_store.alembic_version SET version_num = %s", [version])
    said = gridjob("run", database=database, exits=1).stderr
    assert version in said and HEAD in said and remedy in said
    assert query(database, "TABLE gridjob.run_log") == []
