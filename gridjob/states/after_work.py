"""A state as work has left it: alarm trains ended, and the history of renewed parts discounted.

A state's own values ignore recent work, so that the forecast can allow it only to lower risk.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FAULT, FEED_NAMED, FEEDER, INSPECTION
from gridjob.states.clock import DAY, EARLIEST
from gridjob.states.condition import Condition
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet, Values
from gridjob.states.rates import DecayedCounts, log_ratio
from gridjob.states.windows import SURGE_HALF_LIVES, Windows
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

    def __init__(self, feeder: Ints, at: Ints, share: Floats) -> None:
        order = np.lexsort((at, feeder))
        self.feeder, self.at = feeder[order], at[order]
        self._times = np.sort(at)
        self._keys = self._key(self.feeder, self.at)
        self._running = np.append(0, np.log(np.maximum(1 - share[order], 1e-12)).cumsum())

    def _key(self, feeder: Ints, at: Ints) -> Ints:
        return feeder * (len(self._times) + 1) + self._times.searchsorted(at)

    def kept(self, feeder: Ints, at: Ints) -> Floats:
        """The weight left to events of these feeders at these times."""
        return self._from(self._keys.searchsorted(self._key(feeder, at)), feeder)

    def removed(self) -> Floats:
        """What each piece takes off beyond the later ones."""
        own = np.arange(len(self.at))
        return self._from(own + 1, self.feeder) - self._from(own, self.feeder)

    def _from(self, first: Ints, feeder: Ints) -> Floats:
        end = self.feeder.searchsorted(feeder, "right")
        return np.exp(self._running[end] - self._running[first]).round(9)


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
        latest = self.work.latest(self._pieces(effect), self.now)[self.places]
        return np.where(latest > EARLIEST, (self.now - latest) / DAY, np.inf)

    def done(self, effects: tuple[Effect, ...], before: int) -> Changed:
        """With all work of these kinds before that time."""
        is_earlier = self.work.at < before
        chosen = {effect: self._pieces(effect) & is_earlier for effect in effects}
        return self._changed(chosen, np.full(self.fleet.size, max(before, self.now - RECENT)))

    def steps(self, effect: Effect) -> Iterator[Changed]:
        """With the older work alone, and then with each feeder's recent pieces, one by one."""
        work, pieces = self.work, self._pieces(effect)
        until = np.full(self.fleet.size, self.now - RECENT)
        yield self._changed({effect: pieces & (work.at < until[work.feeder])}, until)
        while (later := pieces & (work.at >= until[work.feeder])).any():
            following = np.full(self.fleet.size, self.now + 1)
            np.minimum.at(following, work.feeder[later], work.at[later])
            until = following + 1
            chosen = pieces & (following <= self.now)[work.feeder] & (work.at < until[work.feeder])
            yield self._changed({effect: chosen}, until)

    def _pieces(self, effect: Effect) -> Mask:
        work = self.work
        is_serving = self.fleet.in_service(self.now)[work.feeder] & work.is_known(self.now)
        if effect == "renewal":
            return is_serving & work.is_renewal
        # An older visit's alarm train has faded by itself.
        has_signs = any(feature.is_findable for feature in self.features)
        return is_serving & work.ends_alarms & (work.at >= self.now - RECENT) & has_signs

    def _changed(self, chosen: Mapping[Effect, Mask], until: Ints) -> Changed:
        work = self.work
        feeders = np.unique(work.feeder[np.any([*chosen.values()], axis=0)])
        rows = self.places.searchsorted(feeders)
        values, visit_age = self.values[rows], np.full(len(rows), np.inf)
        seen, expected = (part[feeders] for part in self.decayed[FAULT.name].of(_RECORD.days))
        for effect, pieces in chosen.items():
            if not pieces.any():
                continue
            is_visit = effect == "visit"
            share = np.ones(pieces.sum()) if is_visit else work.renewed_share[pieces]
            discounts = _Discounts(work.feeder[pieces], work.ended_at[pieces], share)
            for column, feature in zip(values.T, self.features, strict=True):
                if feature.is_of_alarm_train if is_visit else feature.is_of_history:
                    column[:] = self._discounted(feature, column, feeders, discounts, is_visit)
                elif is_visit and feature.table == INSPECTION.name:
                    column[:] = self.condition.values(feature, self.now, until)[feeders]
            if is_visit:
                visit_age = (self.now - work.cleared_until(pieces, self.now)[feeders]) / DAY
            else:
                _, kept = self._events(_RECORD, feeders, discounts)
                seen = self._renewed(_RECORD, feeders, discounts, kept)
        return Changed(rows, values, seen, expected, visit_age)

    def _discounted(
        self, feature: Feature, values: Values, feeders: Ints, discounts: _Discounts, is_visit: bool
    ) -> Floats:
        total, kept = self._events(feature, feeders, discounts)
        if feature.measure == "count":
            # Old jobs stand for size, and a renewed feeder is not thereby the smallest.
            usual = self.values[:, self.features.index(feature)].mean() if feature.lag else 0
            return values * kept + (1 - kept) * np.minimum(values, np.nan_to_num(usual))
        if feature.measure == "surge":
            return (values + np.log((total * kept + 1) / (total + 1))).astype(float)
        seen, expected = self._amounts(feature, feeders)
        left = seen * kept if is_visit else self._renewed(feature, feeders, discounts, kept)
        return values + log_ratio(left, expected) - log_ratio(seen, expected)

    def _amounts(self, feature: Feature, feeders: Ints) -> tuple[Floats, Floats]:
        seen, expected = self.decayed[feature.table].of(
            feature.days, (feature.column, feature.value)
        )
        return seen[feeders], expected[feeders]

    def _renewed(
        self, feature: Feature, feeders: Ints, discounts: _Discounts, kept: Floats
    ) -> Floats:
        """Events seen, had the replaced parts had no more than is usual for the feeder's length.

        An empty record would be simpler, but the model has met none on a feeder long in service.
        """
        seen, expected = self._amounts(feature, feeders)
        usual = expected * self._lengths[self.places.searchsorted(feeders)]
        replaced = 1 - self._time_kept(feature, feeders, discounts)
        return np.minimum(seen, seen * kept + usual * replaced)

    @cached_property
    def _lengths(self) -> Floats:
        """Over the fleet's mean, or 1 where unknown."""
        for column, feature in zip(self.values.T, self.features, strict=True):
            if (feature.table, feature.column) == (FEEDER.name, "length_km") and (column > 0).any():
                return np.where(column > 0, column / column[column > 0].mean(), 1).astype(float)
        return np.ones(len(self.places))

    def _events(
        self, feature: Feature, feeders: Ints, discounts: _Discounts
    ) -> tuple[Floats, Floats]:
        """The weight of each feeder's events behind a feature, and the share of it that is kept."""
        now, measure, size = self.now, feature.measure, self.fleet.size
        days = {"count": feature.days, "surge": SURGE_HALF_LIVES * feature.days}.get(
            measure,
            min(FEED_NAMED[feature.table].lookback.days - 2 - feature.lag, 10 * feature.days),
        )
        owner, at, weight = self.windows[feature.table].events(feature, now, days, feeders)
        if measure != "count":
            weight = weight * np.exp2((at - now) / (feature.days * DAY))
        if measure == "surge":
            weight *= at > self.last_fault[owner]
        elif measure == "rate":  # of days with events
            back = self.fleet.day_of(now) - self.fleet.day_of(at)
            _, day, n_rows = np.unique(back * size + owner, return_inverse=True, return_counts=True)
            weight /= n_rows[day]
            if feature.table == FAULT.name:
                weight *= self.fault_weights[::-1].take(back, mode="clip")
        total, kept = (
            np.bincount(owner, part, size)[feeders].astype(float)
            for part in (
                weight,
                weight * discounts.kept(owner, at - feature.lag * DAY),
            )
        )
        return total, np.divide(kept, total, out=np.ones(len(total)), where=total > 0).clip(0, 1)

    def _time_kept(self, feature: Feature, feeders: Ints, discounts: _Discounts) -> Floats:
        """The same share of the time for which each feeder was watched."""
        reach = self.now - (FEED_NAMED[feature.table].lookback.days - feature.lag) * DAY
        began = np.maximum(self.watched_from[feature.table], reach)[discounts.feeder]
        at = np.minimum(discounts.at + feature.lag * DAY, self.now)
        first, then = (np.exp2((t - self.now) / (feature.days * DAY)) for t in (began, at))
        before = np.maximum(then - first, 0) / np.maximum(1 - first, 1e-9)
        removed = discounts.removed() * before
        return np.maximum(1 - np.bincount(discounts.feeder, removed, self.fleet.size)[feeders], 0)
