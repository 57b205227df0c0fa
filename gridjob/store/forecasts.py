"""The forecasts, and publishing a slot: all of it, in one transaction."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from gridjob.members import LATER_MEMBERS, MEMBER_COLUMNS, MEMBERS
from gridjob.settings import Settings
from gridjob.slots import next_due_at
from gridjob.store.database import Connection, lock
from gridjob.store.definitions import View, key, required, table
from gridjob.store.frames import select_frame, with_array_literals, write_frames
from gridjob.store.ledger import NEWEST_SLOT, SLOT
from gridjob.store.models import Choice

# No foreign key: checking one row by row would double the time to publish.
FORECAST = table(
    "forecast",
    key("slot_id", sa.Integer),
    key("feeder_id", sa.Text),
    key("horizon_days", sa.SmallInteger),
    required("rank", sa.Integer),
    required("probability", sa.REAL),
    sa.Column("probability_low", sa.REAL),
    sa.Column("probability_high", sa.REAL),
    *(sa.Column(column, sa.REAL) for column in MEMBER_COLUMNS),
    sa.Column("occ_raw", sa.REAL),
    sa.Column("gmm_raw", sa.REAL),
    required("expected_faults", sa.REAL),
    required("expected_faults_ordinary", sa.REAL),
    required("failure_rate_per_year", sa.REAL),
    required("flags", sa.ARRAY(sa.Text)),
)

# Time for the next run to finish before this slot is called stale.
STALE_GRACE = timedelta(hours=1)
# Built once: that takes longer than running them.
_CURRENT = SLOT.select().where(SLOT.c.is_current, SLOT.c.as_of == sa.bindparam("as_of"))
_NEW = SLOT.insert().values(published_at=sa.func.now()).returning(SLOT.c.slot_id)


@dataclass(frozen=True)
class SlotResult:
    as_of: datetime
    model_id: int
    model_choice: Choice
    inputs: Mapping[str, Any]  # digests of the rows that were read
    tables: Mapping[str, pl.DataFrame]  # rows by table in gridjob_store, without their slot_id

    def digest(self) -> str:
        """Equal for equal forecasts, also once gridjob has members that their model lacks."""
        rows = self.tables["forecast"]
        lacking = {f"p_{name}" for name in LATER_MEMBERS if not rows[f"p_{name}"].count()}
        rows = pl.DataFrame([column for column in rows if column.name not in lacking])
        return hashlib.sha256(with_array_literals(rows).write_csv().encode()).hexdigest()


def publish(
    connection: Connection,
    result: SlotResult,
    settings: Settings,
    run_id: int,
    *,
    is_live: bool,
    restate: bool,
) -> int | None:
    """Store the slot and return its revision, or None if it is there already."""
    lock(connection, f"slot {result.as_of.timestamp()}")
    # The digest and COPY both need the lists spelled out.
    tables = {name: with_array_literals(rows) for name, rows in result.tables.items()}
    digest = replace(result, tables=tables).digest()
    if current := connection.core.execute(_CURRENT, {"as_of": result.as_of}).first():
        if current.settings_hash == settings.hash and (not restate or current.digest == digest):
            return None
        retired = SLOT.update().filter_by(slot_id=current.slot_id).values(is_current=False)
        connection.core.execute(retired)
    revision = current.revision + 1 if current else 1
    slot = {
        "as_of": result.as_of,
        "revision": revision,
        "is_current": True,
        "is_live": is_live,
        "settings_hash": settings.hash,
        "model_id": result.model_id,
        "run_id": run_id,
        "digest": digest,
        "stale_at": next_due_at(result.as_of, settings) + STALE_GRACE,
        "model_choice": result.model_choice,
        "inputs": result.inputs,
    }
    slot_id = connection.core.scalar(_NEW, slot)
    slot_ids = pl.Series("slot_id", np.full(max(map(len, tables.values())), slot_id))
    numbered = {name: rows.hstack([slot_ids.slice(0, len(rows))]) for name, rows in tables.items()}
    write_frames(connection, numbered)
    return revision


def stored_forecasts(connection: Connection, slot_id: int) -> pl.DataFrame:
    query = sa.select(*FORECAST.c["feeder_id", "horizon_days", "probability"])
    return select_frame(connection, query.filter_by(slot_id=slot_id))


FORECAST_COMMENTS = {
    "probability": "The chance of at least one counted fault on the feeder within the horizon.",
    "probability_low": "The lower end of the range in which the feeder's true chance likely lies.",
    "probability_high": "The upper end of the range in which the feeder's true chance likely lies.",
    **{
        f"p_{name}": f"{label}: this member's own calibrated probability. If null, flags say why."
        for name, label in MEMBERS.items()
    },
    "expected_faults": "The expected number of faults within the horizon. Adds up over feeders.",
    "expected_faults_ordinary": "The same, leaving out major event days.",
    "failure_rate_per_year": "Expected faults, scaled from the horizon to a year.",
    "rank": "1 for the highest probability of the slot and horizon. Ties go by feeder_id.",
    "flags": "Why this number is weaker than usual. Empty if it is not.",
    "revision": "1 when first published, and one more with each restatement.",
    "is_live": "True if published on schedule; false if backfilled, caught up or restated.",
    "published_at": "When this revision was published.",
}
# Stored as real, shown as double precision: PostgreSQL would add reals up in single precision.
_COLUMNS = """
    s.as_of, f.horizon_days::int, f.feeder_id,
    f.probability::float8, f.probability_low::float8, f.probability_high::float8,
    f.p_occ::float8, f.p_gmm::float8, f.p_history::float8, f.p_boosted::float8,
    f.expected_faults::float8, f.expected_faults_ordinary::float8, f.failure_rate_per_year::float8,
    f.rank, f.flags, s.model_id, s.run_id, s.revision, s.is_live, s.published_at, s.settings_hash
"""
_LATER = "".join(f", f.p_{name}::float8" for name in LATER_MEMBERS)
_JOINED = "gridjob_store.slot s JOIN gridjob_store.forecast f USING (slot_id)"

VIEWS = (
    View(
        "feeder_forecast",
        "One row per slot, horizon and feeder, in its latest revision.",
        f"SELECT {_COLUMNS}{_LATER} FROM {_JOINED} WHERE s.is_current",
        FORECAST_COMMENTS,
    ),
    View(
        "forecast_revision",
        "Every revision of every forecast, including those that a restatement replaced.",
        f"SELECT {_COLUMNS}, s.is_current{_LATER} FROM {_JOINED}",
        FORECAST_COMMENTS | {"is_current": "True for the revision that feeder_forecast shows."},
    ),
    View(
        "current_risk",
        "One row per horizon and feeder, for the newest slot.",
        f"""
        SELECT {_COLUMNS}, d.name, d.substation, d.district,
               -- Work that a loader has added to schema grid shows before the next run.
               greatest(d.last_maintenance_at, (
                   SELECT max(performed_at) FROM grid.maintenance m
                   WHERE m.feeder_id = f.feeder_id AND performed_at <= now()
               )) AS last_maintenance_at,
               now() > s.stale_at AS is_stale{_LATER}
        FROM {_JOINED} LEFT JOIN gridjob_store.feeder d USING (feeder_id)
        WHERE s.slot_id = {NEWEST_SLOT}
        """,
        FORECAST_COMMENTS
        | {
            "last_maintenance_at": "The feeder's latest maintenance, even if after as_of.",
            "is_stale": "True once the next slot is more than an hour overdue.",
        },
    ),
)
