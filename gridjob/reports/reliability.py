"""The reliability indices in words, for the command and the report alike."""

from typing import Any
from zoneinfo import ZoneInfo

from gridjob.reports.outlook import area_name
from gridjob.store.reliability import Indices
from gridjob.wording import amount, counted, day, filled, share, whole

MEANING = (
    "SAIFI is interruptions per customer, SAIDI minutes without supply per customer, CAIDI minutes "
    "per interruption, and MAIFI momentary interruptions per customer. They follow IEEE 1366 and "
    "count every unplanned interruption. Major events are included unless a heading says otherwise."
)
Table = list[dict[str, str]]


def tables(indices: Indices) -> dict[str, Table]:
    """By title, the years first. Empty tables and columns are left out."""
    years = [
        {"Year": _year(row), **_cells(row), "Major event days": whole(row.n_major_event_days)}
        for row in indices.years
    ]
    districts = [
        {"District": _marked(area_name(row.name or ""), row), **_cells(row)}
        for row in indices.districts
    ]
    feeders = [{"Feeder": _marked(row.name, row), **_cells(row)} for row in indices.feeders]
    is_sized = any(row.customers for row in indices.districts)
    found = {
        "By year": years,
        f"By district in {indices.year}": districts if len(districts) > 1 and is_sized else [],
        f"The worst-served feeders in {indices.year}, ranked without major events": feeders,
    }
    return {title: filled(rows) for title, rows in found.items() if rows}


def notes(indices: Indices) -> list[str]:
    """Why figures are missing or incomplete."""
    rows = indices.years
    shown = [*rows, *indices.districts, *indices.feeders]
    said = {
        "A partial year is still under way, or the fault records cover only part of it. Its "
        "figures are not scaled up.": any(row.is_partial for row in shown),
        "SAIFI and SAIDI are unknown where a feeder has no count in the column customers.": any(
            row.customers is None for row in rows
        ),
        f"{counted(sum(row.n_incomplete for row in rows), 'interruption')} had no count of "
        "customers or no usable end. A figure marked ≥ leaves out what is unknown.": any(
            row.n_incomplete for row in rows
        ),
        "Where few days have outages of known size and length, only declared days are major "
        "event days.": any(
            row.major_event_threshold is None and (row.customers or not row.customer_minutes)
            for row in rows
        ),
        "MAIFI is unknown: momentary interruptions are not recorded with their customers.": all(
            row.maifi is None and row.customers for row in rows
        ),
    }
    return [note for note, applies in said.items() if applies]


def forecast(indices: Indices, zone: ZoneInfo) -> str | None:
    """The forecast's SAIDI beside past years' for the same causes, both with major events."""
    if (coming := indices.forecast) is None:
        return None
    days, since = coming.horizon_days, day(coming.as_of, zone)
    said = f"Forecast SAIDI is {amount(coming.expected_saidi * 365 / days)} minutes a year"
    if days in (365, 366):
        said += f" from {since}."
    else:
        said += f", at the rate of the {counted(days, 'day')} from {since}. Other seasons differ."
    said += " It includes major events, and leaves out the causes that forecasts exclude."
    past = [
        f"{amount(row.saidi_of_forecast_causes)} in {row.year}"
        for row in indices.years
        if not row.is_partial and row.saidi_of_forecast_causes is not None
    ]
    if not past:
        return f"{said} No whole past year has a SAIDI to compare it with."
    return f"{said} Counted the same way, SAIDI was {', '.join(past[-5:])}."


def _year(row: Any) -> str:
    return f"{row.year} (partial, {share(row.known_share)})" if row.is_partial else str(row.year)


def _marked(name: str, row: Any) -> str:
    return f"{name} (partial)" if row.is_partial else name


def _cells(row: Any) -> dict[str, str]:
    def index(value: float | None, known: float) -> str:
        is_bounded = value is None and row.customers and known
        return f"≥{amount(known / row.customers)}" if is_bounded else amount(value)

    return {
        "Interruptions": whole(row.n_interruptions),
        "SAIFI": index(row.saifi, row.customers_interrupted),
        "SAIDI": index(row.saidi, row.customer_minutes),
        "CAIDI": amount(row.caidi),
        "MAIFI": amount(row.maifi),
        "SAIFI without major events": index(row.ordinary_saifi, row.ordinary_customers_interrupted),
        "SAIDI without major events": index(row.ordinary_saidi, row.ordinary_customer_minutes),
    }
