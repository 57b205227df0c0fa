"""Ending a process that is stuck, so that it cannot hold up later runs."""

import faulthandler
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

log = logging.getLogger(__name__)

_SECONDS_TO_RECORD = 10
_STDERR = 2
# Timers run this much longer than the limit, so that quick steps need not each start new ones.
_SLACK = 0.005


class Deadline:
    """A limit on each step of the work, not on the whole of it. Does nothing until enforced."""

    def __init__(self) -> None:
        self._seconds: float | None = None
        self._timer: threading.Timer | None = None
        self._armed_at = 0.0
        self._recorders: list[Callable[[str], None]] = []

    @contextmanager
    def enforced(self, limit: timedelta | None) -> Iterator[None]:
        """With None, it is lifted for the block."""
        before, self._seconds = self._seconds, limit.total_seconds() if limit else None
        self._arm()
        try:
            yield
        finally:
            self._seconds = before
            self._arm()

    @contextmanager
    def step(self, record_failure: Callable[[str], None]) -> Iterator[None]:
        self._recorders.append(record_failure)
        self.restart()
        try:
            yield
        finally:
            self._recorders.pop()
            self.restart()

    def restart(self) -> None:
        if self._seconds and monotonic() - self._armed_at > self._seconds * _SLACK:
            self._arm()

    def _arm(self) -> None:
        self._armed_at = monotonic()
        if self._timer:
            self._timer.cancel()
            self._timer = None
            faulthandler.cancel_dump_traceback_later()
        if self._seconds:
            wait = self._seconds * (1 + _SLACK)
            self._timer = threading.Timer(wait, self._expire, [self._seconds])
            self._timer.daemon = True
            self._timer.start()
            # This one fires even if compiled code holds the interpreter, or recording hangs too.
            last_resort = wait + _SECONDS_TO_RECORD
            faulthandler.dump_traceback_later(last_resort, file=_STDERR, exit=True)

    def _expire(self, seconds: float) -> None:
        error = f"A step outlasted its deadline of {seconds:g} s (operations.deadline)."
        log.error("Error: %s", error)
        for record_failure in reversed(self._recorders):
            record_failure(error)
        # An exception could not get through whatever the work is stuck in.
        os._exit(1)
