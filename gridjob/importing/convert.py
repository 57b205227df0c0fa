"""A file's cells as typed rows, less the bad ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from gridjob.importing.asset_changes import typed_changes
from gridjob.importing.cells.numbers import MILES, read_clock_lengths, read_numbers
from gridjob.importing.cells.spelling import Spelling
from gridjob.importing.ids import NO_TEXT, KnownFeeders, check_feeders, check_ids, without_footnotes
from gridjob.importing.outage_log import DURATIONS
from gridjob.importing.problems import CheckedBatch, CheckedFile
from gridjob.importing.sheet import MISFIT, ROW, as_text, is_missing
from gridjob.importing.time_columns import ENDS, TimeColumns
from gridjob.inputs import (
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    INSPECTION,
    OUTCOMES,
    RANGES,
    ColumnType,
    InputTable,
)

NOT_NEGATIVE = ("length_km", MILES, "customers", "customers_out", *DURATIONS)
OUTCOME_CHOICES = "clear (nothing found), defect (found and left) or repaired (found and mended)"
_LONGEST_OUTAGE = 10 * 365 * 86400
_MISFIT = (
    "it has more or fewer cells than the header. Look for a missing cell, a separator in a value "
    "without quotes, a note below the table, or a file that was cut short."
)
_FEEDER_IDS = ("feeder_id", "predecessor_id")


@dataclass(kw_only=True)
class Conversion:
    """Converts one file, a batch at a time."""

    table: InputTable
    file: CheckedFile
    kinds: Mapping[str, ColumnType]  # of the file's columns
    spelling: Spelling
    zone: str
    feeders: KnownFeeders | None  # None: any id will do
    feeder_columns: Mapping[str, ColumnType]
    is_crew_sheet: bool

    def good_rows(self) -> Iterator[pl.DataFrame]:
        order = self.spelling.date_order
        times = TimeColumns(self.table, self.file, order, self.zone, self.is_crew_sheet)
        for cells in self.file.sheet.batches:
            # Their cells would only give misleading messages.
            self.file.add(cells[ROW].filter(cells[MISFIT]), None, _MISFIT)
            cells = cells.filter(~cells[MISFIT])
            cells = cells.with_columns(self._without_words(cells[n]) for n in self.spelling.words)
            batch, rows = CheckedBatch(self.file, cells), cells.select(ROW)
            # In the table's order, so that an id and a start are there before what needs them.
            for name in dict.fromkeys([*self.table.columns, *self.kinds]):
                match self.kinds.get(name):
                    case "time":
                        rows = rows.with_columns(times.read(batch, name, rows).alias(name))
                    case "number":
                        rows = rows.with_columns(self._numbers(batch, name).alias(name))
                    case "text":
                        rows = rows.with_columns(self._text(batch, name).alias(name))
            self._check(batch, rows)
            if self.table is ASSET_CHANGE:
                rows = typed_changes(batch, rows, self.feeder_columns, self.zone)
            yield rows.filter(~batch.is_bad)

    def _without_words(self, cells: pl.Series) -> pl.Series:
        """With words such as "still out" as empty cells, where a cell may be empty."""
        name = cells.name
        # "All" is a share, and "failed" a test's result.
        if name in (*self.table.required, "share", "renewed_share") or self.table is INSPECTION:
            return cells
        words = self.spelling.words[name].for_missing(name in (*ENDS, *DURATIONS))
        if not words or cells.dtype != pl.String:
            return cells
        sheet = self.file.sheet
        counts = ", ".join(f"{word[:60]!r} ({n:,})" for word, n in words.items())
        where = f"{sheet.path.name}, column {sheet.header.labels[name]!r}"
        self.file.warnings[name] = f"{where}: read as empty: {counts}."
        return cells.set(cells.is_in(list(words)), None)

    def _numbers(self, batch: CheckedBatch, name: str) -> pl.Series:
        cells = batch.cells[name]
        numbers, unread = read_numbers(cells, self.spelling.decimal_marks[name])
        if name in DURATIONS and unread.any():
            numbers = numbers.fill_null(read_clock_lengths(cells) / DURATIONS[name])
            unread &= numbers.is_null()
        advice = "Write it without words or units, or leave the cell empty."
        if name not in (*self.table.columns, *DURATIONS, MILES):
            advice += " If the column holds text, list it in [features] nominal or ignore."
        batch.flag(unread, name, f"is not a number. {advice}")
        return numbers

    def _text(self, batch: CheckedBatch, name: str) -> pl.Series:
        text = as_text(batch.cells[name])
        if self.table is INSPECTION and name == "outcome":
            return self._outcomes(batch, text)
        if name in _FEEDER_IDS and self.table is not FEEDER:
            text = without_footnotes(batch, text, self.feeders)
        if name == "event_id" and self.table is FAULT:
            # One stand-in, or one rounded number, would make many faults one.
            text = text.set(is_missing(text), None).str.replace(r"^([0-9]+)\.0$", "$1")
            check_ids(batch, text)
        if name in self.table.required:
            batch.flag(text.is_null(), name, "is empty. Fill it in, or remove the row.")
            check_ids(batch, text)
        return text.set(text.is_in(NO_TEXT), None)

    def _outcomes(self, batch: CheckedBatch, text: pl.Series) -> pl.Series:
        # "None" may mean that no defect was found, so it is asked about rather than left empty.
        words = text.str.to_lowercase()
        words = words.set(is_missing(text) & words.ne_missing("none"), None)
        advice = f"Write {OUTCOME_CHOICES}"
        if self.is_crew_sheet:
            what = f"is empty, but the row has a date. {advice}, or remove the date."
            batch.flag(words.is_null(), text.name, what)
        else:
            advice += f", or keep your own words with --column result={text.name}"
        batch.flag(~words.is_in(OUTCOMES), text.name, f"is not an outcome. {advice}.")
        return words

    def _check(self, batch: CheckedBatch, rows: pl.DataFrame) -> None:
        lengths = (name for name in (*DURATIONS, MILES) if self.kinds.get(name) == "number")
        for name in dict.fromkeys([*self.table.columns, *lengths]):
            if name not in rows.columns:
                continue
            values = rows[name]
            if name in RANGES:
                low, high = RANGES[name]
                batch.flag(~values.is_between(low, high), name, f"is not from {low} to {high}.")
            if name in NOT_NEGATIVE:
                batch.flag(values < 0, name, "is negative. If it is unknown, leave it empty.")
            if ENDS.get(name) in rows.columns:
                what = f"is before the row's {ENDS[name]}. Correct one of the two."
                batch.flag(values < rows[ENDS[name]], name, what)
            if name in DURATIONS:
                batch.flag(values * DURATIONS[name] > _LONGEST_OUTAGE, name, "is over ten years.")
            if name == "share":
                batch.flag(~values.is_between(0, 1, "right"), name, "is not above 0 and up to 1.")
            if name in _FEEDER_IDS and self.feeders and not self.file.format.add_feeders:
                check_feeders(batch, values, self.feeders)
