"""When a feed was delivering. Any other time is unknown, not quiet."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.clock import (
    DAY,
    EARLIEST,
    Floats,
    Ints,
    Mask,
    column_ticks,
    known_from,
    moment,
    ticks,
)

Span = tuple[datetime, datetime]

_SIDE_DAYS = 28
_DAILY = 0.9  # the share of days with rows in a feed that delivers every day
# A feed was busy if, at its pace, so many empty days in a row are less likely than this.
_BY_CHANCE = 2e-5
# With no other year to compare with, a longer gap may be the feed's quiet season.
_SEASON_DAYS = 60


@dataclass(frozen=True)
class Coverage:
    """What was known at `as_of` about one feed's deliveries."""

    as_of: datetime
    begins: datetime | None = None  # None: the feed has never had a row
    last_row_at: datetime | None = None
    silent_since: datetime | None = None
    silent_after: timedelta = timedelta(days=2)  # how long after its last row a feed is silent
    unknown: tuple[Span, ...] = ()  # declared gaps and outages that closed; sorted, disjoint

    @property
    def is_absent(self) -> bool:
        return self.begins is None

    @property
    def is_live(self) -> bool:
        """Whether the feed was delivering right up to `as_of`."""
        return bool(self.spans) and self.spans[-1][1] == self.as_of

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        """The stretches of time in which no row means that nothing happened."""
        if self.begins is None:
            return ()
        end = self.silent_since or self.as_of
        starts = [self.begins, *(max(stop, self.begins) for _, stop in self.unknown)]
        stops = [*(min(start, end) for start, _ in self.unknown), end]
        return tuple((a, b) for a, b in zip(starts, stops, strict=True) if a < b)

    def covers(self, start: datetime, end: datetime) -> bool:
        """Whether all of start <= time < end is known."""
        return any(first <= start and end <= last for first, last in self.spans)

    def shares(self, edges: Ints) -> Floats:
        """The known part, in days, of each interval between neighbouring edges."""
        known = np.zeros(len(edges) - 1)
        for first, last in self.spans:
            known += np.diff(edges.clip(ticks(first), ticks(last))) / float(DAY)
        return known


def coverage(activity: pl.DataFrame, feed: str, as_of: datetime, settings: Settings) -> Coverage:
    """One feed's coverage at `as_of`, from its outline in `Records.activity`."""
    return Outline(activity, feed, settings).at(as_of)


class Outline:
    """A feed's days with rows, ready to be asked about many moments."""

    def __init__(self, activity: pl.DataFrame, feed: str, settings: Settings) -> None:
        days = activity.sort("first_at")
        self._first = column_ticks(days["first_at"])
        self._last = column_ticks(days["last_at"])
        self._known_from = known_from(days["first_at"], days["recorded_at"], settings)
        self._declared = [
            (
                ticks(day_start(gap.first_day, settings.zone)),
                ticks(day_start(gap.last_day + timedelta(days=1), settings.zone)),
            )
            for gap in settings.gaps
            if gap.feed == feed
        ]

    def first_day(self, otherwise: int) -> int:
        """The UTC day of the first row, counted from 1970."""
        return int(self._first[0]) // DAY if len(self._first) else otherwise

    def at(self, as_of: datetime) -> Coverage:
        now = ticks(as_of)
        known = self._known_from <= now
        if not known.any():
            return Coverage(as_of)
        first, last = self._first[known], self._last[known]
        last = np.where(last < now, last, first)
        days = np.flatnonzero(np.diff(first // DAY, prepend=EARLIEST))
        first, last = first[days], np.maximum.reduceat(last, days)
        strays = _stray_days(first[1:] - last[:-1])
        first, last = first[strays:], last[strays:]

        unknown = _joined([*self._declared, *_outages(first, last)])
        # An outage says nothing about how long a working feed can be quiet.
        gaps = first[1:] - last[:-1]
        for start, end in unknown:
            gaps -= np.clip(first[1:], start, end) - np.clip(last[:-1], start, end)
        patience = max(2 * DAY, 2 * int(gaps.max(initial=0)))
        return Coverage(
            as_of,
            begins=moment(first[0]),
            last_row_at=moment(last[-1]),
            silent_since=moment(last[-1]) if now - last[-1] > patience else None,
            silent_after=timedelta(microseconds=patience),
            unknown=tuple((moment(a), moment(min(b, now))) for a, b in unknown if a < now),
        )


def _stray_days(gaps: Ints) -> int:
    """How many days at the start are strays, such as a mistyped year, long before the records."""
    few = min(max(2, len(gaps) // 100), len(gaps) - 20)
    for index in reversed(np.flatnonzero(gaps[: max(few, 0)] > 30 * DAY)):
        if gaps[index] > 5 * gaps[index + 1 :].max():
            return int(index) + 1
    return 0


def _outages(first: Ints, last: Ints) -> list[tuple[int, int]]:
    """Gaps with a busy feed on both sides, and on the same dates in other years."""
    days = first // DAY
    before = np.flatnonzero(np.diff(days) > 3)
    start, end = days[before] + 1, days[before + 1]
    length = end - start

    def tally(low: Ints, high: Ints) -> Ints:
        """Days with rows, and days in all, in each range's part of the records."""
        low, high = (np.clip(edge, days[0], days[-1] + 1) for edge in (low, high))
        return np.array([days.searchsorted(high) - days.searchsorted(low), high - low])

    def is_busy(active: Ints, total: Ints) -> Mask:
        # Less half a standard error: among years of gaps, some have lucky weeks on both sides.
        surely = active - 0.5 * np.sqrt(active * np.maximum(1 - active / np.maximum(total, 1), 0))
        return (1 - surely / (total + 1)) ** length < _BY_CHANCE

    if not len(before):
        return []
    # A side that is cut short by the records' ends looks busy by its one row. Only a feed that
    # had rows nearly every day is believed to be back so soon.
    active, total = tally(start - _SIDE_DAYS, start)
    total = total.clip(min=_SIDE_DAYS // 2)
    active_after, total_after = tally(end, end + _SIDE_DAYS)
    total_after = np.where(
        active >= _DAILY * total, total_after, total_after.clip(min=_SIDE_DAYS // 2)
    )
    suspect = is_busy(active, total) & is_busy(active_after, total_after)
    if not suspect.any():
        return []
    years = int(days[-1] - days[0]) // 365 + 1
    shifts = np.array([[round(365.25 * year)] for year in range(-years, years + 1) if year])
    active, total = tally(start + shifts, end + shifts).sum(axis=1)
    # Of a gap longer than a year, other years' dates fall partly in the gap itself.
    total -= np.maximum(length - np.abs(shifts), 0).sum(axis=0)
    usually_busy = (active >= _DAILY * total) | is_busy(active, total)
    suspect &= np.where(total >= np.minimum(length / 2, 180), usually_busy, length <= _SEASON_DAYS)
    return [(int(last[index]) + 1, int(first[index + 1])) for index in before[suspect]]


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined
