"""The track record as it stood at one slot: which horizons had closed, and with what outcomes."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.evaluation import segments
from gridjob.evaluation.sums import report_rows
from gridjob.evaluation.work import nearest_work, preventive
from gridjob.inputs import FAULT
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.states.activity import districts
from gridjob.states.clock import DAY, LATEST, column_ticks, local_days, ticks
from gridjob.states.faults import counted_faults
from gridjob.states.knowledge import known_from
from gridjob.states.outcomes import outcomes
from gridjob.states.records import Records
from gridjob.states.rewind import rewound


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:32]


def hashes(rows: pl.DataFrame) -> Ints:
    """One for each row. They add up to a hash of a set of rows."""
    # A polars release may change them. That costs one recomputation, and nothing else.
    return rows.hash_rows().to_numpy().view(np.int64)


def sum_before(times: Ints, values: Ints, ends: Ints) -> Ints:
    """For each end, the sum of the values whose time is earlier."""
    order = np.argsort(times)
    return np.append(0, values[order].cumsum())[times[order].searchsorted(ends)]


@dataclass(frozen=True)
class Closed:
    """The slots that can be judged for one horizon, oldest first."""

    horizon_days: int
    slots: pl.DataFrame
    is_known: Mask  # by slot and district: whether the fault feed covered the horizon
    hashes: Ints  # of each slot's forecasts and outcomes


class PublishedSlots:
    """Every slot of a track record, and the feeders and faults to judge them by."""

    def __init__(
        self,
        slots: pl.DataFrame,
        records: Records,
        deleted: pl.DataFrame,
        work: pl.DataFrame,
        settings: Settings,
    ) -> None:
        """`deleted` has feeder_id and listed_until for the feeders that left the register.

        `work` has feeder_id, worked_at and known for each job and inspection.
        """
        self.work = work.with_columns(day=local_days(work["worked_at"], settings))
        self.records, self.deleted, self.settings = records, deleted, settings
        local = pl.lit(local_clock(slots["as_of"], settings.timezone)).dt
        month = local.year() * 12 + local.month() - 1
        self.slots = slots.with_columns(
            at=pl.col("as_of").dt.epoch("us"),
            month=month,
            week=month * 4 + ((local.day() - 1) // 7).clip(0, 3),  # the fourth ends with the month
        ).with_columns(**segments.slot_segments())
        described = self.slots.select("as_of", "is_live", "digest", "settings_hash", "week")
        self.slots = self.slots.with_columns(
            hash=hashes(described.with_columns(slots["suspects"].list.join(",")))
        )

    def input_hashes(self) -> Ints:
        """For each slot, a number that changes with any row that its evaluation could read."""
        feeders = self.records.tables["feeder"].select("feeder_id", "in_service_from", listed=True)
        faults = self.records.tables["fault"].join(feeders, on="feeder_id", how="left")
        known = known_from(FAULT, faults, self.settings)
        listed = np.maximum(known, column_ticks(faults["in_service_from"]))
        restored = np.maximum(known, column_ticks(faults["restored_at"], missing=LATEST))
        row = ["feeder_id", "occurred_at", "recorded_at", "cause", "customers_out"]
        total = self.slots["hash"].to_numpy().cumsum()
        for since, rows in (
            (known, faults.select(row)),
            (listed, faults.select(*row, "listed")),
            (restored, faults.select(*row, "restored_at")),
            (column_ticks(self.deleted["listed_until"]) + 1, self.deleted),
            (self.work["known"].to_numpy(), self.work),
        ):
            total += sum_before(since, hashes(rows), self.slots["at"].to_numpy() + 1)
        return total


class TrackRecord:
    """What was known at one slot of a history."""

    def __init__(self, history: PublishedSlots, as_of: datetime) -> None:
        self._deleted, self._settings = history.deleted, history.settings
        self._records = records = rewound(history.records, as_of, history.settings)
        self.feeders = feeders = records.tables["feeder"]
        self.segments = segments.feeder_segments(feeders, self._settings)
        names = {name for column in self.segments[:, 1:] for name in column.drop_nulls().unique()}

        # Unknown time is the same throughout a district, so one feeder can speak for each.
        areas = districts(records.tables, self._settings).select(
            "feeder_id", "area", district_number=pl.col("area").rank("dense") - 1
        )
        self._districts = areas.group_by("area").agg(pl.min("feeder_id")).sort("area")
        faults = counted_faults(records, self._settings)
        self.faults = (
            faults.select("feeder_id", "occurred_at", "is_major")
            .with_columns(day=local_days(faults["occurred_at"], self._settings))
            .join(areas, on="feeder_id")
            .join(self._deleted, on="feeder_id", how="left")
            .sort("occurred_at")
        )
        work = history.work.filter(pl.col("known") <= ticks(as_of))
        self.work = preventive(work, self.faults)
        of_work = [segments.NO_WORK] if self.work.height else []
        self.rows = report_rows([*segments.OF_SLOTS, *sorted(names), *of_work])

        undated = records.tables["fault"].filter(pl.col("recorded_at").is_null())
        first_undated = column_ticks(undated["occurred_at"]).min(initial=LATEST)
        slots = history.slots.filter(pl.col("as_of") <= as_of).with_columns(
            # Nothing shows that these slots' faults would have been on record in time.
            hindsight=~pl.col("is_live") & (pl.col("at") > first_undated)
        )
        self.slot: dict[str, Any] = slots.row(-1, named=True)
        self.closed = self._closed(slots, ticks(as_of - self._settings.evaluation.settle_for))

    def _closed(self, slots: pl.DataFrame, settled: int) -> list[Closed]:
        ended = {
            days: slots.filter(
                pl.col("horizons").list.contains(days), pl.col("at") <= settled - days * DAY
            )
            for days in self.slot["horizons"]
        }
        windows = pl.concat(own.select("as_of", horizon_days=days) for days, own in ended.items())
        windows = windows.join(
            self._districts.select("feeder_id"), how="cross", maintain_order="left_right"
        )
        labels = outcomes(windows, self._records, self._settings)
        times = column_ticks(self.faults["occurred_at"])
        faults = hashes(self.faults.select("feeder_id", "occurred_at", "is_major", "day"))
        gone = column_ticks(self._deleted["listed_until"]), hashes(self._deleted)
        worked = column_ticks(self.work["worked_at"]), hashes(self.work)
        closed = []
        for days, own in ended.items():
            is_known = labels.filter(horizon_days=days)["faulted"].is_not_null().to_numpy()
            is_known = is_known.reshape(own.height, self._districts.height)
            edges = own["at"].to_numpy() + np.array([[0], [days * DAY]])
            before, after = sum_before(times, faults, edges)
            parts = own.select("hash", horizon_days=days).with_columns(
                faults=after - before,
                work=np.diff(sum_before(*worked, edges), axis=0)[0],
                unknown=~is_known @ hashes(self._districts.select("area")),
                deleted=sum_before(*gone, edges[1]),
            )
            kept = is_known.sum(axis=1) > 0
            closed.append(Closed(days, own.filter(kept), is_known[kept], hashes(parts)[kept]))
        return closed

    def digest(self) -> str:
        """Changes when the judged forecasts or their outcomes do."""
        parts = ((c.horizon_days, c.hashes, c.slots["hindsight"].to_numpy()) for c in self.closed)
        return digest(*(item for part in parts for item in part))

    def judge(self, forecasts: pl.DataFrame) -> pl.DataFrame:
        """Those of the forecasts whose outcome is known, with it and their feeders' segments."""
        end = pl.col("as_of") + pl.duration(hours=24 * pl.col("horizon_days"))
        is_followed = end > nearest_work(forecasts, "as_of", self.work, later=True)
        forecasts = forecasts.with_columns(
            segment_work=pl.when(~is_followed.fill_null(False)).then(pl.lit(segments.NO_WORK))
        )
        return (
            outcomes(forecasts, self._records, self._settings)
            .drop_nulls("faulted")
            .join(self.segments, on="feeder_id")
            .join(self._deleted, on="feeder_id", how="left")
            # Once a feeder has left the register, nothing says whether it faulted.
            .filter((end <= pl.col("listed_until")).fill_null(True))
        )
