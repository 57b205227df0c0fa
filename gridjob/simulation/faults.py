"""Faults: first faults from every source, the repeats they bring on, and the outage log."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.simulation.days import YEAR, time_of_day, timestamps
from gridjob.simulation.fleet import SimulatedFleet
from gridjob.simulation.hazard import Hazard
from gridjob.simulation.trains import Stages
from gridjob.simulation.weather import CHAINS, Weather

# The causes that crews write down for each source, equally often.
_CAUSES = {
    "background": ("animals", "animals", "equipment"),
    "ageing": ("equipment", "equipment", "equipment"),
    "wear": ("trees", "trees", "equipment"),
    "heat": ("equipment", "equipment", "weather"),
    "rain": ("weather", "weather", "trees"),
    "storms": ("weather", "weather", "trees"),
    "alarms": ("equipment", "equipment", "trees"),
    "repeat": ("equipment", "equipment", "trees"),
    "planned": ("planned", "planned", "planned"),
}
SOURCES = tuple(_CAUSES)
_OVERHEAD_FOR_TREES = 0.2  # below this overhead share, tree faults dwindle to none
_PLANNED_PER_YEAR = 0.3
_LOGGED_LATE = 0.03  # of outages, by days rather than minutes


@dataclass(frozen=True)
class FaultEvents:
    feeder: Ints
    time: Floats
    source: Ints  # a position in SOURCES
    defect: Ints  # the one that led to it, even by way of earlier faults; else -1

    def __add__(self, other: "FaultEvents") -> "FaultEvents":
        return FaultEvents(
            np.append(self.feeder, other.feeder),
            np.append(self.time, other.time),
            np.append(self.source, other.source),
            np.append(self.defect, other.defect),
        )


def _from_source(source: str, feeder: Ints, time: Floats, defect: Ints | int = -1) -> FaultEvents:
    count = len(feeder)
    return FaultEvents(feeder, time, np.full(count, SOURCES.index(source)), np.full(count, defect))


def draw_faults(
    hazard: Hazard, weather: Weather, stages: Stages, days: range, rng: np.random.Generator
) -> FaultEvents:
    """Counted faults. Some fall after the last day or the feeder's retirement."""
    ripe = stages.faults
    announced = _from_source("alarms", stages.feeder[ripe], stages.ends[ripe], stages.defect[ripe])
    faults = latest = announced + _unannounced(hazard, weather, days, rng)
    while len(latest.feeder):
        repeats = rng.poisson(hazard.mechanisms.repeat, len(latest.feeder))
        day = np.floor(latest.time).repeat(repeats)
        day += rng.geometric(1 / hazard.mechanisms.repeat_days, len(day))
        time = day + time_of_day(rng, len(day))
        latest = _from_source(
            "repeat", latest.feeder.repeat(repeats), time, latest.defect.repeat(repeats)
        )
        faults += latest
    return faults


def _unannounced(
    hazard: Hazard, weather: Weather, days: range, rng: np.random.Generator
) -> FaultEvents:
    everyone = np.arange(len(hazard.fleet))
    found = []
    for day in days:
        rates = hazard.steady(day)
        for chain in CHAINS:
            by_feeder, by_level = hazard.under_weather(chain, day)
            rates[chain] = by_feeder * by_level[weather.on(day, chain)][hazard.fleet.area]
        stacked = np.stack([rates[source] for source in SOURCES[: len(rates)]])
        feeder = everyone.repeat(rng.poisson(stacked.sum(axis=0)))
        ladder = stacked[:, feeder].cumsum(axis=0)
        source = (ladder < rng.random(len(feeder)) * ladder[-1]).sum(axis=0)
        found.append(
            (feeder, day + time_of_day(rng, len(feeder)), source, np.full(len(feeder), -1))
        )
    return FaultEvents(*map(np.concatenate, zip(*found, strict=True)))


def fault_table(
    fleet: SimulatedFleet, faults: FaultEvents, days: range, rng: np.random.Generator
) -> pl.DataFrame:
    """The outage log as it stands when the records end, planned outages included."""
    outages = faults + _planned(fleet, days, rng)
    feeder, time, count = outages.feeder, outages.time, len(outages.feeder)
    in_storm = outages.source == SOURCES.index("storms")
    restored = time + rng.lognormal(np.where(in_storm, 1.8, 0.3), 0.7) / 24
    delay = rng.exponential(np.where(rng.random(count) < _LOGGED_LATE, 2, 0.01))
    causes = np.array(list(_CAUSES.values()))
    affected = fleet.column("customers")[feeder] * rng.beta(1, 2, count)
    cause = causes[outages.source, rng.integers(0, causes.shape[1], count)]
    under_trees = (
        rng.uniform(0, _OVERHEAD_FOR_TREES, count) < fleet.column("overhead_share")[feeder]
    )
    log = pl.DataFrame(
        {
            "feeder_id": fleet.ids(feeder),
            "occurred_at": timestamps(time),
            "restored_at": timestamps(np.where(restored < days.stop, restored, np.nan)),
            "cause": np.where((cause == "trees") & ~under_trees, "equipment", cause),
            "customers_out": np.ceil(affected).astype(np.int64),
            "recorded_at": timestamps(np.minimum(time + delay, days.stop)),
            "defect": outages.defect,
        }
    )
    return (
        log.filter((days.start <= time) & (time < days.stop) & fleet.in_service(time, feeder))
        .unique(["feeder_id", "occurred_at"], keep="first", maintain_order=True)
        .sort("occurred_at", "feeder_id")
    )


def _planned(fleet: SimulatedFleet, days: range, rng: np.random.Generator) -> FaultEvents:
    count = rng.poisson(_PLANNED_PER_YEAR * len(fleet) * len(days) / YEAR)
    time = rng.integers(days.start, days.stop, count) + rng.integers(8, 15, count) / 24
    return _from_source("planned", rng.integers(0, len(fleet), count), time)
