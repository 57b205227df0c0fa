"""Copies of the few inputs that result views join, since the inputs may live anywhere."""

from collections.abc import Callable
from datetime import datetime

import polars as pl
import sqlalchemy as sa
from psycopg import sql

from gridjob.inputs import (
    ALARM,
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    INSPECTION,
    MAINTENANCE,
    OUTAGE_KINDS,
    OUTCOMES,
    SUCCESSION,
)
from gridjob.settings import Settings
from gridjob.settings.plan_columns import plan_columns
from gridjob.states.columns import as_labels
from gridjob.states.faults import merged_faults
from gridjob.states.records import Records
from gridjob.states.visits import last_visits
from gridjob.store.database import Connection, lock
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.frames import read_frame, write_frame
from gridjob.store.inputs.digests import digest
from gridjob.store.inputs.records import read_feeders, read_rows
from gridjob.store.inputs.sources import InputReader, Rows, open_inputs
from gridjob.store.inputs.tables import SQL_TYPES
from gridjob.store.reliability import INDEX

# The caller brings it, as it needs numba and the store loads none.
IndicesOf = Callable[[Records, Settings], pl.DataFrame | None]

_COPIED = (FEEDER, ASSET_CHANGE, FAULT, MAINTENANCE, INSPECTION, SUCCESSION)

_DIGEST = table("copied_inputs", required("digest", sa.Text))
_FEEDERS = table(
    "feeder",
    *(
        sa.Column(name, SQL_TYPES[kind], primary_key=name == FEEDER.owner)
        for name, kind in FEEDER.columns.items()
        if name != "weather_area"
    ),
    sa.Column("last_maintenance_at", TIMESTAMPTZ),
)
_FAULTS = table(
    "counted_fault",
    key("feeder_id", sa.Text),
    key("occurred_at", TIMESTAMPTZ),
    sa.Column("restored_at", TIMESTAMPTZ),
    sa.Column("cause", sa.Text),
    sa.Column("customers_out", sa.Double),
    required("is_major", sa.Boolean),
    required("n_rows", sa.Integer),
    required("last_row_at", TIMESTAMPTZ),
    sa.Index("counted_fault_by_time", "occurred_at"),
)
_WORK = table(
    "maintenance",
    required("feeder_id", sa.Text),
    required("performed_at", TIMESTAMPTZ),
    sa.Column("kind", sa.Text),
    sa.Index("maintenance_copy_by_feeder", "feeder_id", "performed_at"),
)
_VISITS = table(
    "feeder_visit",
    key("feeder_id", sa.Text),
    required("last_visit_at", TIMESTAMPTZ),
    sa.Column("defect_found_at", TIMESTAMPTZ),
)
_OUTCOMES = table(
    "inspection",
    required("feeder_id", sa.Text),
    required("inspected_at", TIMESTAMPTZ),
    required("outcome", sa.Text),
)
# Only the columns that a plan reads, so that the planners' role sees no others.
PLAN_COLUMNS = table(
    "plan_column",
    key("feeder_id", sa.Text),
    key("name", sa.Text),
    sa.Column("label", sa.Text),
)

VIEWS = (
    View(
        "feeder",
        "One row per feeder that is or was in service, as of the latest run or import.",
        "SELECT * FROM gridjob_store.feeder",
        {
            "latitude": "In degrees.",
            "longitude": "In degrees.",
            "length_km": "The feeder's length.",
            "customers": "How many customers it serves.",
            "in_service_from": "When it entered service; null if before the records.",
            "in_service_to": "When it was retired; null if it is still in service.",
            "last_maintenance_at": "Its latest maintenance.",
        },
    ),
    View(
        "counted_fault",
        "One row per counted fault, as of the latest run or import. Close rows are merged.",
        "SELECT * FROM gridjob_store.counted_fault",
        {
            "occurred_at": "The time of the fault's first row.",
            "restored_at": "The latest restoration among its rows.",
            "cause": "The first cause given among its rows.",
            "customers_out": "The most customers out among its rows.",
            "is_major": "True if it began on a major event day.",
            "n_rows": "How many input rows were merged into it.",
            "last_row_at": "The time of the last of them.",
        },
    ),
    View(
        "maintenance",
        "One row per maintenance job done, as of the latest run or import.",
        "SELECT * FROM gridjob_store.maintenance",
        {"performed_at": "When it was done.", "kind": "What was done."},
    ),
)


