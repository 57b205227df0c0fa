"""The evaluations: what they read, what they write, and whether they still stand."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, SupportsBytes

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB, JSONPATH

from gridjob.settings import Forecast, Settings
from gridjob.store.database import Connection, Database, lock
from gridjob.store.definitions import TIMESTAMPTZ, key, required, table
from gridjob.store.forecasts import FORECAST
from gridjob.store.frames import TIME, select_frame, write_frame
from gridjob.store.inputs.extent import outcomes_digest
from gridjob.store.ledger import SETTINGS, SLOT
from gridjob.store.models import MODEL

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


class Digests(NamedTuple):
    """Of what one evaluation was made from."""

    inputs: str  # quick to work out, but also changes with rows that make no difference
    outcomes: str


class Checked(NamedTuple):
    """A slot whose evaluation was held against the inputs."""

    as_of: datetime
    settings_hash: str
    digests: Digests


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


def write(
    connection: Connection, checked: Sequence[Checked], rows: pl.DataFrame | None, run_id: int
) -> list[datetime]:
    """Replace the evaluations that `rows` has by as_of, and return their times.

    One that turns out to rest on the same outcomes stays, with a note that it was checked again.
    """
    begin_writing(connection)
    slot = EVALUATION.c.as_of, EVALUATION.c.settings_hash
    given = sa.func.unnest(
        sa.literal([own.as_of for own in checked], sa.ARRAY(TIMESTAMPTZ)),
        *(
            sa.literal(list(texts), sa.ARRAY(sa.Text))
            for texts in zip(*((own.settings_hash, *own.digests) for own in checked), strict=True)
        ),
    )
    new = given.table_valued("as_of", "settings_hash", "inputs", "outcomes").render_derived()
    is_same_slot = sa.and_(*(column == new.c[column.name] for column in slot))
    same = EVALUATION.update().where(is_same_slot, EVALUATION.c.outcomes == new.c.outcomes)
    standing = set(connection.core.scalars(same.values(inputs=new.c.inputs).returning(slot[0])))
    times = [] if rows is None else sorted(set(rows["as_of"].unique()) - standing)
    if rows is None or not times:
        return []
    is_new = new.c.as_of == sa.any_(sa.literal(times, sa.ARRAY(TIMESTAMPTZ)))
    connection.core.execute(EVALUATION.delete().where(is_same_slot, is_new))
    values = sa.select(new, sa.literal(run_id), sa.func.now()).where(is_new).order_by(new.c.as_of)
    insert = EVALUATION.insert().from_select([*new.c.keys(), "run_id", "evaluated_at"], values)
    added = connection.core.execute(insert.returning(slot[0], EVALUATION.c.evaluation_id))
    ids = pl.DataFrame(map(tuple, added), {"as_of": TIME, "evaluation_id": pl.Int64}, orient="row")
    rows = rows.join(ids, on="as_of", maintain_order="left").drop("as_of")
    write_frame(connection, EVALUATION_ROW, rows)
    return times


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
    database: Database, slot_ids: Sequence[int], horizon_days: int, columns: Sequence[str]
) -> pl.DataFrame:
    """A slot id's forecasts never change, so this needs no snapshot in common with other reads."""
    query = sa.select(*FORECAST.c[("slot_id", "feeder_id", *columns)]).where(
        FORECAST.c.slot_id == sa.any_(sa.literal(list(slot_ids), sa.ARRAY(sa.Integer))),
        FORECAST.c.horizon_days == horizon_days,
    )
    with database.snapshot() as connection:
        return select_frame(connection, query)


def read_sums(connection: Connection) -> dict[int, bytes]:
    return {row.digest: row.content for row in connection.core.execute(PERIOD_SUMS.select())}


def keep_sums(connection: Connection, sums: Mapping[int, SupportsBytes | None]) -> None:
    """These, in place of all others. None stands for what is stored under that digest."""
    standing = [digest for digest, own in sums.items() if own is None]
    connection.core.execute(PERIOD_SUMS.delete().where(PERIOD_SUMS.c.digest.not_in(standing)))
    rows = [{"digest": digest, "content": bytes(own)} for digest, own in sums.items() if own]
    if rows:
        connection.core.execute(PERIOD_SUMS.insert(), rows)
