"""The evaluations: what they read, what they write, and whether they still stand."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB, JSONPATH

from gridjob.settings import Forecast, Settings
from gridjob.store.database import Connection, Database, lock
from gridjob.store.definitions import TIMESTAMPTZ, key, required, table
from gridjob.store.forecasts import FORECAST
from gridjob.store.frames import (
    TIME,
    select_frame,
    write_frame,
)
from gridjob.store.frames import read_frame as read_frame
from gridjob.store.frames import with_array_literals as with_array_literals
from gridjob.store.inputs.extent import outcomes_digest
from gridjob.store.ledger import SETTINGS, SLOT
from gridjob.store.models import MODEL

if TYPE_CHECKING:  # it loads SciPy, which a run with nothing to evaluate does without
    from gridjob.evaluation.sums import Sums

EVALUATED_INPUTS = table(
    "evaluated_inputs",
    key("settings_hash", sa.ForeignKey("settings.settings_hash")),
    required("digest", sa.Text),
)
PERIOD_SUMS = table(
    "period_sums",
    key("digest", sa.BigInteger, autoincrement=False),
    required("content", sa.LargeBinary),
)
EVALUATION = table(
    "evaluation",
    key("evaluation_id", sa.Integer, sa.Identity()),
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
EVALUATION_ROW = table(
    "evaluation_row",
    key("evaluation_id", sa.ForeignKey("evaluation.evaluation_id", ondelete="CASCADE")),
    key("horizon_days", sa.SmallInteger),
    key("model", sa.Text),
    key("segment", sa.Text),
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
# Where a settings document says which faults count.
COUNTED_BY = (
    ("faults", "exclude_causes"),
    ("sources", "fault", "where"),
    ("sources", "fault", "query"),
)


def _record(settings: Settings, *columns: Any) -> "sa.Select[*tuple[Any, ...]]":
    """The settings' track record: the current slots that count the same faults."""
    given = sa.literal(json.loads(settings.affecting_results()), JSONB)
    theirs, ours = (
        sa.func.jsonb_build_array(*(document[path] for path in COUNTED_BY))
        for document in (SETTINGS.c.document, given)
    )
    return sa.select(*columns).join_from(SLOT, SETTINGS).where(SLOT.c.is_current, theirs == ours)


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
    hashed = sa.func.hashtextextended(sa.cast(SLOT.c.slot_id, sa.Text), 0)
    record = _record(settings, sa.func.max(SLOT.c.as_of), sa.func.sum(hashed))
    newest, slots = connection.core.execute(record).one()
    if newest is None:
        return None
    parts = rules(settings), slots, outcomes_digest(connection, newest, settings)
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    is_evaluated = connection.core.scalar(EVALUATED_INPUTS.select().filter_by(digest=digest))
    return None if is_evaluated else Inputs(newest, digest)


def digests(connection: Connection) -> dict[datetime, Digests]:
    current = sa.select(SLOT.c.as_of, SLOT.c.settings_hash).where(SLOT.c.is_current)
    is_current = sa.tuple_(EVALUATION.c.as_of, EVALUATION.c.settings_hash).in_(current)
    rows = connection.core.execute(EVALUATION.select().where(is_current))
    return {row.as_of: Digests(row.inputs, row.outcomes) for row in rows}


def begin_writing(connection: Connection) -> None:
    """Take the lock, and withdraw the claim that everything is evaluated."""
    lock(connection, "evaluations")
    connection.core.execute(EVALUATED_INPUTS.delete())


def confirm(connection: Connection, as_of: datetime, settings_hash: str, new: Digests) -> bool:
    """If the stored evaluation rests on the same outcomes, note that it was checked again."""
    same = EVALUATION.update().filter_by(
        settings_hash=settings_hash, as_of=as_of, outcomes=new.outcomes
    )
    return connection.core.execute(same.values(inputs=new.inputs)).rowcount > 0


def replace(
    connection: Connection, as_of: datetime, settings_hash: str, new: Digests, run_id: int
) -> int:
    """Drop the slot's evaluation, and return the id of a new one that has no rows yet."""
    slot = {"settings_hash": settings_hash, "as_of": as_of}
    connection.core.execute(EVALUATION.delete().filter_by(**slot))
    row = EVALUATION.insert().values(**slot, **vars(new), run_id=run_id, evaluated_at=sa.func.now())
    return connection.core.execute(row.returning(EVALUATION.c.evaluation_id)).scalar_one()


def mark_evaluated(connection: Connection, inputs: Inputs, settings: Settings) -> None:
    row = EVALUATED_INPUTS.insert().values(settings_hash=settings.hash, digest=inputs.digest)
    connection.core.execute(row)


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
    path = sa.cast("$.horizons.*.suspected_leaks[*]", JSONPATH)
    leaks = sa.select(MODEL.c.model_id, sa.func.jsonb_path_query_array(MODEL.c.card, path))
    suspects = dict(map(tuple, connection.core.execute(leaks)))
    slot = SLOT.c["slot_id", "as_of", "is_live", "digest", "settings_hash"]
    horizons = SETTINGS.c.document["forecast", "horizons_days"]
    record = _record(settings, *slot, horizons, SLOT.c.model_id).order_by(SLOT.c.as_of)
    default = list(Forecast().horizons_days)
    rows = [
        (*row, days or default, suspects[model_id])
        for *row, days, model_id in connection.core.execute(record)
    ]
    return pl.DataFrame(rows, _SLOT, orient="row")


def read_forecasts(
    database: Database, slot_ids: Sequence[int], horizons: Sequence[int]
) -> pl.DataFrame:
    """A slot id's forecasts never change, so this needs no snapshot in common with other reads."""
    from gridjob.evaluation.sums import FORECAST_COLUMNS

    slots, days = (sa.literal(list(n), sa.ARRAY(sa.Integer)) for n in (slot_ids, horizons))
    pairs = sa.select(sa.func.unnest(slots), sa.func.unnest(days))
    query = sa.select(
        *FORECAST.c[("slot_id", "horizon_days", "feeder_id", *FORECAST_COLUMNS)]
    ).where(
        FORECAST.c.slot_id == sa.any_(slots),
        sa.tuple_(FORECAST.c.slot_id, FORECAST.c.horizon_days).in_(pairs),
    )
    with database.snapshot() as connection:
        return select_frame(connection, query).cast({"slot_id": pl.Int64})


def write_report(connection: Connection, evaluation_id: int, rows: pl.DataFrame) -> None:
    write_frame(connection, EVALUATION_ROW, rows.with_columns(evaluation_id=evaluation_id))


def read_sums(connection: Connection) -> dict[int, "Sums"]:
    from gridjob.evaluation.sums import Sums

    rows = connection.core.execute(PERIOD_SUMS.select())
    return {row.digest: Sums.from_bytes(row.content) for row in rows}


def keep_sums(connection: Connection, sums: Mapping[int, "Sums"]) -> None:
    """These, in place of all others."""
    connection.core.execute(PERIOD_SUMS.delete().where(PERIOD_SUMS.c.digest.not_in(sums)))
    stored = set(connection.core.scalars(sa.select(PERIOD_SUMS.c.digest)))
    for digest in sums.keys() - stored:
        row = PERIOD_SUMS.insert().values(digest=digest, content=sums[digest].to_bytes())
        connection.core.execute(row)
