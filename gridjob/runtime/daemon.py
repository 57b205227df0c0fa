"""`gridjob serve`: APScheduler wakes `gridjob run`, and the ledger decides what that does.

Each run is a process of its own. Its memory goes when it ends, and it can be ended from outside.
"""

import logging
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler

from gridjob.runtime.notify import Notifier
from gridjob.settings import Settings
from gridjob.slots import latest_due, next_due_at

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(seconds=5)
STOP_WAIT_SECONDS = 20


def pause_before_next_run(
    began: datetime, now: datetime, failures: int, settings: Settings
) -> timedelta:
    """Until the next slot falls due, but sooner to retry, and never longer than check_every."""
    pauses = [
        next_due_at(latest_due(began, settings), settings) - now,
        settings.operations.check_every,
    ]
    if failures:
        pauses.append(FIRST_RETRY * 2 ** min(failures - 1, 20))
    return max(min(pauses), timedelta())


class Daemon:
    def __init__(self, settings: Settings, settings_file: Path | None) -> None:
        self._settings = settings
        # -P: a folder named gridjob in the working directory must not stand in for the package.
        self._command = [sys.executable, "-P", "-m", "gridjob", "run", "--quiet"]
        if settings_file:
            self._command += ["--config", str(settings_file)]
        self._scheduler = BackgroundScheduler(timezone=UTC)
        self._awake = threading.Event()
        self._stopping = False
        self._systemd = Notifier()

    def serve(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(self, "_stopping", True))
        self._scheduler.start()
        log.info("Serving: one slot a %s.", self._settings.schedule.score_every)
        self._systemd.send("READY=1")
        failures = 0
        while not self._stopping:
            began = datetime.now(UTC)
            failures = 0 if self._run() else failures + 1
            pause = pause_before_next_run(began, datetime.now(UTC), failures, self._settings)
            if failures and not self._stopping:
                log.warning("The run failed. Trying again in %.0f s.", pause.total_seconds())
            self._sleep(pause)
        self._systemd.send("STOPPING=1")
        self._scheduler.shutdown(wait=False)
        log.info("Stopped.")

    def _run(self) -> bool:
        with subprocess.Popen(self._command, stdin=subprocess.DEVNULL) as run:
            self._wait_until(lambda: run.poll() is not None)
            run.terminate()
            impatience = threading.Timer(STOP_WAIT_SECONDS, run.kill)
            impatience.start()
            code = run.wait()
            impatience.cancel()
        return code == 0

    def _sleep(self, pause: timedelta) -> None:
        self._awake.clear()
        self._scheduler.add_job(
            self._awake.set,
            "date",
            run_date=datetime.now(UTC) + pause,
            id="wake",
            replace_existing=True,
            misfire_grace_time=None,  # late is better than never
        )
        # APScheduler follows the wall clock, and would oversleep if that were set back.
        latest = time.monotonic() + pause.total_seconds() + 1
        self._wait_until(lambda: self._awake.is_set() or time.monotonic() > latest)

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (self._stopping or condition()):
            self._systemd.beat()
            threading.Event().wait(0.2)
