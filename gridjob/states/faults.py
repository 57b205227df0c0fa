"""Which fault rows count, which are one fault, and which days were major events."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import FAULT, FEEDER, MOMENTARY_SECONDS
from gridjob.settings import Settings
from gridjob.states.clock import LATEST, column_ticks, day_number, local_days, ticks
from gridjob.states.features import is_counted
from gridjob.states.fleet import places
from gridjob.states.knowledge import known_from
from gridjob.states.records import Records

_LONGEST_OUTAGE = timedelta(days=30)  # anything longer is taken for a mistyped date


@dataclass(frozen=True)
class KnownFaults:
    """The rows of a FaultLog known at one moment, as known then."""

    rows: Ints
    starts_fault: Mask  # false for a row that merges into the one before
    is_major: Mask


class FaultLog:
    """Counted fault rows of known feeders, by feeder and time."""

    def __init__(self, records: Records, settings: Settings) -> None:
        feeders = records.tables["feeder"]
        self.table = table = (
            records.tables["fault"]
            .filter(is_counted(settings))
            .join(feeders, on="feeder_id", how="semi")
            .sort("feeder_id", "occurred_at", "recorded_at", "restored_at", "customers_out")
        )
        self.at = column_ticks(table["occurred_at"])
        self.day = local_days(table["occurred_at"], settings)
        self._feeder = places(table["feeder_id"], feeders["feeder_id"])
        # A feeder is unknown until it enters service, and so are any earlier rows of its own.
        self._known_from = np.maximum(
            known_from(FAULT, table, settings),
            known_from(FEEDER, feeders, settings)[self._feeder],
        )
        self._restored = column_ticks(table["restored_at"], missing=LATEST)
        self._customers = table["customers_out"].fill_null(0).to_numpy()
        self._merge_within = ticks(settings.faults.merge_within)
        self._declared = [day_number(day) for day in settings.faults.major_event_days]

    def known_at(self, now: int) -> KnownFaults:
        rows = np.flatnonzero(self._known_from <= now)
        at, feeder = self.at[rows], self._feeder[rows]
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


def counted_faults(records: Records, settings: Settings) -> pl.DataFrame:
    """The fault rows that count, sorted by feeder_id and occurred_at, with two more columns.

    `starts_fault` is false for a row within `merge_within` of the feeder's previous one: sum it
    to count faults. `is_major` marks rows on a major event day, as known at `records.as_of`.
    """
    log = FaultLog(records, settings)
    known = log.known_at(ticks(records.as_of))
    return log.table[known.rows].with_columns(
        starts_fault=known.starts_fault, is_major=known.is_major
    )


def interruptions(records: Records, settings: Settings) -> pl.DataFrame:
    """The counted rows, with IEEE 1366's `is_sustained`, `customers_interrupted` and `minutes`."""
    lasted = pl.col("restored_at") - pl.col("occurred_at")
    # Some logs write the same time twice where they do not know the end.
    is_timed = lasted.is_between(timedelta(), _LONGEST_OUTAGE, closed="right")
    is_sustained = ~(is_timed & (lasted <= timedelta(seconds=MOMENTARY_SECONDS))).fill_null(False)
    out = pl.when(pl.col("customers_out") >= 0).then(pl.col("customers_out") * is_sustained)
    # An outage that was reported twice is one outage.
    is_new = pl.struct(
        "fault", "restored_at", "customers_out", is_sustained=is_sustained
    ).is_first_distinct()
    return (
        counted_faults(records, settings)
        .with_columns(fault=pl.col("starts_fault").cum_sum(), customers_interrupted=out)
        .with_columns(
            minutes=pl.when(is_timed & is_new).then(out * lasted.dt.total_seconds() / 60),
            is_sustained=is_sustained,
            is_new=is_new,
        )
    )


def merged_faults(records: Records, settings: Settings) -> pl.DataFrame:
    """One row for each fault. `customers_interrupted` and `customer_minutes` are IEEE 1366's."""
    return (
        interruptions(records, settings)
        .group_by("fault", maintain_order=True)
        .agg(
            pl.first("feeder_id", "occurred_at", "is_major"),
            pl.max("restored_at", "customers_out", "customers_interrupted"),
            pl.col("cause").drop_nulls().first(),
            customer_minutes=pl.when(pl.count("minutes") > 0).then(pl.sum("minutes")),
            n_rows=pl.len(),
            last_row_at=pl.max("occurred_at"),
        )
        .drop("fault")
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
