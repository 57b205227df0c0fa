"""A file's table of cells, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gridjob.importing.headers import Header

# Bookkeeping columns. Users' columns are named in lower case.
ROW = "GRIDJOB ROW"
FILE = "GRIDJOB FILE"
MISFIT = "GRIDJOB MISFIT"  # the row has more or fewer cells than the header

CELLS_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: Header
    # ROW, MISFIT and the named columns: text, or the type that the file itself gives them.
    batches: Iterable[pl.DataFrame]
    point_is_decimal: bool = True  # for 1.234, where no other number tells


def tidy(batch: pl.DataFrame) -> pl.DataFrame:
    """Without space around values, and without empty rows. An empty cell is null."""
    stripped = batch.with_columns(pl.col(pl.String).str.strip_chars())
    cells = stripped.with_columns(pl.when(pl.col(pl.String) != "").then(pl.col(pl.String)))
    return cells.filter(pl.any_horizontal(pl.exclude(ROW, MISFIT).is_not_null()) | pl.col(MISFIT))


def as_text(cells: pl.Series) -> pl.Series:
    """Text that looks the same is the same, and the number 7 is not spelled 7.0."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")


def is_missing(text: pl.Series) -> pl.Series:
    """What people and programs write for a number or a time that is not there."""
    words = [
        "na",
        "n/a",
        "n.a.",
        "nan",
        "nat",
        "null",
        "none",
        "-",
        "--",
        "\u2013",
        "\u2014",
        r"\n",
    ]
    errors = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
    return text.str.to_lowercase().is_in(words + errors).fill_null(True)
