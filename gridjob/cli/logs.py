"""Logs and progress bars, on stderr."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from gridjob.store.address import redact


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time: a progress bar swaps it to keep lines above itself.
        print(redact(self.format(record)), file=sys.stderr, flush=True)


def start_logging() -> None:
    logging.basicConfig(handlers=[_Stderr()], format="%(message)s", force=True)
    logging.getLogger("gridjob").setLevel("DEBUG" if os.environ.get("GRIDJOB_DEBUG") else "INFO")


def progress_bar(slots: Sequence[datetime], title: str) -> Iterable[datetime]:
    if not sys.stderr.isatty():
        yield from slots
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield from bar.track(slots, description=title)
