"""The daily outlook in words, for the command and the report alike."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

from gridjob.reports.labels import likely
from gridjob.slots import day_start
from gridjob.wording import amount


def day_name(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def span(rows: Sequence[Any]) -> str:
    first, last = min(row.day for row in rows), max(row.day for row in rows)
    return day_name(first) if first == last else f"{day_name(first)} to {day_name(last)}"


def ends_at(rows: Sequence[Any], zone: ZoneInfo) -> datetime:
    return day_start(max(row.day for row in rows) + timedelta(days=1), zone)


def area_name(district: str | None) -> str:
    return "The whole grid" if district is None else district or "No district"


def by_area(rows: Sequence[Any]) -> list[list[Any]]:
    """Each area's days: the grid, then districts with a bad day, then by expected faults."""
    areas = [list(days) for _, days in groupby(rows, lambda row: row.district)]
    return sorted(
        areas,
        key=lambda days: (
            days[0].district is not None,
            not any(row.is_bad_day for row in days),
            -sum(row.expected_faults for row in days),
        ),
    )


def bad_days(rows: Sequence[Any]) -> list[Any]:
    """One row for each bad day: the grid's if it is bad, else that of the worst district."""
    bad = sorted(
        (row for row in rows if row.is_bad_day),
        key=lambda row: (row.district is None, row.expected_faults - row.usual_faults),
    )
    return sorted({row.day: row for row in bad}.values(), key=lambda row: row.day)


def warning(row: Any) -> str:
    return (
        f"{day_name(row.day)}: {amount(row.expected_faults)} faults expected "
        f"{'in the whole grid' if row.district is None else f'in {area_name(row.district)}'}, "
        f"likely {likely(row)}. Usual is {amount(row.usual_faults)}."
    )


def weather_note(rows: Sequence[Any]) -> str | None:
    """For one area's days."""
    without = [day_name(row.day) for row in rows if not row.has_weather_forecast]
    if len(without) == len(rows):
        return "No weather forecast was used, so this cannot say which day will be bad."
    return f"No weather forecast was used for {', '.join(without)}." if without else None
