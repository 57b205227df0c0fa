"""Values that a file gives in several columns: an id's parts, or a date and its time of day."""

import polars as pl

from gridjob.importing.cells.times import join_date_and_time
from gridjob.importing.headers import NEXT_PART, Header
from gridjob.importing.sheet import as_text, has_no_digit
from gridjob.inputs import InputTable


def with_parts_joined(batch: pl.DataFrame, table: InputTable, header: Header) -> pl.DataFrame:
    """An id of several columns is their values with spaces between, or empty if one is."""
    for name in dict.fromkeys(n.partition(NEXT_PART)[0] for n in batch.columns if NEXT_PART in n):
        parts = sorted(part for part in batch.columns if part.startswith(name + NEXT_PART))
        if table.columns.get(name) == "text":
            texts = (as_text(batch[part]) for part in (name, *parts))
            batch = batch.with_columns(pl.concat_str(texts, separator=" ").alias(name))
        else:
            dates, clocks = batch[name], batch[parts[0]]
            if header.shares_date(name, table.clock):
                dates = as_text(dates).set(has_no_digit(as_text(clocks)), None)
            batch = batch.with_columns(join_date_and_time(dates, clocks))
        batch = batch.drop(parts)
    return batch
