"""The newest slot, which the commands, the report and the exports all describe."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from gridjob import wording
from gridjob.errors import JobError
from gridjob.settings import Settings
from gridjob.store import results
from gridjob.store.database import Connection
from gridjob.store.models import Choice
from gridjob.store.planning import priorities

USUAL_DAYS, PLANNING_DAYS = 30, 365
_AS_PUBLISHED = ("timezone", "faults")


@dataclass(frozen=True)
class NewestSlot:
    as_of: datetime
    model_id: int
    model_choice: Choice
    is_live: bool
    stale_at: datetime
    is_stale: bool
    read_at: datetime
    # Today's settings, but with the time zone and the causes that the slot was made under.
    settings: Settings
    settings_changed: bool
    horizons: list[int]

    def nearest_horizon(self, days: int) -> int:
        return min(self.horizons, key=lambda horizon: abs(math.log(horizon / days)))

    @property
    def tags(self) -> list[str]:
        """The cautions in a word each, for a title."""
        tags = {"simulated": self.settings.simulated, "stale": self.is_stale}
        return [word for word, applies in tags.items() if applies]

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before using any of the numbers."""
        day = wording.day(self.as_of, self.settings.zone)
        cautions = {
            "Simulated data: these feeders and their faults are invented.": self.settings.simulated,
            f"Out of date: this forecast is from {day}, and a newer one is overdue.": self.is_stale,
        }
        return [words for words, applies in cautions.items() if applies]


def read_newest_slot(connection: Connection, settings: Settings) -> NewestSlot:
    slot = results.newest_slot(connection)
    if slot is None:
        raise JobError("No forecast is published yet. Run `gridjob run` first.")
    then = Settings.model_validate({k: v for k, v in slot.settings.items() if k in _AS_PUBLISHED})
    kept = {name: getattr(then, name) for name in _AS_PUBLISHED}
    return NewestSlot(
        slot.as_of,
        slot.model_id,
        slot.model_choice,
        slot.is_live,
        slot.stale_at,
        slot.is_stale,
        slot.read_at,
        settings.model_copy(update=kept),
        slot.settings_hash != settings.hash,
        sorted(slot.horizons),
    )


def read_ranking(connection: Connection, slot: NewestSlot) -> list[Any]:
    """Rows of current_priority, by horizon and rank."""
    return [_on_the_globe(row) for row in priorities(connection, slot.settings.planning)]


def _on_the_globe(row: Any) -> Any:
    """Half a position, or one in a national grid's metres, is no position."""
    latitude, longitude = row.latitude, row.longitude
    if None not in (latitude, longitude) and abs(latitude) <= 90 and abs(longitude) <= 180:
        return row
    return row._replace(latitude=None, longitude=None)
