"""Reading Excel workbooks."""

import zipfile
from pathlib import Path
from typing import Literal

import fastexcel
import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.headers import Header, HeaderFinder, Row
from gridjob.importing.numbers import without_doubt
from gridjob.importing.sheet import CELLS_PER_BATCH, MISFIT, ROW, Sheet, as_text


def read_workbook(path: Path, finder: HeaderFinder, wanted: str | None) -> Sheet:
    """The sheet is the one that names the required columns."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.refuse_beyond(limits.WORKBOOK_BYTES, unpacked, "bytes when unpacked", path.name)
        book = fastexcel.read_excel(path.read_bytes())
        return _read_sheet(path, book, *_find_sheet(path, book, finder, wanted))
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise InputError(
            f"{path.name} is empty, damaged, locked with a password or not an xlsx workbook. "
            "Save it again as xlsx or CSV."
        ) from None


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
            columns[name] = without_doubt(number).zip_with(is_number, words)
        else:
            columns[name] = as_text(number).zip_with(is_number, words)
    rows = pl.DataFrame(columns).with_row_index(ROW, header.row + 1)
    rows = rows.with_columns(pl.lit(False).alias(MISFIT))
    return Sheet(
        path, header, rows.iter_slices(CELLS_PER_BATCH // rows.width), point_is_decimal=False
    )
