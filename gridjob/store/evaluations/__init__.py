"""The evaluations: what they read, what they write, and whether they still stand."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa
from psycopg import sql

from gridjob.evaluation.sums import FORECAST_COLUMNS, Sums
from gridjob.settings import Forecast, Settings
from gridjob.store.database import Connection, Database, lock, value
from gridjob.store.definitions import TIMESTAMPTZ, metadata, required
from gridjob.store.frames import TIME, read_frame, with_array_literals, write_frame
from gridjob.store.inputs.extent import outcomes_digest

EVALUATED_INPUTS = sa.Table(
    "evaluated_inputs",
    metadata,
    sa.Column("settings_hash", sa.ForeignKey("settings.settings_hash"), primary_key=True),
    required("digest", sa.Text),
)
PERIOD_SUMS = sa.Table(
    "period_sums",
    metadata,
    sa.Column("digest", sa.BigInteger, primary_key=True, autoincrement=False),
    required("content", sa.LargeBinary),
)
EVALUATION = sa.Table(
    "evaluation",
    metadata,
    sa.Column("evaluation_id", sa.Integer, sa.Identity(), primary_key=True),
    required("settings_hash", sa.ForeignKey("settings.settings_hash")),
    required("as_of", TIMESTAMPTZ),
    required("inputs", sa.Text),
    required("outcomes", sa.Text),
    required("run_id", sa.ForeignKey("run.run_id")),
    required("evaluated_at", TIMESTAMPTZ),
    sa.UniqueConstraint("as_of", "settings_hash"),
)
_METRICS = (
    *("brier", "log_loss", "skill", "skill_vs_history", "auc", "observed_expected"),
    *("calibration_slope", "calibration_intercept", "capture_10", "capture_20"),
)
EVALUATION_ROW = sa.Table(
    "evaluation_row",
    metadata,
    sa.Column(
        "evaluation_id",
        sa.ForeignKey("evaluation.evaluation_id", ondelete="CASCADE"),
        primary_key=True,
    ),
    sa.Column("horizon_days", sa.SmallInteger, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("segment", sa.Text, primary_key=True),
    required("n_blocks", sa.SmallInteger),
    required("n_settings", sa.Integer),
    sa.Column("window_start", TIMESTAMPTZ),
    sa.Column("window_end", TIMESTAMPTZ),
    *(required(name, sa.BigInteger) for name in ("n_forecasts", "n_faults", "n_fault_days")),
    *(sa.Column(name, sa.Double) for name in _METRICS),
    *(sa.Column(f"{name}_{end}", sa.REAL) for name in _METRICS for end in ("low", "high")),
    required("hindsight", sa.Boolean),
    required("verdict_code", sa.Text),
    required("verdict", sa.Text),
    sa.Column("warning", sa.Text),
    *(required(name, sa.ARRAY(sa.BigInteger)) for name in ("bin_forecasts", "bin_faults")),
    required("bin_probability", sa.ARRAY(sa.Double)),
    *(
        required(name, sa.ARRAY(sa.REAL))
        for name in ("bin_rate_low", "bin_rate_high", "capture_curve")
    ),
)

# Raise it when a release computes the report differently: every evaluation is then redone.
FORMAT = 2


def counted_as(document: str) -> str:
    """SQL for the part of a settings document that says which faults count."""
    paths = "faults,exclude_causes", "sources,fault,where", "sources,fault,query"
    return "jsonb_build_array({})".format(", ".join(f"{document} #> '{{{p}}}'" for p in paths))


# The track record to which some settings belong: the current slots that count the same faults.
RECORD = f"""(
    SELECT slot.*, document
    FROM gridjob_store.slot JOIN gridjob_store.settings USING (settings_hash)
    WHERE is_current AND {counted_as("document")} = {counted_as("%(settings)s::jsonb")}
) record"""


@dataclass(frozen=True)
class Inputs:
    newest_slot: datetime
    digest: str  # changes with any slot, fault or feeder that an evaluation could read


@dataclass(frozen=True)
class Digests:
    """Of what one evaluation was made from."""

    inputs: str  # quick to work out, but also changes with rows that make no difference
    outcomes: str


def rules(settings: Settings) -> str:
    """The settings by which outcomes are judged. Today's hold for the whole record."""
    keys = {"timezone", "faults", "gaps", "evaluation"}
    judging = settings.model_dump_json(include=keys, exclude_defaults=True)
    return f"{FORMAT} {settings.schedule.wait_for_data} {judging}"


def unevaluated_inputs(connection: Connection, settings: Settings) -> Inputs | None:
    """The inputs as they stand, or None if the stored evaluations were made from just these."""
    newest, slots = connection.execute(
        f"SELECT max(as_of), sum(hashtextextended(slot_id::text, 0)) FROM {RECORD}",
        {"settings": settings.affecting_results()},
    ).fetchall()[0]
    if newest is None:
        return None
    parts = rules(settings), slots, outcomes_digest(connection, newest, settings)
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    query = "SELECT true FROM gridjob_store.evaluated_inputs WHERE digest = %s"
    return None if value(connection, query, [digest]) else Inputs(newest, digest)


