"""What every step of the job is given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from gridjob.runtime.deadline import Deadline
from gridjob.settings import Settings
from gridjob.store.database import Database
from gridjob.wording import timestamp


def _silently(items: Iterable[Any], _title: str, _total: int) -> Iterable[Any]:
    return items


@dataclass(frozen=True)
class Job:
    database: Database
    settings: Settings
    progress: Callable[[Iterable[Any], str, int], Iterable[Any]] = _silently
    deadline: Deadline = field(default_factory=Deadline)
    must_give_way: Callable[[], bool] = lambda: False  # to more urgent work
    is_worker: bool = False  # one of a pool, which itself limits how often its workers may die

    @contextmanager
    def connected(self) -> Iterator["Job"]:
        """For work of many transactions: a new connection costs more than most of them."""
        with self.database.kept_open() as database:
            yield replace(self, database=database)

    def silenced(self) -> "Job":
        """For work under a progress bar, since only one can show at a time."""
        return replace(self, progress=_silently)

    def each(self, slots: Sequence[datetime], title: str) -> Iterator[datetime]:
        """For every long loop. It may end early, but never before the first slot is done."""
        for as_of in self.progress(slots, title, len(slots)):
            self.deadline.restart()
            yield as_of
            if self.must_give_way():
                return

    def local(self, moment: datetime) -> str:
        """A moment as the operator reads it: on the grid's calendar."""
        return timestamp(moment, self.settings.zone)
