"""The feeders and the calendar that all of a build's states share."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Ints, Mask
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.assets import AssetHistory
from gridjob.states.clock import DAY, LATEST, YEAR_DAYS, column_ticks, ticks
from gridjob.states.columns import as_labels, as_numbers, column_of, places
from gridjob.states.features import Feature
from gridjob.states.lineage import Lineage
from gridjob.states.records import Records

Values = NDArray[np.float32]


class Fleet:
    """Feeders in order of id, and local days numbered from `first_day`."""

    def __init__(self, records: Records, settings: Settings, first_day: int, last_day: int) -> None:
        self.table = records.tables["feeder"].sort("feeder_id")
        self._history = AssetHistory(self.table, records.tables["asset_change"], settings)
        self._version = self._history.version_at(LATEST)
        self.ids = self.table["feeder_id"]
        self.size = len(self.ids)
        self.since = column_ticks(self.table["in_service_from"])
        self.until = column_ticks(self.table["in_service_to"], missing=LATEST)

        self.first_day = first_day
        dates = (date(1970, 1, 1) + timedelta(days=day) for day in range(first_day, last_day + 2))
        self.midnights = np.array([ticks(day_start(day, settings.zone)) for day in dates])
        self.start_day = np.clip(self.day_of(self.since), 0, last_day - first_day)
        self.lineage = Lineage(records.tables["succession"], self.ids, self.since, settings)
        started = np.sort(self.since).searchsorted(self.midnights[:-1], side="right")
        retired = np.sort(np.maximum(self.since, self.until))
        self.n_in_service = started - retired.searchsorted(self.midnights[:-1], side="right")
        self._columns: dict[tuple[str | None, Feature | None], NDArray[np.generic]] = {}

    def turn_to(self, now: int) -> None:
        """Make `table`, and all that is read from it, what was known at `now`."""
        if (version := self._history.version_at(now)) != self._version:
            self.table, self._version = self._history.feeders_at(now), version
            dated = self._history.attributes
            self._columns = {
                key: kept for key, kept in self._columns.items() if key[0] not in dated
            }

    def day_of(self, at: Ints | int) -> Ints:
        return np.asarray(self.midnights.searchsorted(at, side="right") - 1)

    def in_service(self, now: int) -> Mask:
        return (self.since <= now) & (now < self.until)

    def groups(self, column: str) -> Ints:
        """Each feeder's group by this column, counted from 1. 0 is no group."""
        key = column, None
        if key not in self._columns:
            ranks = as_labels(column_of(self.table, column)).rank("dense").fill_null(0)
            self._columns[key] = ranks.to_numpy().astype(np.int64)
        return self._columns[key]  # type: ignore[return-value]

    def values(self, feature: Feature, now: int) -> Values:
        key = feature.column, feature
        if key not in self._columns:
            column = column_of(self.table, feature.column)
            if feature.measure != "years":
                self._columns[key] = encoded(column, feature)
            elif column.dtype.is_temporal():
                self._columns[key] = column_ticks(column, missing=LATEST)
            else:
                self._columns[key] = np.full(self.size, LATEST)
        values = self._columns[key]
        if feature.measure == "years":
            years = (now - values.astype(np.int64)) / (YEAR_DAYS * DAY)
            return np.where(years >= 0, years, np.nan).astype(np.float32)
        return values.astype(np.float32, copy=False)


def encoded(column: pl.Series, feature: Feature) -> Values:
    """A column as the feature's numbers, with NaN for unknown."""
    if feature.measure != "category":
        return as_numbers(column).to_numpy()
    labels = as_labels(column)
    codes = places(labels, feature.levels).astype(np.float32)
    return np.where(labels.is_null().to_numpy(), np.float32("nan"), codes)
