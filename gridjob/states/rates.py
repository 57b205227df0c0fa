"""Each feeder's days with events, against what the fleet's own record leads one to expect.

Comparing with the fleet day by day cancels season, storms and gaps in the feed, and allows for
each feeder's time in service. Through a gap in its own area, a feeder keeps its usual ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from gridjob.arrays import Floats, Ints, Mask
from gridjob.priors import OWN_EVENTS, PEER_EVENTS
from gridjob.states.clock import DAY
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet
from gridjob.states.timeline import Timeline

MEASURES = ("rate", "peers")
_USUAL_DAYS = 180
_ROWS_AT_ONCE = 100_000

Kind = tuple[str | None, str | None]
_ALL: Kind = (None, None)


class AreaGaps(NamedTuple):
    """An area's feeders, and the days that are unknown there."""

    feeders: Mask
    days: Mask


def known_part(daily: Floats, areas: Sequence[tuple[Floats, Mask]]) -> Floats:
    """The part of the grid's usual events that each day's record can hold.

    `areas` has the daily events and the unknown days of each area with gaps.
    """
    part = np.ones(len(daily))
    for own, unknown in areas:
        part -= unknown * own[~unknown].sum() / max(daily[~unknown].sum(), 1)
    return np.maximum(part, 0.05)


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
        self._half_lives = sorted({days for _, days in wanted})

        # A legacy is tallied like a further feeder, and then handed to its heir.
        series = timeline.owner
        if timeline.legacy is not None:
            series = np.where(timeline.legacy < 0, series, fleet.size + timeline.legacy)
        day_starts, known = timeline.at.searchsorted(fleet.midnights), timeline.known_from()
        self._kinds = {}
        for kind in {kind for kind, _ in wanted}:
            chosen = np.ones(len(series), dtype=bool) if kind == _ALL else timeline.matches(*kind)
            own = [place for place, days in enumerate(self._half_lives) if (kind, days) in wanted]
            self._kinds[kind] = own, _Days(day_starts, series, known, chosen, fleet)

    def decayed(
        self, now: int, first_day: int, day_weights: Floats, aged_to: int, gaps: Sequence[AreaGaps]
    ) -> DecayedCounts:
        """Rows known at `now` on the weighted days from `first_day`, as old as at `aged_to`."""
        fleet, lineage, n_days = self._fleet, self._fleet.lineage, len(day_weights)
        days = slice(first_day, first_day + n_days)
        ages = np.maximum((aged_to - fleet.midnights[days]) / DAY - 0.5, 0)
        kernels = day_weights * np.exp2(-ages / np.array(self._half_lives)[:, None])
        start_day = lineage.earliest(fleet.start_day, now) + self._lag
        days_in_service = np.clip(first_day + n_days - 1 - start_day, 0, n_days - 1)

        amounts = {}
        for kind, (own, event_days) in self._kinds.items():
            events, daily = event_days.known_at(now, days)
            if gaps:
                daily = _without(gaps, events, daily)
            per_feeder = daily / np.maximum(fleet.n_in_service[days], 1)
            usual: dict[int, Floats] = {}
            for place in reversed(own):  # the longest half-life first: it says what is usual
                seen, carried = np.split(events @ kernels[place], [fleet.size])
                if len(lineage):
                    np.add.at(seen, lineage.heir, lineage.share * carried)
                    seen = np.maximum(seen, 0)
                due = (per_feeder * kernels[place])[::-1]
                expected = np.cumsum(due)[days_in_service]
                for area, (feeders, unknown) in enumerate(gaps):
                    missed = np.cumsum(due * unknown[::-1])[days_in_service[feeders]]
                    if area not in usual:
                        watched, listed = expected[feeders] - missed, fleet.since[feeders] <= now
                        peers = (seen[feeders][listed].sum() + OWN_EVENTS) / (
                            watched[listed].sum() + OWN_EVENTS
                        )
                        usual[area] = (seen[feeders] + OWN_EVENTS * peers) / (watched + OWN_EVENTS)
                    seen[feeders] += usual[area] * missed
                amounts[kind, self._half_lives[place]] = seen, expected
        return DecayedCounts(amounts)


def _without(gaps: Sequence[AreaGaps], events: csc_array, daily: Floats) -> Floats:
    """Takes the gaps' events out of the matrix. Returns the daily totals, made up for the gaps."""
    day = np.repeat(np.arange(len(daily)), np.diff(events.indptr))
    areas = []
    for feeders, unknown in gaps:
        is_own = np.pad(feeders, (0, events.shape[0] - len(feeders)))[events.indices]
        own = np.bincount(day, events.data * is_own, len(daily)).astype(np.float64)
        events.data[is_own & unknown[day]] = 0
        areas.append((own, unknown))
    known = daily - np.sum([own * unknown for own, unknown in areas], axis=0)
    return known / known_part(known, areas)


def _kind(feature: Feature) -> Kind:
    return (feature.column, feature.value) if feature.value else _ALL


class _Days:
    """Which series had an event on which day: a sparse matrix with a column for each day."""

    def __init__(
        self, day_starts: Ints, series: Ints, known: Ints, chosen: Mask, fleet: Fleet
    ) -> None:
        """The rows are in order of time, and `day_starts` says where each day's begin."""
        self._n_series, self._n_feeders = fleet.size + len(fleet.lineage), fleet.size
        parts = []
        # Sorting years of alarms at once would take several times their memory.
        step = max(len(day_starts) * _ROWS_AT_ONCE // (len(series) + 1), 1)
        for first in range(0, len(day_starts) - 1, step):
            starts = day_starts[first : first + step + 1]
            rows, n_days = (
                starts[0] + np.flatnonzero(chosen[starts[0] : starts[-1]]),
                len(starts) - 1,
            )
            key = np.repeat(np.arange(n_days), np.diff(rows.searchsorted(starts))) * self._n_series
            key += series[rows]
            order = np.argsort(key)
            firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
            day, own = np.divmod(key[order[firsts]], max(self._n_series, 1))
            parts.append(
                (
                    own.astype(np.int32),
                    np.minimum.reduceat(known[rows[order]], firsts),
                    np.bincount(day, minlength=n_days),
                    np.bincount(day[own < fleet.size], minlength=n_days),
                )
            )
        self._series, self._known_from, sizes, self._daily = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self._starts = np.append(0, sizes.cumsum()).astype(np.int32)

    def known_at(self, now: int, days: slice) -> tuple[csc_array, Floats]:
        """The matrix for these days, and how many feeders had an event on each."""
        starts = self._starts[days.start : days.stop + 1]
        rows, starts = slice(starts[0], starts[-1]), starts - starts[0]
        is_known, series = self._known_from[rows] <= now, self._series[rows]
        unknown = np.flatnonzero(~is_known)
        unknown = unknown[series[unknown] < self._n_feeders]
        shape = self._n_series, len(starts) - 1
        events = csc_array((is_known.astype(np.float64), series, starts), shape=shape)
        return events, self._daily[days] - np.diff(unknown.searchsorted(starts))
