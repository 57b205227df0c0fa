"""`gridjob serve`, watched as systemd watches it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest

from gridjob.pipeline import run
from tests.jobs.conftest import DAY, NOW, ends, wait_until


def test_a_busy_daemon_keeps_reporting_in_and_a_stuck_one_does_not(site):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(site.folder / "notify"))
        systemd.settimeout(60)
        with site.holding("gridjob_store.slot_drift") as reached:
            daemon = site.start(
                "serve",
                NOTIFY_SOCKET=systemd.getsockname(),
                WATCHDOG_USEC="400000",
                GRIDJOB_LOG_FORMAT="json",
            )
            assert systemd.recv(99) == b"READY=1"
            reached()
            # More than the socket can have queued, so they came while the run was held up.
            assert {systemd.recv(99) for _ in range(15)} == {b"WATCHDOG=1"}

            daemon.send_signal(signal.SIGSTOP)
            systemd.settimeout(1)
            with pytest.raises(TimeoutError):
                for _ in range(1000):
                    systemd.recv(99)
            daemon.send_signal(signal.SIGCONT)
            daemon.terminate()
            systemd.settimeout(60)
            while systemd.recv(99) != b"STOPPING=1":
                pass
    lines = [json.loads(line) for line in ends(daemon).splitlines()]
    assert lines[-1]["message"] == "Stopped."
    assert [row.status for row in site.attempts()] == ["interrupted"] and site.slots() == []


def test_the_daemon_outlasts_a_hung_run_and_a_database_that_is_down(site, server):
    site.query("CREATE TABLE pause AS SELECT 600 AS seconds")
    ready = "SELECT pg_sleep(seconds) IS NOT NULL FROM pause"
    site.configure(f'[operations]\ncheck_every = "1s"\ndeadline = "2s"\nready_when = "{ready}"')
    server.cluster.stop()
    try:
        daemon = site.start("serve", GRIDJOB_LOG_FORMAT="json")
        while "Trying again" not in daemon.stdout.readline():
            assert daemon.poll() is None
    finally:
        server.cluster.start()
    assert wait_until(lambda: site.attempts("run"))[0].status == "failed"

    site.configure('[operations]\ncheck_every = "1s"')
    wait_until(lambda: not site.unhealthy())
    daemon.terminate()
    ends(daemon)
    assert site.slots() == [site.latest]


@pytest.mark.skipif(not shutil.which("faketime"), reason="faketime is not installed")
def test_the_daemon_keeps_waking_when_the_clock_is_set_back(site):
    run(site.job, lambda: NOW)
    site.configure('[operations]\ncheck_every = "2s"')
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"])
    offset = site.folder / "offset"
    offset.write_text("+0")
    daemon = site.start(
        "serve",
        LD_PRELOAD=os.fsdecode(library.strip()),
        FAKETIME_TIMESTAMP_FILE=str(offset),
        FAKETIME_NO_CACHE="1",
        FAKETIME_DONT_FAKE_MONOTONIC="1",
    )

    def wakes():
        """Every run puts this table right."""
        site.query("DELETE FROM gridjob_store.feed")
        wait_until(lambda: site.query("TABLE gridjob_store.feed"), 40)

    wakes()
    time.sleep(1)  # into the pause before the next run
    offset.write_text(f"-{3 * DAY.days}d")
    wakes()
    daemon.terminate()
    assert "clock reads earlier" in ends(daemon)
    assert site.slots() == [site.latest]
