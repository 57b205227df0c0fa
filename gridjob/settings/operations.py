"""Settings for running unattended. None of them changes a forecast."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gridjob.settings.types import Duration, Section


class Operations(Section):
    check_every: Annotated[Duration, Field(ge=timedelta(seconds=1))] = timedelta(minutes=5)


class Report(Section):
    output: Path | None = None
