"""A file's cells as typed rows, less the bad ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.asset_changes import typed_changes
from gridjob.importing.cells.numbers import MILES, read_clock_lengths, read_numbers
from gridjob.importing.cells.spelling import Spelling
from gridjob.importing.cells.times import in_doubtful_years, moments, read_times
from gridjob.importing.outage_log import DURATIONS
from gridjob.importing.problems import Problems, describe
from gridjob.importing.sheet import MISFIT, ROW, as_text, is_missing
from gridjob.inputs import (
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    INSPECTION,
    OUTCOMES,
    WEATHER_FEEDS,
    ColumnType,
    Feed,
    InputTable,
)

RANGES = {"latitude": (-90, 90), "longitude": (-180, 360), "renewed_share": (0, 1)}
NOT_NEGATIVE = ("length_km", MILES, "customers", "customers_out", *DURATIONS)
ENDS = {"restored_at": "occurred_at", "in_service_to": "in_service_from"}
# Systems that allow no empty date write their first day for an end that has not come.
_NO_END = datetime(1900, 1, 2, tzinfo=UTC)
_LONGEST_OUTAGE = 10 * 365 * 86400
_NO_TEXT = ["NULL", "(null)", "<Null>", r"\N", "#N/A", "#REF!"]
_ROUNDED_ID = r"^\d[.,]\d+E\+\d\d$"
_MISFIT = (
    "it has more or fewer cells than the header. Look for a missing cell, a separator in a value "
    "without quotes, a note below the table, or a file that was cut short."
)
OUTCOME_CHOICES = "clear (nothing found), defect (found and left) or repaired (found and mended)"
DATES_ALONE = (
    "has no time of day, so it is read as the midnight that begins that date, which ends the day "
    "before. If it stands for the date itself, add one day."
)
_FOOTNOTE = r"^[*†‡]+\s*|\s*[*†‡¹²³⁰⁴-⁹]+$"
_FEEDER_IDS = ("feeder_id", "predecessor_id")
_SERIAL_DATE = r"^[1-7]\d{4}(?:[.,]\d+)?$"


def loosely(ids: pl.Series) -> pl.Series:
    """Ids without what typing and spreadsheets change in them."""
    spaced = ids.str.replace_all(_FOOTNOTE, "").str.to_lowercase().str.replace_all(r"[\s_-]+", " ")
    return spaced.str.replace_all(r"^0+|\.0$", "")


@dataclass(frozen=True)
class KnownFeeders:
    ids: pl.Series
    is_list: bool  # else they were inferred, and rows may bring new ones


@dataclass
class Conversion:
    """Converts one file, a batch at a time."""

    table: InputTable
    kinds: Mapping[str, ColumnType]  # of the file's columns
    spelling: Spelling
    zone: str
    feeders: KnownFeeders | None  # None: any id will do
    feeder_columns: Mapping[str, ColumnType]
    problems: Problems
    needs_outcome: bool = False
    warnings: dict[str, str] = field(default_factory=dict)  # the first of each kind
    _read_once: set[tuple[tuple[object, ...], datetime]] = field(default_factory=set)

    def good_rows(self) -> Iterator[pl.DataFrame]:
        for batch in self.problems.sheet.batches:
            self._cells, self._bad = batch, batch[MISFIT]
            # Their cells would only give misleading messages.
            self._flag(batch[MISFIT], None, _MISFIT)
            self._cells = batch = batch.filter(~self._bad)
            self._bad = batch[MISFIT]
            self._cells = batch.with_columns(map(self._without_words, self.spelling.words))
            rows = batch.select(ROW)
            # In the table's order, so that an id and a start are there before what needs them.
            for name in dict.fromkeys([*self.table.columns, *self.kinds]):
                if name in self.kinds:
                    rows = rows.with_columns(self._column(name, rows).alias(name))
            self._check(rows)
            if self.table is ASSET_CHANGE:
                format = self.problems.format
                rows = typed_changes(rows, self.feeder_columns, format, self.zone, self._flag)
            yield rows.filter(~self._bad)

    def _flag(self, where: pl.Series, column: str | None, what: str) -> None:
        if where.any():
            self.problems.add(self._cells[ROW].filter(where), column, what)
            self._bad |= where.fill_null(False)

    def _without_words(self, name: str) -> pl.Series:
        """With words such as "still out" as empty cells, where a cell may be empty."""
        cells = self._cells[name]
        # "All" is a share, and "failed" a test's result.
        if name in (*self.table.required, "share", "renewed_share") or self.table is INSPECTION:
            return cells
        words = self.spelling.words[name].for_missing(name in (*ENDS, *DURATIONS))
        if not words or cells.dtype != pl.String:
            return cells
        sheet = self.problems.sheet
        counts = ", ".join(f"{word[:60]!r} ({n:,})" for word, n in words.items())
        where = f"{sheet.path.name}, column {sheet.header.labels[name]!r}"
        self.warnings[name] = f"{where}: read as empty: {counts}."
        return cells.set(cells.is_in(list(words)), None)

    def _without_footnotes(self, ids: pl.Series) -> pl.Series:
        """ALDER 11* is ALDER 11, unless a feeder is known by that very id."""
        bare = ids.str.replace_all(_FOOTNOTE, "")
        is_marked = ((bare != ids) & (bare != "")).fill_null(False)
        if self.feeders is not None:
            is_marked &= ~ids.is_in(self.feeders.ids.implode()).fill_null(False)
        what = (
            "is read without its footnote mark, as are others like it. If it is a feeder of its "
            "own, list it in feeders.csv."
        )
        self._warn(is_marked, ids.name, what)
        return bare.zip_with(is_marked, ids)

    def _column(self, name: str, earlier: pl.DataFrame) -> pl.Series:
        cells = self._cells[name]
        if self.kinds[name] == "time":
            return self._times(name, earlier)
        if self.kinds[name] == "number":
            numbers, unread = read_numbers(cells, self.spelling.decimal_marks[name])
            if name in DURATIONS and unread.any():
                numbers = numbers.fill_null(read_clock_lengths(cells) / DURATIONS[name])
                unread &= numbers.is_null()
            advice = "Write it without words or units, or leave the cell empty."
            if name not in (*self.table.columns, *DURATIONS, MILES):
                advice += " If the column holds text, list it in [features] nominal or ignore."
            self._flag(unread, name, f"is not a number. {advice}")
            return numbers
        text = as_text(cells)
        if self.table is INSPECTION and name == "outcome":
            return self._outcomes(text)
        if name in _FEEDER_IDS and self.table is not FEEDER:
            text = self._without_footnotes(text)
        if name == "event_id" and self.table is FAULT:
            # One stand-in, or one rounded number, would make many faults one.
            text = text.set(is_missing(text), None).str.replace(r"^([0-9]+)\.0$", "$1")
            self._check_ids(text)
        if name in self.table.required:
            self._flag(text.is_null(), name, "is empty. Fill it in, or remove the row.")
            self._check_ids(text)
        return text.set(text.is_in(_NO_TEXT), None)

    def _outcomes(self, text: pl.Series) -> pl.Series:
        # "None" may mean that no defect was found, so it is asked about rather than left empty.
        words = text.str.to_lowercase()
        words = words.set(is_missing(text) & words.ne_missing("none"), None)
        advice = f"Write {OUTCOME_CHOICES}"
        if self.needs_outcome:
            what = f"is empty, but the row has a date. {advice}, or remove the date."
            self._flag(words.is_null(), text.name, what)
        else:
            advice += f", or keep your own words with --column result={text.name}"
        self._flag(~words.is_in(OUTCOMES), text.name, f"is not an outcome. {advice}.")
        return words

    def _check_ids(self, ids: pl.Series) -> None:
        distinct = ids.unique()
        for is_bad, what in (
            (distinct.is_in(_NO_TEXT), "is no id. Fill it in, or remove the row."),
            (
                distinct.str.contains(_ROUNDED_ID),
                "was rounded by a spreadsheet. Export it again, with the column as text.",
            ),
            (
                distinct.str.len_chars() > limits.KEY_CHARACTERS,
                f"is over {limits.KEY_CHARACTERS} characters long.",
            ),
        ):
            if is_bad.any():
                self._flag(ids.is_in(distinct.filter(is_bad).implode()), ids.name, what)

    def _times(self, name: str, earlier: pl.DataFrame) -> pl.Series:
        cells = self._cells[name]
        if cells.dtype.is_numeric():
            cells = as_text(cells)
        times = read_times(cells, self.spelling.date_order, self.zone)
        if times["ambiguous"].any():
            what = (
                "can be read as more than one date, and the file's other dates do not agree on "
                "which. Give --date-order dmy (day first), mdy (month first) or ymd."
            )
            raise InputError(self._first(times["ambiguous"], name, what))
        if times["unread"].any():
            serial = times["unread"] & as_text(cells).str.contains(_SERIAL_DATE)
            what = "looks like a spreadsheet's serial number. Format the column as dates."
            self._flag(serial, name, what)
            what = "is not a date or time. Write it like 2024-03-31 or 2024-03-31 14:05."
            self._flag(times["unread"] & ~serial, name, what)
        if name in self.table.columns and self.table not in (FEEDER, ASSET_CHANGE):
            what = (
                "has a two-digit year that would lie decades back or years ahead, and may be of "
                "another calendar. Write the Western year in full, as in 2024-03-31."
            )
            self._flag(in_doubtful_years(times), name, what)
        if name in self.table.required:
            empty = times["clock"].is_null() & ~times["unread"]
            what = "gives no time. Fill it in, or remove the row."
            if self.needs_outcome:
                what = "is empty, but the row has an outcome. Write the date of the visit."
            self._flag(empty, name, what)

        is_weather = self.table in WEATHER_FEEDS and name in self.table.required
        is_read = times["clock"].is_not_null()
        clock, date_alone = times["clock"], self.problems.format.date_alone
        if is_weather and date_alone:
            is_end = isinstance(self.table, Feed) and name == self.table.period_end
            if is_end and date_alone == "whole day" and (clock == clock.dt.truncate("1d")).all():
                times = times.with_columns(clock.dt.offset_by("1d"))
        elif is_weather and is_read.any() and not as_text(cells).str.contains(r":|\d[T ]\d").any():
            self._warn(is_read, name, DATES_ALONE)
        first, last = moments(times, self.zone)
        if name in ENDS and self.problems.sheet.header.shares_date(name, ENDS[name]):
            next_day = (last < earlier[ENDS[name]]).fill_null(False).cast(pl.Int64)
            times = times.with_columns(pl.col("clock") + pl.duration(days=pl.lit(next_day)))
            first, last = moments(times, self.zone)
        self._flag(
            first.is_null() & times["clock"].is_not_null(),
            name,
            f"was skipped when clocks went forward in {self.zone}. Correct it or, if the file "
            "keeps another zone's time, name that zone with --timezone.",
        )
        if name in ENDS:
            first = first.set((first < _NO_END).fill_null(False), None)
        if not (first != last).any():
            return first
        return last.zip_with(self._in_second_pass(name, first, last, earlier), first)

    def _in_second_pass(
        self, name: str, first: pl.Series, last: pl.Series, earlier: pl.DataFrame
    ) -> pl.Series:
        """Which times lie in the second pass through the hour that repeats in autumn."""
        repeats = (first != last).fill_null(False)
        second = pl.repeat(False, len(first), eager=True)
        if isinstance(self.table, Feed) and name == self.table.period_end:
            places, series = repeats.arg_true(), [n for n in self.table.required if n != name]
            known = first.drop_nulls()
            if self.table.subject:  # the order of the issues says nothing of that within one
                issues = earlier[self.table.clock]
                known = first.filter(issues.eq_missing(issues[places[0]])).drop_nulls()
            newest_first = known[0] > known[-1]
            answers = []
            for reading in zip(earlier[series][places].rows(), first.gather(places), strict=True):
                answers.append((reading in self._read_once) != newest_first)
                self._read_once.add(reading)
            return second.scatter(places, answers)
        start = ENDS.get(name, self.table.clock if name == "recorded_at" else None)
        if start in earlier.columns:
            second = (first < earlier[start]).fill_null(False)
        what = (
            "came twice, as clocks went back. Such times are read as the first of the two; "
            "add the UTC offset to choose."
        )
        self._warn(repeats & ~second, name, what)
        return second

    def _warn(self, where: pl.Series, name: str, what: str) -> None:
        if what not in self.warnings and where.any():
            self.warnings[what] = self._first(where, name, what)

    def _first(self, where: pl.Series, name: str, what: str) -> str:
        row, value = self._cells.filter(where).select(ROW, name).row(0)
        return describe(self.problems.sheet, row, name, value, what)

    def _check(self, rows: pl.DataFrame) -> None:
        lengths = (name for name in (*DURATIONS, MILES) if self.kinds.get(name) == "number")
        for name in dict.fromkeys([*self.table.columns, *lengths]):
            if name not in rows.columns:
                continue
            values = rows[name]
            if name in RANGES:
                low, high = RANGES[name]
                self._flag(~values.is_between(low, high), name, f"is not from {low} to {high}.")
            if name in NOT_NEGATIVE:
                self._flag(values < 0, name, "is negative. If it is unknown, leave it empty.")
            if ENDS.get(name) in rows.columns:
                what = f"is before the row's {ENDS[name]}. Correct one of the two."
                self._flag(values < rows[ENDS[name]], name, what)
            if name in DURATIONS:
                self._flag(values * DURATIONS[name] > _LONGEST_OUTAGE, name, "is over ten years.")
            if name == "share":
                self._flag(~values.is_between(0, 1, "right"), name, "is not above 0 and up to 1.")
            if name in _FEEDER_IDS and self.feeders and not self.problems.format.add_feeders:
                self._check_feeders(values, self.feeders)

    def _check_feeders(self, ids: pl.Series, known: KnownFeeders) -> None:
        unknown = ~ids.is_in(known.ids.implode()) & ~ids.is_in(_NO_TEXT)
        if not unknown.any():
            return
        # An export that went through a spreadsheet would otherwise split each feeder's history.
        alike = loosely(ids).is_in(loosely(known.ids).implode())
        self._flag(
            unknown & alike,
            ids.name,
            "is not a known feeder, though one differs from it only in leading zeros, letter "
            "case, spacing or a footnote mark. Spell it as before (in a spreadsheet, format the "
            "column as text), or give --add-feeders if it is another feeder.",
        )
        self._flag(
            unknown & ~alike & known.is_list,
            ids.name,
            "is not a known feeder. Correct the id or add it to feeders.csv, then import again.",
        )
