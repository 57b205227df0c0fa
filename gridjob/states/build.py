"""The one way that states are built, for training, scoring and backfill alike."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob import priors
from gridjob.arrays import Ints, Mask
from gridjob.inputs import (
    ALARM,
    FAULT,
    FEED_NAMED,
    FEEDER,
    FEEDS,
    GRID_STATE,
    INSPECTION,
    MAINTENANCE,
    WEATHER_FORECAST,
    Feed,
)
from gridjob.settings import Settings
from gridjob.states import rates
from gridjob.states.after_work import AfterWork
from gridjob.states.clock import DAY, ticks
from gridjob.states.condition import Condition
from gridjob.states.daily_weather import DailyWeather, Weather
from gridjob.states.faults import FaultLog
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet, Values
from gridjob.states.health import healths
from gridjob.states.records import Records
from gridjob.states.state import ByFeed, FleetRecord, State
from gridjob.states.timeline import Timeline
from gridjob.states.visits import visits_at
from gridjob.states.windows import Windows

SEQUENCE_DAYS, SEQUENCE_LENGTH = 28, 8
# Older faults have under a thousandth of the weight of new ones.
_FAULT_DAYS = 10 * priors.HISTORY_HALF_LIFE_DAYS


def build_states(
    records: Records, settings: Settings, times: Sequence[datetime], features: tuple[Feature, ...]
) -> Iterator[State]:
    """The state at each time. They come one at a time, so that a caller may keep a sample."""
    if times:
        yield from map(States(records, settings, features, min(times)).at, times)


class States:
    """The records as arrays, prepared once and asked for the state at any times from `first` on."""

    def __init__(
        self, records: Records, settings: Settings, features: tuple[Feature, ...], first: datetime
    ) -> None:
        self.records, self.settings, self.first = records, settings, first
        self.faults = FaultLog(records, settings)
        self.health = healths(records, settings)
        self.weather = DailyWeather(records, settings)
        start = ticks(first) // DAY
        earliest = min(start, *(self.health[feed.name].first_day(start) for feed in FEEDS))
        # Rows that come late can move the end of the known time back, by any amount.
        first_day = (
            max(earliest, min(start, self.health[FAULT.name].first_day(start)) - _FAULT_DAYS) - 2
        )
        self.fleet = fleet = Fleet(records, settings, first_day, ticks(records.as_of) // DAY + 1)

        feeder, at = self.faults.feeder, self.faults.at
        self.fault_in_service = (fleet.since[feeder] <= at) & (at < fleet.until[feeder])

        self.condition = Condition(records, settings)
        self._timelines: dict[tuple[str, int], tuple[Timeline, pl.DataFrame | None]] = {}
        self._prepare(features)

    def at(self, as_of: datetime) -> State:
        """From the rows known at that time, which is no later than the records' own."""
        self.records.require(as_of)
        if as_of < self.first:
            raise ValueError(f"These states, from {self.first} on, do not reach back to {as_of}.")
        return _Moment(self, as_of).state()

    def with_features(self, features: tuple[Feature, ...]) -> "States":
        """For another model. What does not depend on the features is shared."""
        other = copy(self)
        if features != self.features:
            other._prepare(features)
        return other

    def _prepare(self, features: tuple[Feature, ...]) -> None:
        self.features = features
        # Models of release 0.1.0 read maintenance without a lag.
        self.lags = {feed.name: 0 for feed in FEEDS} | {MAINTENANCE.name: priors.RECENT_WORK_DAYS}
        self.lags |= {feature.table: feature.lag for feature in features}

        self.event_days, self.windows = {}, {}
        for feed in FEEDS:
            own = [feature for feature in features if feature.table == feed.name]
            if not own and feed != FAULT:
                continue
            if (key := (feed.name, self.lags[feed.name])) not in self._timelines:
                self._timelines[key] = self._timeline(feed)
            timeline, totals = self._timelines[key]
            self.windows[feed.name] = Windows(timeline, totals, own, self.fleet)
            if feed.events:
                always = [priors.HISTORY_HALF_LIFE_DAYS] if feed == FAULT else []
                self.event_days[feed.name] = rates.EventDays(timeline, own, self.fleet, always)

    def _timeline(self, feed: Feed) -> tuple[Timeline, pl.DataFrame | None]:
        """With the totals beside its table's rows, if it has any."""
        rows = self.faults.table if feed == FAULT else self.records.tables[feed.name]
        totals = self.records.totals.get(feed.name)
        needed = rows[feed.clock] >= self.first - feed.lookback
        # Unless most rows go, the copy would cost more than it saves.
        if feed != FAULT and needed.sum() < len(rows) / 2:
            rows = rows.filter(needed)
            totals = None if totals is None else totals.filter(needed)
        return Timeline(feed, rows, self.fleet, self.settings, self.lags[feed.name]), totals


