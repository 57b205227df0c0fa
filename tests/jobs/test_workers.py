"""Backfills on local processes and on a real Dask cluster, on loopback."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gridjob import backfill as spread
from gridjob.errors import JobError
from gridjob.runtime.job import Job
from gridjob.runtime.workers import Pool
from gridjob.store.database import Database
from tests.conftest import backfill
from tests.jobs.conftest import NOW, Site, ends, forecasts, wait_until

PASSWORD = "w0rker-s3cret"
# Two retraining periods.
FIRST, LAST = NOW.date().replace(NOW.year - 2, 12, 30), NOW.date().replace(NOW.year - 1, 1, 2)
BACKFILL = "backfill", "--from", FIRST, "--to", LAST
EVALUATIONS = (
    "SELECT as_of, model, segment, n_forecasts FROM gridjob.calibration_report ORDER BY 1, 2, 3"
)


@pytest.fixture(scope="module")
def serial(server, up_to_date, tmp_path_factory):
    site = Site(server.new_database(like=up_to_date), tmp_path_factory.mktemp("serial"))
    assert len(backfill(site.job, FIRST, LAST).published) == 4
    return site


def kill_a_worker(site, parent):
    """Kills one of the process's workers while one of them is publishing."""
    with site.holding("gridjob_store.slot_drift") as reached:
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
    assert site.query(EVALUATIONS) == serial.query(EVALUATIONS)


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
    sent = []
    monkeypatch.setattr(Pool, "map", lambda _pool, _function, tasks: sent.extend(tasks) or [])
    url = site.database.address.url.replace("gridjob@", f"gridjob:{PASSWORD}@")
    spread.spread_slots(
        Job(Database(url), site.job.settings), (site.latest,), Pool(2), restate=False
    )
    assert PASSWORD.encode() not in pickle.dumps(sent)

    monkeypatch.setenv("GRIDJOB_DATABASE_URL", migrated.address.url)
    monkeypatch.setattr(spread, "start_logging", lambda: None)
    with pytest.raises(JobError, match="is another one"):
        spread.do_period(sent[0])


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
