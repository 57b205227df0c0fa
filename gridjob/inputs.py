"""The input tables: one description for importing, reading and building states."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["text", "number", "time"]


@dataclass(frozen=True)
class InputTable:
    name: str  # in schema grid
    file: str  # without its ending
    owner: str  # the column that says whose row it is
    clock: str | None  # the column that holds the event time
    columns: Mapping[str, ColumnType]  # those gridjob knows; any others are the user's own

    @property
    def required(self) -> tuple[str, ...]:
        return (self.owner, self.clock) if self.clock else (self.owner,)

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

FEEDS = (FAULT, ALARM, GRID_STATE, WEATHER, MAINTENANCE)
TABLES = (FEEDER, *FEEDS)
