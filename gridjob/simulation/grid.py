"""A simulated grid: its input tables and its true probabilities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl

from gridjob import inputs
from gridjob.arrays import Floats
from gridjob.errors import InputError
from gridjob.simulation.alarms import alarm_table
from gridjob.simulation.damage import Damage
from gridjob.simulation.days import date_of, day_number
from gridjob.simulation.faults import draw_faults, fault_table
from gridjob.simulation.fleet import Sites, draw_fleet, draw_sites, maintenance_table
from gridjob.simulation.hazard import Hazard
from gridjob.simulation.mechanisms import PRESETS, Mechanisms
from gridjob.simulation.readings import reading_chunks
from gridjob.simulation.trains import draw_stages
from gridjob.simulation.truth import World
from gridjob.simulation.visits import Unvisited, routine_tests, routine_visits, visit_days
from gridjob.simulation.weather import (
    CHAINS,
    Weather,
    draw_weather,
    forecast_table,
    weather_table,
    with_forecasts,
)

_DAY = timedelta(days=1)
_WARM_UP_DAYS = 90  # so that the records open with defects and repeats already under way
_MOST_FEEDER_DAYS = 100_000_000
MOST_FORECAST_DAYS = 14
_ALMOST_NEVER = 1e-12  # keeps the logarithms of a probability and its complement finite

SIMULATED = (
    inputs.FEEDER,
    inputs.FAULT,
    inputs.ALARM,
    inputs.GRID_STATE,
    inputs.WEATHER,
    inputs.WEATHER_FORECAST,
    inputs.MAINTENANCE,
    inputs.INSPECTION,
)


@dataclass(frozen=True)
class Grid:
    first_day: date
    last_day: date
    seed: int
    reading_every: timedelta
    feeders: pl.DataFrame
    faults: pl.DataFrame
    alarms: pl.DataFrame
    weather: pl.DataFrame
    weather_forecasts: pl.DataFrame
    maintenance: pl.DataFrame
    inspections: pl.DataFrame
    world: World
    unvisited: Unvisited
    patrols: pl.DataFrame  # each one's feeder and day, as numbers
    damage: tuple[Damage, ...] = ()

    @property
    def major_event_days(self) -> list[date]:
        return [date_of(day) for day in self.world.weather.major_event_days(self._days)]

    def chunks(
        self, table: inputs.InputTable, start: datetime | None = None, end: datetime | None = None
    ) -> Iterator[pl.DataFrame]:
        """An input table as the feeds deliver it, from `start` to before `end`, in small pieces."""
        for rows in self._undamaged(table, start):
            for damage in self.damage:
                rows = damage.applied(table, rows, self.feeders)
            if table.clock and start:
                rows = rows.filter(pl.col(table.clock) >= start)
            yield rows.filter(pl.col(table.clock) < end) if table.clock and end else rows

    def damaged(self, *damage: Damage) -> "Grid":
        for each in damage:
            each.owners(self.feeders)  # refuses an unknown area before any file is written
        return replace(self, damage=(*self.damage, *damage))

    def visited(self, day: date, feeder_ids: Iterable[str]) -> "Grid":
        """With these feeders patrolled on that day too. Nothing before the visit changes."""
        if day_number(day) not in self._days:
            raise InputError(f"{day} is outside the records, {self.first_day} to {self.last_day}.")
        wanted, known = set(feeder_ids), self.feeders["feeder_id"]
        if unknown := wanted - set(known):
            raise InputError(f"No feeder is named {min(unknown)!r}.")
        feeder = np.flatnonzero(known.is_in(list(wanted)))
        more = visit_days(self.world.hazard.fleet, feeder, np.full(len(feeder), day_number(day)))
        patrols = pl.concat([self.patrols, more])
        world, faults, alarms, inspections = self.unvisited.after(patrols)
        return replace(
            self,
            patrols=patrols,
            world=world,
            faults=faults,
            alarms=alarms,
            inspections=inspections,
        )

    def _undamaged(
        self, table: inputs.InputTable, start: datetime | None
    ) -> Iterator[pl.DataFrame]:
        """May leave out rows from before `start`."""
        if table is not inputs.GRID_STATE:
            return iter([getattr(self, table.file)])
        fleet, weather = self.world.hazard.fleet, self.world.weather
        rng = np.random.default_rng(self.seed)
        first = day_number(start.astimezone(UTC).date() if start else self.first_day)
        return reading_chunks(fleet, weather, self._days, self.reading_every, first, rng)

    def tables(self) -> dict[str, pl.DataFrame]:
        """All the input tables, whole, by their names in the database."""
        return {table.name: pl.concat(self.chunks(table)) for table in SIMULATED}

    def truth(self, as_of: date, horizon_days: int) -> pl.DataFrame:
        """feeder_id and truth, the chance of a counted fault if no patrol comes first."""
        horizon = self._horizon(as_of, horizon_days)
        risk = np.sum(list(self.world.risks(horizon).values()), axis=0)
        truth = (-np.expm1(-risk)).clip(_ALMOST_NEVER, 1 - _ALMOST_NEVER)
        return self._by_feeder(horizon, {"truth": truth})

    def excess_risk(self, as_of: date, horizon_days: int) -> pl.DataFrame:
        """Each mechanism's share of a feeder's excess risk, and the largest as planted_cause."""
        horizon = self._horizon(as_of, horizon_days)
        excess = self.world.excess_risks(horizon)
        total = np.sum(list(excess.values()), axis=0)
        divisor = np.where(total > 0, total, 1)
        shares = self._by_feeder(horizon, {name: risk / divisor for name, risk in excess.items()})
        largest = pl.concat_list(list(excess)).list.arg_max()
        name = largest.replace_strict(dict(enumerate(excess)), return_dtype=pl.String)
        return shares.with_columns(
            planted_cause=pl.when(pl.sum_horizontal(list(excess)) > 0).then(name)
        )

    @property
    def _days(self) -> range:
        return _day_range(self.first_day, self.last_day)

    def _horizon(self, as_of: date, horizon_days: int) -> range:
        if isinstance(as_of, datetime):
            if as_of.tzinfo is None or as_of.astimezone(UTC).time() != time():
                raise InputError(f"The truth is known only at midnight UTC, not at {as_of}.")
            as_of = as_of.astimezone(UTC).date()
        if not self.first_day <= as_of <= self.last_day + _DAY:
            raise InputError(
                f"{as_of} is outside the records, {self.first_day} to {self.last_day}."
            )
        if horizon_days < 1:
            raise InputError(f"The horizon must be at least 1 day, not {horizon_days}.")
        return range(day_number(as_of), day_number(as_of) + horizon_days)

    def _by_feeder(self, horizon: range, columns: dict[str, Floats]) -> pl.DataFrame:
        in_service = self.world.hazard.fleet.in_service(horizon.start)
        return pl.DataFrame({"feeder_id": self.feeders["feeder_id"], **columns}).filter(in_service)


def simulate(
    feeders: int,
    first_day: date,
    last_day: date,
    seed: int = 0,
    mechanisms: Mechanisms = PRESETS["default"],
    reading_every: timedelta = _DAY,
    alarm_storm: int = 0,
    forecast_days: int = 0,
) -> Grid:
    """Records of UTC days, both ends included. `alarm_storm` more alarms fall on one feeder.

    The weather is forecast `forecast_days` ahead, which changes the truth but no other record.
    """
    days = _day_range(first_day, last_day)
    _check(feeders, days, seed, reading_every, alarm_storm)
    history = _with_warm_up(days)
    # A stream for each part, so that an alarm storm, say, leaves the faults as they were.
    streams = iter(np.random.default_rng(seed).spawn(11))
    of_fleet = next(streams)
    sites = draw_sites(feeders, of_fleet)
    weather = _weather(sites, days, forecast_days, next(streams))
    fleet = draw_fleet(sites, days, mechanisms, of_fleet)
    hazard = Hazard(fleet, mechanisms, days.start)
    stages = draw_stages(hazard, history, next(streams))
    faults = draw_faults(hazard, weather, stages, history, next(streams))
    fault_log = fault_table(fleet, faults, days, next(streams))
    alarm_log = alarm_table(fleet, stages, mechanisms, days, alarm_storm, next(streams))
    weather_log = weather_table(weather, days, next(streams))
    maintenance = maintenance_table(fleet, days, next(streams))
    unvisited = Unvisited(
        world=World(hazard, weather, stages, faults),
        faults=fault_log,
        alarms=alarm_log,
        findable=next(streams).random(len(stages.stage)) >= mechanisms.missed_share,
        tests=routine_tests(fleet, mechanisms.tests_per_year, days, next(streams)),
    )
    patrols = routine_visits(fleet, mechanisms.patrols_per_year, days, next(streams))
    world, fault_log, alarm_log, inspections = unvisited.after(patrols)
    return Grid(
        first_day=first_day,
        last_day=last_day,
        seed=seed,
        reading_every=reading_every,
        feeders=fleet.register,
        faults=fault_log,
        alarms=alarm_log,
        weather=weather_log,
        weather_forecasts=forecast_table(weather, days),
        maintenance=maintenance,
        inspections=inspections,
        world=world,
        unvisited=unvisited,
        patrols=patrols,
    )


def storm_outlook(
    feeders: int, first_day: date, last_day: date, seed: int, as_of: date, forecast_days: int
) -> Floats:
    """The harm from storms that such a grid's forecast expects on each day from `as_of` on."""
    of_fleet, of_weather = np.random.default_rng(seed).spawn(2)
    days = _day_range(first_day, last_day)
    weather = _weather(draw_sites(feeders, of_fleet), days, forecast_days, of_weather)
    return weather.chances(day_number(as_of), "storms")[:, 0] @ CHAINS["storms"].levels


