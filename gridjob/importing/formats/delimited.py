"""Reading CSV and TSV, a block at a time."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.headers import Header, HeaderFinder
from gridjob.importing.sheet import CELLS_PER_BATCH, MISFIT, ROW, Sheet

DELIMITED = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
BLOCK_CHARACTERS = 2_000_000


def read_delimited(
    path: Path, finder: HeaderFinder, encoding: str, errors: str = "strict"
) -> Sheet:
    """The separator is the one under which a row names the required columns.

    `errors` is as for open(), and holds for finding the header alone.
    """
    csv.field_size_limit(limits.LINE_CHARACTERS)
    with _opened(path, encoding, errors) as file:
        start = file.read(limits.LINE_CHARACTERS).replace("\0", "")
    # A file of one column has no separator, and counts as having commas.
    tops = {mark: _top_rows(start, mark) for mark in _SEPARATORS if mark in start or mark == ","}
    headers = {
        separator: header
        for separator, rows in tops.items()
        if (header := finder.find(rows, path.name))
    }
    if not headers:
        raise finder.not_found(chain(*tops.values()), path.name)
    separator = max(headers, key=lambda separator: headers[separator].n_known)
    header = headers[separator]
    width = max(at for at, cell in enumerate(tops[separator][header.row - 1], 1) if cell.strip())
    limits.refuse_beyond(limits.COLUMNS, width, "columns", path.name)
    with path.open("rb") as raw:
        n_lines = sum(block.count(b"\n") for block in iter(lambda: raw.read(2**20), b""))
    batches = _batches(path, encoding, separator, header, width)
    return Sheet(path, header, batches, n_lines - header.row, point_is_decimal=separator != ";")


@contextmanager
def _opened(path: Path, encoding: str, errors: str = "strict") -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, errors=errors) as file:
            yield file
    except UnicodeError as error:
        at = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(at - 20, 0) : at + 10]
        raise InputError(
            f"{path.name} is not {encoding.removesuffix('-sig').upper()} text, near {near!r}. "
            "Save it as CSV UTF-8, or name its encoding, as in --encoding cp1252 "
            "(Western Windows) or --encoding utf-16 (Excel's Unicode Text)."
        ) from None


def _top_rows(text: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # with the right separator, reading the rows will name the fault
        rows.extend(islice(reader, limits.TITLE_ROWS + 1))
    return rows


def _batches(
    path: Path, encoding: str, separator: str, header: Header, width: int
) -> Iterator[pl.DataFrame]:
    with _opened(path, encoding) as file:
        lines = iter(lambda: file.readline(limits.LINE_CHARACTERS).replace("\0", ""), "")
        list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), header.row))
        row = header.row + 1
        while block := file.read(BLOCK_CHARACTERS):
            rest = next(lines, "")
            limits.refuse_beyond(limits.LINE_CHARACTERS, len(rest) + 1, "characters a row", path)
            block = (block.replace("\0", "") + rest).removesuffix("\x1a")  # DOS ends files so
            regular = _read_regular(block, separator, header, width)
            for batch in regular or _named(
                _split(block, lines, separator, path, row), header, width
            ):
                yield batch.with_row_index(ROW, row)
                row += len(batch)


def _read_regular(block: str, separator: str, header: Header, width: int) -> list[pl.DataFrame]:
    """The quick way, if each line is a full row. Polars would not say where one is not."""
    cell = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{separator}]*)'
    rows = f"^(?:{cell}(?:[{separator}]{cell}){{{width - 1}}}\\n)*$"
    if width == 1 or not pl.Series([block]).str.contains(rows).item():
        return []
    schema = {str(at): pl.String for at in range(width)}
    cells = pl.read_csv(block.encode(), has_header=False, separator=separator, schema=schema)
    named = (pl.nth(at).alias(name) for name, at in header.positions.items())
    return [cells.select(*named, pl.lit(False).alias(MISFIT))]


def _split(
    block: str, later_lines: Iterator[str], separator: str, path: Path, first_row: int
) -> pl.Series:
    """The last row's quotes may hold line breaks, and so reach into the later lines."""
    lines = io.StringIO(block).readlines()
    reader = csv.reader(
        chain(lines, later_lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows = []
    try:
        while reader.line_num < len(lines):
            rows.append("\0".join(next(reader)))
    except csv.Error as error:
        raise InputError(
            f"{path.name}, row {first_row + len(rows)}: a quotation mark is not closed where its "
            f'value ends ({error}). Close it, and write a mark inside a value as "".'
        ) from None
    return pl.Series(rows, dtype=pl.String).str.split("\0")


def _named(rows: pl.Series, header: Header, width: int) -> Iterator[pl.DataFrame]:
    step = CELLS_PER_BATCH // width
    for cells in (rows.slice(start, step) for start in range(0, len(rows), step)):
        surplus = cells.list.slice(width).list.join("").str.strip_chars() != ""
        filled = cells.list.join("").str.strip_chars() != ""
        named = {n: cells.list.get(at, null_on_oob=True) for n, at in header.positions.items()}
        yield pl.DataFrame({**named, MISFIT: surplus | ((cells.list.len() < width) & filled)})
