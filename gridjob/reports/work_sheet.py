"""The work list as a sheet for crews to fill in, which `import` reads back as inspections."""

import io
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
from fastexcel import FastExcelError
from xlsxwriter import Workbook

from gridjob.errors import InputError
from gridjob.inputs import OUTCOMES, SHEET_CREW_COLUMNS, SHEET_KIND
from gridjob.local_times import local_clock, local_text
from gridjob.reports.files import format_of, replacing
from gridjob.reports.newest_slot import NewestSlot
from gridjob.reports.spreadsheets import add_notes, add_table, safe_csv
from gridjob.store.frames import TIME

_COLUMNS: dict[str, Any] = {
    "rank": pl.Int64,
    **dict.fromkeys(("feeder_id", "name", "district", "action"), pl.String),
    **dict.fromkeys(SHEET_CREW_COLUMNS[1:], pl.String),
    "reason": pl.String,
    "avoidable_faults": pl.Float64,
    **dict.fromkeys(("last_visit_at", "as_of"), TIME),
}
_TO_FILL = ("inspected_at", "outcome", "notes")
_CHOICES = (
    "clear: nothing found. defect: found, and still to be repaired. repaired: found and mended."
)


def write_sheet(path: Path, listed: Sequence[Any], slot: NewestSlot) -> None:
    """`listed` has rows of work_list."""
    encode, decode = format_of(path, _FORMATS)
    columns = {name: [getattr(row, name, None) for row in listed] for name in _COLUMNS}
    rows = pl.DataFrame(columns, _COLUMNS).with_columns(kind=pl.lit(SHEET_KIND))
    with replacing(path) as draft:
        if path.exists() and path.stat().st_size and not _is_blank(path, decode):
            raise InputError(
                f"{path} holds more than a blank work list, so it was left as it is. If crews "
                f"filled it in, load it with `gridjob import {path}`. "
                "Give the new list another name."
            )
        draft.write_bytes(encode(rows, slot))


def _is_blank(path: Path, decode: Any) -> bool:
    try:
        rows, *others = decode(path)
    except (pl.exceptions.PolarsError, FastExcelError):
        return False
    rows = rows.drop("feeder_label", strict=False)
    if rows.columns != list(_COLUMNS) or len(others) > 1:
        return False
    return not any(rows[name].fill_null("").str.strip_chars().ne("").any() for name in _TO_FILL)


def _csv_file(rows: pl.DataFrame, slot: NewestSlot) -> bytes:
    zone = slot.settings.timezone
    return safe_csv(rows.with_columns(local_text(c, zone) for c in rows.select(pl.col(TIME))))


def _xlsx_file(rows: pl.DataFrame, slot: NewestSlot) -> bytes:
    zone, file = slot.settings.timezone, io.BytesIO()
    rows = rows.with_columns(local_clock(c, zone) for c in rows.select(pl.col(TIME)))
    with Workbook(file, {"in_memory": True}) as book:
        sheet = add_table(book, "Visits", rows, slot)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        place = {name: rows.columns.index(name) for name in _TO_FILL}
        for name, shown in zip(_TO_FILL, ("yyyy-mm-dd", "@", "@"), strict=True):
            style = book.add_format({"num_format": shown, "bg_color": "#FFF8DC", "border": 4})
            sheet.set_column(place[name], place[name], 30 if name == "notes" else 14)
            for line in range(1, rows.height + 1):
                sheet.write_blank(line, place[name], None, style)
        rules: dict[str, dict[str, Any]] = {
            "outcome": {"validate": "list", "source": list(OUTCOMES), "error_message": _CHOICES},
            "inspected_at": {
                "validate": "date",
                "criteria": ">",
                "value": date(1990, 1, 1),
                "error_message": "Write the date of the visit.",
            },
        }
        for name, rule in rules.items():
            sheet.data_validation(1, place[name], rows.height, place[name], rule)
        notes = [
            "After each visit, fill in inspected_at and outcome. Leave the other rows empty.",
            _CHOICES,
            "To add a feeder that is not listed, write its feeder_id in a new row.",
            f"Times are in {zone}.",
        ]
        add_notes(book, [*slot.cautions, *notes])
    return file.getvalue()


def _read_csv(path: Path) -> list[pl.DataFrame]:
    return [pl.read_csv(path, infer_schema=False, glob=False)]


def _read_xlsx(path: Path) -> list[pl.DataFrame]:
    options: dict[str, Any] = {"drop_empty_cols": False, "raise_if_empty": False}
    sheets = pl.read_excel(path.read_bytes(), sheet_id=0, infer_schema_length=0, **options)
    return list(sheets.values())


_FORMATS = {".xlsx": (_xlsx_file, _read_xlsx), ".csv": (_csv_file, _read_csv)}
