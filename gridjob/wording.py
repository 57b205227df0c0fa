"""Numbers, dates and lists as a reader sees them, in commands, reports and messages alike."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import TypeVar
from zoneinfo import ZoneInfo

Cell = TypeVar("Cell")

UNKNOWN = "\N{EN DASH}"
# A smaller change in a probability would show as 0.0 points.
LEAST_CHANGE = 0.0005


def chance(probability: float | None) -> str:
    """Never 0% or 100%, which no forecast is."""
    if probability is None:
        return UNKNOWN
    if probability < 0.00005:
        return "<0.01%"
    if probability > 0.999:
        return ">99.9%"
    return f"{probability:.2%}" if probability < 0.00995 else f"{probability:.1%}"


def rate(part: float | None) -> str:
    """An observed share, which unlike a chance can be 0 or 1."""
    return share(part) if part in (0, 1) else chance(part)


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


def price(value: float | None) -> str:
    """A sum that is set, not estimated. To three digits, it could seem to exceed its budget."""
    return amount(value) if value is None or value < 100 else whole(value)


def rough(value: float) -> str:
    """Two significant digits, but never coarser than whole numbers."""
    return f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"


def points(change: float) -> str:
    if abs(change) < LEAST_CHANGE:
        return "0.0"
    return f"{'▲' if change > 0 else '▼'} {100 * abs(change):.1f}"


def times(ratio: float) -> str:
    return f"{ratio:,.{1 if ratio >= 10 else 2}f}\N{MULTIPLICATION SIGN}"


def whole(number: float | None) -> str:
    return UNKNOWN if number is None else f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int) -> str:
    """The first few, with dots if there are more. Text is quoted."""
    first = [repr(item) for item in islice(items, most + 1)]
    return ", ".join([*first[:most], "..."] if len(first) > most else first)


def and_more(items: Sequence[str], most: int) -> list[str]:
    """The first few, and then how many are left out."""
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else list(items)


def tagged(title: str, tags: Iterable[str]) -> str:
    """With each caution in brackets, as in "Outlook (simulated) (stale)"."""
    return " ".join([title, *(f"({tag})" for tag in tags)])


def filled(rows: Iterable[Mapping[str, Cell]]) -> list[dict[str, Cell]]:
    """A table's rows, without the columns that are empty throughout."""
    rows = list(rows)
    known = {name for row in rows for name, cell in row.items() if cell not in (None, "", UNKNOWN)}
    return [{name: cell for name, cell in row.items() if name in known} for row in rows]


def period(days: int) -> str:
    if days >= 365:
        return "a year" if days < 383 else f"{days / 365:.2g} years"
    return "a day" if days == 1 else f"{days} days"


def timestamp(moment: datetime, zone: ZoneInfo) -> str:
    """For logs and terminals: in the form that options take. Midnight goes unsaid."""
    text = moment.astimezone(zone).isoformat(" ", "minutes")
    return text[:10] if text[11:16] == "00:00" else text


def day(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y}"


def day_and_time(moment: datetime, zone: ZoneInfo) -> str:
    """Midnight goes unsaid."""
    return f"{day(moment, zone)}, {moment.astimezone(zone):%H:%M}".removesuffix(", 00:00")


def sentence(words: str) -> str:
    """With a capital. Unlike str.capitalize, it leaves units and names as they are."""
    return words[:1].upper() + words[1:]


def printable(text: str) -> str:
    """With a space for each control character, so that users' text cannot steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)
