"""The views' codes and rows in a planner's words, for the commands and the report alike."""

from typing import Any
from zoneinfo import ZoneInfo

from gridjob import inputs, wording
from gridjob.members import MEMBERS

FEEDS = {feed.name: feed.title for feed in inputs.ALL_FEEDS}
MODELS = {"published": "This forecast", **MEMBERS}
_FLAGS = {
    "novel": "unlike any seen",
    "stale_readings": "no recent readings",
    **{feed.flag: f"{feed.word} feed failed" for feed in inputs.ALL_FEEDS},
    "fallback": "history only",
    "failed_check": "models failed their check",
    "no_faults": "no faults on record",
}
_SEGMENTS = {
    "last_12_months": "The last 12 months",
    "live": "Forecasts published at the time",
    "backfilled": "Forecasts replayed afterwards",
    "without_major_events": "Leaving out major event days",
    "without_work": "Forecasts that no work followed",
}
DRIVERS = {
    "data": "new data",
    "model": "a new model",
    "data or model": "new data or a new model",
    "settings": "changed settings",
}
MEASURES = {
    "probability": "probability",
    "expected_faults": "expected faults",
    "expected_customer_minutes": "expected customer-minutes",
    "expected_cost": "expected cost",
}


def settings_change(row: Any, zone: ZoneInfo) -> str:
    """For a row of the view settings_change."""
    effect = "The track record carries on."
    if not row.same_record:
        effect = "Other faults count from then on, so forecasts before and after are judged apart."
    return f"Settings changed on {wording.day(row.as_of, zone)}: {', '.join(row.changed)}. {effect}"


def flag(code: str) -> str:
    return _FLAGS.get(code, code.replace("_", " "))


def segment(code: str) -> str:
    column, _, value = code.partition("=")
    return _SEGMENTS.get(code, f"{column.replace('_', ' ').capitalize()} {value}")


def likely(row: Any) -> str:
    """The range that holds the number of faults at least nine times in ten."""
    low, high = row.faults_low, row.faults_high
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
