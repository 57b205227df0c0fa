"""The newest slot, which the report and the exports both describe."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from gridjob.errors import JobError
from gridjob.settings import Settings
from gridjob.store import results
from gridjob.store.database import Connection
from gridjob.store.frames import TIME

_RANKING = {
    "as_of": TIME,
    "horizon_days": pl.Int64,
    "rank": pl.Int64,
    "feeder_id": pl.String,
    "name": pl.String,
    "substation": pl.String,
    "district": pl.String,
    "probability": pl.Float64,
    "flags": pl.List(pl.String),
    "latitude": pl.Float64,
    "longitude": pl.Float64,
}


@dataclass(frozen=True)
class Edition:
    as_of: datetime
    model_id: int
    stale_at: datetime
    is_stale: bool
    read_at: datetime
    # Today's settings, but with the calendar and the causes that the slot was made under.
    settings: Settings
    settings_changed: bool
    ranking: pl.DataFrame  # by horizon and rank

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before using any of the numbers."""
        day = self.as_of.astimezone(self.settings.zone).date()
        cautions = {
            "Simulated data: these feeders and their faults are invented.": self.settings.simulated,
            f"Out of date: this forecast is from {day}, and a newer one is overdue.": self.is_stale,
        }
        return [words for words, applies in cautions.items() if applies]


def read_edition(connection: Connection, settings: Settings) -> Edition:
    slot = results.newest_slot(connection)
    if slot is None:
        raise JobError("There are no forecasts yet. Run: gridjob run")
    then = Settings.model_validate(slot.settings)
    kept = {name: getattr(then, name) for name in ("timezone", "schedule", "faults")}
    rows = results.current_risk(connection)
    return Edition(
        slot.as_of,
        slot.model_id,
        slot.stale_at,
        slot.is_stale,
        slot.read_at,
        settings.model_copy(update=kept),
        slot.settings_hash != settings.hash,
        pl.DataFrame({name: [getattr(r, name, None) for r in rows] for name in _RANKING}, _RANKING),
    )
