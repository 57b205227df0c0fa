"""Which fault rows count, which are one fault, and which days were major events."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FAULT, FEEDER, MOMENTARY_SECONDS
from gridjob.settings import Settings
from gridjob.states.clock import (
    EARLIEST,
    LATEST,
    column_ticks,
    day_number,
    local_days,
    ticks,
    time_column,
)
from gridjob.states.columns import numbered, places
from gridjob.states.knowledge import known_from
from gridjob.states.records import Records

_LONGEST_OUTAGE = timedelta(days=30)  # anything longer is taken for a mistyped date
_SECOND = ticks(timedelta(seconds=1))


def is_counted(settings: Settings) -> pl.Expr:
    cause = pl.col("cause").str.strip_chars().str.to_lowercase()
    return ~cause.is_in(list(settings.faults.exclude_causes)).fill_null(False)


@dataclass(frozen=True)
class KnownFaults:
    """The rows of a FaultLog known at one moment, as known then."""

    rows: Ints
    starts_fault: Mask  # false for a row that merges into the one before
    is_major: Mask


class Interruptions(NamedTuple):
    """IEEE 1366's measures of each known row. NaN is unknown."""

    restored_at: Ints  # LATEST if that was not known
    is_sustained: Mask
    is_new: Mask  # false for a second report of the same outage
    customers: Floats
    minutes: Floats


class MergedFaults(NamedTuple):
    """One row for each fault, by feeder and time. NaN and EARLIEST are unknown."""

    feeder: Ints
    at: Ints
    is_major: Mask
    restored_at: Ints
    customers_out: Floats
    customers_interrupted: Floats  # this and the minutes are IEEE 1366's
    cause: Ints  # a place in `causes`
    customer_minutes: Floats
    n_rows: Ints
    last_row_at: Ints
    causes: list[str | None]

    def of(self, feeders: Ints) -> "MergedFaults":
        """Those of these feeders, which are in order, with `feeder` a place among them."""
        own = np.flatnonzero(np.isin(self.feeder, feeders))
        faults = MergedFaults._make([*(part[own] for part in self[:-1]), self.causes])
        return faults._replace(feeder=feeders.searchsorted(faults.feeder))


