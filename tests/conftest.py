"""A real PostgreSQL for every test that asks for one."""

import itertools
import os
import subprocess
import sys

import psycopg
import pytest
from hypothesis import settings

from gridjob.store.cluster import PrivateCluster
from gridjob.store.database import Database
from gridjob.store.migrate import migrate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Server:
    """The cluster that this test process shares between its tests."""

    def __init__(self, home):
        self.cluster = PrivateCluster(home)
        self.numbers = itertools.count()

    def url(self, name):
        return self.cluster.url.replace("/gridjob?", f"/{name}?")

    def execute(self, statement):
        with psycopg.connect(self.cluster.url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, like=None):
        """An empty database, or a copy of another."""
        name = f"test_{next(self.numbers)}"
        template = query(like, "SELECT current_database()")[0][0] if like else "template1"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return Database(self.url(name))


def query(database, statement, parameters=None):
    """Run a statement and commit. Returns its rows as named tuples."""
    with database.transaction() as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture(scope="session", autouse=True)
def no_real_project():
    """Tests must never reach the developer's own database or settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("GRIDJOB_DATABASE_URL", "GRIDJOB_CONFIG", "GRIDJOB_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("postgresql") / "home")
    server.cluster.start()
    server.execute("ALTER SYSTEM SET fsync = off")
    server.execute("SELECT pg_reload_conf()")
    yield server
    server.cluster.destroy()


@pytest.fixture(scope="session")
def migrated(server):
    """A template: copy it, do not write to it."""
    database = server.new_database()
    migrate(database)
    return database


@pytest.fixture
def database(server, migrated):
    """A migrated database with no rows."""
    return server.new_database(like=migrated)


@pytest.fixture
def gridjob(tmp_path):
    """Runs the real command in tmp_path, on `database` if one is given, and checks its exit code."""

    def run(*arguments, database=None, exits=0, env=None):
        url = {"GRIDJOB_DATABASE_URL": database.address.url} if database else {}
        done = subprocess.run(
            [sys.executable, "-m", "gridjob", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | url | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    return run
