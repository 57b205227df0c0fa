"""The input tables, to which users add columns of their own, and what imports note about them."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Table, Text, false, func
from sqlalchemy.dialects.postgresql import JSONB

from gridjob.inputs import ALARM, ALL_TABLES, FEEDER, GRID_STATE
from gridjob.store.definitions import TIMESTAMPTZ, View, metadata, required

SQL_TYPES: dict[str, Any] = {"text": Text, "number": Double, "time": TIMESTAMPTZ}

# Feeds have no keys, so that nothing here can make a utility's own loader fail.
for spec in ALL_TABLES:
    columns = [
        Column(
            name,
            SQL_TYPES[kind],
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

LOAD = Table(
    "load",
    metadata,
    Column("transaction_id", BigInteger, primary_key=True, autoincrement=False),
    required("loaded_at", TIMESTAMPTZ),
)
REPLACED_ROW = Table(
    "replaced_row",
    metadata,
    required("input_table", Text),
    required("owner_id", Text),
    Column("event_at", TIMESTAMPTZ),
    required("old_row", JSONB),
    Column("loaded_at", TIMESTAMPTZ),
    required("replaced_at", TIMESTAMPTZ, server_default=func.now()),
    required("is_withdrawn", Boolean, server_default=false()),
)
INFERRED_FEEDER = Table(
    "inferred_feeder",
    metadata,
    Column("feeder_id", Text, primary_key=True),
    required("known_from", TIMESTAMPTZ),
)

VIEWS = (
    View(
        "replaced_input",
        "One row per version of an input row that a later import replaced or withdrew.",
        """
        SELECT input_table, owner_id, event_at, old_row, loaded_at, replaced_at, is_withdrawn
        FROM gridjob_store.replaced_row
        """,
        {
            "input_table": "The table in schema grid.",
            "owner_id": "The row's feeder_id or weather_area.",
            "event_at": "The row's event time; null for a feeder.",
            "old_row": "The whole row as it was.",
            "loaded_at": "When that version was imported; null if something else wrote it.",
            "replaced_at": "When the import that replaced it began.",
            "is_withdrawn": "True if the row was taken out, and no other took its place.",
        },
    ),
)
