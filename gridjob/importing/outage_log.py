"""Outage logs: each outage's length, and splitting them into faults, alarms and maintenance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.headers import Header, own_name
from gridjob.importing.sheet import FILE, ROW, as_text
from gridjob.inputs import ALARM, FAULT, MAINTENANCE, MOMENTARY_SECONDS, OUTAGE_KINDS, InputTable
from gridjob.local_times import local_clock
from gridjob.settings.files import FileFormat
from gridjob.settings.types import PLANNED_CAUSES

# Seconds in each unit. These columns are not stored: they give restored_at.
DURATIONS = {"duration_s": 1, "duration_min": 60, "duration_h": 3600}
_WORKING_HOURS = (7, 17)  # in which most planned work begins
WORKING_HOURS = "from {:02}:00 to {:02}:00".format(*_WORKING_HOURS)

Rule = Mapping[str, tuple[str, ...]]  # by column, the values that mark a row


def in_working_hours(clock: pl.Expr) -> pl.Expr:
    return clock.dt.hour().is_between(*_WORKING_HOURS, closed="left")


def has_durations(table: InputTable, format: FileFormat) -> bool:
    return table is FAULT and (format.split or bool(DURATIONS.keys() & format.columns.keys()))


def with_ends(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """The rows with a restored_at in place of their duration."""
    stated = _stated_seconds(rows)
    if stated is None:
        return rows
    end = pl.col("occurred_at") + pl.duration(microseconds=(stated * 1e6).round())
    given = pl.col("restored_at") if "restored_at" in rows.columns else end
    # The duration says in which pass through autumn's repeated hour an outage ended.
    later = given + pl.duration(hours=1)
    is_later = (_local(later, zone) == _local(given, zone)) & ((end - later).abs() < end - given)
    ends = pl.when(is_later).then(later).otherwise(pl.coalesce(given, end))
    return rows.with_columns(restored_at=ends).drop(DURATIONS, strict=False)


def _local(moment: pl.Expr, zone: str) -> pl.Expr:
    return moment.map_batches(lambda moments: local_clock(moments, zone), pl.Datetime("us"))


def _stated_seconds(rows: pl.DataFrame) -> pl.Expr | None:
    lengths = [pl.col(name) * unit for name, unit in DURATIONS.items() if name in rows.columns]
    return pl.coalesce(lengths) if lengths else None


@dataclass
class Splitting:
    planned: Rule
    momentary: Rule
    zone: str
    n_planned: int = 0  # so far

    @classmethod
    def of(cls, header: Header, format: FileFormat, zone: str, where: str) -> "Splitting":
        """The rules under our column names. Raises InputError if the log cannot be split."""
        labels = header.labels
        named = {*labels, *format.columns}  # the settings may say that there is no such column
        if not ({"restored_at", *DURATIONS} & named or format.planned or format.momentary):
            raise InputError(
                f"{where} cannot be split without each outage's length. Name its column, as in "
                "--column restored_at=HEADER, or duration_min, duration_s or duration_h."
            )
        names = {own_name(theirs[0]): ours for ours, theirs in format.columns.items() if theirs}
        names |= {own_name(label): name for name, label in labels.items()} | {n: n for n in labels}

        def renamed(option: str, rule: Rule) -> Rule:
            for column in (column for column in rule if own_name(column) not in names):
                raise InputError(f"--{option}: {where} has no column {column}.")
            return {names[own_name(column)]: values for column, values in rule.items()}

        planned = renamed("planned", format.planned) or {"cause": PLANNED_CAUSES}
        return cls(planned, renamed("momentary", format.momentary), zone)

    def split(self, rows: pl.DataFrame) -> Iterator[tuple[InputTable, pl.DataFrame]]:
        """An outage of unknown length is a fault."""
        seconds = rows.with_columns(self._seconds(rows).alias(ROW))[ROW]
        planned = _matching(rows, self.planned)
        self.n_planned += int(planned.sum())
        is_brief = (seconds <= MOMENTARY_SECONDS).fill_null(False)
        momentary = (is_brief | _matching(rows, self.momentary)) & ~planned
        yield FAULT, with_ends(rows.filter(~planned & ~momentary), self.zone)

        kept = [FILE, ROW, "feeder_id", "occurred_at", "recorded_at"]
        events = rows.select(name for name in kept if name in rows.columns)
        alarms = events.with_columns(kind=pl.lit(OUTAGE_KINDS[ALARM.name]), duration_s=seconds)
        if "customers_out" in rows.columns:  # for MAIFI
            alarms = alarms.with_columns(rows["customers_out"])
        yield ALARM, alarms.filter(momentary)
        work = events.rename({"occurred_at": "performed_at"})
        yield (
            MAINTENANCE,
            work.with_columns(kind=pl.lit(OUTAGE_KINDS[MAINTENANCE.name])).filter(planned),
        )

    def _seconds(self, rows: pl.DataFrame) -> pl.Expr:
        between = pl.lit(None, pl.Float64)
        if "restored_at" in rows.columns:
            start, end = pl.col("occurred_at"), pl.col("restored_at")
            local = _local(start, self.zone)
            # From a date to the same date is any length up to a day.
            only_dates = (start == end) & (local == local.dt.truncate("1d"))
            between = pl.when(~only_dates).then((end - start).dt.total_microseconds() / 1e6)
        stated = _stated_seconds(rows)
        if stated is None:
            return between
        # Times may be rounded to the minute, and a duration to 0 whole hours or before the end.
        return pl.when(between > stated + 60).then(between).otherwise(pl.coalesce(stated, between))


def _matching(rows: pl.DataFrame, rule: Rule) -> pl.Series:
    found = pl.repeat(False, len(rows), eager=True)
    for column, values in rule.items():
        if column in rows.columns:
            wanted = as_text(pl.Series(values, dtype=pl.String)).str.to_lowercase()
            text = as_text(rows[column]).str.to_lowercase()
            found |= text.is_in(wanted.implode()).fill_null(False)
    return found
