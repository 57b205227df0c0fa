"""Timing and tables, shared by the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table


class Timed(NamedTuple):
    """`cpu` counts every thread of this process, but no other process."""

    seconds: float
    cpu: float
    result: Any = None

    def times(self, factor: float) -> "Timed":
        """For a rival that did only a part of the work. Label its row as extrapolated."""
        return Timed(self.seconds * factor, self.cpu * factor, self.result)


def timed(work: Callable[[], Any], repeats: int = 1) -> Timed:
    """The quickest of `repeats` calls."""
    best = None
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        run = Timed(time.perf_counter() - wall, time.process_time() - cpu, result)
        best = run if best is None or run.seconds < best.seconds else best
    return best


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A Markdown table, ready for the docs. Floats get three significant digits."""
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in row))
    Console(width=200, markup=False, highlight=False).print(title, table)


def print_race(title: str, races: Iterable[tuple[str, Timed, Timed]]) -> None:
    """One row for each (work, gridjob's time, the rival's time)."""
    print_table(
        title,
        ["work", "gridjob (s)", "rival (s)", "times faster", "by CPU time"],
        (
            (work, ours.seconds, rival.seconds, rival.seconds / ours.seconds, rival.cpu / ours.cpu)
            for work, ours, rival in races
        ),
    )
