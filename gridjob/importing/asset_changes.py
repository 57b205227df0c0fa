"""Asset changes, whose old_value takes its type from the feeder column that the row names."""

from collections.abc import Mapping

import polars as pl

from gridjob.importing.cells.numbers import is_ambiguous, read_numbers, shown_mark
from gridjob.importing.cells.times import moments, read_times
from gridjob.importing.headers import letters
from gridjob.importing.problems import CheckedBatch
from gridjob.importing.sheet import as_text
from gridjob.inputs import UNDATED, ColumnType


def typed_changes(
    batch: CheckedBatch, rows: pl.DataFrame, feeder_columns: Mapping[str, ColumnType], zone: str
) -> pl.DataFrame:
    """The rows with each attribute as its column is named, and numbers and dates in one form."""
    format, flag = batch.file.format, batch.flag
    names = {letters(name): name for name in feeder_columns if name not in UNDATED}
    given = rows["attribute"]
    named = {text: names.get(letters(text)) for text in given.unique().drop_nulls()}
    attribute = given.replace_strict(named, default=None, return_dtype=pl.String)
    what = f"is not a feeder column that can be dated: {', '.join(names.values())}."
    flag(attribute.is_null() & given.is_not_null(), "attribute", what)
    if "old_value" not in rows.columns:
        return rows.with_columns(attribute)

    kinds = attribute.replace_strict(feeder_columns, default="text")
    old = rows["old_value"]
    text = old.set(kinds != "number", None)
    mark = format.decimal or shown_mark(text)
    numbers, unread = read_numbers(text, mark)
    flag(unread, "old_value", "is not a number.")
    if not mark:
        flag(is_ambiguous(text), "old_value", "has two readings. Give --decimal point or comma.")

    times = read_times(old.set(kinds != "time", None), format.date_order, zone)
    flag(times["unread"] | times["ambiguous"], "old_value", "is not a date like 2024-03-31.")
    dates = moments(times, zone)[0].dt.to_string("%FT%T%:z")
    return rows.with_columns(
        attribute, old_value=pl.coalesce(as_text(numbers), dates, old.set(kinds != "text", None))
    )
