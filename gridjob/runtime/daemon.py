"""`gridjob serve`: APScheduler wakes `gridjob run`, and the ledger decides what that does.

Each run is a process of its own. Its memory goes when it ends, and it can be ended from outside.
"""

import logging
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.interval import IntervalTrigger

from gridjob.runtime.notify import Notifier
from gridjob.settings import Settings
from gridjob.slots import latest_due, next_due_at

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(seconds=5)
STOP_WAIT_SECONDS = 20
_POLL_SECONDS = 0.2


class SlotTrigger(BaseTrigger):
    """Fires when a slot falls due, by gridjob's own calendar."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return next_due_at(latest_due(previous_fire_time or now, self._settings), self._settings)


def wake_trigger(settings: Settings) -> OrTrigger:
    every = settings.operations.check_every.total_seconds()
    return OrTrigger([SlotTrigger(settings), IntervalTrigger(seconds=every, timezone=UTC)])


def retry_pause(failures: int, settings: Settings) -> timedelta:
    return min(FIRST_RETRY * 2 ** min(failures - 1, 20), settings.operations.check_every)


class Daemon:
    def __init__(self, settings: Settings, settings_file: Path | None) -> None:
        self._settings = settings
        # -P: a folder named gridjob in the working directory must not stand in for the package.
        self._command = [sys.executable, "-P", "-m", "gridjob", "run", "--quiet"]
        if settings_file:
            self._command += ["--config", str(settings_file)]
        self._runs = ThreadPoolExecutor(1)
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": self._runs})
        self._job = self._scheduler.add_job(
            self._run,
            wake_trigger(settings),
            next_run_time=datetime.now(UTC),
            coalesce=True,
            misfire_grace_time=None,  # late is better than never
        )
        self._failures, self._stopping = 0, False

    def serve(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(self, "_stopping", True))
        # It would warn of every wake that it skips during a long run.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        systemd = Notifier()
        log.info("Serving: one slot a %s.", self._settings.schedule.score_every)
        self._scheduler.start()
        systemd.send("READY=1")
        while not self._stopping:
            # APScheduler follows the wall clock, and oversleeps when that is set either way.
            pause = self._next_wake() - datetime.now(UTC)
            if pause > self._settings.operations.check_every:
                self._wake_in(timedelta())
            elif pause < timedelta():
                self._scheduler.wakeup()
            else:
                systemd.beat()
            threading.Event().wait(_POLL_SECONDS)
        self._scheduler.pause()
        self._runs.shutdown()  # first, because a run that is just ending may need the scheduler
        self._scheduler.shutdown()
        systemd.send("STOPPING=1")
        log.info("Stopped.")

    def _run(self) -> None:
        latest = latest_due(datetime.now(UTC), self._settings)
        with subprocess.Popen(self._command, stdin=subprocess.DEVNULL) as run:
            while run.poll() is None and not self._stopping:
                threading.Event().wait(_POLL_SECONDS)
            run.terminate()
            try:
                run.wait(STOP_WAIT_SECONDS)
            except subprocess.TimeoutExpired:
                run.kill()
        self._failures = self._failures + 1 if run.returncode else 0
        if self._stopping:
            return
        if self._failures:
            pause = retry_pause(self._failures, self._settings)
            log.warning("The run failed. Trying again within %.0f s.", pause.total_seconds())
            self._wake_in(pause)
        elif latest_due(datetime.now(UTC), self._settings) > latest:  # that wake was skipped
            self._wake_in(FIRST_RETRY)

    def _next_wake(self) -> datetime:
        return self._scheduler.get_job(self._job.id).next_run_time

    def _wake_in(self, pause: timedelta) -> None:
        self._job.modify(next_run_time=min(self._next_wake(), datetime.now(UTC) + pause))
