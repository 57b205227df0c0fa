"""Settings for running unattended. None of them changes a forecast."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from gridjob.settings.types import Duration, FeedName, Section

_SECOND = timedelta(seconds=1)


class Operations(Section):
    require_database_url: bool = False
    check_every: Annotated[Duration, Field(ge=_SECOND)] = timedelta(minutes=5)
    deadline: Annotated[Duration, Field(ge=_SECOND, le=timedelta(days=7))] = timedelta(minutes=30)
    attempts_per_day: Annotated[int, Field(ge=1)] = 3
    ready_when: str | None = None
    retired_feeds: tuple[FeedName, ...] = ()


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    """Cron and systemd start the job in a folder of their own choosing."""
    return Path((info.context or {}).get("folder", ""), path.expanduser())


class Report(Section):
    output: Annotated[Path, AfterValidator(_beside_settings)] | None = None
