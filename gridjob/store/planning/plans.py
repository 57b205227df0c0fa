"""Investment plans: what they are made from, and those that were stored."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl
import sqlalchemy as sa
from psycopg import sql

from gridjob.inputs import FEEDER
from gridjob.settings import Settings
from gridjob.store.database import Connection, value
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.frames import TIME, read_frame
from gridjob.store.inputs.copies import PLAN_COLUMNS, plan_labels
from gridjob.store.inputs.records import read_feeders
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.report_rows import may_read_inputs

_FAULT_MEMORY = timedelta(days=5 * 366 + 30)
_AMOUNTS = {
    "cost": "What the job costs, at today's prices; null if unknown.",
    "net_present_value": "The losses that it removes over its life, less its cost, both discounted "
    "to the plan's start. Null unless both are priced.",
    "saifi_removed": "Interruptions that it removes in its first year, per customer of the feeders "
    "planned for. Null unless each has a customers count.",
    "saidi_removed": "Likewise, minutes without supply.",
    "faults_removed": "The faults that it removes in its first year.",
    "customer_minutes_removed": "Likewise, customer-minutes.",
}

PLAN = table(
    "plan",
    key("plan_id", sa.Integer, sa.Identity(always=True)),
    required("made_at", TIMESTAMPTZ, server_default=sa.func.now()),
    required("as_of", TIMESTAMPTZ),
    required("currency", sa.Text),
    required("assumptions", sa.ARRAY(sa.Text)),
)
PLAN_JOB = table(
    "plan_job",
    key("plan_id", sa.Integer),
    key("year", sa.Integer),
    key("feeder_id", sa.Text),
    required("remedy", sa.Text),
    required("lasts_years", sa.Integer),
    *(sa.Column(name, sa.Double) for name in _AMOUNTS),
)


def feeder_columns(connection: Connection, settings: Settings) -> pl.DataFrame:
    """From the inputs, so that a changed remedy applies at once, unless the role may not."""
    if may_read_inputs(connection):
        with open_inputs(connection, settings) as inputs:
            labels = plan_labels(read_feeders(inputs, datetime.now(UTC))[FEEDER.name], settings)
    else:
        query = str(PLAN_COLUMNS.select().compile(connection.core))
        labels = read_frame(connection, query, dict.fromkeys(PLAN_COLUMNS.c.keys(), pl.String))
    return labels.sort("name").pivot("name", index="feeder_id", values="label")


def latest_work(connection: Connection) -> pl.DataFrame:
    query = "SELECT feeder_id, kind, max(performed_at) FROM gridjob.maintenance GROUP BY 1, 2"
    return read_frame(
        connection, query, {"feeder_id": pl.String, "kind": pl.String, "performed_at": TIME}
    )


def recent_faults(connection: Connection, as_of: datetime) -> pl.DataFrame:
    query = sql.SQL(
        "SELECT feeder_id, occurred_at, cause FROM gridjob.counted_fault "
        "WHERE occurred_at BETWEEN {} AND {}"
    ).format(as_of - _FAULT_MEMORY, as_of)
    return read_frame(
        connection, query, {"feeder_id": pl.String, "occurred_at": TIME, "cause": pl.String}
    )


def may_store_plans(connection: Connection) -> bool:
    return value(
        connection,
        """SELECT has_table_privilege('gridjob_store.plan', 'INSERT') AND NOT pg_is_in_recovery()
                  AND NOT current_setting('default_transaction_read_only')::bool""",
    )


def save_plan(connection: Connection, jobs: Sequence[Mapping[str, Any]], **plan: Any) -> None:
    """It becomes current_plan. Earlier plans stay."""
    plan_id = connection.core.scalar(PLAN.insert().values(plan).returning(PLAN.c.plan_id))
    names = PLAN_JOB.c.keys()
    if rows := [{name: job.get(name, plan_id) for name in names} for job in jobs]:
        connection.core.execute(PLAN_JOB.insert(), rows)


_JOBS = f"""
    SELECT j.year, j.feeder_id, j.remedy, {", ".join(_AMOUNTS)}, j.lasts_years, d.name,
           d.substation, d.district, p.currency, p.as_of, plan_id, p.made_at, p.assumptions
    FROM gridjob_store.plan p JOIN gridjob_store.plan_job j USING (plan_id)
    LEFT JOIN gridjob.feeder d USING (feeder_id)
"""
_COMMENTS = _AMOUNTS | {
    "year": "The plan's year in which the job is done. Year 1 begins at as_of.",
    "remedy": "Its name in the settings.",
    "lasts_years": "How long its effect lasts.",
    "currency": "The currency named in the settings.",
    "plan_id": "Numbers the plans in the order they were made.",
    "made_at": "When `gridjob plan` made it.",
    "assumptions": "The plan's limits, and all that it assumes.",
}
VIEWS = (
    View(
        "current_plan",
        "The investment plan that `gridjob plan` stored last: one row per job.",
        f"{_JOBS} WHERE plan_id = (SELECT max(plan_id) FROM gridjob_store.plan)",
        _COMMENTS,
    ),
    View("plan_history", "Every stored plan: one row per plan and job.", _JOBS, _COMMENTS),
)
