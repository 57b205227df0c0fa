"""CSV and xlsx files in which users' text stays text."""

import io
import logging
from collections.abc import Callable

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from gridjob.errors import InputError
from gridjob.forecasting.flags import MEANINGS
from gridjob.local_times import local_clock, local_text
from gridjob.reports.newest_slot import NewestSlot

log = logging.getLogger(__name__)

_MOST_SHEET_ROWS = 1_048_575
_WIDEST_COLUMN = 60
# Where a cell could begin, even if the spreadsheet splits at semicolons or tabs. Apostrophes that
# are there already count too, so that taking one off always gives the text back.
_FORMULA = r"""(^|[;\t\r\n])(['"\s]*[=+\-@])"""
_SIGNED_NUMBER = r"^[+-][0-9.]+$"
# What a spreadsheet would show otherwise than it is spelled: 007, 1E5, 3-4, 1.10, MAR1, 16 digits.
_MISREAD = (
    r"(?i)^\s*(0\d+|\d{12,}|[+-]?\d[\d\s]*[.,:/e%-][\d\s.,:/e+-]*|\+\d+|true|false"
    r"|(\d+[ -]?)?(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[ -]?\d+)\s*$"
)


def flattened(
    rows: pl.DataFrame, slot: NewestSlot, localise: Callable[[pl.Series, str], pl.Series]
) -> pl.DataFrame:
    """With local times, and the flags as one text."""
    times = (localise(c, slot.settings.timezone) for c in rows.select(pl.col(pl.Datetime)))
    return rows.with_columns(*times, pl.col("flags").list.join(" "))


def csv_file(rows: pl.DataFrame, slot: NewestSlot) -> bytes:
    return safe_csv(flattened(rows, slot, local_text))


def safe_csv(rows: pl.DataFrame) -> bytes:
    """CSV has no types, so no one spelling of 007 serves both a program and a spreadsheet.

    feeder_id is for programs, as spelled. feeder_label is the same id in words that no spreadsheet
    takes for a number or a date.
    """
    if len(misread := rows["feeder_id"].filter(rows["feeder_id"].str.contains(_MISREAD))):
        log.info(
            "A spreadsheet may respell ids such as %r when it opens a CSV file. "
            "feeder_label keeps them, and so does an .xlsx export.",
            misread[0],
        )
    flat = rows.select(
        pl.concat_str(pl.lit("Feeder "), "feeder_id").alias("feeder_label"), pl.all()
    )
    safe = flat.with_columns(
        pl.when(pl.col(name).str.contains(_SIGNED_NUMBER))
        .then(pl.col(name))
        .otherwise(pl.col(name).str.replace_all(_FORMULA, "${1}'${2}"))
        for name, kind in flat.schema.items()
        if kind == pl.String
    )
    file = io.BytesIO()
    # Excel needs the mark to read UTF-8. A reader that trips on it loses only the label's header.
    safe.write_csv(file, include_bom=True, quote_style="non_numeric")
    return file.getvalue()


def xlsx_file(rows: pl.DataFrame, slot: NewestSlot) -> bytes:
    if rows.height > _MOST_SHEET_ROWS:
        raise InputError(
            f"A sheet holds {_MOST_SHEET_ROWS:,} rows, and the ranking has {rows.height:,}. "
            "Choose a --horizon or a --district, or export to .csv or .parquet."
        )
    flat = flattened(rows, slot, local_clock)
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        add_table(book, "Ranking", flat, slot)
        add_notes(book, _ranking_notes(flat, slot))
    return file.getvalue()


def add_table(book: Workbook, name: str, rows: pl.DataFrame, slot: NewestSlot) -> Worksheet:
    sheet = book.add_worksheet(f"{name} ({', '.join(slot.tags)})" if slot.tags else name)
    sheet.set_header("&C&A")  # the sheet's name, so that a printout is marked too
    heading = book.add_format({"bold": True, "bottom": 1})
    for place, column in enumerate(rows):
        style = book.add_format({"num_format": _number_format(column)})
        # Never write(), which guesses: it takes {=A1} for a formula whatever the options say.
        write, width = sheet.write_number, 0
        if column.dtype == pl.String:
            write, width = sheet.write_string, column.str.len_chars().max() or 0  # type: ignore[assignment]
        elif column.dtype == pl.Boolean:
            write = sheet.write_boolean
        elif column.dtype == pl.Datetime:
            write, width = sheet.write_datetime, len("yyyy-mm-dd hh:mm")
        sheet.set_column(place, place, min(max(width, len(column.name) + 2), _WIDEST_COLUMN) + 2)
        sheet.write_string(0, place, column.name, heading)
        for line, value in enumerate(column.to_list(), start=1):
            if value is not None and value != "":
                write(line, place, value, style)
    sheet.autofilter(0, 0, rows.height, rows.width - 1)
    sheet.freeze_panes(1, rows.columns.index("feeder_id") + 1 if "feeder_id" in rows else 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return sheet


def _number_format(column: pl.Series) -> str:
    if column.dtype == pl.String:
        return "@"
    if column.dtype == pl.Datetime:
        return "yyyy-mm-dd hh:mm"
    if column.name.startswith(("probability", "p_")) or column.name.endswith("_share"):
        return "0.00%"
    if column.name in ("latitude", "longitude") or column.dtype != pl.Float64:
        return "General"
    if column.name.startswith(("saifi", "saidi")):
        return "0.00000"
    return "#,##0.000" if "faults" in column.name else "#,##0.0#"


def _ranking_notes(rows: pl.DataFrame, slot: NewestSlot) -> list[str]:
    flags = sorted({flag for listed in rows["flags"].unique() for flag in listed.split()})
    return [
        *slot.cautions,
        "probability is the chance of at least one fault on the feeder "
        "in the horizon_days that follow as_of.",
        "rank is the feeder's place in the whole grid, by probability.",
        f"Times are in {slot.settings.timezone}.",
        *(f"Flag {flag}: {MEANINGS.get(flag, '')}" for flag in flags),
    ]


def add_notes(book: Workbook, notes: list[str]) -> None:
    sheet = book.add_worksheet("Notes")
    sheet.set_column(0, 0, 120)
    for line, note in enumerate(notes):
        sheet.write_string(line, 0, note)
