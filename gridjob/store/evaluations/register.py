"""The feeders and faults as evaluation last read them, for when a register deletes a feeder."""

from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from gridjob.inputs import FAULT, FEEDER
from gridjob.states.records import Records
from gridjob.store.database import Connection
from gridjob.store.definitions import TIMESTAMPTZ, key, required, table
from gridjob.store.forecasts import FORECAST
from gridjob.store.frames import select_frame, write_frame
from gridjob.store.ledger import SLOT

JUDGED_FEEDER = table(
    "judged_feeder",
    key("feeder_id", sa.Text),
    required("listed_until", TIMESTAMPTZ),
    required("digest", sa.BigInteger),
    sa.Column("in_service_from", TIMESTAMPTZ),
    sa.Column("in_service_to", TIMESTAMPTZ),
    required("texts", JSONB),
)
JUDGED_FAULT = table(
    "judged_fault",
    required("feeder_id", sa.Text, sa.ForeignKey("judged_feeder.feeder_id", ondelete="CASCADE")),
    required("occurred_at", TIMESTAMPTZ),
    sa.Column("recorded_at", TIMESTAMPTZ),
    sa.Column("restored_at", TIMESTAMPTZ),
    sa.Column("cause", sa.Text),
    sa.Column("customers_out", sa.Double),
    sa.Index("judged_fault_by_feeder", "feeder_id"),
)

_FEEDER = "feeder_id", "in_service_from", "in_service_to"
_LEFT_AT = sa.func.least(
    JUDGED_FEEDER.c.in_service_to, JUDGED_FEEDER.c.listed_until, type_=TIMESTAMPTZ
)


def _ids(feeders: pl.DataFrame) -> sa.ColumnElement[Any]:
    return sa.literal(feeders["feeder_id"].to_list(), sa.ARRAY(sa.Text))


def _was_restated_away() -> sa.ColumnElement[bool]:
    """A feeder whose slots were all restated without it was a mistake, such as a misspelt id."""
    since = sa.func.coalesce(JUDGED_FEEDER.c.in_service_from, SLOT.c.as_of)
    in_service = sa.exists().where(
        SLOT.c.is_current, SLOT.c.as_of >= since, SLOT.c.as_of < _LEFT_AT
    )
    forecast = sa.select(sa.true()).select_from(FORECAST).correlate(SLOT, JUDGED_FEEDER).limit(1)
    forecast = forecast.filter_by(slot_id=SLOT.c.slot_id, feeder_id=JUDGED_FEEDER.c.feeder_id)
    return in_service & ~in_service.where(forecast.scalar_subquery())


def remember_listed(connection: Connection, records: Records) -> None:
    """Only the feeders whose row or faults have changed are written again."""
    faults = records.tables[FAULT.name].select(JUDGED_FAULT.c.keys())
    hashed = faults.select("feeder_id", faults=faults.hash_rows()).group_by("feeder_id").sum()
    feeders = (
        records.tables[FEEDER.name]
        .select(*_FEEDER, texts=pl.struct(pl.col(pl.String)).struct.json_encode())
        .join(hashed, on="feeder_id", how="left")
    )
    feeders = feeders.drop("faults").with_columns(
        digest=feeders.hash_rows().reinterpret(signed=True)
    )
    stored = select_frame(connection, sa.select(*JUDGED_FEEDER.c["feeder_id", "digest"]))
    changed = feeders.join(stored, on=["feeder_id", "digest"], how="anti")
    feeder_id, listed = JUDGED_FEEDER.c.feeder_id, _ids(feeders)
    for statement in (
        JUDGED_FEEDER.delete().where(feeder_id == sa.any_(_ids(changed))),
        JUDGED_FEEDER.update()
        .where(feeder_id == sa.any_(listed))
        .values(listed_until=records.as_of),
        JUDGED_FEEDER.delete().where(feeder_id != sa.all_(listed), _was_restated_away()),
    ):
        connection.core.execute(statement)
    write_frame(connection, JUDGED_FEEDER, changed.with_columns(listed_until=records.as_of))
    write_frame(connection, JUDGED_FAULT, faults.join(changed, on="feeder_id", how="semi"))


def with_deleted(connection: Connection, records: Records) -> tuple[Records, pl.DataFrame]:
    """The records with deleted feeders put back as retired, and each one's listed_until."""
    feeders, faults = records.tables[FEEDER.name], records.tables[FAULT.name]
    query = sa.select(
        *JUDGED_FEEDER.c["feeder_id", "in_service_from", "listed_until"],
        _LEFT_AT.label("in_service_to"),
        sa.cast(JUDGED_FEEDER.c.texts, sa.Text).label("texts"),
    ).where(JUDGED_FEEDER.c.feeder_id != sa.all_(_ids(feeders)))
    deleted = select_frame(connection, query)
    is_theirs = JUDGED_FAULT.c.feeder_id == sa.any_(_ids(deleted))
    their_faults = select_frame(connection, JUDGED_FAULT.select().where(is_theirs))
    texts = pl.Struct(feeders.select(pl.col(pl.String)).drop("feeder_id").schema)
    their_rows = deleted.select(*_FEEDER, pl.col("texts").str.json_decode(texts).struct.unnest())
    others = faults.join(deleted, on="feeder_id", how="anti")
    tables = {
        **records.tables,
        FEEDER.name: pl.concat([feeders, their_rows], how="diagonal"),
        FAULT.name: pl.concat([others, their_faults], how="diagonal"),
    }
    return replace(records, tables=tables), deleted.select("feeder_id", "listed_until")
