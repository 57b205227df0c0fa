"""What an evaluation rests on: the slots that had closed, and the faults known by then."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.evaluation import segments
from gridjob.settings import Settings
from gridjob.states.clock import (
    DAY,
    LATEST,
    Ints,
    Mask,
    column_ticks,
    known_from,
    local_days,
    ticks,
)
from gridjob.states.coverage import coverage
from gridjob.states.outcomes import counted_faults
from gridjob.states.records import Records

Marks = NDArray[np.uint64]  # hashes of rows, which add up to a hash of a set of rows


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:32]


def _marks(frame: pl.DataFrame) -> Marks:
    # A polars release may change these hashes. That costs one recomputation, and nothing else.
    return frame.hash_rows().to_numpy()


def _total_before(times: Ints, marks: Marks, ends: Ints) -> Marks:
    order = np.argsort(times)
    running = np.concatenate([np.zeros(1, np.uint64), marks[order].cumsum()])
    return running[times[order].searchsorted(ends)]


class Ledger:
    """The current slots under one set of settings, oldest first."""

    def __init__(self, slots: pl.DataFrame, settings: Settings) -> None:
        """`slots` has slot_id, as_of, is_live, digest and suspects (columns that may leak)."""
        self.slots = slots
        self.moments: list[datetime] = slots["as_of"].to_list()
        self.ids = slots["slot_id"].to_numpy()
        self.at = column_ticks(slots["as_of"])
        self.is_live: Mask = slots["is_live"].to_numpy()
        self.marks = _marks(slots.drop("slot_id"))
        self.month = np.array([segments.month_number(as_of, settings) for as_of in self.moments])
        day = np.array([as_of.astimezone(settings.zone).day for as_of in self.moments])
        self.week = self.month * 4 + np.minimum((day - 1) // 7, 3)  # the fourth ends with the month

    def suspects(self, chosen: Ints) -> Sequence[str]:
        names = self.slots["suspects"].gather(chosen).explode().drop_nulls()
        return names.unique().sort().to_list()


def input_marks(ledger: Ledger, records: Records, settings: Settings) -> Marks:
    """For each slot, a number that changes with any row that its evaluation could read."""
    feeders = records.tables["feeder"].select("feeder_id", "in_service_from", is_listed=True)
    faults = records.tables["fault"].join(feeders, on="feeder_id", how="left")
    known = known_from(faults["occurred_at"], faults["recorded_at"], settings)
    listed = np.maximum(known, column_ticks(faults["in_service_from"]))
    restored = np.maximum(known, column_ticks(faults["restored_at"], missing=LATEST))
    row = ["feeder_id", "occurred_at", "recorded_at", "cause", "customers_out"]
    total = ledger.marks.cumsum()
    for since, column in (known, []), (restored, ["restored_at"]):
        total += _total_before(since, _marks(faults.select(*row, *column)), ledger.at + 1)
    is_listed = faults["is_listed"].is_not_null().to_numpy()
    marks = _marks(faults.select("feeder_id", "occurred_at"))
    return total + _total_before(listed[is_listed], marks[is_listed], ledger.at + 1)


@dataclass(frozen=True)
class Closed:
    """The slots that can be judged for one horizon."""

    horizon_days: int
    slots: Ints  # places in the ledger
    marks: Marks  # of each slot's forecasts and of the faults within its horizon


class Evidence:
    def __init__(self, ledger: Ledger, records: Records, settings: Settings) -> None:
        self.ledger, self.records, self.settings = ledger, records, settings
        faults = counted_faults(records, settings).sort("occurred_at")
        self.faults = faults.select("feeder_id", "occurred_at", "is_major").with_columns(
            day=local_days(faults["occurred_at"], settings)
        )
        self.segments = segments.feeder_segments(records.tables["feeder"], settings)
        undated = records.tables["fault"].filter(pl.col("recorded_at").is_null())
        first_undated = column_ticks(undated["occurred_at"]).min(initial=LATEST)
        # Nothing shows that these slots' faults would have been on record in time.
        self.has_hindsight: Mask = ~ledger.is_live & (ledger.at > first_undated)

        spans = coverage(records.activity["fault"], "fault", records.as_of, settings).spans
        settled = ticks(records.as_of - settings.evaluation.settle_for)
        times, marks = column_ticks(self.faults["occurred_at"]), _marks(self.faults)
        self.closed = []
        for days in settings.forecast.horizons_days:
            start, end = ledger.at, ledger.at + days * DAY
            covered = np.zeros(len(start), dtype=bool)
            for first, last in spans:
                covered |= (start >= ticks(first)) & (end <= min(ticks(last), settled))
            before, after = _total_before(times, marks, np.array([start, end])[:, covered])
            slots = np.flatnonzero(covered)
            self.closed.append(Closed(days, slots, ledger.marks[slots] + after - before))

    def digest(self) -> str:
        """Changes when the evaluation's forecasts or outcomes do."""
        parts = ((closed.marks, self.has_hindsight[closed.slots]) for closed in self.closed)
        return digest(*(array for part in parts for array in part))
