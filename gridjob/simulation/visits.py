"""Crews' visits: what they find, and the alarms and faults that then never come.

The grid is drawn once, as if nobody came, and visits only take events away. So two ways of
choosing visits meet the same defects, the same weather and the same luck.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.simulation.alarms import spelled
from gridjob.simulation.days import YEAR, timestamps
from gridjob.simulation.faults import FaultEvents
from gridjob.simulation.fleet import SimulatedFleet
from gridjob.simulation.trains import Stages
from gridjob.simulation.truth import World

_PATROL_TIME, _TEST_TIME = 10 / 24, 14 / 24
_USUAL_DISCHARGE_PC = 200
_DISCHARGE_OF_DEFECT = 5  # times the feeder's usual reading


@dataclass(frozen=True)
class Unvisited:
    """The grid as it would be if nobody came. Both logs have a further column, `defect`."""

    world: World
    faults: pl.DataFrame
    alarms: pl.DataFrame  # not yet spelled
    findable: Mask  # for each stage; a defect that crews miss stays unseen until it worsens
    tests: pl.DataFrame  # feeder, day, and the reading if no defect is there

    def after(
        self, patrols: pl.DataFrame
    ) -> tuple[World, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """The world, faults, alarms and inspections, given each patrol's feeder and day."""
        stages = self.world.stages
        patrols = patrols.unique().with_columns(time=pl.col("day") + _PATROL_TIME)
        finds = _meetings(stages, patrols).filter(pl.lit(pl.Series(self.findable)).gather("entry"))
        finds = finds.sort("time").unique("defect", keep="first")
        # The last place serves the events that no defect caused, whose number is -1.
        mended = np.full(stages.defect.max(initial=-1) + 2, np.inf)
        mended[finds["defect"].to_numpy()] = finds["time"].to_numpy()

        def still_to_come(log: pl.DataFrame) -> pl.DataFrame:
            time = log["occurred_at"].dt.epoch("s").to_numpy() / 86400
            return log.filter(time < mended[log["defect"].to_numpy()]).drop("defect")

        faults = self.world.faults
        kept = faults.time < mended[faults.defect]
        world = replace(
            self.world,
            stages=stages.cut_short(mended[stages.defect]),
            faults=FaultEvents(
                faults.feeder[kept], faults.time[kept], faults.source[kept], faults.defect[kept]
            ),
        )
        inspections = _inspection_table(world, patrols, finds, self.tests)
        alarms = spelled(world.hazard.fleet, still_to_come(self.alarms))
        return world, still_to_come(self.faults), alarms, inspections


def _meetings(stages: Stages, visits: pl.DataFrame) -> pl.DataFrame:
    """Each visit beside each stage of a defect that is under way on its feeder."""
    entries = pl.DataFrame(
        {name: getattr(stages, name) for name in ("feeder", "defect", "begins", "ends")}
    )
    pairs = visits.join(entries.with_row_index("entry"), on="feeder")
    return pairs.filter(pl.col("time").is_between("begins", "ends", closed="left"))


def _inspection_table(
    world: World, patrols: pl.DataFrame, finds: pl.DataFrame, tests: pl.DataFrame
) -> pl.DataFrame:
    visit = pl.struct("feeder", "day")

    def among(rows: pl.DataFrame) -> pl.Expr:
        return visit.is_in(rows.select(visit).to_series().implode())

    patrols = patrols.with_columns(
        kind=pl.lit("patrol"),
        outcome=pl.when(among(finds)).then(pl.lit("repaired")).otherwise(pl.lit("clear")),
    )
    tests = tests.with_columns(time=pl.col("day") + _TEST_TIME, kind=pl.lit("discharge test"))
    multiple = pl.when(among(_meetings(world.stages, tests))).then(_DISCHARGE_OF_DEFECT)
    tests = tests.with_columns((pl.col("discharge_pc") * multiple.otherwise(1)).round())
    rows = pl.concat([patrols, tests], how="diagonal").sort("time", "feeder")
    return rows.select(
        world.hazard.fleet.ids(rows["feeder"].to_numpy()),
        timestamps(rows["time"].to_numpy()).alias("inspected_at"),
        "kind",
        "outcome",
        "discharge_pc",
    )


def visit_days(fleet: SimulatedFleet, feeder: Ints, day: Ints) -> pl.DataFrame:
    return pl.DataFrame({"feeder": feeder, "day": day}).filter(fleet.in_service(day, feeder))


def routine_visits(
    fleet: SimulatedFleet, per_year: float, days: range, rng: np.random.Generator
) -> pl.DataFrame:
    """Every feeder in turn, whatever its state."""
    cycle = max(1, round(YEAR / per_year)) if per_year else 1
    rounds = np.arange(days.start, days.stop if per_year else days.start, cycle)
    day = np.add.outer(rng.integers(0, cycle, len(fleet)), rounds)
    return visit_days(fleet, np.nonzero(day < days.stop)[0], day[day < days.stop])


def routine_tests(
    fleet: SimulatedFleet, per_year: float, days: range, rng: np.random.Generator
) -> pl.DataFrame:
    """Partial discharge shows a feeder's hidden frailty, with noise. A test mends nothing."""
    tests = routine_visits(fleet, per_year, days, rng)
    frailty: Floats = fleet.frailty[tests["feeder"].to_numpy()]
    reading = _USUAL_DISCHARGE_PC * frailty * rng.lognormal(0, 0.3, len(tests))
    return tests.with_columns(discharge_pc=reading)
