"""Backfills on local processes and on a real Dask cluster, on loopback."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gridjob.backfill import remote, workers_for
from gridjob.backfill.spread import spread_slots
from gridjob.errors import JobError
from gridjob.runtime import capacity
from gridjob.runtime.capacity import memory_limits, usable_cores
from gridjob.runtime.job import Job
from gridjob.runtime.workers import Pool
from gridjob.store.database import Database, spare_connections
from gridjob.store.runs import new_token
from tests.conftest import backfill
from tests.jobs.conftest import DAY, NOW, Site, ends, forecasts, wait_until

PASSWORD = "w0rker-s3cret"
# Two retraining periods.
FIRST, LAST = NOW.date().replace(NOW.year - 2, 12, 30), NOW.date().replace(NOW.year - 1, 1, 2)
BACKFILL = "backfill", "--from", FIRST, "--to", LAST
# They tell of the work, and its order, and not of its results.
OF_THE_WORK = ["run_id", "evaluation_id", "published_at", "evaluated_at"]
LOGS = "run", "run_session", "evaluated_inputs", "copied_inputs"


def results(site):
    """Every stored table's rows, with the time of each slot and model in place of its id."""
    tables = site.query("SELECT tablename FROM pg_tables WHERE schemaname = 'gridjob_store'")
    rows = """
        SELECT (found - %s::text[] || jsonb_build_object('slot_id', s.as_of, 'model_id', m.digest))
               ::text AS row
        FROM gridjob_store.{} AS own CROSS JOIN to_jsonb(own) AS found
        LEFT JOIN gridjob_store.slot s ON s.slot_id = (found->>'slot_id')::int
        LEFT JOIN gridjob_store.model m ON m.model_id = (found->>'model_id')::int ORDER BY 1
    """
    names = (name for (name,) in tables if name not in LOGS)
    return {name: site.query(rows.format(name), [[*OF_THE_WORK, "arrays"]]) for name in names}


def assert_same_results(site, other):
    found, expected = results(site), results(other)
    assert expected["earlier_model_forecast"] and expected["evaluation_row"]
    for name, rows in expected.items():
        assert found[name] == rows, name


@pytest.fixture(scope="module")
def serial(server, up_to_date, tmp_path_factory):
    site = Site(server.new_database(like=up_to_date), tmp_path_factory.mktemp("serial"))
    assert len(backfill(site.job, FIRST, LAST).published) == 4
    return site


def kill_a_worker(site, parent):
    """Kills one of the process's workers while one of them is publishing."""
    with site.holding("gridjob_store.slot_feed") as reached:
        reached(2)
        lists = Path(f"/proc/{parent.pid}/task").glob("*/children")
        children = [int(pid) for found in lists for pid in found.read_text().split()]
        workers = [p for p in children if b"spawn_main" in Path(f"/proc/{p}/cmdline").read_bytes()]
        os.kill(workers[0], signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc")
def test_local_workers_give_the_serial_results_though_one_is_killed(site, serial):
    parent = site.start(*BACKFILL, "--workers", 2)
    kill_a_worker(site, parent)
    assert "A worker died" in ends(parent)
    assert sorted(site.slots()) == serial.slots()
    assert forecasts(site.database) == forecasts(serial.database)
    assert_same_results(site, serial)


def test_stopping_a_backfill_interrupts_its_workers_and_counts_as_no_failure(site):
    days = "--from", (site.latest - DAY).date(), "--to", site.latest.date()
    with site.holding("gridjob_store.slot_feed") as reached:
        parent = site.start("backfill", *days, "--workers", 2)
        reached(2)
        parent.terminate()
        said = ends(parent, 1)
    assert "run again to resume" in said and "Traceback" not in said
    assert [row.status for row in site.attempts()] == ["interrupted"] * 2


def test_slots_and_trainings_done_last_first_give_the_serial_results(site, serial, monkeypatch):
    def last_first(_pool, _function, tasks, here):
        return map(here, reversed(tasks))

    monkeypatch.setattr(Pool, "map", last_first)
    monkeypatch.setattr(Pool, "_start", lambda *_: None)
    assert len(spread_slots(site.job, serial.slots(), Pool(4), restate=False).published) == 4
    assert site.slots() == serial.slots()[::-1]
    assert_same_results(site, serial)


def test_trainings_that_share_a_read_give_the_serial_results(site, serial):
    spread_slots(site.job, serial.slots(), Pool(), restate=False)
    assert_same_results(site, serial)


@pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc")
def test_a_dask_cluster_gives_the_serial_results_though_a_worker_is_killed(
    site, serial, password_for
):
    password_for("dask", PASSWORD)
    url = site.database.address.url.replace("gridjob@", f"dask:{PASSWORD}@")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, log = f"tcp://127.0.0.1:{port}", site.folder / "dask.log"

    def dask(*arguments, **env):
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        with log.open("a") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *local],
                cwd=site.folder,
                env=os.environ | env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        site.started.append(process)
        return process

    dask("scheduler", "--port", str(port))
    workers = dask("worker", address, "--nworkers=2", "--nthreads=1", GRIDJOB_DATABASE_URL=url)
    wait_until(lambda: log.read_text().count("Registered to") == 2)
    parent = site.start(*BACKFILL, "--cluster", address, GRIDJOB_DATABASE_URL=url)
    kill_a_worker(site, workers)
    assert PASSWORD not in ends(parent) + log.read_text()
    assert "Published slot" in log.read_text()
    assert sorted(site.slots()) == serial.slots()
    assert forecasts(site.database) == forecasts(serial.database)


