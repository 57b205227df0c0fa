"""What every step of the job is given."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from gridjob.settings import Settings
from gridjob.store.database import Database

Progress = Callable[[Sequence[datetime], str], Iterable[datetime]]


def _silently(slots: Sequence[datetime], _title: str) -> Iterable[datetime]:
    return slots


@dataclass(frozen=True)
class Job:
    database: Database
    settings: Settings
    progress: Progress = _silently  # wraps each long loop over slots

    def local(self, moment: datetime) -> str:
        """A moment as the operator reads it: on the grid's calendar."""
        text = moment.astimezone(self.settings.zone).isoformat(" ", "minutes")
        return text[:10] if text[11:16] == "00:00" else text
