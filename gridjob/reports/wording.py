"""Numbers, dates and codes as a reader sees them. The page's scripts format none of their own."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from gridjob.settings.planning import OTHER_CAUSES

FEEDS = {
    "fault": "Faults",
    "alarm_event": "Alarms",
    "grid_state": "Load readings",
    "weather": "Weather",
    "maintenance": "Maintenance",
}
MODELS = {
    "published": "This forecast",
    "history": "Worst-feeder list (fault history)",
    "boosted": "Boosted trees",
    "occ": "One-class classifier",
    "gmm": "Gaussian mixtures",
}
_FLAGS = {
    "novel": "unlike any seen",
    "stale_readings": "no recent readings",
    "stale_faults": "fault feed silent",
    "stale_alarms": "alarm feed silent",
    "stale_grid_states": "load feed silent",
    "stale_weather": "weather feed silent",
    "stale_maintenance": "maintenance feed silent",
    "fallback": "history only",
    "failed_check": "models failed their check",
    "no_faults": "no faults on record",
}
_SEGMENTS = {
    "last_12_months": "The last 12 months",
    "live": "Forecasts published at the time",
    "backfilled": "Forecasts replayed afterwards",
    "without_major_events": "Leaving out major event days",
}
DRIVERS = {
    "data": "new data",
    "model": "a new model",
    "data or model": "new data or a new model",
    "settings": "changed settings",
}
LOSSES = {
    "expected_faults": "expected faults",
    "expected_customer_minutes": "expected customer-minutes",
    "expected_cost": "expected cost",
}
UNKNOWN = "\N{EN DASH}"
# A smaller change in a probability would show as 0.0 points.
LEAST_CHANGE = 0.0005


def chance(probability: float) -> str:
    """Never 0% or 100%, which no forecast is."""
    if probability < 0.00005:
        return "<0.01%"
    if probability > 0.999:
        return ">99.9%"
    return f"{probability:.2%}" if probability < 0.00995 else f"{probability:.1%}"


def rate(part: float | None) -> str:
    """An observed share, which unlike a chance can be 0 or 1."""
    return share(part) if part is None or part in (0, 1) else chance(part)


def share(part: float | None) -> str:
    if part is None:
        return UNKNOWN
    if 0 < part < 0.0005:
        return "<0.1%"
    return f"{part:.1%}" if 0 < part < 0.0295 else f"{part:.0%}"


def amount(value: float | None) -> str:
    """To three digits at most: more would claim a precision that no estimate here has."""
    if value is None:
        return UNKNOWN
    rounded = float(f"{value:.3g}")
    if value == 0 or abs(rounded) >= 100:
        return f"{rounded:,.0f}"
    if 0 < value < 0.0005:
        return "<0.001"
    return f"{value:.{1 if abs(rounded) >= 10 else 2 if abs(rounded) >= 0.0995 else 3}f}"


def points(change: float) -> str:
    if abs(change) < LEAST_CHANGE:
        return "0.0"
    return f"{'▲' if change > 0 else '▼'} {100 * abs(change):.1f}"


def likely(row: Any) -> str:
    """The range that holds the number of faults at least nine times in ten."""
    low, high = row.faults_low, row.faults_high
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def times(ratio: float) -> str:
    return f"{ratio:,.{1 if ratio >= 10 else 2}f}\N{MULTIPLICATION SIGN}"


def whole(number: float | None) -> str:
    return UNKNOWN if number is None else f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def day(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y}"


def day_and_time(moment: datetime, zone: ZoneInfo) -> str:
    """Midnight goes unsaid."""
    return f"{day(moment, zone)}, {moment.astimezone(zone):%H:%M}".removesuffix(", 00:00")


def settings_change(row: Any, zone: ZoneInfo) -> str:
    """For a row of the view settings_change."""
    effect = "The track record carries on."
    if not row.same_record:
        effect = "Other faults count from then on, so forecasts before and after are judged apart."
    return f"Settings changed on {day(row.as_of, zone)}: {', '.join(row.changed)}. {effect}"


def cause_group(name: str) -> str:
    return "other or unknown" if name == OTHER_CAUSES else name


def flag(code: str) -> str:
    return _FLAGS.get(code, code.replace("_", " "))


def sentence(words: str) -> str:
    """With a capital. Unlike str.capitalize, it leaves units and names as they are."""
    return words[:1].upper() + words[1:]


def segment(code: str) -> str:
    column, _, value = code.partition("=")
    return _SEGMENTS.get(code, f"{column.replace('_', ' ').capitalize()} {value}")
