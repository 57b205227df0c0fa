"""A real PostgreSQL for every test that asks for one."""

import itertools
import os
import subprocess
import sys
from datetime import UTC, date, datetime

import psycopg
import pytest
from hypothesis import settings

from gridjob import simulation
from gridjob.backfill import plan_backfill
from gridjob.importing.load import import_paths
from gridjob.pipeline import do_slots
from gridjob.runtime.cluster import PrivateCluster
from gridjob.runtime.data_folder import TUNING
from gridjob.runtime.job import Job
from gridjob.settings import load_settings
from gridjob.store.database import Database
from gridjob.store.migrate import migrate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Server:
    """The cluster that this test process shares between its tests."""

    def __init__(self, home):
        self.cluster = PrivateCluster(home)
        self.numbers = itertools.count()
        self.names = []

    def url(self, name):
        return self.cluster.url.replace("/gridjob?", f"/{name}?")

    def execute(self, statement):
        with psycopg.connect(self.cluster.url, autocommit=True) as connection:
            connection.execute(statement)

    def untune(self):
        """PostgreSQL's own defaults, which the private cluster's tuning would hide faults of."""
        with psycopg.connect(self.cluster.url) as connection:
            tuned = "SELECT name, boot_val FROM pg_settings WHERE name = ANY(%s)"
            defaults = connection.execute(tuned, [list(TUNING)]).fetchall()
        # fsync changes no result, short of a power cut.
        for name, default in [*defaults, ("fsync", "off")]:
            self.execute(f"ALTER SYSTEM SET {name} = '{default}'")
        self.execute("SELECT pg_reload_conf()")

    def new_database(self, like=None):
        """An empty database, or a copy of another."""
        name = f"test_{next(self.numbers)}"
        template = query(like, "SELECT current_database()")[0][0] if like else "template1"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        self.names.append(name)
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
    server.untune()
    yield server
    server.cluster.destroy()


@pytest.fixture(autouse=True)
def dropped_afterwards(request):
    """A test's databases go at once: files are far slower to delete once they reach the disk."""
    server = request.getfixturevalue("server") if "server" in request.fixturenames else None
    shared = len(server.names) if server else 0
    yield
    while server and len(server.names) > shared:
        server.execute(f"DROP DATABASE IF EXISTS {server.names.pop()} WITH (FORCE)")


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


def backfill(job, first, last, restate=False):
    plan = plan_backfill(job, first, last, datetime.now(UTC), restate=restate)
    outcome = do_slots(job, plan.slots, restate=restate)
    assert not outcome.failed
    return outcome


@pytest.fixture(scope="session")
def grid_folder(tmp_path_factory):
    """80 simulated feeders through 2023 and 2024, with a gridjob.toml for weekly slots."""
    folder = tmp_path_factory.mktemp("grid")
    grid = simulation.simulate(80, date(2023, 1, 1), date(2024, 12, 31))
    simulation.write_folder(grid, folder, horizons_days=(7, 30, 365))
    return folder


@pytest.fixture(scope="session")
def grid_settings(grid_folder):
    return load_settings(grid_folder / "gridjob.toml")


@pytest.fixture(scope="session")
def imported(server, migrated, grid_folder, grid_settings):
    """A template that holds grid_folder's records."""
    database = server.new_database(like=migrated)
    import_paths(database, grid_settings, [grid_folder])
    return database


@pytest.fixture(scope="session")
def backfilled(server, imported, grid_settings):
    """A template that also holds one model and its 14 slots, 2024-07-01 to 2024-09-30."""
    database = server.new_database(like=imported)
    backfill(Job(database, grid_settings), date(2024, 7, 1), date(2024, 9, 30))
    return database


@pytest.fixture
def gridjob(tmp_path):
    """Runs the real command in tmp_path, on `database` if given, and checks its exit code."""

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
