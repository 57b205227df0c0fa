"""What a feature measures, and what it means to a planner."""

from typing import Literal, NamedTuple

import polars as pl

from gridjob.inputs import (
    ALARM,
    FEEDER,
    GRID_STATE,
    INSPECTION,
)
from gridjob.states.columns import as_labels, numbered
from gridjob.units import name_and_unit

Measure = Literal[
    "number",  # a feeder's own column
    "years",  # since a date in a feeder's own column
    "category",  # a place in `levels`, or -1; of a reading, the latest
    "day_of_year",
    "rate",  # log of the feeder's days with events over the fleet's, halving in weight every `days`
    "peers",  # the same for the other feeders that share its `column`
    "surge",  # log of the alarms since the feeder's last fault over its own usual, decayed likewise
    "since",  # days since the last row, at most `days`
    "count",  # rows in the last `days`
    "mean",  # of `column` over the last `days`
    "max",
    # These three are of the standing result among inspections of the kind `value`.
    "result",  # its `column`
    "grade",  # 1 if its `column` holds the one of `levels`, else 0
    "defect",  # 1 for a defect, halving every `days` if those are given; else 0
]


class Feature(NamedTuple):
    name: str  # users' columns are quoted in it, so no two can collide
    label: str
    unit: str
    group: str
    table: str
    measure: Measure
    days: int = 0
    column: str | None = None
    value: str | None = None  # only rows whose `column` holds this
    levels: tuple[str, ...] = ()
    lag: int = 0  # rows count only once they are this many days old, and `days` count from then

    @property
    def worded(self) -> tuple[str, str]:
        """Its label and unit, with a unit in the user's header moved to where it belongs."""
        if self.column is None:
            return self.label, self.unit
        name, unit = name_and_unit(self.column)
        if self.measure not in ("number", "mean", "max", "result"):
            return self.label.replace("_", " "), self.unit
        return self.label.replace(self.column, name, 1), self.unit or unit

    @property
    def is_lasting(self) -> bool:
        """Whether it says as much about next year as about next week."""
        stands = self.table == INSPECTION.name and not self.days
        return self.is_of_asset or stands or self.days >= 180

    @property
    def is_of_asset(self) -> bool:
        """Whether it says what the feeder is or carries, rather than what happened to it."""
        return self.table in (FEEDER.name, GRID_STATE.name)

    @property
    def is_findable(self) -> bool:
        """Whether it is a sign of a defect that a crew could find."""
        return self.is_of_alarm_train or self.table == INSPECTION.name

    @property
    def is_of_alarm_train(self) -> bool:
        is_own = self.measure in ("rate", "surge", "count")
        return self.table == ALARM.name and is_own and not self.is_lasting

    @property
    def is_of_history(self) -> bool:
        """Whether it sums up the faults, alarms or upkeep of parts that a renewal may replace."""
        is_own = self.measure in ("rate", "count")
        return is_own and not self.is_of_alarm_train

    @property
    def is_fleet_wide(self) -> bool:
        """Whether most feeders share it at any one time."""
        return self.group in ("season", "weather")


ON_RECORD = "time on record"  # the label of service dates that are no ages
LOG_START_DAYS = 92  # a service date so near to the first fault only marks the start of the log


def spelled_levels(feature: Feature, feeders: pl.DataFrame) -> list[str]:
    """A category's levels, in the letter case of the user's register."""
    if feature.table != FEEDER.name or feeders.schema.get(str(feature.column)) != pl.String:
        return list(feature.levels)
    own, _ = numbered(feeders[str(feature.column)])
    spelled = dict(zip(as_labels(pl.Series(own)), map(str.strip, own), strict=True))
    return [spelled.get(level, level) for level in feature.levels]
