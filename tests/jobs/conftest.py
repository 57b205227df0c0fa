"""A small grid whose records run up to today, for tests of real processes on the real clock."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import pytest

from gridjob import simulation
from gridjob.importing.load import import_paths
from gridjob.runtime.job import Job
from gridjob.settings import load_settings
from gridjob.slots import cutoff_of, latest_due
from gridjob.steps.train import train_model
from gridjob.store import ledger
from tests.conftest import query

NOW = datetime.now(UTC)
DAY = timedelta(days=1)
FEEDERS = 40
# The next slot is about twelve hours away, whenever the tests run.
SETTINGS = f"""
[schedule]
retrain_every = "year"
wait_for_data = "{(NOW.hour + 12) % 24}h"
[forecast]
horizons_days = [7]
"""


def wait_until(condition, seconds=90):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return result


def contents(database):
    """A digest of every table."""
    tables = query(
        database,
        "SELECT schemaname || '.' || tablename AS name FROM pg_tables WHERE schemaname ~ '^grid'",
    )
    digests = " UNION ALL ".join(
        f"SELECT '{name}' AS name, sum(hashtext(t::text)) AS digest FROM {name} t"
        for (name,) in tables
    )
    return dict(query(database, digests))


def forecasts(database, where="true"):
    """The published numbers, without the ids and times of the work that made them."""
    return query(
        database,
        f"""
        SELECT as_of, horizon_days, feeder_id, probability, probability_low, probability_high,
               p_occ, p_gmm, p_history, p_boosted, expected_faults, rank, flags
        FROM gridjob.feeder_forecast WHERE {where} ORDER BY 1, 2, 3
        """,
    )


class Site:
    """A database, a settings file, and the processes started on them."""

    def __init__(self, database, folder):
        self.database, self.folder, self.started = database, folder, []
        self.configure("")
        self.latest = latest_due(NOW, self.job.settings)

    def configure(self, more, top=""):
        (self.folder / "gridjob.toml").write_text(top + SETTINGS + more)
        self.job = Job(self.database, load_settings(self.folder / "gridjob.toml"))

    def with_settings(self, **changes):
        return replace(self.job, settings=self.job.settings.model_copy(update=changes))

    def was_down_for(self, days):
        with self.database.transaction() as connection:
            ledger.go_live(connection, self.latest - days * DAY, self.job.settings)

    def query(self, statement, parameters=None):
        return query(self.database, statement, parameters)

    def start(self, *arguments, **env):
        process = subprocess.Popen(
            [sys.executable, "-m", "gridjob", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"GRIDJOB_DATABASE_URL": self.database.address.url} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def command(self, *arguments, exits=0, **env):
        return ends(self.start(*arguments, **env), exits)

    def slots(self):
        """Every revision in the order published, each checked to be whole."""
        rows = self.query(
            """
            SELECT as_of, count(f.slot_id) AS n,
                   (SELECT count(*) FROM grid.feeder
                    WHERE tstzrange(in_service_from, in_service_to) @> as_of) AS in_service
            FROM gridjob_store.slot s LEFT JOIN gridjob_store.forecast f USING (slot_id)
            GROUP BY s.slot_id ORDER BY s.slot_id
            """
        )
        assert [row.n for row in rows] == [row.in_service for row in rows]
        return [row.as_of for row in rows]

    def attempts(self, kind="score"):
        return self.query("SELECT * FROM gridjob.run_log WHERE kind = %s ORDER BY 1", [kind])

    def unhealthy(self):
        return {row.item for row in self.query("TABLE gridjob.health") if not row.is_healthy}

    @contextmanager
    def holding(self, table):
        """Stops a run where it needs the table. Yields a function that waits for that."""
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        with suppress(psycopg.OperationalError), self.database.connect() as connection:
            connection.execute(f"LOCK {table}")
            yield lambda runs=1: wait_until(lambda: self.query(waiting)[0].count >= runs)


def ends(process, exits=0):
    said, _ = process.communicate(timeout=240)
    assert process.returncode == exits, said
    return said


@pytest.fixture(scope="session")
def up_to_date(server, migrated, tmp_path_factory):
    """A template with the models of the last ten days trained, and nothing published."""
    folder = tmp_path_factory.mktemp("live")
    grid = simulation.simulate(FEEDERS, (NOW - 900 * DAY).date(), NOW.date(), seed=1)
    simulation.write_folder(grid, folder)
    site = Site(server.new_database(like=migrated), folder)
    import_paths(site.database, site.job.settings, [folder])
    for cutoff in sorted({cutoff_of(site.latest - n * DAY, site.job.settings) for n in (0, 10)}):
        train_model(site.job, cutoff)
    return site.database


@pytest.fixture
def new_site(server, up_to_date, tmp_path_factory):
    sites = []

    def make():
        sites.append(Site(server.new_database(like=up_to_date), tmp_path_factory.mktemp("site")))
        return sites[-1]

    yield make
    for process in (process for site in sites for process in site.started):
        if process.poll() is None:
            os.killpg(process.pid, 9)
            process.communicate()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def password_for(server):
    """Makes the server ask this role for its password, which it otherwise never does."""
    with psycopg.connect(server.cluster.url) as connection:
        (path,) = connection.execute("SHOW hba_file").fetchone()

    def demand(role, password):
        server.execute(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD '{password}'")
        Path(path).write_text(f"local all {role} scram-sha-256\n{Path(path).read_text()}")
        server.execute("SELECT pg_reload_conf()")

    return demand
