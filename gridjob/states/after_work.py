"""A state as work has left it: alarm trains ended, and the history of renewed parts discounted.

A state's own values ignore recent work, so that the forecast can allow it only to lower risk.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FAULT, FEED_NAMED, FEEDER, INSPECTION
from gridjob.states.clock import DAY, EARLIEST
from gridjob.states.condition import Condition
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet, Values
from gridjob.states.rates import DecayedCounts, log_ratio
from gridjob.states.windows import SURGE_HALF_LIVES, Events, Windows
from gridjob.states.work import RECENT, Work

# A visit is a repair or a clear inspection.
Effect = Literal["visit", "renewal"]
EFFECTS: tuple[Effect, ...] = ("visit", "renewal")
_RECORD = Feature("", "", "", "", FAULT.name, "rate", priors.HISTORY_HALF_LIFE_DAYS)


class Changed(NamedTuple):
    """The rows of a state that work has touched."""

    rows: Ints
    values: Values
    faults_seen: Floats
    faults_expected: Floats
    visit_age: Floats  # in days; older alarms no longer count


class _Discounts:
    """Each piece of work takes its share off the weight of all that came before on its feeder."""

    def __init__(self, feeder: Ints, at: Ints, share: Floats, n_feeders: int) -> None:
        order = np.lexsort((at, feeder))
        self.feeder, self.at = feeder[order], at[order]
        self._times = np.sort(at)
        self._keys = self._key(self.feeder, self.at)
        self._running = np.append(0, np.log(np.maximum(1 - share[order], 1e-12)).cumsum())
        self._ends = np.bincount(feeder, minlength=n_feeders).cumsum()

    def _key(self, feeder: Ints, at: Ints) -> Ints:
        return feeder * (len(self._times) + 1) + self._times.searchsorted(at)

    def kept(self, feeder: Ints, at: Ints) -> Floats:
        """The weight left to events of these feeders at these times."""
        return self._from(self._keys.searchsorted(self._key(feeder, at)), feeder)

    @cached_property
    def removed(self) -> Floats:
        """What each piece takes off beyond the later ones."""
        own = np.arange(len(self.at))
        return self._from(own + 1, self.feeder) - self._from(own, self.feeder)

    def _from(self, first: Ints, feeder: Ints) -> Floats:
        return np.exp(self._running[self._ends[feeder]] - self._running[first]).round(9)


@dataclass(frozen=True)
class AfterWork:
    """`values` has a row for each of `places`. Other arrays have one for each of the fleet."""

    work: Work
    condition: Condition
    fleet: Fleet
    now: int
    places: Ints
    features: tuple[Feature, ...]
    values: Values
    windows: Mapping[str, Windows]
    decayed: Mapping[str, DecayedCounts]
    watched_from: Mapping[str, Ints]  # by feed
    last_fault: Ints
    fault_weights: Floats  # of the latest days, up to today

    def days_since(self, effect: Effect) -> Floats:
        """For each row of the state; infinite if there was none."""
        latest = self.work.latest(self._pieces[effect], self.now)[self.places]
        return np.where(latest > EARLIEST, (self.now - latest) / DAY, np.inf)

    def done(self, effects: tuple[Effect, ...], before: int, rows: Ints | None = None) -> Changed:
        """With all work of these kinds before that time: on these rows of the state, or on all."""
        is_wanted = self.work.at < before
        if rows is not None:
            is_wanted &= (
                np.bincount(self.places[rows], minlength=self.fleet.size)[self.work.feeder] > 0
            )
        chosen = {effect: self._pieces[effect] & is_wanted for effect in effects}
        return self._changed(chosen, np.full(self.fleet.size, max(before, self.now - RECENT)))

    def alone(self, effect: Effect, done: Changed) -> Changed:
        """The part of what was done that is of one kind. No feature is changed by both."""
        values, own = self.values[done.rows], self.changed_by[effect]
        values[:, own] = done.values[:, own]
        done = done._replace(values=values)
        if effect == "renewal":
            return done._replace(visit_age=np.full(len(done.rows), np.inf))
        seen, _ = self.decayed[FAULT.name].of(_RECORD.days)
        return done._replace(faults_seen=seen[self.places[done.rows]])

    def steps(self, effect: Effect) -> Iterator[Changed]:
        """With the older work alone, and then with each feeder's recent pieces, one by one."""
        work, pieces = self.work, self._pieces[effect]
        until = np.full(self.fleet.size, self.now - RECENT)
        yield self._changed({effect: pieces & (work.at < until[work.feeder])}, until)
        while (later := pieces & (work.at >= until[work.feeder])).any():
            following = np.full(self.fleet.size, self.now + 1)
            np.minimum.at(following, work.feeder[later], work.at[later])
            until = following + 1
            chosen = pieces & (following <= self.now)[work.feeder] & (work.at < until[work.feeder])
            yield self._changed({effect: chosen}, until)

    @cached_property
    def lengths(self) -> Floats:
        """Over the fleet's mean, or 1 where unknown."""
        for column, feature in zip(self.values.T, self.features, strict=True):
            if (feature.table, feature.column) == (FEEDER.name, "length_km") and (column > 0).any():
                return np.where(column > 0, column / column[column > 0].mean(), 1).astype(float)
        return np.ones(len(self.places))

    @cached_property
    def changed_by(self) -> dict[Effect, list[int]]:
        """The places of the features that each kind of work changes."""
        features = list(enumerate(self.features))
        return {
            "visit": [place for place, feature in features if feature.is_findable],
            "renewal": [place for place, feature in features if feature.is_of_history],
        }

    @cached_property
    def _pieces(self) -> dict[Effect, Mask]:
        work = self.work
        is_serving = self.fleet.in_service(self.now)[work.feeder] & work.is_known(self.now)
        # An older visit's alarm train has faded by itself.
        has_signs = bool(self.changed_by["visit"])
        is_visit = work.ends_alarms & (work.at >= self.now - RECENT) & has_signs
        return {"visit": is_serving & is_visit, "renewal": is_serving & work.is_renewal}

    def _changed(self, chosen: Mapping[Effect, Mask], until: Ints) -> Changed:
        work = self.work
        feeders = np.unique(work.feeder[np.any([*chosen.values()], axis=0)])
        rows = self.places.searchsorted(feeders)
        values, visit_age = self.values[rows], np.full(len(rows), np.inf)
        seen, expected = (part[feeders] for part in self.decayed[FAULT.name].of(_RECORD.days))
        for effect, pieces in chosen.items():
            if not pieces.any():
                continue
            discounted = _Discounted(self, effect, pieces, rows)
            for place in self.changed_by[effect]:
                if (feature := self.features[place]).table == INSPECTION.name:
                    values[:, place] = self.condition.values(feature, self.now, until)[feeders]
                else:
                    values[:, place] = discounted.values(place)
            if effect == "visit":
                visit_age = (self.now - work.cleared_until(pieces, self.now)[feeders]) / DAY
            else:
                seen = discounted.left(_RECORD)
        return Changed(rows, values, seen, expected, visit_age)


