"""Logs on stderr: plain or JSON, with the run id and without passwords."""

import json
import logging
import os
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from gridjob.errors import JobError
from gridjob.store.address import redact

current_run: ContextVar[int | None] = ContextVar("current_run", default=None)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line, run_id = redact(self.format(record)), current_run.get()
        if os.environ.get("GRIDJOB_LOG_FORMAT") == "json":
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            level = record.levelname.lower()
            line = json.dumps({"time": time, "level": level, "run_id": run_id, "message": line})
        elif run_id:
            line = f"[run {run_id}] {line}"
        # sys.stderr is looked up each time: a progress bar swaps it to keep lines above itself.
        print(line, file=sys.stderr, flush=True)


def start_logging() -> None:
    logging.basicConfig(handlers=[_Stderr()], format="%(message)s", force=True)
    logging.getLogger("gridjob").setLevel("DEBUG" if os.environ.get("GRIDJOB_DEBUG") else "INFO")


def describe_failure(error: BaseException) -> str:
    """What went wrong, fit for a log or a table."""
    if isinstance(error, KeyboardInterrupt):
        return "Stopped by a signal."
    is_clear = isinstance(error, JobError | OSError) or type(error).__module__.startswith("psycopg")
    return redact((str(error) if is_clear else f"{type(error).__name__}: {error}").strip())
