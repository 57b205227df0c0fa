"""The one set of time zone rules: the tzdata package's, as Python's zoneinfo reads them.

The system, polars and PostgreSQL each carry rules of their own, of different ages. None of them is
asked. Whole columns are converted by looking each time up in a zone's `changes`.
"""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

_FIRST, _LAST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1840, 2100))
# No zone has kept an offset for less than this.
_STEP_SECONDS = 3 * 86_400


class Change(NamedTuple):
    """A change of the clocks, in seconds: since 1970, and ahead of UTC."""

    at: int
    before: int
    after: int


@cache
def zone_names() -> frozenset[str]:
    return frozenset((files("tzdata") / "zones").read_text().split())


@cache
def zone_named(name: str) -> ZoneInfo:
    with (files("tzdata.zoneinfo") / name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def offset_at(second: float, zone: str) -> int:
    """How many seconds the zone's clocks are ahead of UTC, at a second since 1970."""
    offset = datetime.fromtimestamp(second, zone_named(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@cache
def changes(zone: str) -> tuple[Change, ...]:
    """Those up to the year 2100, oldest first."""
    if zone == "UTC":
        return ()
    probes = ((second, offset_at(second, zone)) for second in range(_FIRST, _LAST, _STEP_SECONDS))
    found = []
    for (start, before), (end, after) in pairwise(probes):
        if before != after:
            wait = bisect_left(range(start, end), True, key=lambda s: offset_at(s, zone) != before)
            found.append(Change(start + wait, before, after))
    return tuple(found)


def offsets(zone: str) -> list[int]:
    """The offset before the first change, and after each."""
    return [offset_at(_FIRST, zone), *(change.after for change in changes(zone))]
