"""Ids that a file gives in several columns."""

import polars as pl

from gridjob.importing.headers import TIME_OF_DAY
from gridjob.importing.sheet import as_text
from gridjob.inputs import InputTable


def with_whole_ids(batch: pl.DataFrame, table: InputTable) -> pl.DataFrame:
    """An id of several columns is their values with spaces between, or empty if one is."""
    for name in (name for name, kind in table.columns.items() if kind == "text"):
        if parts := sorted(part for part in batch.columns if part.startswith(name + TIME_OF_DAY)):
            whole = pl.concat_str((as_text(batch[part]) for part in (name, *parts)), separator=" ")
            batch = batch.with_columns(whole.alias(name)).drop(parts)
    return batch
