"""The input tables, to which users add columns of their own, and what imports note about them."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, func
from sqlalchemy.dialects.postgresql import JSONB

from gridjob.inputs import ALARM, ALL_TABLES, FEEDER, GRID_STATE
from gridjob.store.definitions import TIMESTAMPTZ, metadata, required

_TYPES: dict[str, Any] = {"text": Text, "number": Double, "time": TIMESTAMPTZ}

# Feeds have no keys, so that nothing here can make a utility's own loader fail.
for spec in ALL_TABLES:
    columns = [
        Column(
            name,
            _TYPES[kind],
            nullable=name not in spec.required,
            primary_key=spec is FEEDER and name == spec.owner,
        )
        for name, kind in spec.columns.items()
    ]
    table = Table(spec.name, metadata, *columns, schema="grid")
    if spec.clock:
        Index(f"{spec.name}_by_time", table.c[spec.clock])
    if spec in (ALARM, GRID_STATE):
        recorded = table.c["recorded_at"]
        Index(f"{spec.name}_by_recording", recorded, postgresql_where=recorded.is_not(None))

Index("maintenance_by_feeder", *metadata.tables["grid.maintenance"].c["feeder_id", "performed_at"])

Table(
    "load",
    metadata,
    Column("transaction_id", BigInteger, primary_key=True, autoincrement=False),
    required("loaded_at", TIMESTAMPTZ),
)
Table(
    "replaced_row",
    metadata,
    required("input_table", Text),
    required("owner_id", Text),
    Column("event_at", TIMESTAMPTZ),
    required("old_row", JSONB),
    Column("loaded_at", TIMESTAMPTZ),
    required("replaced_at", TIMESTAMPTZ, server_default=func.now()),
)
Table(
    "inferred_feeder",
    metadata,
    Column("feeder_id", Text, primary_key=True),
    required("known_from", TIMESTAMPTZ),
)

Table("copied_inputs", metadata, required("digest", Text))
Table(
    "feeder",
    metadata,
    *(
        Column(name, _TYPES[kind], primary_key=name == FEEDER.owner)
        for name, kind in FEEDER.columns.items()
        if name != "weather_area"
    ),
    Column("last_maintenance_at", TIMESTAMPTZ),
)
Table(
    "counted_fault",
    metadata,
    Column("feeder_id", Text, primary_key=True),
    Column("occurred_at", TIMESTAMPTZ, primary_key=True),
    Column("restored_at", TIMESTAMPTZ),
    Column("cause", Text),
    Column("customers_out", Double),
    required("is_major", Boolean),
    required("n_rows", Integer),
    required("last_row_at", TIMESTAMPTZ),
    Index("counted_fault_by_time", "occurred_at"),
)
Table(
    "maintenance",
    metadata,
    required("feeder_id", Text),
    required("performed_at", TIMESTAMPTZ),
    Column("kind", Text),
    Index("maintenance_copy_by_feeder", "feeder_id", "performed_at"),
)