class FaultLog:
    """Counted fault rows of known feeders, by feeder and time.

    `feeder` is a place among the records' feeders, in order of id.
    """

    def __init__(self, records: Records, settings: Settings) -> None:
        feeders = (
            records.tables[FEEDER.name].select("feeder_id", "in_service_from").sort("feeder_id")
        )
        self.table = table = (
            records.tables["fault"]
            .filter(is_counted(settings))
            .join(feeders, on="feeder_id", how="semi")
            .sort("feeder_id", "occurred_at", "recorded_at", "restored_at", "customers_out")
        )
        self.at = column_ticks(table["occurred_at"])
        self.day = local_days(table["occurred_at"], settings)
        self.feeder = places(table["feeder_id"], feeders["feeder_id"]).astype(np.int64)
        # A feeder is unknown until it enters service, and so are any earlier rows of its own.
        self._known_from = np.maximum(
            known_from(FAULT, table, settings),
            known_from(FEEDER, feeders, settings)[self.feeder],
        )
        self._restored = column_ticks(table["restored_at"], missing=LATEST)
        self._customers = table["customers_out"].to_numpy()
        self._merge_within = ticks(settings.faults.merge_within)
        self._declared = [day_number(day) for day in settings.faults.major_event_days]

    def known_at(self, now: int) -> KnownFaults:
        rows = np.flatnonzero(self._known_from <= now)
        at, feeder = self.at[rows], self.feeder[rows]
        starts = np.ones(len(rows), dtype=bool)
        starts[1:] = (feeder[1:] != feeder[:-1]) | (np.diff(at) > self._merge_within)
        if not len(rows):
            return KnownFaults(rows, starts, starts)

        age = self.day[rows].max() - self.day[rows]
        counts = np.bincount(age, starts).astype(float)
        major = _beyond_threshold(counts) & (counts >= priors.FEWEST_ON_MAJOR_DAY)
        restored, customers = self._restored[rows], self._customers[rows]
        measured = (restored <= now) & (restored > at) & (customers > 0)
        if measured.mean() > 0.5:
            lost = np.where(measured, customers * (restored - at), 0)
            major |= _beyond_threshold(np.bincount(age, lost).astype(float))
        is_major = major[age]
        if self._declared:
            is_major |= np.isin(self.day[rows], self._declared)
        return KnownFaults(rows, starts, is_major)

    def interruptions(self, known: KnownFaults, now: int) -> Interruptions:
        at, restored, customers = (
            part[known.rows] for part in (self.at, self._restored, self._customers)
        )
        restored[restored > now] = LATEST
        # Some logs write the same time twice where they do not know the end.
        lasted = restored - at
        is_timed = (lasted > 0) & (lasted <= ticks(_LONGEST_OUTAGE))
        is_sustained = ~(is_timed & (lasted <= MOMENTARY_SECONDS * _SECOND))
        out = np.where(customers >= 0, customers * is_sustained, np.nan)

        # An outage that was reported twice is one outage.
        fault, is_new = known.starts_fault.cumsum(), np.ones(len(at), dtype=bool)
        rows = np.flatnonzero(~(known.starts_fault & np.roll(known.starts_fault, -1)))
        keys = (
            fault[rows],
            restored[rows],
            np.nan_to_num(customers[rows], nan=np.inf),
            is_sustained[rows],
        )
        order = np.lexsort(keys)
        is_new[rows[order[1:]]] = np.any(
            [key[order[1:]] != key[order[:-1]] for key in keys], axis=0
        )
        minutes = np.where(is_timed & is_new, out * (lasted // _SECOND) / 60, np.nan)
        return Interruptions(restored, is_sustained, is_new, out, minutes)

    def merged(self, now: int) -> MergedFaults:
        known = self.known_at(now)
        each, starts = self.interruptions(known, now), known.starts_fault
        firsts, later = np.flatnonzero(starts), np.flatnonzero(~starts)
        fault = starts.cumsum()[later] - 1

        def of_rows(combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
            result = values[firsts]
            combine.at(result, fault, values[later])
            return result

        rows, minutes = known.rows, each.minutes
        causes, of_row = self._causes
        cause = of_rows(np.minimum, np.where(of_row[rows] >= 0, rows, len(self.at)))
        restored = np.where(each.restored_at < LATEST, each.restored_at, EARLIEST)
        is_measured = of_rows(np.logical_or, ~np.isnan(minutes))
        return MergedFaults(
            feeder=self.feeder[rows[firsts]],
            at=self.at[rows[firsts]],
            is_major=known.is_major[firsts],
            restored_at=of_rows(np.maximum, restored),
            customers_out=of_rows(np.fmax, self._customers[rows]),
            customers_interrupted=of_rows(np.fmax, each.customers),
            cause=of_row[np.where(cause < len(self.at), cause, rows[firsts])],
            customer_minutes=np.where(is_measured, of_rows(np.add, np.fmax(minutes, 0)), np.nan),
            n_rows=np.diff(firsts, append=len(rows)),
            last_row_at=of_rows(np.maximum, self.at[rows]),
            causes=[*causes, None],
        )

    @cached_property
    def _causes(self) -> tuple[list[str], Ints]:
        return numbered(self.table["cause"])


def counted_faults(records: Records, settings: Settings) -> pl.DataFrame:
    """The fault rows that count, sorted by feeder_id and occurred_at, with two more columns.

    `starts_fault` is false for a row within `merge_within` of the feeder's previous one: sum it
    to count faults. `is_major` marks rows on a major event day, as known at `records.as_of`.
    """
    log = FaultLog(records, settings)
    return _table(log, log.known_at(ticks(records.as_of)))


def interruptions(records: Records, settings: Settings) -> pl.DataFrame:
    """The counted rows, with IEEE 1366's `is_sustained`, `customers_interrupted` and `minutes`."""
    log, now = FaultLog(records, settings), ticks(records.as_of)
    known = log.known_at(now)
    each = log.interruptions(known, now)
    return _table(log, known).with_columns(
        fault=known.starts_fault.cumsum(dtype=np.uint32),
        customers_interrupted=pl.Series(each.customers, nan_to_null=True),
        minutes=pl.Series(each.minutes, nan_to_null=True),
        is_sustained=each.is_sustained,
        is_new=each.is_new,
    )


def merged_faults(records: Records, settings: Settings) -> pl.DataFrame:
    """MergedFaults as a table, with `feeder_id` and `occurred_at`."""
    columns = FaultLog(records, settings).merged(ticks(records.as_of))._asdict()
    ids = records.tables[FEEDER.name]["feeder_id"].sort()[columns.pop("feeder")]
    columns = {"feeder_id": ids, "occurred_at": columns.pop("at"), **columns}
    causes = columns.pop("causes")
    columns["cause"] = pl.Series(causes, dtype=pl.String)[columns["cause"] % len(causes)]
    times = ("occurred_at", "restored_at", "last_row_at")
    columns |= {name: time_column(columns[name]) for name in times}
    return pl.DataFrame(columns, schema_overrides={"n_rows": pl.UInt32}, nan_to_null=True)


def _table(log: FaultLog, known: KnownFaults) -> pl.DataFrame:
    return log.table[known.rows].with_columns(
        starts_fault=known.starts_fault, is_major=known.is_major
    )


def _beyond_threshold(daily: Floats) -> Mask:
    """For daily totals that run from the newest day backwards."""
    return daily > major_day_threshold(daily[: priors.MAJOR_DAY_REFERENCE_DAYS])


def major_day_threshold(daily: Floats) -> float:
    """IEEE 1366's 2.5 beta rule. Infinite if too few days have a total."""
    logs = np.log(daily[daily > 0])
    if len(logs) < priors.FEWEST_FOR_MAJOR_DAYS:
        return np.inf
    return float(np.exp(logs.mean() + priors.MAJOR_DAY_BETAS * logs.std(ddof=1)) * (1 + 1e-9))
