"""The files in deploy/, and the wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from gridjob.backfill.spread import spread_slots
from gridjob.errors import InputError
from gridjob.importing.load import import_paths
from gridjob.pipeline import run
from gridjob.runtime.cluster import find_binaries
from gridjob.runtime.job import Job
from gridjob.runtime.workers import Pool
from gridjob.store.database import Database
from gridjob.store.migrate import create_views, migrate
from gridjob.store.version import HEAD
from tests.conftest import backfill, query
from tests.jobs.conftest import NOW

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"
UNITS = "gridjob.service", "gridjob-run.service", "gridjob-run.timer"


def installed(name, folder):
    """The file's text, with its paths moved into the folder."""
    text = (DEPLOY / name).read_text().replace("/opt/gridjob", sys.prefix)
    return re.sub(r"/(etc|var/cache)/gridjob\b", str(folder), text)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_units_are_valid_and_hardened(tmp_path):
    for unit in UNITS:
        (tmp_path / unit).write_text(installed(unit, tmp_path))
    verify = ["systemd-analyze", "verify", *(tmp_path / unit for unit in UNITS)]
    assert "gridjob" not in subprocess.check_output(verify, stderr=subprocess.STDOUT, text=True)
    for unit in UNITS[:2]:
        security = ["systemd-analyze", "security", "--offline=true", "--threshold=20"]
        subprocess.run([*security, tmp_path / unit], check=True, capture_output=True)


@pytest.mark.skipif(not shutil.which("flock"), reason="flock is not installed")
def test_the_cron_line_in_crons_bare_environment(site):
    lines = [line for line in installed("gridjob.cron", site.folder).splitlines() if line[0] != "#"]
    assert "%" not in lines[-1]  # cron would end the command there
    env = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"} | dict(v.split("=") for v in lines[:-1])
    # Printed instead of sent to this machine's syslog.
    command = lines[-1].split(maxsplit=6)[6].replace("logger -t gridjob", "cat")
    settings, variables = site.folder / "gridjob.toml", site.folder / "gridjob.env"
    own = settings.read_text()

    def cron():
        shell = [env["SHELL"], "-c", command]  # cronie enters the home first, or gives up
        return subprocess.run(
            shell, cwd=env["HOME"], env=env, capture_output=True, text=True, check=False
        )

    for name in (settings, variables):
        name.write_text((DEPLOY / name.name).read_text())
    refused = cron()
    assert refused.returncode == 1 and "GRIDJOB_DATABASE_URL is not set" in refused.stdout
    assert not (site.folder / ".gridjob").exists()

    settings.write_text(own)
    variables.write_text(f"GRIDJOB_DATABASE_URL='{site.database.address.url}'")
    run(site.job, lambda: NOW)
    site.query("DELETE FROM gridjob_store.feed")
    done = cron()
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert site.query("TABLE gridjob_store.feed")


def apply_roles(url):
    psql = [find_binaries() / "psql", "-X", "--dbname", url, "--file", DEPLOY / "roles.sql"]
    return subprocess.run(psql, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def roles(server):
    """Set up as docs/schedule.md says, on a managed server. Gives each role's view of it."""
    database = server.new_database()

    def as_role(role):
        return Database(database.address.url.replace("gridjob@", f"gridjob_{role}@"))

    server.execute("CREATE ROLE gridjob_admin LOGIN CREATEROLE")
    server.execute(f"ALTER DATABASE {server.names[-1]} OWNER TO gridjob_admin")
    query(database, "REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    for _ in range(2):
        done = apply_roles(as_role("admin").address.url)
        assert (done.returncode, "WARNING" in done.stderr) == (0, False), done.stderr
        migrate(as_role("owner"))
    return as_role


def test_the_roles_script_fails_aloud(roles):
    done = apply_roles(roles("loader").address.url)
    assert done.returncode != 0 and "Run this as the owner" in done.stderr


def test_each_role_can_do_its_work_and_no_more(
    roles, grid_folder, grid_settings, gridjob, tmp_path, monkeypatch
):
    owner, loader, job, planner = map(roles, ("owner", "loader", "job", "planner"))
    with pytest.raises(InputError, match=r"grid\.feeder has no \w+ column .* as the tables' owner"):
        import_paths(loader, grid_settings, [grid_folder])
    import_paths(owner, grid_settings, [grid_folder])  # the first import adds the user's columns
    query(loader, "DELETE FROM grid.weather; UPDATE grid.feeder SET length_km = 1")
    import_paths(loader, grid_settings, [grid_folder])
    day = NOW.date().replace(2024, 7, 1)
    assert backfill(Job(job, grid_settings), day, day).published
    assert run(Job(job, grid_settings), lambda: NOW.replace(2024, 7, 9)).published
    with monkeypatch.context() as patch:  # the workers' own code, in this process
        patch.setattr(Pool, "map", lambda _pool, function, tasks, _here: map(function, tasks))
        patch.setattr("gridjob.backfill.remote.start_logging", lambda: None)
        slots = [datetime(2024, 7, day, tzinfo=UTC) for day in (15, 22)]
        assert spread_slots(Job(job, grid_settings), slots, Pool(2), restate=False).published

    settings = "--config", grid_folder / "gridjob.toml"
    (feeder,) = query(planner, "SELECT min(feeder_id) FROM gridjob.current_risk")[0]
    for words in (
        *("top", "outlook", f"explain {feeder}", "plan --visits 3", "models"),
        *("report -o page.html", "export -o ranking.csv", "work -o visits.xlsx"),
    ):
        gridjob(*settings, *words.split(), database=planner)
    assert "overdue" in gridjob(*settings, "status", database=planner, exits=1).stdout
    assert "cannot read the inputs" in (tmp_path / "page.html").read_text()

    # What an upgrade does: it renews the views and adds to them.
    with owner.transaction() as connection:
        create_views(connection)
        connection.execute("CREATE VIEW gridjob.added AS SELECT 1")
        connection.execute("CREATE TABLE gridjob_store.added (a int)")
    query(job, "INSERT INTO gridjob_store.added VALUES (1)")
    for (view,) in query(owner, "SELECT viewname FROM pg_views WHERE schemaname = 'gridjob'"):
        query(planner, f"SELECT * FROM gridjob.{view} LIMIT 1")

    forbidden = {
        planner: ["TABLE grid.fault", "TABLE gridjob_store.model", "DELETE FROM gridjob.run_log"],
        loader: ["DELETE FROM gridjob_store.forecast", "TABLE gridjob_store.model"],
        job: ["DELETE FROM grid.fault", "DELETE FROM gridjob_store.alembic_version"],
    }
    for role, statements in forbidden.items():
        for statement in (*statements, "DROP TABLE grid.fault", "CREATE TABLE gridjob.own ()"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                query(role, statement)


def test_the_wheel_migrates_an_empty_database_from_any_folder(server, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    sources = [
        path for path in (CHECKOUT / "gridjob").rglob("*.*") if "__pycache__" not in path.parts
    ]
    assert {str(path.relative_to(CHECKOUT)) for path in sources} <= names
    assert all(name.startswith("gridjob") for name in names)

    database = server.new_database()
    where = "from gridjob.store.version import MIGRATIONS; print(MIGRATIONS)"
    env = {"PYTHONPATH": str(tmp_path / "site"), "GRIDJOB_DATABASE_URL": database.address.url}
    said = [
        subprocess.check_output([sys.executable, *words], cwd="/", env=os.environ | env, text=True)
        for words in (["-c", where], ["-m", "gridjob", "migrate"])
    ]
    assert said[0].startswith(str(tmp_path)) and HEAD in said[1]
