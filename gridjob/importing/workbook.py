"""Reading Excel workbooks."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal
from xml.etree import ElementTree

import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.headers import Header, HeaderFinder, Row
from gridjob.importing.numbers import unambiguous_text
from gridjob.importing.sheet import CELLS_PER_BATCH, MISFIT, ROW, Sheet, as_text

WORKBOOKS = (".xlsx", ".xlsm")


def read_workbook(path: Path, finder: HeaderFinder, wanted: str | None) -> Sheet:
    """The sheet is the one that names the required columns."""
    with _opened(path) as book:
        return _read_sheet(path, book, *_find_sheet(path, book, finder, wanted))


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as book:
        return book.sheet_names


@contextmanager
def _opened(path: Path) -> Iterator[fastexcel.ExcelReader]:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            limits.refuse_beyond(limits.WORKBOOK_BYTES, unpacked, "bytes when unpacked", path.name)
            shared = _shared_text_lengths(archive, path)
            for name in (name for name in archive.namelist() if "sheets/" in name):
                with archive.open(name) as sheet:
                    _refuse_far_cells(sheet, path)
                    sheet.seek(0)
                    _refuse_repeated_text(sheet, shared, path)
        yield fastexcel.read_excel(path.read_bytes())
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, fastexcel.FastExcelError):
        raise InputError(
            f"{path.name} is empty, damaged, locked with a password or not an xlsx workbook. "
            "Save it again as xlsx or CSV."
        ) from None


def _shared_text_lengths(archive: zipfile.ZipFile, path: Path) -> pl.Series:
    lengths = []
    for name in (name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")):
        with archive.open(name) as texts:
            for _, item in ElementTree.iterparse(texts):
                if item.tag.rpartition("}")[2] == "si":
                    lengths.append(sum(map(len, item.itertext())))
                    item.clear()
    longest = max(lengths, default=0)
    limits.refuse_beyond(limits.LINE_CHARACTERS, longest, "characters a row", path.name)
    return pl.Series(lengths, dtype=pl.Int64)


def _refuse_repeated_text(sheet: IO[bytes], lengths: pl.Series, path: Path) -> None:
    """A workbook stores a text once, and the reader copies it into every cell that holds it."""
    size = 0
    while xml := sheet.read(2**22).decode(errors="ignore"):
        cells = pl.Series([xml]).str.extract_all(r't="s"[^>]*>\s*<(?:\w+:)?v>[0-9]{1,9}').explode()
        places = cells.str.extract("([0-9]+)$").cast(int)
        size += int(lengths.gather(places.filter(places < len(lengths))).sum())
        limits.refuse_beyond(limits.WORKBOOK_BYTES, size, "bytes when unpacked", path.name)


def _refuse_far_cells(sheet: IO[bytes], path: Path) -> None:
    """The reader makes room for every cell up to the last, however many are empty."""
    last_row, last_column = 0, ""
    while xml := sheet.read(2**22).decode(errors="ignore"):
        filled = pl.Series([xml]).str.extract_all(r'r="[A-Z]{1,3}[0-9]{1,9}"[^>/]*>').explode()
        row, column = pl.select(
            pl.lit(filled).str.extract("([0-9]+)").cast(int).max().alias("row"),
            pl.lit(filled).str.extract("([A-Z]+)").str.pad_start(3).max(),
        ).row(0)
        last_row, last_column = max(last_row, row or 0), max(last_column, column or "")
    last = f"{last_column.strip() or 'A'}{last_row or 1}"
    cells = last_row * (xl_cell_to_rowcol(last)[1] + 1)
    limits.refuse_beyond(limits.WORKBOOK_CELLS, cells, f"cells from A1 to {last}", path.name)


def _cells(
    book: fastexcel.ExcelReader, sheet: str, kind: Literal["string", "float", "boolean"]
) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _find_sheet(
    path: Path, book: fastexcel.ExcelReader, finder: HeaderFinder, wanted: str | None
) -> tuple[str, pl.DataFrame, Header]:
    if wanted and wanted not in book.sheet_names:
        raise InputError(f"{path.name} has no sheet {wanted!r}, only {book.sheet_names}.")
    found = []
    seen: list[Row] = []
    for sheet in [wanted] if wanted else book.sheet_names:
        text = _cells(book, sheet, "string")
        top = text.head(limits.TITLE_ROWS + 1).rows()
        seen += top
        if header := finder.find(top, path.name):
            found.append((sheet, text, header))
    if not found:
        raise finder.not_found(seen, path.name)
    if len(found) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be meant: "
            f"{[sheet for sheet, _, _ in found]}. Choose one with --sheet."
        )
    return found[0]


def _read_sheet(
    path: Path, book: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame, header: Header
) -> Sheet:
    # As text, numbers come rounded. As booleans, only the cells that hold numbers come at all.
    numbers, flags = _cells(book, sheet, "float"), _cells(book, sheet, "boolean")
    columns = {}
    for name, at in header.positions.items():
        words, number, flag = (
            cells.to_series(at)[header.row :] for cells in (text, numbers, flags)
        )
        is_number = flag.is_not_null() & ~words.is_in(["true", "false"]).fill_null(False)
        if (is_number | words.is_null()).all():
            columns[name] = number
        elif words.filter(~is_number).str.contains(r"\d,\d|\d\.\d{3}$").any():
            columns[name] = unambiguous_text(number).zip_with(is_number, words)
        else:
            columns[name] = as_text(number).zip_with(is_number, words)
    rows = pl.DataFrame(columns).with_row_index(ROW, header.row + 1)
    rows = rows.with_columns(pl.lit(False).alias(MISFIT))
    return Sheet(
        path,
        header,
        rows.iter_slices(CELLS_PER_BATCH // rows.width),
        len(rows),
        point_is_decimal=False,
    )
