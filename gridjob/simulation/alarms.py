"""The alarm log: trains from real defects, trains that mean nothing, and stray alarms."""

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.simulation.days import YEAR, timestamps
from gridjob.simulation.fleet import SimulatedFleet
from gridjob.simulation.mechanisms import Mechanisms
from gridjob.simulation.trains import ALARMS_PER_DAY, STAGE_DAYS, Stages

_KINDS = pl.Series(["earth fault", "overcurrent", "voltage dip", "communication"])
_KINDS_IN_TRAINS = [0.55, 0.3, 0.13, 0.02]
_KINDS_OF_STRAYS = [0.15, 0.2, 0.35, 0.3]
_STORM_DAYS = 2
_NOISY_PER_DAY = (0.3, 1.5)
_NOISY_TRAINS_PER_YEAR = 4

Alarms = tuple[Ints, Floats]  # feeders and times


def alarm_table(
    fleet: SimulatedFleet,
    stages: Stages,
    mechanisms: Mechanisms,
    days: range,
    alarm_storm: int,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """In small numbers, since a large grid has millions of rows. See `spelled`."""

    def logged(alarms: Alarms, kinds: list[float], defect: Ints | int = -1) -> pl.DataFrame:
        feeder, time = alarms
        kept = (days.start <= time) & (time < days.stop) & fleet.in_service(time, feeder)
        count = kept.sum()
        return pl.DataFrame(
            {
                "feeder": feeder[kept].astype(np.uint32),
                "occurred_at": timestamps(time[kept]),
                "kind": rng.choice(len(_KINDS), count, p=kinds).astype(np.uint8),
                "duration_s": rng.lognormal(0, 1, count).round(2),
                "defect": np.full(len(feeder), defect, np.int32)[kept],
            }
        )

    silent = rng.spawn(1)[0].random(stages.defect.max(initial=-1) + 1) < mechanisms.silent_share
    per_day = ALARMS_PER_DAY[stages.stage] * ~silent[stages.defect]
    entry, time = _bursts(np.arange(len(per_day)), stages.begins, stages.ends, per_day, rng)
    everyone = np.arange(len(fleet))
    noisy = everyone[rng.spawn(1)[0].random(len(fleet)) < mechanisms.noisy_share]
    log = pl.concat(
        [
            logged((stages.feeder[entry], time), _KINDS_IN_TRAINS, stages.defect[entry]),
            logged(
                _false_trains(everyone, mechanisms.false_trains_per_year, days, rng),
                _KINDS_IN_TRAINS,
            ),
            logged(_strays(fleet, mechanisms, days, rng), _KINDS_OF_STRAYS),
            logged(_storm(fleet, alarm_storm, days), _KINDS_OF_STRAYS),
            logged(_false_trains(noisy, _NOISY_TRAINS_PER_YEAR, days, rng), _KINDS_IN_TRAINS),
            logged(
                _steady(noisy, rng.uniform(*_NOISY_PER_DAY, len(noisy)), days, rng),
                _KINDS_IN_TRAINS,
            ),
        ]
    ).sort("occurred_at", "feeder", "kind", "duration_s")
    key = pl.col("occurred_at", "feeder", "kind")
    return log.filter(pl.any_horizontal(key.ne_missing(key.shift())))


def spelled(fleet: SimulatedFleet, log: pl.DataFrame) -> pl.DataFrame:
    """Rows of `alarm_table` as the input table holds them."""
    return log.select(
        fleet.ids(log["feeder"].to_numpy()),
        "occurred_at",
        _KINDS.gather(log["kind"]).alias("kind"),
        "duration_s",
    )


def _bursts(
    feeder: Ints,
    begins: Floats | Ints,
    ends: Floats,
    per_day: Floats,
    rng: np.random.Generator,
) -> Alarms:
    counts = rng.poisson(per_day * (ends - begins))
    return feeder.repeat(counts), rng.uniform(begins.repeat(counts), ends.repeat(counts))


def _false_trains(feeders: Ints, per_year: float, days: range, rng: np.random.Generator) -> Alarms:
    count = rng.poisson(per_year * len(feeders) * len(days) / YEAR)
    begins = rng.uniform(days.start, days.stop, count)
    ends = begins + rng.exponential(STAGE_DAYS[0], count)
    per_day = rng.uniform(ALARMS_PER_DAY[0], ALARMS_PER_DAY[1], count)
    return _bursts(rng.choice(feeders, count), begins, ends, per_day, rng)


def _strays(
    fleet: SimulatedFleet, mechanisms: Mechanisms, days: range, rng: np.random.Generator
) -> Alarms:
    per_day = rng.gamma(4, mechanisms.stray_alarms_per_year / YEAR / 4, len(fleet))
    return _steady(np.arange(len(fleet)), per_day, days, rng)


def _steady(feeders: Ints, per_day: Floats, days: range, rng: np.random.Generator) -> Alarms:
    always = np.ones(len(feeders))
    return _bursts(feeders, always * days.start, always * days.stop, per_day, rng)


def _storm(fleet: SimulatedFleet, count: int, days: range) -> Alarms:
    """A chattering relay on one feeder at the end of the records. It carries no risk."""
    span = max(_STORM_DAYS, (count + 1) / 86400)  # at most one alarm a second
    feeder = np.argmax(fleet.in_service(days.start) & fleet.in_service(days.stop))
    return np.full(count, feeder), np.linspace(days.stop - span, days.stop, count, endpoint=False)
