"""Reading Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO, Literal
from xml.etree import ElementTree

import fastexcel
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.cells.numbers import unambiguous_text
from gridjob.importing.cells.times import are_midnights
from gridjob.importing.formats.merged_cells import merged_rows, spread
from gridjob.importing.headers import Header, HeaderFinder, Row
from gridjob.importing.outage_log import DURATIONS
from gridjob.importing.sheet import CELLS_PER_BATCH, MISFIT, ROW, Sheet, as_text

WORKBOOKS = (".xlsx", ".xlsm")
_LONGEST_LENGTH = timedelta(days=3653)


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
    book: fastexcel.ExcelReader, sheet: str, kind: Literal["string", "float", "boolean", "duration"]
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


def _shows_fractions(path: Path) -> bool:
    """Whether any cell format has parts of a second. Else they are a serial number's rounding."""
    with zipfile.ZipFile(path) as archive:
        styles = (archive.read(name) for name in archive.namelist() if name.endswith("styles.xml"))
        return any(re.search(rb'formatCode="[^"]*[sS]\]?\\?[.,]0', xml) for xml in styles)


def _times_as_shown(words: pl.Series, serials: pl.Series, step: str, is_length: bool) -> pl.Series:
    """Lengths and times of day come as moments after a first day, which is in 1899 or 1904."""
    moment = pl.lit(words).str.to_datetime("%F %T%.f", time_unit="ms", strict=False)
    since = serials.dt.total_milliseconds().cast(pl.Datetime("ms")).dt.round(step)
    # Whole days alone may be dates, such as the 1900-01-01 of an open end.
    is_length |= not are_midnights(since)
    longest = _LONGEST_LENGTH if is_length and (serials < _LONGEST_LENGTH).all() else timedelta(1)
    hours = (since.dt.epoch("s") // 3600).cast(pl.String).str.zfill(2)
    return pl.select(
        pl.when(serials.is_between(timedelta(0), longest, "left"))
        .then(hours + since.dt.to_string(":%M:%S%.f"))
        .when(serials.is_not_null() & moment.is_not_null())
        .then(moment.dt.round(step).dt.to_string("%F %T%.f"))
        .otherwise(words)
    ).to_series()


def _read_sheet(
    path: Path, book: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame, header: Header
) -> Sheet:
    # As text, numbers come rounded. As booleans, only the cells that hold numbers come at all.
    numbers, flags = _cells(book, sheet, "float"), _cells(book, sheet, "boolean")
    serials, step = _cells(book, sheet, "duration"), "1ms" if _shows_fractions(path) else "1s"
    columns = {}
    for name, at in header.positions.items():
        words, number, flag, serial = (
            cells.to_series(at)[header.row :] for cells in (text, numbers, flags, serials)
        )
        if serial.count():
            words = _times_as_shown(words, serial, step, name in DURATIONS)
        is_number = flag.is_not_null() & ~words.is_in(["true", "false"]).fill_null(False)
        if (is_number | words.is_null()).all():
            columns[name] = number
        elif words.filter(~is_number).str.contains(r"\d,\d|\d\.\d{3}$").any():
            columns[name] = unambiguous_text(number).zip_with(is_number, words)
        else:
            columns[name] = as_text(number).zip_with(is_number, words)
    rows = pl.DataFrame(columns)
    if merged := merged_rows(path, sheet):
        # Empty columns on the left are not read.
        left = book.load_sheet(sheet, header_row=None, dtypes="string").selected_columns[0]
        is_filled = pl.any_horizontal(pl.all().is_not_null())
        rows = rows.with_columns(
            pl.when(is_filled).then(spread(rows[name], merged[column], header.row)).alias(name)
            for name, at in header.positions.items()
            # Customers are added up, so a merged count must stand once.
            if (column := left.absolute_index + at) in merged and name != "customers_out"
        )
    rows = rows.with_row_index(ROW, header.row + 1)
    rows = rows.with_columns(pl.lit(False).alias(MISFIT))
    return Sheet(
        path,
        header,
        rows.iter_slices(CELLS_PER_BATCH // rows.width),
        len(rows),
        point_is_decimal=False,
        is_workbook=True,
    )
