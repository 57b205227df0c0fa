"""The kinds of value that settings have."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from gridjob.inputs import FEED_NAMED
from gridjob.zones import zone_names

Period = Literal["hour", "day", "week", "month", "quarter", "year"]

PLANNED_CAUSES = ("planned", "scheduled")  # unless the settings name others

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d)", str(value).strip().lower())
    if not match:
        raise ValueError('write a number and a unit (s, m, h or d), such as "90m" or "2h"')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _zone_name(name: str) -> str:
    if name not in zone_names():
        raise ValueError('write a time zone name, such as "Europe/Rome" or "UTC"')
    return name


def _feed_name(name: str) -> str:
    if name not in FEED_NAMED:
        raise ValueError(f"write one of {', '.join(FEED_NAMED)}")
    return name


def _in_order(values: tuple[object, ...]) -> tuple[object, ...]:
    return tuple(sorted(set(values)))  # type: ignore[type-var]


FeedName = Annotated[str, AfterValidator(_feed_name)]
ZoneName = Annotated[str, AfterValidator(_zone_name)]
Duration = Annotated[
    timedelta,
    Field(le=timedelta(days=3660)),
    BeforeValidator(_duration),
    # Stored settings are read back as a file's are.
    PlainSerializer(lambda duration: f"{duration.total_seconds()}s", when_used="json"),
]
Cause = Annotated[str, AfterValidator(lambda cause: cause.strip().lower())]
Horizon = Annotated[int, Field(ge=1, le=3660, strict=True)]
Word = Annotated[Cause, Field(pattern=r"\w")]
Money = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
# Where a list is expected, one value may stand without brackets.
OneOrMany = BeforeValidator(
    lambda given: [given] if isinstance(given, str | int | float) else given
)
# Order and repeats mean nothing in these lists, so they must not change the settings hash.
AsSet = AfterValidator(_in_order)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def why_invalid(problem: Mapping[str, Any]) -> str:
    """For one of a ValidationError's errors."""
    return str(problem["msg"]).removeprefix("Value error, ")