def test_a_task_holds_no_password_and_runs_only_on_its_own_database(site, migrated, monkeypatch):
    url = site.database.address.url.replace("gridjob@", f"gridjob:{PASSWORD}@")
    job = Job(Database(url), site.job.settings)
    monkeypatch.setattr(remote, "start_logging", lambda: None)
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", migrated.address.url)
    with new_token(job.database) as token:
        sent = remote.RemoteJob.of(job, token, on_cluster=True)
        assert PASSWORD.encode() not in pickle.dumps(sent)
        with pytest.raises(JobError, match="is another one"):
            sent.do(lambda _job: "done")
        # As in the demo, which keeps to its own database.
        local = remote.RemoteJob.of(job, token, on_cluster=False)
        assert local.do(lambda _job: "done") == "done"


def test_workers_are_used_only_with_enough_work_and_memory(site, monkeypatch):
    years = [site.latest - n * DAY for n in range(2000)]
    assert workers_for(years[:7], 300, site.job.settings) == 1
    assert min(2, usable_cores()) <= workers_for(years, 300, site.job.settings) <= usable_cores()
    monkeypatch.setattr(capacity, "memory_limits", lambda: [2 * 10**9])
    assert workers_for(years, 300, site.job.settings) == 1


def test_the_memory_limits_of_a_group_and_those_above_it_are_found(tmp_path):
    (tmp_path / "own").write_text("4:memory:/old\n0::/system/job\n")
    limits = {"system/job/memory.max": "max", "system/memory.max": "2000", "other/memory.max": "1"}
    for name, limit in (limits | {"memory/old/memory.limit_in_bytes": "3000"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert sorted(memory_limits(tmp_path / "own", tmp_path)) == [2000, 3000]
    assert memory_limits(tmp_path / "none", tmp_path) == []


def test_a_databases_connection_limit_bounds_the_spare_connections(database):
    with database.transaction() as connection:
        assert 50 < spare_connections(connection) < 100
        connection.execute(f"ALTER DATABASE {connection.info.dbname} CONNECTION LIMIT 10")
        assert 8 <= spare_connections(connection) <= 9


def test_a_task_that_kills_every_dask_worker_ends_in_a_clear_error():
    import dask
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, **local) as cluster,
        pytest.raises(JobError, match="lack of memory"),
    ):
        list(Pool(cluster=cluster.scheduler_address).map(signal.raise_signal, [signal.SIGKILL]))