def _weather(sites: Sites, days: range, forecast_days: int, rng: np.random.Generator) -> Weather:
    if not 0 <= forecast_days <= MOST_FORECAST_DAYS:
        raise InputError(f"Forecasts reach 0 to {MOST_FORECAST_DAYS} days, not {forecast_days}.")
    weather = draw_weather(_with_warm_up(days), int(sites.area.max()) + 1, rng)
    return with_forecasts(weather, forecast_days, rng)


def _with_warm_up(days: range) -> range:
    return range(days.start - _WARM_UP_DAYS, days.stop)


def _day_range(first_day: date, last_day: date) -> range:
    return range(day_number(first_day), day_number(last_day) + 1)


def _check(feeders: int, days: range, seed: int, every: timedelta, alarm_storm: int) -> None:
    if feeders < 1:
        raise InputError(f"A grid needs at least 1 feeder, not {feeders}.")
    if len(days) < 2:
        raise InputError("The last day must come after the first.")
    if feeders * (len(days) + _WARM_UP_DAYS) > _MOST_FEEDER_DAYS:
        raise InputError(
            f"{feeders:,} feeders for {len(days):,} days, after {_WARM_UP_DAYS} days of warm-up, "
            f"is past the limit of {_MOST_FEEDER_DAYS:,} feeder-days."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if every < timedelta(minutes=1) or _DAY % every:
        raise InputError(
            f"Readings every {every} must divide a day, and be a minute or more apart."
        )
    if not 0 <= alarm_storm < 86400 * len(days):
        raise InputError("An alarm storm must have between 0 alarms and one for every second.")
