"""The investment plan as a spreadsheet."""

import io
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook

from gridjob.planning.plan import CurvePoint, Visit, Year
from gridjob.reports.files import format_of, replacing
from gridjob.reports.investment import WordedPlan
from gridjob.reports.spreadsheets import add_notes, add_table, safe_csv


def write_plan(path: Path, worded: WordedPlan) -> None:
    encode = format_of(path, {".xlsx": _xlsx_file, ".csv": _csv_file})
    with replacing(path) as draft:
        draft.write_bytes(encode(worded))


def _frame(kind: Any, rows: Sequence[Any]) -> pl.DataFrame:
    names = [field.name for field in fields(kind)]
    return pl.DataFrame([asdict(row) for row in rows], names, infer_schema_length=None)


def _jobs(worded: WordedPlan) -> pl.DataFrame:
    return _frame(Visit, worded.plan.visits).with_columns(
        pl.col("feeder_id").cast(pl.String),
        flags=pl.Series([" ".join(visit.flags) for visit in worded.plan.visits], dtype=pl.String),
        currency=pl.lit(worded.slot.settings.planning.currency),
    )


def _csv_file(worded: WordedPlan) -> bytes:
    return safe_csv(_jobs(worded))


def _xlsx_file(worded: WordedPlan) -> bytes:
    file, made, slot = io.BytesIO(), worded.plan, worded.slot
    with Workbook(file, {"in_memory": True}) as book:
        add_table(book, "Jobs", _jobs(worded), slot)
        add_table(book, "Years", _frame(Year, made.years), slot)
        if made.curve:
            add_table(book, "Curve", _frame(CurvePoint, made.curve), slot)
        notes = [worded.title, *slot.cautions, *worded.summary, worded.question]
        add_notes(book, [*notes, *worded.assumptions])
    return file.getvalue()
