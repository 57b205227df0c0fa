"""Each input, described once. Settings, tables, reading, features, flags and words follow from it.

docs/architecture.md says how to add one.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Literal, NamedTuple

ColumnType = Literal["text", "number", "time"]

# Readings are summed up over these windows, in days, before they leave the database.
READING_WINDOWS = (7, 28)


@dataclass(frozen=True, kw_only=True)
class InputTable:
    name: str  # in schema grid
    file: str  # without its ending
    owner: str = "feeder_id"  # the column that says whose row it is
    clock: str | None = None  # the column that holds the event time
    details: Mapping[str, ColumnType] = field(default_factory=dict, hash=False)  # other columns
    subject: str | None = None  # a further column without which a row means nothing

    @cached_property
    def columns(self) -> Mapping[str, ColumnType]:
        """Those that gridjob knows. Any others are the user's own."""
        if self.clock is None:
            return {self.owner: "text", **self.details}
        return {self.owner: "text", self.clock: "time", **self.details, "recorded_at": "time"}

    @property
    def is_by_area(self) -> bool:
        """Whether many feeders share each row."""
        return self.owner != "feeder_id"

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name in (self.owner, self.clock, self.subject) if name)

    @property
    def identity(self) -> tuple[str, ...]:
        """The columns that make two rows the same row."""
        return (*self.required, "kind") if "kind" in self.columns else self.required

    def identity_among(self, columns: Collection[str]) -> list[str]:
        """A file may lack the kind."""
        return [name for name in self.identity if name in columns]


class Events(NamedTuple):
    """The features of a feed of events. All numbers are days."""

    noun: str  # for one row; an s makes its plural
    rates: tuple[int, ...]  # half-lives of the feeder's own rate,
    rates_of_kinds: tuple[int, ...] = ()  # of that for each common value of a text column,
    rates_of_peers: tuple[int, ...] = ()  # and of that on neighbouring feeders
    surges: tuple[int, ...] = ()  # half-lives of the excess since the feeder's last fault
    surges_of_kinds: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()
    since: tuple[str, int] | None = None  # "time since" what, and its upper limit
    mean: int = 365  # the window for each column of numbers


@dataclass(frozen=True, kw_only=True)
class Feed(InputTable):
    """Rows that keep arriving: events, or else readings."""

    clock: str
    events: Events | None = None
    lookback: timedelta  # how far back a state reads, so that its cost has a bound
    fewest_silent_days: int = 3  # no shorter silence counts as a failure of the feed
    is_planned_ahead: bool = False  # so rows dated in the future are no mistake
    title: str  # in the report
    word: str  # as in "alarm feed failed"
    group: str  # of its features
    when_silent: str  # what its flag means
    known_as: str  # a pattern for the names that utilities give it

    @property
    def period_end(self) -> str | None:
        """Of readings and forecasts, the time that ends the period which a row describes."""
        return None if self.events else self.subject or self.clock

    @property
    def flag(self) -> str:
        return f"stale_{self.file}"