def digests(connection: Connection) -> dict[datetime, Digests]:
    rows = connection.execute(
        """
        SELECT as_of, e.inputs, e.outcomes FROM gridjob_store.evaluation e
        JOIN gridjob_store.slot USING (as_of, settings_hash) WHERE is_current
        """
    )
    return {row.as_of: Digests(row.inputs, row.outcomes) for row in rows}


def begin_writing(connection: Connection) -> None:
    """Take the lock, and withdraw the claim that everything is evaluated."""
    lock(connection, "evaluations")
    connection.execute("DELETE FROM gridjob_store.evaluated_inputs")


def confirm(connection: Connection, as_of: datetime, settings_hash: str, new: Digests) -> bool:
    """If the stored evaluation rests on the same outcomes, note that it was checked again."""
    query = """
        UPDATE gridjob_store.evaluation SET inputs = %s
        WHERE (settings_hash, as_of, outcomes) = (%s, %s, %s) RETURNING true
    """
    return bool(value(connection, query, [new.inputs, settings_hash, as_of, new.outcomes]))


def replace(
    connection: Connection, as_of: datetime, settings_hash: str, new: Digests, run_id: int
) -> int:
    """Drop the slot's evaluation, and return the id of a new one that has no rows yet."""
    connection.execute(
        "DELETE FROM gridjob_store.evaluation WHERE (settings_hash, as_of) = (%s, %s)",
        [settings_hash, as_of],
    )
    return value(
        connection,
        """
        INSERT INTO gridjob_store.evaluation
            (settings_hash, as_of, inputs, outcomes, run_id, evaluated_at)
        VALUES (%s, %s, %s, %s, %s, now()) RETURNING evaluation_id
        """,
        [settings_hash, as_of, new.inputs, new.outcomes, run_id],
    )


def mark_evaluated(connection: Connection, inputs: Inputs, settings: Settings) -> None:
    connection.execute(
        "INSERT INTO gridjob_store.evaluated_inputs VALUES (%s, %s)", [settings.hash, inputs.digest]
    )


_SLOT: dict[str, Any] = {
    "slot_id": pl.Int64,
    "as_of": TIME,
    "is_live": pl.Boolean,
    "digest": pl.String,
    "settings_hash": pl.String,
    "horizons": pl.List(pl.Int64),
    "suspects": pl.List(pl.String),
}


def record_slots(connection: Connection, settings: Settings) -> pl.DataFrame:
    """Oldest first, with the columns that each slot's model suspects of leaking the outcome."""
    rows = connection.execute(
        f"""
        WITH model AS MATERIALIZED (
            SELECT model_id, jsonb_path_query_array(card, '$.horizons.*.suspected_leaks[*]') leaks
            FROM gridjob_store.model
        )
        SELECT slot_id, as_of, is_live, digest, settings_hash,
               coalesce(document #> '{{forecast,horizons_days}}', to_jsonb(%(default)s::int[])),
               leaks
        FROM {RECORD} JOIN model USING (model_id) ORDER BY as_of
        """,
        {"settings": settings.affecting_results(), "default": list(Forecast().horizons_days)},
    )
    return pl.DataFrame(list(map(tuple, rows)), _SLOT, orient="row")


def read_forecasts(
    database: Database, slot_ids: Sequence[int], horizons: Sequence[int]
) -> pl.DataFrame:
    """A slot id's forecasts never change, so this needs no snapshot in common with other reads."""
    keys = {"slot_id": pl.Int64, "horizon_days": pl.Int32, "feeder_id": pl.String}
    schema = {**keys, **dict.fromkeys(FORECAST_COLUMNS, pl.Float32)}
    query = f"""
        SELECT {", ".join(schema)} FROM gridjob_store.forecast WHERE slot_id = ANY(%(slots)s::int[])
        AND (slot_id, horizon_days) IN (SELECT * FROM unnest(%(slots)s::int[], %(days)s::int[]))
    """
    with database.snapshot() as connection:
        return read_frame(connection, query, schema, {"slots": slot_ids, "days": horizons})


def write_report(connection: Connection, evaluation_id: int, rows: pl.DataFrame) -> None:
    flat = with_array_literals(rows).with_columns(evaluation_id=evaluation_id)
    write_frame(connection, sql.Identifier("gridjob_store", "evaluation_row"), flat)


def read_sums(connection: Connection) -> dict[int, Sums]:
    rows = connection.execute("SELECT digest, content FROM gridjob_store.period_sums", binary=True)
    return {row.digest: Sums.from_bytes(row.content) for row in rows}


def keep_sums(connection: Connection, sums: Mapping[int, Sums]) -> None:
    """These, in place of all others."""
    query = "DELETE FROM gridjob_store.period_sums WHERE digest <> ALL(%s::bigint[])"
    connection.execute(query, [list(sums)])
    stored = {
        row.digest for row in connection.execute("SELECT digest FROM gridjob_store.period_sums")
    }
    connection.cursor().executemany(
        "INSERT INTO gridjob_store.period_sums VALUES (%s, %b)",
        ((key, sums[key].to_bytes()) for key in sums.keys() - stored),
    )
