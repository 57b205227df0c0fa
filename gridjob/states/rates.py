"""Each feeder's days with events, against what the fleet's own record leads one to expect.

Comparing with the fleet day by day cancels season, storms and gaps in the feed, and allows for
each feeder's time in service. Through a gap in its own area, a feeder keeps its usual ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.priors import OWN_EVENTS, PEER_EVENTS
from gridjob.states.clock import DAY
from gridjob.states.coverage import Coverage
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet
from gridjob.states.timeline import Timeline

MEASURES = ("rate", "peers")
_USUAL_DAYS = 180

Kind = tuple[str | None, str | None]
_ALL: Kind = (None, None)


class AreaGaps(NamedTuple):
    """The areas with gaps of their own, counted from 1. Area 0 is the rest of the grid."""

    of_feeder: Ints
    unknown: Mask  # by area and day

    @classmethod
    def of(cls, coverage: Coverage, midnights: Ints, shares: Floats) -> "AreaGaps":
        """`shares` are the grid's known parts of the days between the midnights."""
        areas = coverage.areas_with_gaps
        of_feeder = np.zeros(len(coverage.areas), np.int64)
        unknown = np.zeros((len(areas) + 1, len(shares)), dtype=bool)
        for area, (feeders, own) in enumerate(areas, 1):
            of_feeder[feeders], unknown[area] = area, own.shares(midnights) < shares / 2
        return cls(of_feeder, unknown)

    def from_day(self, first: int) -> "AreaGaps":
        return AreaGaps(self.of_feeder, self.unknown[:, first:].copy())


def known_part(events: Floats, unknown: Mask) -> Floats | float:
    """The part of the grid's usual events that each day's record can hold.

    Both are by area and day, and `events` holds none where they are unknown.
    """
    if len(unknown) == 1:
        return 1.0
    shares = events.sum(axis=1) / np.maximum(~unknown @ events.sum(axis=0), 1)
    return np.maximum(1 - (shares[:, None] * unknown).sum(axis=0), 0.05)


@dataclass(frozen=True)
class DecayedCounts:
    """Decayed days with events, seen and expected, by kind of event, half-life and feeder."""

    amounts: dict[tuple[Kind, int], tuple[Floats, Floats]]

    def of(self, half_life: int, kind: Kind = _ALL) -> tuple[Floats, Floats]:
        return self.amounts[kind, half_life]

    def share(self, column: str | None, value: str | None, in_service: Ints) -> Floats:
        """Each feeder's usual share of the fleet's events of a kind."""
        seen, expected = self.of(max(days for _, days in self.amounts), (column, value))
        ratio = (seen + PEER_EVENTS) / (expected + PEER_EVENTS)
        return ratio / (ratio[in_service].sum() or 1)

    def values(self, feature: Feature, fleet: Fleet, serving: Mask) -> Floats:
        if feature.measure == "rate":
            seen, expected = self.of(feature.days, (feature.column, feature.value))
            return log_ratio(seen, expected)
        groups = fleet.groups(str(feature.column))
        seen, expected = (_of_others(part * serving, groups) for part in self.of(feature.days))
        return np.log((seen + PEER_EVENTS) / (expected + PEER_EVENTS))


def log_ratio(seen: Floats, expected: Floats) -> Floats:
    return np.log((seen + OWN_EVENTS) / (expected + OWN_EVENTS))


def _of_others(amounts: Floats, groups: Ints) -> Floats:
    return np.where(groups > 0, np.bincount(groups, amounts)[groups] - amounts, 0)