FEEDER = InputTable(
    name="feeder",
    file="feeders",
    details={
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
FAULT = Feed(
    name="fault",
    file="faults",
    clock="occurred_at",
    details={"restored_at": "time", "cause": "text", "customers_out": "number", "event_id": "text"},
    events=Events(
        "fault",
        rates=(7, 30, 180, 730),
        rates_of_kinds=(730,),
        rates_of_peers=(30, 730),
        counts=(30, 90, 365),
        since=("a fault", 120),
    ),
    lookback=timedelta(days=365 * 1000),  # faults are few and say the most, so all are read
    title="Faults",
    word="fault",
    group="fault history",
    when_silent="The fault feed is silent or incomplete, so recent faults are unknown.",
    known_as="outage|fault|interrup|incident|trouble|guast|storung|coupure|averia",
)
ALARM = Feed(
    name="alarm_event",
    file="alarms",
    clock="occurred_at",
    details={"kind": "text", "duration_s": "number"},
    events=Events(
        "alarm",
        rates=(14, 180),
        rates_of_kinds=(180,),
        rates_of_peers=(14,),
        surges=(1, 3, 9),
        surges_of_kinds=(3,),
        counts=(3, 7, 14, 30),
        mean=30,
    ),
    lookback=timedelta(days=365),
    title="Alarms",
    word="alarm",
    group="alarms",
    when_silent="The alarm feed is silent or runs far too high, so alarms are left out.",
    known_as=r"alarm|allarm|\bsoe\b|momentar",
)
GRID_STATE = Feed(
    name="grid_state",
    file="grid_states",
    clock="observed_at",
    lookback=timedelta(days=READING_WINDOWS[-1]),
    title="Load readings",
    word="load",
    group="load",
    when_silent="The feed of readings is silent, so load is left out.",
    known_as=r"\bloads?\b|reading|measure|\bstates?\b|scada|telemetr",
)
WEATHER = Feed(
    name="weather",
    file="weather",
    owner="weather_area",
    clock="observed_at",
    lookback=timedelta(days=READING_WINDOWS[-1]),
    title="Weather",
    word="weather",
    group="weather",
    when_silent="The weather feed is silent, so weather is left out.",
    known_as="weather|meteo|wetter",
)
WEATHER_FORECAST = Feed(
    name="weather_forecast",
    file="weather_forecasts",
    owner="weather_area",
    clock="issued_at",
    details={"valid_at": "time"},
    subject="valid_at",
    lookback=timedelta(days=7),
    title="Weather forecasts",
    word="weather forecast",
    group="weather",
    when_silent="Weather forecasts have stopped coming, so the season's usual weather is assumed.",
    known_as=r"forecast|fcst|previsi|vorhersage|prognos|pronostic|\bnwp\b",
)
MAINTENANCE = Feed(
    name="maintenance",
    file="maintenance",
    clock="performed_at",
    details={"kind": "text", "renewed_share": "number"},
    events=Events(
        "maintenance job",
        rates=(14, 90, 365, 730),
        rates_of_kinds=(30, 365, 730),
        rates_of_peers=(180, 730),
        counts=(90, 180),
        since=("maintenance", 1000),
    ),
    lookback=timedelta(days=3 * 365),
    fewest_silent_days=28,  # planned work pauses for holidays
    is_planned_ahead=True,
    title="Maintenance",
    word="maintenance",
    group="maintenance",
    when_silent="The maintenance feed is silent, so recent work is unknown.",
    known_as=r"maint|manuten|wartung|work ?order|trim|\bjobs?\b|\bplanned",
)
MOMENTARY_SECONDS = 300  # IEEE 1366: an interruption of up to this long is not sustained
# An outage log is split into these, and rows that are no faults get a kind. It is part of their
# identity, so it does not follow the cause, which may be corrected.
OUTAGE_TABLES = (FAULT, ALARM, MAINTENANCE)
OUTAGE_KINDS = {ALARM.name: "momentary", MAINTENANCE.name: "planned"}
# Not a feed: inspections come in campaigns, so their silence is no failure.
INSPECTION = InputTable(
    name="inspection",
    file="inspections",
    clock="inspected_at",
    details={"kind": "text", "outcome": "text"},
)
OUTCOMES = CLEAR, DEFECT, REPAIRED = "clear", "defect", "repaired"
# The sheet for crews. Import knows it by its headers, and reads only the crews' columns.
SHEET_CREW_COLUMNS = ("feeder_id", "inspected_at", "kind", "outcome", "notes")
SHEET_LIST_COLUMNS = ("rank", "action")  # enough to know it by
SHEET_KIND = "patrol"

# Both ends are included. Some registers count longitudes from 0 to 360.
RANGES = {"latitude": (-90, 90), "longitude": (-180, 360), "renewed_share": (0, 1)}

# The feeder columns that asset changes cannot touch: they are its identity, or dates already.
UNDATED = ("feeder_id", "name", "in_service_from", "in_service_to")
# Until changed_at, the feeder's column `attribute` held old_value.
ASSET_CHANGE = InputTable(
    name="asset_change",
    file="asset_changes",
    clock="changed_at",
    details={"attribute": "text", "old_value": "text"},
    subject="attribute",
)
# At changed_at, the feeder took over this share of its predecessor: a rename, split or merge.
SUCCESSION = InputTable(
    name="succession",
    file="successions",
    clock="changed_at",
    details={"predecessor_id": "text", "share": "number"},
    subject="predecessor_id",
)

FEEDS = (FAULT, ALARM, GRID_STATE, WEATHER, MAINTENANCE)
EVENTS = tuple(feed for feed in FEEDS if feed.events)
READINGS = tuple(feed for feed in FEEDS if not feed.events)
# Forecasts give no features, but their health is watched like the others'.
ALL_FEEDS = (*FEEDS, WEATHER_FORECAST)
WEATHER_FEEDS = (WEATHER, WEATHER_FORECAST)
FEED_NAMED = {feed.name: feed for feed in ALL_FEEDS}
TABLES = (FEEDER, *FEEDS)
ALL_TABLES = (*TABLES, WEATHER_FORECAST, INSPECTION, ASSET_CHANGE, SUCCESSION)