def _reach(feature: Feature) -> int:
    """How many days of events count towards it."""
    if feature.measure == "rate":
        return min(FEED_NAMED[feature.table].lookback.days - 2 - feature.lag, 10 * feature.days)
    return feature.days * (SURGE_HALF_LIVES if feature.measure == "surge" else 1)


def _period(feature: Feature) -> tuple[str, int, int]:
    return feature.table, feature.days, feature.lag


class _Weighed(NamedTuple):
    """One feed's events on the feeders that were worked on."""

    events: Events
    kept: Floats  # the share of each that the work has left
    feeder_day: Ints  # the same for those of one feeder on one day
    day_weight: Floats


class _Discounted:
    """The features of some rows of a state, with the events before pieces of work discounted."""

    def __init__(self, state: AfterWork, effect: Effect, pieces: Mask, rows: Ints) -> None:
        self._state, self._effect, self._rows = state, effect, rows
        self._feeders, work = state.places[rows], state.work
        share = np.ones(pieces.sum()) if effect == "visit" else work.renewed_share[pieces]
        feeder = self._feeders.searchsorted(work.feeder[pieces])
        self._discounts = _Discounts(feeder, work.ended_at[pieces], share, len(rows))
        features = [state.features[place] for place in state.changed_by[effect]]
        features += [_RECORD] if effect == "renewal" else []
        # Each feed's events are gathered once, for the feature that reaches furthest.
        furthest = {f.table: f for f in sorted(features, key=_reach) if f.table in state.windows}
        self._weighed = {table: self._weigh(feature) for table, feature in furthest.items()}
        # Kinds of event share their feed's periods.
        periods = {_period(f): f for f in features if f.measure == "rate" and effect == "renewal"}
        self._times_kept = {period: self._time_kept(f) for period, f in periods.items()}

    def values(self, place: int) -> NDArray[np.floating]:
        feature, column = self._state.features[place], self._state.values[:, place]
        values = column[self._rows]
        if feature.measure == "rate":
            seen, expected = self._amounts(feature)
            return values + log_ratio(self.left(feature), expected) - log_ratio(seen, expected)
        total, kept = self._events(feature)
        if feature.measure == "surge":
            return values + np.log((total * kept + 1) / (total + 1))
        # Old jobs stand for size, and a renewed feeder is not thereby the smallest.
        usual = np.nan_to_num(column.mean()) if feature.lag else 0
        return values * kept + (1 - kept) * np.minimum(values, usual)

    def left(self, feature: Feature) -> Floats:
        """Events seen, had the replaced parts had no more than is usual for the feeder's length.

        An empty record would be simpler, but the model has met none on a feeder long in service.
        A visit replaces nothing.
        """
        (seen, expected), (_, kept) = self._amounts(feature), self._events(feature)
        if self._effect == "visit":
            return seen * kept
        usual = expected * self._state.lengths[self._rows]
        return np.minimum(seen, seen * kept + usual * (1 - self._times_kept[_period(feature)]))

    def _amounts(self, feature: Feature) -> tuple[Floats, Floats]:
        kind = feature.column, feature.value
        seen, expected = self._state.decayed[feature.table].of(feature.days, kind)
        return seen[self._feeders], expected[self._feeders]

    def _weigh(self, feature: Feature) -> _Weighed:
        state, fleet = self._state, self._state.fleet
        events = state.windows[feature.table].events(state.now, _reach(feature), self._feeders)
        kept = self._discounts.kept(events.feeder, events.at - feature.lag * DAY)
        back = fleet.day_of(state.now) - fleet.day_of(events.at)
        _, feeder_day = np.unique(back * len(self._rows) + events.feeder, return_inverse=True)
        if feature.table != FAULT.name:
            return _Weighed(events, kept, feeder_day, np.ones(len(back)))
        return _Weighed(events, kept, feeder_day, state.fault_weights[::-1].take(back, mode="clip"))

    def _events(self, feature: Feature) -> tuple[Floats, Floats]:
        """The weight of each feeder's events behind a feature, and the share of it that is kept."""
        state, size = self._state, len(self._rows)
        events, kept, feeder_day, day_weight = self._weighed[feature.table]
        first = events.at.searchsorted(state.now - _reach(feature) * DAY)
        own = first + state.windows[feature.table].are_of(feature, events.rows[first:]).nonzero()[0]
        feeder, at, weight = events.feeder[own], events.at[own], events.weight[own]
        if feature.measure != "count":
            weight *= np.exp2((at - state.now) / (feature.days * DAY))
        if feature.measure == "surge":
            weight *= at > state.last_fault[self._feeders][feeder]
        elif feature.measure == "rate":  # of days with events
            day = feeder_day[own]
            weight = weight / np.bincount(day)[day] * day_weight[own]
        total = np.bincount(feeder, weight, size).astype(float)
        left = np.bincount(feeder, weight * kept[own], size)
        share = np.divide(left, total, out=np.ones(size), where=total > 0)
        return total, np.minimum(np.maximum(share, 0), 1)

    def _time_kept(self, feature: Feature) -> Floats:
        """The same share of the time for which each feeder was watched."""
        state, discounts, now = self._state, self._discounts, self._state.now
        reach = now - (FEED_NAMED[feature.table].lookback.days - feature.lag) * DAY
        began = np.maximum(
            state.watched_from[feature.table][self._feeders[discounts.feeder]], reach
        )
        at = np.minimum(discounts.at + feature.lag * DAY, now)
        first, then = (np.exp2((t - now) / (feature.days * DAY)) for t in (began, at))
        removed = discounts.removed * (np.maximum(then - first, 0) / np.maximum(1 - first, 1e-9))
        return np.maximum(1 - np.bincount(discounts.feeder, removed, len(self._rows)), 0)
