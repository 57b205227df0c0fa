"""A file's columns of times as moments, with what its table tells of those in doubt."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.cells.times import are_midnights, in_doubtful_years, moments, read_times
from gridjob.importing.problems import CheckedBatch, CheckedFile, describe_first
from gridjob.importing.sheet import as_text
from gridjob.inputs import ASSET_CHANGE, FEEDER, WEATHER_FEEDS, WEATHER_FORECAST, Feed, InputTable
from gridjob.settings.files import DateOrder

ENDS = {"restored_at": "occurred_at", "in_service_to": "in_service_from"}
ISSUED_ON_A_DATE = (
    "has no time of day, so it is read as the midnight that begins that date, and slots later "
    "that day may know the forecast before it was issued. Give the time of issue."
)
# Systems that allow no empty date write their first day for an end that has not come.
_NO_END = datetime(1900, 1, 2, tzinfo=UTC)
_SERIAL_DATE = r"^[1-7]\d{4}(?:[.,]\d+)?$"
_HAS_A_CLOCK = r":|\d[T ]\d"


@dataclass
class TimeColumns:
    table: InputTable
    file: CheckedFile
    order: DateOrder | None
    zone: str
    is_crew_sheet: bool
    _read_once: set[tuple[tuple[object, ...], datetime]] = field(default_factory=set)

    def read(self, batch: CheckedBatch, name: str, earlier: pl.DataFrame) -> pl.Series:
        """`earlier` has the batch's columns that are converted already."""
        times = self._clocks(batch, name)
        if self.table in WEATHER_FEEDS and name == self._period_end and self._has_whole_days(batch):
            times = times.with_columns(pl.col("clock").dt.offset_by("1d"))
        if (
            self.table is WEATHER_FORECAST
            and name == "issued_at"
            and not _has_clocks(batch.cells[name])
        ):
            batch.warn(times["clock"].is_not_null(), name, ISSUED_ON_A_DATE)
        first, last = moments(times, self.zone)
        if name in ENDS and self.file.sheet.header.shares_date(name, ENDS[name]):
            next_day = (last < earlier[ENDS[name]]).fill_null(False).cast(pl.Int64)
            times = times.with_columns(pl.col("clock") + pl.duration(days=pl.lit(next_day)))
            first, last = moments(times, self.zone)
        batch.flag(
            first.is_null() & times["clock"].is_not_null(),
            name,
            f"was skipped when clocks went forward in {self.zone}. Correct it or, if the file "
            "keeps another zone's time, name that zone with --timezone.",
        )
        if name in ENDS:
            first = first.set((first < _NO_END).fill_null(False), None)
        if not (first != last).any():
            return first
        return last.zip_with(self._in_second_pass(batch, name, first, last, earlier), first)

    @property
    def _period_end(self) -> str | None:
        return self.table.period_end if isinstance(self.table, Feed) else None

    def _read(self, cells: pl.Series) -> pl.DataFrame:
        return read_times(
            as_text(cells) if cells.dtype.is_numeric() else cells, self.order, self.zone
        )

    def _clocks(self, batch: CheckedBatch, name: str) -> pl.DataFrame:
        """As from read_times, with the rows flagged whose cell gives no time."""
        times = self._read(batch.cells[name])
        if len(ambiguous := batch.cells.filter(times["ambiguous"])):
            what = (
                "can be read as more than one date, and the file's other dates do not agree on "
                "which. Give --date-order dmy (day first), mdy (month first) or ymd."
            )
            raise InputError(describe_first(self.file.sheet, ambiguous, name, what))
        if times["unread"].any():
            serial = times["unread"] & as_text(batch.cells[name]).str.contains(_SERIAL_DATE)
            what = "looks like a spreadsheet's serial number. Format the column as dates."
            batch.flag(serial, name, what)
            what = "is not a date or time. Write it like 2024-03-31 or 2024-03-31 14:05."
            batch.flag(times["unread"] & ~serial, name, what)
        if name in self.table.columns and self.table not in (FEEDER, ASSET_CHANGE):
            what = (
                "has a two-digit year that would lie decades back or years ahead, and may be of "
                "another calendar. Write the Western year in full, as in 2024-03-31."
            )
            batch.flag(in_doubtful_years(times), name, what)
        if name in self.table.required:
            what = "gives no time. Fill it in, or remove the row."
            if self.is_crew_sheet:
                what = "is empty, but the row has an outcome. Write the date of the visit."
            batch.flag(times["clock"].is_null() & ~times["unread"], name, what)
        return times

    def _has_whole_days(self, batch: CheckedBatch) -> bool:
        """Whether each row of weather is about the day with its date, and so ends a day later.

        Raises InputError if the file has dates alone, and the user has not said.
        """
        name, answer = str(self._period_end), self.file.format.date_alone
        cells = batch.cells[name]
        if answer:
            return answer == "whole day" and self._ends_at_midnights
        # A workbook does not tell a date from its midnight.
        may_be_dates = self.file.sheet.is_workbook or not _has_clocks(cells)
        if may_be_dates and cells.count() and self._ends_at_midnights:
            what = (
                'has no time of day. Give --date-alone "whole day" if a row is about the day with '
                "that date, or --date-alone midnight if it is about the day before, which ends as "
                "that date begins. For a file that comes often, write date_alone in [[files]]."
            )
            raise InputError(
                describe_first(self.file.sheet, batch.cells.drop_nulls(name), name, what)
            )
        return False

    @cached_property
    def _ends_at_midnights(self) -> bool:
        """Throughout the file, since one batch of hourly rows may happen to."""
        name = str(self._period_end)
        return all(are_midnights(self._read(b[name])["clock"]) for b in self.file.sheet.batches)

    def _in_second_pass(
        self,
        batch: CheckedBatch,
        name: str,
        first: pl.Series,
        last: pl.Series,
        earlier: pl.DataFrame,
    ) -> pl.Series:
        """Which times lie in the second pass through the hour that repeats in autumn."""
        repeats = (first != last).fill_null(False)
        second = pl.repeat(False, len(first), eager=True)
        if name == self._period_end:
            places, series = repeats.arg_true(), [n for n in self.table.required if n != name]
            known = first.drop_nulls()
            if self.table.subject:  # the order of the issues says nothing of that within one
                issues = earlier[str(self.table.clock)]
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
        batch.warn(repeats & ~second, name, what)
        return second


def _has_clocks(cells: pl.Series) -> bool:
    return as_text(cells).str.contains(_HAS_A_CLOCK).any()
