"""The reliability indices of past years, which are renewed with the copies of the inputs."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from gridjob.store.database import Connection
from gridjob.store.definitions import View, key, required, table

INDEX = table(
    "reliability_index",
    key("year", sa.Integer),
    key("scope", sa.Text),
    key("name", sa.Text),  # empty for the grid, and for the feeders that name no district
    key("with_major_events", sa.Boolean),
    *(sa.Column(name, sa.Double) for name in ("saifi", "saidi", "caidi", "maifi", "customers")),
    required("n_interruptions", sa.Integer),
    required("n_incomplete", sa.Integer),
    required("customers_interrupted", sa.Double),
    required("customer_minutes", sa.Double),
    sa.Column("saidi_of_forecast_causes", sa.Double),
    required("known_share", sa.Double),
    required("is_partial", sa.Boolean),
    required("n_major_event_days", sa.Integer),
    sa.Column("major_event_threshold", sa.Double),
)
_COLUMNS = ", ".join(INDEX.c.keys()).replace("name", "nullif(name, '') AS name")

VIEWS = (
    View(
        "reliability_index",
        "IEEE 1366's indices of all unplanned interruptions, as of the latest run or import. One "
        "row per year, scope and treatment of major event days. An unknown index is null.",
        f"SELECT {_COLUMNS} FROM gridjob_store.reliability_index",
        {
            "year": "The local calendar year in which the interruptions began.",
            "scope": "grid, district or feeder.",
            "name": "The district, or the feeder's id. Null for the grid, and for the feeders "
            "that name no district.",
            "with_major_events": "False if major event days are left out.",
            "saifi": "Interruptions of over five minutes, per customer served.",
            "saidi": "Their minutes, per customer served.",
            "caidi": "Their minutes, per customer interrupted.",
            "maifi": "Interruptions of five minutes or less, per customer served.",
            "customers": "Customers served at the year's end. Null if a feeder has no count.",
            "n_interruptions": "How many lasted over five minutes, or an unknown time.",
            "n_incomplete": "How many of those lack customers_out or a usable restored_at.",
            "customers_interrupted": "The sum over those that give customers_out.",
            "customer_minutes": "The sum over those that are complete.",
            "saidi_of_forecast_causes": "SAIDI without the causes that forecasts exclude.",
            "known_share": "The part of the year that the fault feed covers, for the scope's "
            "least covered feeder. Indices are not scaled up for the rest.",
            "is_partial": "True if the year has not ended, or known_share is under 0.98.",
            "n_major_event_days": "The grid's major event days in the year, found or declared.",
            "major_event_threshold": "The daily SAIDI that a major event day exceeds. Null if "
            "the records give none.",
        },
    ),
)


class Indices(NamedTuple):
    """Rows of reliability_index with major event days. Each has ordinary_… for those without."""

    years: list[Any]  # of the grid, or of the chosen district
    year: int | None  # of the districts and feeders
    districts: list[Any]
    feeders: list[Any]  # the worst served
    forecast: Any  # the newest slot's longest horizon in grid_risk, if it has a SAIDI


_BOTH = """
    SELECT a.*, b.saifi AS ordinary_saifi, b.saidi AS ordinary_saidi, b.caidi AS ordinary_caidi,
           b.customer_minutes AS ordinary_customer_minutes,
           b.customers_interrupted AS ordinary_customers_interrupted
    FROM gridjob.reliability_index a JOIN gridjob.reliability_index b
      ON (a.year, a.scope, coalesce(a.name, '')) = (b.year, b.scope, coalesce(b.name, ''))
    WHERE a.with_major_events AND NOT b.with_major_events AND a.scope = %(scope)s
      AND (%(year)s::int IS NULL OR a.year = %(year)s)
"""
_WORST_FIRST = """
    ORDER BY b.customer_minutes / a.customers DESC NULLS LAST,
             b.customers_interrupted / a.customers DESC NULLS LAST, a.name
"""


def read_indices(
    connection: Connection, limit: int, year: int | None = None, district: str | None = None
) -> Indices:
    """With no `year`, the latest whole one, or else the latest."""

    def rows(scope: str, year: int | None, rest: str) -> list[Any]:
        keys = {"scope": scope, "year": year, "district": district, "limit": limit}
        return connection.execute(_BOTH + rest, keys).fetchall()

    scope = "grid" if district is None else "district"
    years = rows(scope, None, "AND a.name IS NOT DISTINCT FROM %(district)s ORDER BY a.year")
    if year is None and years:
        year = max(years, key=lambda row: (not row.is_partial, row.year)).year
    feeders = f"""
        AND a.customers > 0 AND b.customers_interrupted > 0 AND (%(district)s::text IS NULL
            OR a.name IN (SELECT feeder_id FROM gridjob.feeder WHERE district = %(district)s))
        {_WORST_FIRST} LIMIT %(limit)s
    """
    if district is not None:
        return Indices(years, year, [], rows("feeder", year, feeders), None)
    forecast = connection.execute("""
        SELECT as_of, horizon_days, expected_saidi FROM gridjob.grid_risk
        WHERE as_of = (SELECT as_of FROM gridjob.newest_slot) AND expected_saidi IS NOT NULL
        ORDER BY abs(horizon_days - 365) LIMIT 1
    """).fetchone()
    districts = rows("district", year, _WORST_FIRST)
    return Indices(years, year, districts, rows("feeder", year, feeders), forecast)