class EventDays:
    """The days on which each feeder had an event, in all and of each kind."""

    def __init__(
        self,
        timeline: Timeline,
        features: Sequence[Feature],
        fleet: Fleet,
        half_lives: Sequence[int] = (),
    ) -> None:
        self._fleet, self._lag = fleet, timeline.lag
        wanted = {(_ALL, days) for days in half_lives}
        wanted |= {(_kind(f), f.days) for f in features if f.measure in MEASURES}
        longest = max((days for _, days in wanted), default=_USUAL_DAYS)
        wanted |= {(_kind(f), longest) for f in features if f.measure == "surge"}
        self._half_lives = sorted({days for _, days in wanted}, reverse=True)

        # A legacy is tallied like a further feeder, and then handed to its heir.
        series = timeline.owner
        if timeline.legacy is not None:
            series = np.where(timeline.legacy < 0, series, fleet.size + timeline.legacy)
        kinds = sorted({kind for kind, _ in wanted}, key=repr)
        day_starts, known = timeline.at.searchsorted(fleet.midnights), timeline.known_from()
        n_series, every = fleet.size + len(fleet.lineage), np.ones(len(series), dtype=bool)
        chosen = (every if k == _ALL else timeline.matches(*k, slice(None)) for k in kinds)
        self._days = [_distinct_days(day_starts, series, known, own, n_series) for own in chosen]
        # One row of every array for each of these, and the rows of a kind together.
        self._rates = [(k, days) for k in kinds for days in self._half_lives if (k, days) in wanted]
        self._kind = np.array([kinds.index(kind) for kind, _ in self._rates], np.int64)
        self._half_life = np.array([self._half_lives.index(d) for _, d in self._rates], np.int64)
        self._first_rows = self._kind.searchsorted(np.arange(len(kinds) + 1)).tolist()

    def decayed(
        self, now: int, first_day: int, day_weights: Floats, aged_to: int, gaps: AreaGaps
    ) -> DecayedCounts:
        """Rows known at `now` on the weighted days from `first_day`, as old as at `aged_to`."""
        fleet, lineage, n_days = self._fleet, self._fleet.lineage, len(day_weights)
        days = slice(first_day, first_day + n_days)
        ages = np.maximum((aged_to - fleet.midnights[days]) / DAY - 0.5, 0)
        weights = day_weights * np.exp2(-ages / np.array(self._half_lives)[:, None])
        weights = weights[self._half_life]
        start_day = lineage.earliest(fleet.start_day, now) + self._lag
        days_in_service = np.clip(first_day + n_days - 1 - start_day, 0, n_days - 1)

        seen = np.zeros((len(self._rates), fleet.size + len(lineage)))
        daily = np.empty((len(self._days), n_days))
        for kind, (starts, *rows) in enumerate(self._days):
            own = slice(*self._first_rows[kind : kind + 2])
            events = _add_up(starts[first_day:], *rows, now, *gaps, weights[own], seen[own])
            daily[kind] = events.sum(axis=0) / known_part(events, gaps.unknown)
        seen, carried = seen[:, : fleet.size], seen[:, fleet.size :]
        if len(lineage):
            np.add.at(seen.T, lineage.heir, (lineage.share * carried).T)
            seen = np.maximum(seen, 0)
        per_feeder = daily / np.maximum(fleet.n_in_service[days], 1)
        due = (per_feeder[self._kind] * weights)[:, ::-1]
        expected = due.cumsum(axis=1).take(days_in_service, axis=1)

        for area in range(1, len(gaps.unknown)):
            feeders = np.flatnonzero(gaps.of_feeder == area)
            missed = (due * gaps.unknown[area, ::-1]).cumsum(axis=1)[:, days_in_service[feeders]]
            had, watched = seen[:, feeders], expected[:, feeders] - missed
            is_listed = fleet.since[feeders] <= now
            in_all, due_in_all = (part[:, is_listed].sum(axis=1) for part in (had, watched))
            peers = (in_all + OWN_EVENTS) / (due_in_all + OWN_EVENTS)
            usual = (had + OWN_EVENTS * peers[:, None]) / (watched + OWN_EVENTS)
            # A kind's first row has its longest half-life, which says what is usual.
            seen[:, feeders] += usual[self._kind.searchsorted(self._kind)] * missed
        return DecayedCounts(dict(zip(self._rates, zip(seen, expected, strict=True), strict=True)))


def _kind(feature: Feature) -> Kind:
    return (feature.column, feature.value) if feature.value else _ALL


@njit(cache=True)
def _distinct_days(
    day_starts: Ints, series: Ints, known: Ints, chosen: Mask, n_series: int
) -> tuple[Ints, NDArray[np.int32], Ints]:
    """The series with a chosen row on each day, and from when that was known.

    In the rows and in the result, the starts say where each day's begin.
    """
    most = 0
    for is_chosen in chosen:  # count_nonzero would double the time to compile
        most += is_chosen
    own, known_from = np.empty(most, np.int32), np.empty(most, np.int64)
    starts, latest, size = np.zeros(len(day_starts), np.int64), np.full(n_series, -1), 0
    for day in range(len(day_starts) - 1):
        for row in range(day_starts[day], day_starts[day + 1]):
            if not chosen[row]:
                continue
            place = latest[series[row]]
            if place >= starts[day]:
                known_from[place] = min(known_from[place], known[row])
            else:
                own[size], known_from[size], latest[series[row]] = series[row], known[row], size
                size += 1
        starts[day + 1] = size
    return starts, own[:size], known_from[:size]


@njit(cache=True)
def _add_up(
    starts: Ints,
    series: NDArray[np.int32],
    known_from: Ints,
    now: int,
    area: Ints,
    unknown: Mask,
    weights: Floats,
    seen: Floats,
) -> Floats:
    """Adds each row of `weights`, by day, to that of `seen`, by series.

    Returns how many feeders had an event, by area and day. Those in the gaps are left out.
    """
    events = np.zeros(unknown.shape)
    for day in range(weights.shape[1]):
        for row in range(starts[day], starts[day + 1]):
            own = series[row]
            is_feeder = own < len(area)
            if known_from[row] > now or (is_feeder and unknown[area[own], day]):
                continue
            if is_feeder:
                events[area[own], day] += 1
            for rate in range(len(weights)):
                seen[rate, own] += weights[rate, day]
    return events
