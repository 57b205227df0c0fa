"""The settings file, typed. docs/reference/settings.md describes every key."""

import hashlib
import os
import re
import tomllib
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, model_validator

from gridjob.errors import InputError
from gridjob.settings.files import Files
from gridjob.settings.operations import Operations, Report
from gridjob.settings.planning import Planning
from gridjob.settings.sources import Sources
from gridjob.settings.types import (
    PLANNED_CAUSES,
    AsSet,
    Cause,
    Duration,
    FeedName,
    Horizon,
    Section,
    ZoneName,
    why_invalid,
)
from gridjob.zones import zone_named

USUAL_FILE = Path("gridjob.toml")
_AFFECT_RESULTS = {
    "timezone",
    "schedule",
    "forecast",
    "faults",
    "maintenance",
    "features",
    "gaps",
    "sources",
}
_SECRET = re.compile(r"(?i)://|password")


class Features(Section):
    ignore: Annotated[tuple[str, ...], AsSet] = ()
    numeric: Annotated[tuple[str, ...], AsSet] = ()
    nominal: Annotated[tuple[str, ...], AsSet] = ()


class Schedule(Section):
    score_every: Literal["hour", "day", "week", "month", "quarter"] = "day"
    retrain_every: Literal["day", "week", "month", "quarter", "year"] = "month"
    wait_for_data: Duration = timedelta(hours=2)


class Forecast(Section):
    horizons_days: Annotated[tuple[Horizon, ...], Field(min_length=1), AsSet] = (7, 30, 365)
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class FaultRules(Section):
    exclude_causes: Annotated[tuple[Cause, ...], AsSet] = PLANNED_CAUSES
    merge_within: Duration = timedelta(hours=1)
    major_event_days: Annotated[tuple[date, ...], AsSet] = ()


class Maintenance(Section):
    repair_kinds: Annotated[tuple[Cause, ...], AsSet] = ("repair",)  # in lower case


class Reliability(Section):
    planned_causes: Annotated[tuple[Cause, ...], AsSet] = PLANNED_CAUSES


class Evaluation(Section):
    settle_for: Duration = timedelta()


class DeclaredGap(Section):
    """Local days, both ends included, on which a feed is known to lack rows."""

    feed: FeedName
    first_day: date
    last_day: date

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.last_day < self.first_day:
            raise ValueError("last_day is before first_day")
        return self


class Settings(Section):
    timezone: ZoneName = "UTC"
    simulated: bool = False
    schedule: Schedule = Field(default_factory=Schedule)
    forecast: Forecast = Field(default_factory=Forecast)
    faults: FaultRules = Field(default_factory=FaultRules)
    maintenance: Maintenance = Field(default_factory=Maintenance)
    features: Features = Field(default_factory=Features)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    reliability: Reliability = Field(default_factory=Reliability)
    operations: Operations = Field(default_factory=Operations)
    planning: Planning = Field(default_factory=Planning)
    report: Report = Field(default_factory=Report)
    sources: Sources = Field(default_factory=Sources)
    files: Files = Field(default_factory=Files)
    gaps: tuple[DeclaredGap, ...] = ()

    @property
    def zone(self) -> ZoneInfo:
        return zone_named(self.timezone)

    def affecting_results(self) -> str:
        """The settings that a forecast depends on, as JSON.

        Defaults are left out, so a release that adds a key does not disown published slots.
        """
        return self.model_dump_json(include=_AFFECT_RESULTS, exclude_defaults=True)

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.affecting_results().encode()).hexdigest()[:12]


def find_settings(given: Path | None) -> Path | None:
    """The file named by --config, else by GRIDJOB_CONFIG, else ./gridjob.toml if it exists."""
    named = given or os.environ.get("GRIDJOB_CONFIG")
    if named:
        return Path(named)
    return USUAL_FILE if USUAL_FILE.exists() else None


def load_settings(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Settings.model_validate(document, context={"folder": path.parent})
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise InputError("\n".join(_problems(path, error))) from None


def _problems(path: Path, error: ValidationError) -> list[str]:
    lines = []
    for problem in error.errors():
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])[1:]
        if problem["type"] == "extra_forbidden":
            lines.append(f"{path}: {key} is not a setting. Check its spelling and its [section].")
        else:
            why = why_invalid(problem)
            given = repr(problem["input"])
            may_be_secret = isinstance(problem["input"], dict) or _SECRET.search(given)
            lines.append(f"{path}: {key}{'' if may_be_secret else f' = {given}'}: {why}.")
    return lines
