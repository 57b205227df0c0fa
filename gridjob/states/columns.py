"""A user's column as numbers, labels or places in a list."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.settings import Features

ID_NAME = re.compile(
    r"(?i)((^|[_ ])(id|uuid|guid|no\.?|nr\.?|num|number|ref|key|code|zip|postcode|ticket|order)"
    r"|#|objectid)$"
)


def is_wanted(column: str, chosen: Features) -> bool:
    """An id would keep every reading in a group of its own, and teach nothing."""
    is_declared = column in (*chosen.numeric, *chosen.nominal)
    return column not in chosen.ignore and (is_declared or not ID_NAME.search(column))


def as_numbers(column: pl.Series) -> pl.Series:
    """Floats, with null for anything that is not a finite float32."""
    if column.dtype == pl.String:
        column = column.str.strip_chars()
    values = column.cast(pl.Float64, strict=False).cast(pl.Float32)
    return values.set(~values.is_finite().fill_null(True), None)


def as_labels(column: pl.Series) -> pl.Series:
    """Text, in which letter case and outer spaces make no difference."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return text.str.strip_chars().str.to_lowercase().replace("", None)


def column_of(table: pl.DataFrame, name: str | None) -> pl.Series:
    """A column that the model knows. If it has since been dropped, it is unknown."""
    if name in table.columns:
        return table[name]
    return pl.repeat(None, table.height, dtype=pl.String, eager=True)


def places(column: pl.Series, among: Sequence[str] | pl.Series) -> NDArray[np.int32]:
    """Each value's place in a list of distinct ones, or -1."""
    codes = column.cast(pl.Enum(among), strict=False).to_physical()
    codes = codes.cast(pl.Int32)
    return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy()


def numbered(column: pl.Series) -> tuple[list[str], NDArray[np.int64]]:
    """Its distinct texts in order, and each row's place among them, or -1 for a null."""
    texts = column.to_list()
    distinct = sorted(set(texts) - {None})
    place = {None: -1} | {text: place for place, text in enumerate(distinct)}
    return distinct, np.fromiter(map(place.__getitem__, texts), np.int64, len(texts))


def label_codes(column: pl.Series) -> tuple[NDArray[np.integer], list[str | None]]:
    """`as_labels` for a long column with few values: each row's place in a list of labels."""
    text = column if column.dtype == pl.String else as_labels(column)
    distinct = text.unique().drop_nulls()
    codes = places(text, distinct).astype(np.min_scalar_type(-len(distinct) - 1))
    return codes, [*as_labels(distinct), None]
