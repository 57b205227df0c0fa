"""Which of the user's own columns the job would learn from, by asking the job."""

from datetime import UTC, datetime

import polars as pl

from gridjob.inputs import FAULT, FEEDER, TABLES, InputTable
from gridjob.settings import Settings
from gridjob.states.features import plan_features
from gridjob.states.records import Records
from gridjob.store.frames import COLUMN_TYPES

_KINDS = {"number": "number", "mean": "number", "max": "number", "years": "time"}


def learned_kinds(table: InputTable, rows: pl.DataFrame, settings: Settings) -> dict[str, str]:
    """Each as "number", "text" or "time"."""
    tables = {
        each.name: pl.DataFrame(schema={n: COLUMN_TYPES[kind] for n, kind in each.columns.items()})
        for each in TABLES
    }
    # Rows are learned from only if a feeder has their id.
    given = {FEEDER.name: rows.select(table.owner).unique(), table.name: rows}
    if table is FEEDER:
        # A column that groups feeders is learned from through the faults of a feeder's peers.
        given[FAULT.name] = rows.select("feeder_id").head(1)
    for name, frame in given.items():
        tables[name] = pl.concat([tables[name], frame], how="diagonal")
    return {
        feature.column: _KINDS.get(feature.measure, "text")
        for feature in plan_features(Records(datetime.now(UTC), tables, {}), settings)
        if feature.column and feature.column not in table.columns
    }
