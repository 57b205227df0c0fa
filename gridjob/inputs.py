"""The input tables: one description for importing, reading and building states."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

ColumnType = Literal["text", "number", "time"]


@dataclass(frozen=True)
class InputTable:
    name: str  # in schema grid
    file: str  # without its ending
    owner: str  # the column that says whose row it is
    clock: str | None  # the column that holds the event time
    columns: Mapping[str, ColumnType]  # those gridjob knows; any others are the user's own
    subject: str | None = None  # a further column without which a row means nothing

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name in (self.owner, self.clock, self.subject) if name)

    @property
    def identity(self) -> tuple[str, ...]:
        """The columns that make two rows the same row."""
        return (*self.required, "kind") if "kind" in self.columns else self.required


def _feed(name: str, file: str, owner: str, clock: str, **others: ColumnType) -> InputTable:
    columns: dict[str, ColumnType] = {owner: "text", clock: "time", **others, "recorded_at": "time"}
    return InputTable(name, file, owner, clock, columns)


FEEDER = InputTable(
    "feeder",
    "feeders",
    "feeder_id",
    None,
    {
        "feeder_id": "text",
        "name": "text",
        "substation": "text",
        "district": "text",
        "weather_area": "text",
        "latitude": "number",
        "longitude": "number",
        "length_km": "number",
        "customers": "number",
        "in_service_from": "time",
        "in_service_to": "time",
    },
)
FAULT = _feed(
    "fault",
    "faults",
    "feeder_id",
    "occurred_at",
    restored_at="time",
    cause="text",
    customers_out="number",
)
ALARM = _feed("alarm_event", "alarms", "feeder_id", "occurred_at", kind="text", duration_s="number")
GRID_STATE = _feed("grid_state", "grid_states", "feeder_id", "observed_at")
WEATHER = _feed("weather", "weather", "weather_area", "observed_at")
MAINTENANCE = _feed("maintenance", "maintenance", "feeder_id", "performed_at", kind="text")

# The feeder columns that asset changes cannot touch: they are its identity, or dates already.
UNDATED = ("feeder_id", "name", "in_service_from", "in_service_to")
# Until changed_at, the feeder's column `attribute` held old_value.
ASSET_CHANGE = replace(
    _feed(
        "asset_change",
        "asset_changes",
        "feeder_id",
        "changed_at",
        attribute="text",
        old_value="text",
    ),
    subject="attribute",
)
# At changed_at, the feeder took over this share of its predecessor: a rename, split or merge.
SUCCESSION = replace(
    _feed(
        "succession",
        "successions",
        "feeder_id",
        "changed_at",
        predecessor_id="text",
        share="number",
    ),
    subject="predecessor_id",
)

FEEDS = (FAULT, ALARM, GRID_STATE, WEATHER, MAINTENANCE)
READINGS = (GRID_STATE, WEATHER)
TABLES = (FEEDER, *FEEDS)
ALL_TABLES = (*TABLES, ASSET_CHANGE, SUCCESSION)
