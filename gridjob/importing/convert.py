"""A file's cells as typed rows, less the bad ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.numbers import read_numbers
from gridjob.importing.problems import Problems, describe
from gridjob.importing.sheet import MISFIT, ROW, as_text
from gridjob.importing.survey import Spelling
from gridjob.importing.times import moments, read_times
from gridjob.inputs import GRID_STATE, WEATHER, ColumnType, InputTable

_RANGES = {"latitude": (-90, 90), "longitude": (-180, 360)}
_NOT_NEGATIVE = ("length_km", "customers", "customers_out", "duration_s")
_ENDS = {"restored_at": "occurred_at", "in_service_to": "in_service_from"}
_SERIAL_DATE = r"^[1-7]\d{4}(?:[.,]\d+)?$"


@dataclass
class Conversion:
    """Converts one file, a batch at a time."""

    table: InputTable
    kinds: Mapping[str, ColumnType]  # of the file's columns
    spelling: Spelling
    zone: str
    feeders: pl.Series | None  # the ids that rows may have, if that is to be checked
    problems: Problems
    warning: str | None = None
    _read_once: set[tuple[str, datetime]] = field(default_factory=set)

    def good_rows(self) -> Iterator[pl.DataFrame]:
        for batch in self.problems.sheet.batches:
            self._bad = pl.repeat(False, len(batch), eager=True)
            self._cells = batch
            self._set_aside_other_rows()
            self._cells = batch = batch.filter(~self._bad)
            self._bad = pl.repeat(False, len(batch), eager=True)
            rows = batch.select(ROW)
            # In the table's order, so that an id and a start are there before what needs them.
            for name in dict.fromkeys([*self.table.columns, *self.kinds]):
                if name in self.kinds:
                    rows = rows.with_columns(self._column(name, rows).alias(name))
            self._check(rows)
            yield rows.filter(~self._bad)

    def _flag(self, where: pl.Series, column: str | None, what: str) -> None:
        if where.any():
            self.problems.add(self._cells[ROW].filter(where), column, what)
            self._bad |= where.fill_null(False)

    def _set_aside_other_rows(self) -> None:
        """Rows whose cells would only give misleading messages."""
        owner = self.table.owner
        ids = as_text(self._cells[owner])
        self._flag(
            ids.str.contains(r"^(?i:(?:grand |sub)?totals?|sum):?$"),
            owner,
            "starts a row of totals. Remove the row.",
        )
        self._flag(
            ids == self.problems.sheet.header.labels[owner],
            owner,
            "repeats the header. Remove the row.",
        )
        self._flag(
            self._cells[MISFIT] & ~self._bad,
            None,
            "it has more or fewer cells than the header. Look for a missing cell, a separator "
            "in a value without quotes, a note below the table, or a file that was cut short.",
        )

    def _column(self, name: str, earlier: pl.DataFrame) -> pl.Series:
        cells = self._cells[name]
        if self.kinds[name] == "time":
            return self._times(name, earlier)
        if self.kinds[name] == "number":
            numbers, unread = read_numbers(cells, self.spelling.decimal_marks[name])
            advice = "Write it without words or units, or leave the cell empty."
            if name not in self.table.columns:
                advice += " If a new column holds categories, list it in [features] nominal."
            self._flag(unread, name, f"is not a number. {advice}")
            return numbers
        if name == self.table.owner:
            self._flag(cells.is_null(), name, "is empty. Fill it in, or remove the row.")
        return as_text(cells)

    def _times(self, name: str, earlier: pl.DataFrame) -> pl.Series:
        cells = self._cells[name]
        if cells.dtype.is_numeric():
            cells = as_text(cells)
        times = read_times(cells, self.spelling.date_order)
        if times["doubtful"].any():
            what = (
                "can be read as more than one date, and the file's other dates do not agree on "
                "which. Give --date-order dmy (day first), mdy (month first) or ymd."
            )
            raise InputError(self._first(times["doubtful"], name, what))
        if times["unread"].any():
            serial = times["unread"] & as_text(cells).str.contains(_SERIAL_DATE)
            what = "looks like a spreadsheet's serial number. Format the column as dates."
            self._flag(serial, name, what)
            what = "is not a date or time. Write it like 2024-03-31 or 2024-03-31 14:05."
            self._flag(times["unread"] & ~serial, name, what)
        if name == self.table.clock:
            empty = times["clock"].is_null() & ~times["unread"]
            self._flag(empty, name, "gives no time. Fill it in, or remove the row.")

        first, last = moments(times, self.zone)
        self._flag(
            first.is_null() & times["clock"].is_not_null(),
            name,
            f"was skipped when clocks went forward in {self.zone}. Correct it or, if the file "
            "keeps another zone's time, name that zone with --timezone.",
        )
        if not (first != last).any():
            return first
        return last.zip_with(self._in_second_pass(name, first, last, earlier), first)

    def _in_second_pass(
        self, name: str, first: pl.Series, last: pl.Series, earlier: pl.DataFrame
    ) -> pl.Series:
        """Which times lie in the second pass through the hour that repeats in autumn."""
        repeats = (first != last).fill_null(False)
        second = pl.repeat(False, len(first), eager=True)
        if name == self.table.clock and self.table in (GRID_STATE, WEATHER):
            known = first.drop_nulls()
            newest_first = known[0] > known[-1]
            places, owners = repeats.arg_true(), earlier[self.table.owner]
            answers = []
            for reading in zip(owners.gather(places), first.gather(places), strict=True):
                answers.append((reading in self._read_once) != newest_first)
                self._read_once.add(reading)
            return second.scatter(places, answers)
        start = _ENDS.get(name, self.table.clock if name == "recorded_at" else None)
        if start in earlier.columns:
            second = (first < earlier[start]).fill_null(False)
        if not self.warning and (repeats & ~second).any():
            what = (
                "came twice, as clocks went back. Such times are read as the first of the two; "
                "add the UTC offset to choose."
            )
            self.warning = self._first(repeats & ~second, name, what)
        return second

    def _first(self, where: pl.Series, name: str, what: str) -> str:
        row, value = self._cells.filter(where).select(ROW, name).row(0)
        return describe(self.problems.sheet, row, name, value, what)

    def _check(self, rows: pl.DataFrame) -> None:
        for name in (name for name in self.table.columns if name in rows.columns):
            values = rows[name]
            if name in _RANGES:
                low, high = _RANGES[name]
                self._flag(~values.is_between(low, high), name, f"is not from {low} to {high}.")
            if name in _NOT_NEGATIVE:
                self._flag(values < 0, name, "is negative. If it is unknown, leave it empty.")
            if _ENDS.get(name) in rows.columns:
                what = f"is before the row's {_ENDS[name]}. Correct one of the two."
                self._flag(values < rows[_ENDS[name]], name, what)
            if name == self.table.owner:
                too_long = values.str.len_chars() > limits.KEY_CHARACTERS
                self._flag(too_long, name, f"is over {limits.KEY_CHARACTERS} characters long.")
        if self.feeders is not None:
            self._check_feeders(rows["feeder_id"], self.feeders)

    def _check_feeders(self, ids: pl.Series, known: pl.Series) -> None:
        unknown = ~ids.is_in(known.implode())
        if not unknown.any():
            return
        bare, bare_known = (s.str.to_lowercase().str.strip_chars_start("0") for s in (ids, known))
        alike = bare.is_in(bare_known.implode())
        self._flag(
            unknown & alike,
            "feeder_id",
            "is not a known feeder, though one differs from it only in leading zeros or letter "
            "case. Spell the id as in feeders.csv; in a spreadsheet, format the column as text.",
        )
        self._flag(
            unknown & ~alike,
            "feeder_id",
            "is not a known feeder. Correct the id or add it to feeders.csv, then import again.",
        )
