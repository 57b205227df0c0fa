"""A file's table of cells, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import polars as pl

from gridjob.importing.headers import Header

# Bookkeeping columns. Users' columns are named in lower case.
ROW = "GRIDJOB ROW"
FILE = "GRIDJOB FILE"
MISFIT = "GRIDJOB MISFIT"  # the row has more or fewer cells than the header
PLACE = pl.col(FILE).cast(pl.UInt64) * 2**32 + pl.col(ROW)  # orders the rows of all files

CELLS_PER_BATCH = 1_000_000

_SPACE = " \t\r\n\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"
_MISSING = r"""(?ix) ^(?: n[/.]?a\.? | na[nt] | null | \(null\) | <null> | none | --?
    | [\u2013\u2014] | \\n | \#(?:n/a|div/0!|value!|ref!|num!|name\?|null!) )$"""

Reading = TypeVar("Reading")


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: Header
    # ROW, MISFIT and the named columns: text, or the type that the file itself gives them.
    batches: Iterable[pl.DataFrame]
    n_rows: int  # at most: empty ones count
    point_is_decimal: bool = True  # for 1.234, where no other number tells
    is_workbook: bool = False


def tidy(batch: pl.DataFrame) -> pl.DataFrame:
    """Without space around values, and without empty rows. An empty cell is null."""
    cells = batch.with_columns(_bare(column) for column in batch if column.dtype == pl.String)
    return cells.filter(pl.any_horizontal(pl.exclude(ROW, MISFIT).is_not_null()) | pl.col(MISFIT))


def _bare(text: pl.Series) -> pl.Series:
    # Files that were joined end to end have byte-order marks in the middle.
    text = text.str.strip_chars(_SPACE)
    # Exports write ="007" so that a spreadsheet keeps the zeros.
    if text.str.starts_with('="').any():
        text = text.str.replace(r'^="([^"]*)"$', "$1")
    is_empty = text == ""
    return text.set(is_empty, None) if is_empty.any() else text


def as_text(cells: pl.Series) -> pl.Series:
    """Text that looks the same is the same, and the number 7 is not spelled 7.0."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")


def has_no_digit(text: pl.Series) -> pl.Series:
    return ~text.str.contains(r"\pN").fill_null(False)


def is_missing(text: pl.Series) -> pl.Series:
    """What people and programs write for a number or a time that is not there."""
    return text.str.contains(_MISSING).fill_null(True)


def only(readings: set[Reading]) -> Reading | None:
    """The one that cells show, unless they show none or disagree."""
    return next(iter(readings)) if len(readings) == 1 else None
