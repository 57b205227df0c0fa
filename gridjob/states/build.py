"""The one way that states are built, for training, scoring and backfill alike."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from gridjob.inputs import ALARM, FAULT, FEEDER, FEEDS, GRID_STATE, READINGS
from gridjob.settings import Settings
from gridjob.states import rates
from gridjob.states.clock import DAY, Floats, Ints, ticks
from gridjob.states.coverage import Outline
from gridjob.states.faults import FaultLog, KnownFaults
from gridjob.states.features import Feature
from gridjob.states.fleet import Fleet, Values, places
from gridjob.states.lookback import LOOKBACK
from gridjob.states.records import Records
from gridjob.states.state import FleetRecord, State
from gridjob.states.timeline import Timeline
from gridjob.states.windows import Windows

SEQUENCE_DAYS, SEQUENCE_LENGTH = 28, 8
_HISTORY_HALF_LIFE = 730
# Older faults have under a thousandth of the weight of new ones.
_FAULT_DAYS = 10 * _HISTORY_HALF_LIFE
# The part of a window that a feed must cover for a count over it to mean anything.
_ENOUGH_OF_A_WINDOW = 0.8


def build_states(
    records: Records, settings: Settings, times: Sequence[datetime], features: tuple[Feature, ...]
) -> Iterator[State]:
    """The state at each time, none later than `records.as_of`, from the rows known at that time.

    States come one at a time, so that a caller may keep only a sample of each.
    """
    if not times:
        return
    for time in times:
        records.require(time)
    builder = _Builder(records, settings, min(times), features)
    yield from map(builder.state_at, times)


class _Builder:
    def __init__(
        self, records: Records, settings: Settings, first: datetime, features: tuple[Feature, ...]
    ) -> None:
        self.settings, self.features = settings, features
        self.faults = FaultLog(records, settings)
        # Single rows, unlike whole days, say exactly what was known at each earlier time.
        each_fault = records.tables[FAULT.name].select(
            "recorded_at", first_at=FAULT.clock, last_at=FAULT.clock
        )
        activity = {**records.activity, FAULT.name: each_fault}
        self.outlines = {f.name: Outline(activity[f.name], f.name, settings) for f in FEEDS}
        start = ticks(first) // DAY
        earliest = min(start, *(outline.first_day(start) for outline in self.outlines.values()))
        first_day = max(earliest, start - _FAULT_DAYS) - 2
        self.fleet = fleet = Fleet(records, settings, first_day, ticks(records.as_of) // DAY + 1)

        feeder = places(self.faults.table["feeder_id"], fleet.ids)
        at = self.faults.at
        self.fault_in_service = (fleet.since[feeder] <= at) & (at < fleet.until[feeder])

        self.event_days, self.windows = {}, {}
        for feed in FEEDS:
            own = [feature for feature in features if feature.table == feed.name]
            if not own and feed != FAULT:
                continue
            rows = self.faults.table if feed == FAULT else records.tables[feed.name]
            timeline, totals = Timeline(feed, rows, fleet, settings), records.totals.get(feed.name)
            self.windows[feed.name] = Windows(timeline, totals, own, fleet)
            if feed not in READINGS:
                always = [_HISTORY_HALF_LIFE] if feed == FAULT else []
                self.event_days[feed.name] = rates.EventDays(timeline, own, fleet, always)

    def state_at(self, as_of: datetime) -> State:
        now, fleet = ticks(as_of), self.fleet
        fleet.turn_to(now)
        coverage = {name: outline.at(as_of) for name, outline in self.outlines.items()}
        live = {name for name in coverage if coverage[name].is_live}
        # The state's calendar must not depend on which other states are built with it.
        begins = min([now, *(ticks(feed.begins) for feed in coverage.values() if feed.begins)])
        first = max(begins // DAY, now // DAY - _FAULT_DAYS) - 2 - fleet.first_day
        today = int(fleet.day_of(now))
        shares = {
            name: coverage[name].shares(fleet.midnights[first : today + 2]) for name in coverage
        }
        serving, since = fleet.in_service(now), fleet.lineage.earliest(fleet.since, now)
        rows = np.flatnonzero(serving)
        faults = self.faults.known_at(now)
        record = self._fleet_record(now, faults, first, shares[FAULT.name], begins)

        tallies = {}
        for name, event_days in self.event_days.items():
            weights = np.where(shares[name] > 0, record.weight if name == FAULT.name else 1.0, 0)
            reach = LOOKBACK.get(name, timedelta(days=_FAULT_DAYS)).days - 2
            start = max(today - reach, first)
            # While the fault feed is silent, a bad record does not fade.
            spans = coverage[name].spans
            aged_to = ticks(spans[-1][1]) if spans else now
            tallies[name] = event_days.tally(now, start, weights[start - first :], aged_to)

        counted = {FAULT.name: np.zeros(len(self.faults.at), dtype=bool)}
        counted[FAULT.name][faults.rows] = faults.starts_fault
        last_fault = self.windows[FAULT.name].latest(now, 365)
        values = np.full((len(self.features), fleet.size), np.nan, np.float32)
        for column, feature in zip(values, self.features, strict=True):
            table = feature.table
            if feature.measure == "day_of_year":
                column[:] = as_of.astimezone(self.settings.zone).timetuple().tm_yday
            elif table == FEEDER.name:
                column[:] = fleet.values(feature, now)
            elif feature.measure in rates.MEASURES:
                if table in live or (table == FAULT.name and feature.is_lasting):
                    column[:] = tallies[table].values(feature, fleet, serving)
            elif feature.measure == "surge":
                if table in live:
                    usual = tallies[table].share(feature.column, feature.value, rows)
                    column[:] = self.windows[table].surge(feature, now, last_fault, usual, serving)
            elif feature.measure == "count":
                if table in live and _is_covered(shares[table], feature.days):
                    column[:] = self.windows[table].counts(now, feature.days, counted.get(table))
            elif table in live:
                column[:] = self.windows[table].values(feature, now)
                if feature.measure == "since":
                    # With no row yet, all that is known is that there was none while we watched.
                    began = np.maximum(ticks(coverage[table].spans[0][0]), since)
                    column[:] = np.minimum(column, np.maximum(now - began, 0) / DAY)

        def alarm_ages(chosen: Ints) -> Values:
            alarms = self.windows[ALARM.name]
            return alarms.latest_ages(now, SEQUENCE_DAYS, rows[chosen], SEQUENCE_LENGTH)

        lacks_readings = np.zeros(fleet.size, dtype=bool)
        if GRID_STATE.name in live & self.windows.keys():
            recent = self.windows[GRID_STATE.name].counts(now, 7)[rows]
            lacks_readings[rows] = (recent == 0) & (np.mean(recent > 0) > 0.5 if len(rows) else 0)

        seen, expected = tallies[FAULT.name].of(_HISTORY_HALF_LIFE)
        return State(
            as_of=as_of,
            feeder_ids=fleet.ids.gather(rows),
            places=rows,
            features=self.features,
            values=values.T[rows],
            faults_seen=seen[rows],
            faults_expected=expected[rows],
            days_in_service=(now - since[rows]) / DAY,
            carries_history=np.isin(rows, fleet.lineage.heir[fleet.lineage.inherited(now)]),
            lacks_readings=lacks_readings[rows],
            fleet=record,
            coverage=coverage,
            alarm_ages=alarm_ages if ALARM.name in live & self.windows.keys() else None,
        )

    def _fleet_record(
        self, now: int, known: KnownFaults, first: int, shares: Floats, begins: int
    ) -> FleetRecord:
        fleet, n_days = self.fleet, len(shares)
        day = self.faults.day[known.rows] - fleet.first_day - first
        counted = known.starts_fault & self.fault_in_service[known.rows] & (day >= 0)
        exposure = shares * fleet.n_in_service[first : first + n_days]
        ordinary, major = (
            np.where(exposure > 0, np.bincount(day[counted & chosen], minlength=n_days), 0.0)
            for chosen in (~known.is_major, known.is_major)
        )
        # A whole storm tells as much about feeders as three ordinary days with faults.
        usual = max(ordinary.sum() / max(np.count_nonzero(ordinary), 1), 1)
        weight = np.minimum(1, 3 * usual / np.maximum(major, 1))

        # The fleet is taken to have been watched since any feed began, or else for a year.
        watched = (now - begins) / DAY or 365
        served = np.clip((now - fleet.since[fleet.in_service(now)]) / DAY, 28, max(watched, 28))
        n_faults = int(known.starts_fault.sum())
        return FleetRecord(
            fleet.first_day + first,
            ordinary,
            major,
            exposure,
            weight,
            n_faults,
            float(served.sum()),
        )


def _is_covered(shares: Floats, days: int) -> bool:
    return bool(shares[-days - 1 :].sum() >= _ENOUGH_OF_A_WINDOW * days)