def refresh_copies(
    connection: Connection, settings: Settings, now: datetime, indices_of: IndicesOf
) -> bool:
    """Bring the copies up to `now`, in the caller's transaction. False if they already were."""
    with open_inputs(connection, settings) as inputs:
        # The tables' locks come first, as in an import that adds columns, or the two deadlock.
        copied = [*(inputs.rows(source, now) for source in _COPIED), _momentary(inputs, now)]
        lock(connection, "copies")
        named = sorted({name for remedy in settings.planning.remedies for name in remedy.suits})
        # Each new day changes how much of this year the indices cover.
        rules = (
            settings.hash,
            repr(named),
            repr(settings.reliability),
            str(now.astimezone(settings.zone).date()),
        )
        wanted = " ".join([*rules, *(str(digest(rows)) for rows in copied)])
        if connection.core.scalar(_DIGEST.select()) == wanted:
            return False
        _write_copies(connection, inputs, now, indices_of)
    _replace(connection, _DIGEST, pl.DataFrame({"digest": [wanted]}))
    return True


def _momentary(inputs: InputReader, now: datetime) -> Rows:
    alarms = inputs.rows(ALARM, now)
    wanted = [name for name in (*ALARM.required, "customers_out") if name in alarms.columns]
    kind = sql.SQL("lower({}) = {}").format(alarms.column("kind"), OUTAGE_KINDS[ALARM.name])
    return alarms.where(kind).only(wanted)


def _write_copies(
    connection: Connection, inputs: InputReader, now: datetime, indices_of: IndicesOf
) -> None:
    tables = read_feeders(inputs, now) | {FAULT.name: read_rows(inputs.rows(FAULT, now))}
    for source in (MAINTENANCE, INSPECTION, SUCCESSION):
        tables[source.name] = read_rows(inputs.rows(source, now).only(list(source.columns)))
    tables[ALARM.name] = read_rows(_momentary(inputs, now))
    records, work = Records(now, tables, {}), tables[MAINTENANCE.name].select(_WORK.c.keys())
    latest = work.group_by("feeder_id").agg(last_maintenance_at=pl.max("performed_at"))
    feeders = tables[FEEDER.name].select(*FEEDER.columns).join(latest, on="feeder_id", how="left")
    # Some registers count longitudes from 0 to 360. Maps want -180 to 180.
    east = pl.col("longitude")
    is_west = east.is_between(180, 360, closed="right")
    feeders = feeders.with_columns(pl.when(is_west).then(east - 360).otherwise(east))
    _replace(connection, _FEEDERS, feeders)
    _replace(connection, PLAN_COLUMNS, plan_labels(tables[FEEDER.name], inputs.settings))
    _replace(connection, _FAULTS, merged_faults(records, inputs.settings))
    if (indices := indices_of(records, inputs.settings)) is None:
        connection.core.execute(INDEX.delete())
    else:
        _replace(connection, INDEX, indices)
    _replace(connection, _WORK, work.unique())
    _replace(connection, _VISITS, last_visits(records, inputs.settings).drop_nulls("last_visit_at"))
    inspections = tables[INSPECTION.name].select(_OUTCOMES.c.keys())
    inspections = inspections.with_columns(as_labels(inspections["outcome"]))
    _replace(connection, _OUTCOMES, inspections.filter(pl.col("outcome").is_in(OUTCOMES)).unique())


def plan_labels(feeders: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The rows of PLAN_COLUMNS."""
    names = plan_columns(feeders.columns, settings.planning.remedies)
    labels = {name.lower(): as_labels(feeders[name]) for name in names if name != "feeder_id"}
    rows = feeders.select("feeder_id", **labels)
    return rows.unpivot(index="feeder_id", variable_name="name", value_name="label")


def _replace(connection: Connection, copy: sa.Table, rows: pl.DataFrame) -> None:
    """Unchanged rows stay, so a daily refresh leaves little to vacuum and blocks no reader."""
    names = copy.c.keys()
    rows = rows.select(names)
    query = sa.select(sa.column("ctid"), copy).compile(connection.core)
    stored = read_frame(connection, str(query), {"place": pl.String, **rows.schema})
    stale = stored.join(rows, on=names, how="anti", nulls_equal=True)
    delete = copy.delete().where(sa.text("ctid = ANY(CAST(:places AS tid[]))"))
    connection.core.execute(delete, {"places": stale["place"].to_list()})
    write_frame(connection, copy, rows.join(stored, on=names, how="anti", nulls_equal=True))