class _Moment:
    """What was known at one time. Its days run from `first`, counted on the fleet's calendar."""

    def __init__(self, prepared: States, as_of: datetime) -> None:
        self.prepared, self.as_of = prepared, as_of
        self.now, self.fleet = now, fleet = ticks(as_of), prepared.fleet
        fleet.turn_to(now)
        self.serving, self.since = fleet.in_service(now), fleet.lineage.earliest(fleet.since, now)
        self.rows = np.flatnonzero(self.serving)

        self.health = health = ByFeed(prepared.health, lambda name: prepared.health[name].at(as_of))
        self.coverage = {
            name: prepared.health[name].lagged(as_of, timedelta(lag)) if lag else health[name]
            for name, lag in prepared.lags.items()
            if name in FEED_NAMED
        }
        # A reading says the same however few others there are. An event does not.
        self.windows = {
            name: windows.within(self.coverage[name]) if name in prepared.event_days else windows
            for name, windows in prepared.windows.items()
        }
        rows = self.rows
        self.stale = ByFeed(
            health,
            lambda name: ~health[name].knows(rows, now - 1, now) & (not health[name].is_absent),
        )
        self.live = {name for name in self.windows if self.coverage[name].is_live}
        # A state's days must not depend on which other states are built with it.
        begins = min([now, *(ticks(at) for f in FEEDS if (at := self.coverage[f.name].begins))])
        # However long the fault feed has been silent, its record is all there is to go by.
        spans = self.coverage[FAULT.name].spans
        watched_until = ticks(spans[-1][1] if spans else as_of)
        self.first = max(begins // DAY, watched_until // DAY - _FAULT_DAYS) - 2 - fleet.first_day
        midnights = fleet.midnights[self.first : fleet.day_of(now) + 2]
        self.shares = {name: self.coverage[name].shares(midnights) for name in prepared.event_days}
        self.area_gaps = {
            name: rates.AreaGaps.of(self.coverage[name], midnights, shares)
            for name, shares in self.shares.items()
        }

        self.faults = prepared.faults.known_at(now)
        # The fleet is taken to have been watched since any feed began, or else for a year.
        self.record = self._fleet_record(watched_until, (watched_until - begins) / DAY or 365)
        self.decayed = {name: self._decayed(name) for name in prepared.event_days}
        self.last_fault = self.windows[FAULT.name].latest(now, 365)

    def state(self) -> State:
        fleet, rows, features = self.fleet, self.rows, self.prepared.features
        values = np.empty((len(features), fleet.size), np.float32)
        for column, feature in zip(values, features, strict=True):
            column[:] = self._values(feature)
            gaps = self.area_gaps.get(feature.table)
            # Rates are made up for an area's gaps.
            if gaps and len(gaps.unknown) > 1 and feature.measure not in rates.MEASURES:
                column[self._is_unknown(feature, gaps.unknown)[gaps.of_feeder]] = np.nan
        seen, expected = self.decayed[FAULT.name].of(priors.HISTORY_HALF_LIFE_DAYS)
        values = values.T[rows]
        prepared, as_of, now = self.prepared, self.as_of, self.now
        heirs = fleet.lineage.heir[fleet.lineage.inherited(now)]
        return State(
            as_of=self.as_of,
            feeder_ids=fleet.ids[rows],
            places=rows,
            features=features,
            values=values,
            faults_seen=seen[rows],
            faults_expected=expected[rows],
            days_in_service=(self.now - self.since[rows]) / DAY,
            lacks_readings=self._lacks_readings(),
            carries_history=np.bincount(heirs, minlength=fleet.size)[rows] > 0,
            fleet=self.record,
            coverage=self.health,
            stale=self.stale,
            alarm_ages=self._alarm_ages() if ALARM.name in self.live else None,
            after_work=self._after_work(values),
            weather=Weather(
                self.prepared.weather,
                self.as_of,
                fleet.table[WEATHER_FORECAST.owner][rows],
                self.stale,
            ),
            faults=lambda: prepared.faults.merged(now).of(rows),
            last_visits=lambda: visits_at(prepared.condition, now)[rows],
            with_features=lambda others: prepared.with_features(others).at(as_of),
        )

    def _after_work(self, values: Values) -> AfterWork:
        return AfterWork(
            work=self.prepared.condition.work,
            condition=self.prepared.condition,
            fleet=self.fleet,
            now=self.now,
            places=self.rows,
            features=self.prepared.features,
            values=values,
            windows=self.windows,
            decayed=self.decayed,
            watched_from={
                name: np.maximum(self.since, ticks(self.coverage[name].begins or self.as_of))
                for name in self.decayed
            },
            last_fault=self.last_fault,
            fault_weights=self.record.weight,
        )

    def _is_unknown(self, feature: Feature, unknown: Mask) -> Mask:
        """In which areas the unknown days leave too little of the feature's window."""
        days = feature.days * (3 if feature.measure == "surge" else 1)
        return unknown[:, -days - 1 :].sum(axis=1) > (1 - priors.ENOUGH_OF_A_WINDOW) * days

    def _values(self, feature: Feature) -> NDArray[np.number] | float:
        table, now = feature.table, self.now
        if feature.measure == "day_of_year":
            return self.as_of.astimezone(self.prepared.settings.zone).timetuple().tm_yday
        if table == FEEDER.name:
            return self.fleet.values(feature, now)
        if table == INSPECTION.name:
            return self.prepared.condition.values(feature, now)
        is_rate = feature.measure in rates.MEASURES
        if table not in self.live and not (is_rate and table == FAULT.name and feature.is_lasting):
            return np.nan
        if is_rate:
            return self.decayed[table].values(feature, self.fleet, self.serving)
        windows = self.windows[table]
        if feature.measure == "surge":
            watched = self.rows[~self.stale[table]]
            usual = self.decayed[table].share(feature.column, feature.value, watched)
            return windows.surge(feature, now, self.last_fault, usual, watched)
        if feature.measure == "count":
            return self._counts(table, feature.days)
        if feature.measure == "since":
            # With no row yet, all that is known is that there was none while we watched.
            since = np.minimum(self.since + feature.lag * DAY, now)
            began = np.maximum(ticks(self.coverage[table].spans[0][0]), since)
            return (now - np.maximum(windows.latest(now, feature.days), began)) / DAY
        return windows.values(feature, now)

    def _counts(self, table: str, days: int) -> NDArray[np.number] | float:
        if self.shares[table][-days - 1 :].sum() < priors.ENOUGH_OF_A_WINDOW * days:
            return np.nan
        counted = None
        if table == FAULT.name:
            counted = np.zeros(len(self.prepared.faults.at), dtype=bool)
            counted[self.faults.rows] = self.faults.starts_fault
        return self.windows[table].counts(self.now, days, counted)

    def _decayed(self, feed: str) -> rates.DecayedCounts:
        weight = self.record.weight if feed == FAULT.name else 1.0
        weights = np.where(self.shares[feed] > 0, weight, 0)
        reach = FEED_NAMED[feed].lookback.days - 2 - self.prepared.lags[feed]
        skipped = max(len(weights) - 1 - reach, 0)
        # While the fault feed is silent, a bad record does not fade.
        spans = self.coverage[feed].spans
        aged_to = ticks(spans[-1][1]) if spans else self.now
        event_days = self.prepared.event_days[feed]
        gaps = self.area_gaps[feed].from_day(skipped)
        return event_days.decayed(self.now, self.first + skipped, weights[skipped:], aged_to, gaps)

    def _lacks_readings(self) -> Mask:
        if GRID_STATE.name not in self.live:
            return np.zeros(len(self.rows), dtype=bool)
        lacking = self.windows[GRID_STATE.name].counts(self.now, 7)[self.rows] == 0
        return lacking & (2 * lacking.sum() < len(lacking))

    def _alarm_ages(self) -> Callable[[Ints], Values]:
        alarms, now, rows = self.windows[ALARM.name], self.now, self.rows
        return lambda chosen: alarms.latest_ages(now, SEQUENCE_DAYS, rows[chosen], SEQUENCE_LENGTH)

    def _fleet_record(self, watched_until: int, watched_days: float) -> FleetRecord:
        fleet, known, shares = self.fleet, self.faults, self.shares[FAULT.name]
        first_day, n_days = fleet.first_day + self.first, len(shares)
        day = self.prepared.faults.day[known.rows] - first_day
        counted = known.starts_fault & self.prepared.fault_in_service[known.rows] & (day >= 0)
        exposure = shares * fleet.n_in_service[self.first : self.first + n_days]
        if len((gaps := self.area_gaps[FAULT.name]).unknown) > 1:
            area = gaps.of_feeder[self.prepared.faults.feeder[known.rows]]
            counted &= ~gaps.unknown[area, np.maximum(day, 0)]
            cells = (area * n_days + day)[counted & ~known.is_major]
            events = np.bincount(cells, minlength=gaps.unknown.size).reshape(-1, n_days)
            exposure = exposure * rates.known_part(events.astype(np.float64), gaps.unknown)
        ordinary, major = (
            np.where(exposure > 0, np.bincount(day[counted & chosen], minlength=n_days), 0.0)
            for chosen in (~known.is_major, known.is_major)
        )
        usual = max(ordinary.sum() / max(np.count_nonzero(ordinary), 1), 1)
        weight = np.minimum(1, priors.MAJOR_DAY_WORTH * usual / np.maximum(major, 1))
        served = np.clip((watched_until - fleet.since[self.rows]) / DAY, 28, max(watched_days, 28))
        n_faults = int(known.starts_fault.sum())
        return FleetRecord(
            first_day, ordinary, major, exposure, weight, n_faults, float(served.sum())
        )
