"""The input tables. Users add columns of their own to them."""

from typing import Any

from sqlalchemy import Column, Double, Index, Table, Text

from gridjob.inputs import FEEDER, TABLES
from gridjob.store.schema.base import TIME, metadata

_TYPES: dict[str, Any] = {"text": Text, "number": Double, "time": TIME}

# Feeds have no keys, so that nothing here can make a utility's own loader fail.
for spec in TABLES:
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

Index("maintenance_by_feeder", *metadata.tables["grid.maintenance"].c["feeder_id", "performed_at"])
