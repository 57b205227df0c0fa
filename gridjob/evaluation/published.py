"""Every slot of a track record, and the feeders, faults and work to judge them by."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.evaluation.events import Events
from gridjob.evaluation.hashes import hash_of, hashes, mixed, sum_before
from gridjob.evaluation.segments import FeederSegments, feeder_segments, slot_segments
from gridjob.evaluation.sums import Row, report_rows
from gridjob.evaluation.work import WorkLog
from gridjob.inputs import ASSET_CHANGE, FAULT, FEEDER
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.states.assets import AssetHistory
from gridjob.states.clock import DAY, LATEST, column_ticks, local_days, ticks
from gridjob.states.columns import places
from gridjob.states.faults import FaultLog
from gridjob.states.health import Health
from gridjob.states.knowledge import known_from
from gridjob.states.records import Records

_WEEKLY_BELOW_DAYS = 15


class Layout(NamedTuple):
    """The rows of sums that the register calls for, as it read at one time."""

    version: int
    segments: FeederSegments
    rows: list[Row]
    row_segments: Ints  # the number of each row's segment
    hashes: Ints  # by row and slot: of the row's name, and of its feeders that were listed then


class PublishedSlots:
    """Prepared once for any number of evaluations. Slots are in order of time, feeders of id."""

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
        self.records, self.settings, self._deleted = records, settings, deleted
        self._work = work.with_columns(day=local_days(work["worked_at"], settings))
        self._prepare_slots(slots)
        self._prepare_feeders()
        self.health, self.log = Health(records, FAULT, settings), FaultLog(records, settings)
        faults = self.log.table.select("feeder_id", "occurred_at").with_columns(day=self.log.day)
        feeders = places(faults["feeder_id"], self.feeder_ids).astype(np.int64)
        self.faults = Events.of(feeders, self.log.at, hashes(faults))
        self.work = WorkLog(work, self.feeder_ids, self.faults, self.log.day, settings)

    def _prepare_slots(self, slots: pl.DataFrame) -> None:
        self.slots, self.at = slots, column_ticks(slots["as_of"])
        local = local_clock(slots["as_of"], self.settings.timezone).dt
        month = local.year() * 12 + local.month() - 1
        week = month * 4 + ((local.day() - 1) // 7).clip(0, 3)  # the fourth ends with the month
        self.months, self._weeks = month.to_numpy(), week.to_numpy()
        described = slots.select("as_of", "is_live", "digest", "settings_hash")
        self.hashes = hashes(described.with_columns(week, slots["suspects"].list.join(",")))
        self.settings_numbers = slots["settings_hash"].rank("dense").to_numpy()
        self.horizons, self.suspects = (
            {
                item: slots[column].list.contains(item).to_numpy()
                for item in slots[column].explode().drop_nulls().unique().sort()
            }
            for column in ("horizons", "suspects")
        )
        is_live = slots["is_live"].to_numpy()
        self.segments = slot_segments(is_live, self.months)
        undated = self.records.tables[FAULT.name].filter(pl.col("recorded_at").is_null())
        # Nothing shows that these slots' faults would have been on record in time.
        first_undated = column_ticks(undated["occurred_at"]).min(initial=LATEST)
        self.hindsight = ~is_live & (self.at > first_undated)

    def _prepare_feeders(self) -> None:
        feeders = self.records.tables[FEEDER.name].sort("feeder_id")
        self.feeder_ids = feeders["feeder_id"]
        self.listed_from = since = known_from(FEEDER, feeders, self.settings)
        gone = column_ticks(self._deleted["listed_until"])
        self.listed_until = np.full(feeders.height, LATEST)
        self.listed_until[places(self._deleted["feeder_id"], self.feeder_ids)] = gone
        until = np.maximum(column_ticks(feeders["in_service_to"], LATEST), since)
        started, retired = (np.sort(own).searchsorted(self.at, "right") for own in (since, until))
        self.n_in_service = started - retired
        self._deleted_hashes = gone, hashes(self._deleted)
        changes = self.records.tables[ASSET_CHANGE.name]
        self._assets = AssetHistory(feeders, changes, self.settings)
        # This rises with each slot at which the register reads differently.
        self._versions = started + [self._assets.version_at(at) for at in self.at]

    def as_of(self, slot: int) -> datetime:
        as_of: datetime = self.slots["as_of"][slot]
        return as_of

    def periods(self, horizon_days: int) -> Ints:
        """Each slot's week, or for a long horizon its month."""
        return self._weeks if horizon_days < _WEEKLY_BELOW_DAYS else self.months

    def ended(self, horizon_days: int, slot: int) -> Ints:
        """The slots with that horizon, if it had ended and settled by this one."""
        latest = self.at[slot] - ticks(self.settings.evaluation.settle_for) - horizon_days * DAY
        return np.flatnonzero(self.horizons[horizon_days][: self.at.searchsorted(latest, "right")])

    def layout(self, slot: int, earlier: Layout | None) -> Layout:
        """The `earlier` one, if it still holds."""
        now, version = int(self.at[slot]), int(self._versions[slot])
        if earlier and earlier.version == version:
            return earlier
        feeders = self._assets.feeders_at(now)
        segments = feeder_segments(feeders, self.listed_from <= now, self.settings)
        rows = report_rows(segments.names)
        numbers = np.array([segments.names.index(name) for _, name in rows])
        # A feeder that enters service leaves the sums of earlier slots as they are.
        members = segments.members * hashes(feeders.select("feeder_id"))
        listed = sum_before(self.listed_from, members, self.at + 1)
        names = np.array([hash_of(row) for row in rows])
        return Layout(version, segments, rows, numbers, mixed(names[:, None], listed[numbers]))

    def deleted_hashes(self, ends: Ints) -> Ints:
        """Of the feeders that had left the register before each time."""
        return sum_before(*self._deleted_hashes, ends)

    def input_hashes(self) -> Ints:
        """For each slot, a number that changes with any row that its evaluation could read."""
        feeders = self.records.tables["feeder"].select("feeder_id", "in_service_from", listed=True)
        faults = self.records.tables["fault"].join(feeders, on="feeder_id", how="left")
        known = known_from(FAULT, faults, self.settings)
        listed = np.maximum(known, column_ticks(faults["in_service_from"]))
        restored = np.maximum(known, column_ticks(faults["restored_at"], missing=LATEST))
        row = ["feeder_id", "occurred_at", "recorded_at", "cause", "customers_out"]
        total = self.hashes.cumsum()
        for since, rows in (
            (known, faults.select(row)),
            (listed, faults.select(*row, "listed")),
            (restored, faults.select(*row, "restored_at")),
            (column_ticks(self._deleted["listed_until"]) + 1, self._deleted),
            (self._work["known"].to_numpy(), self._work),
        ):
            total += sum_before(since, hashes(rows), self.at + 1)
        return total
