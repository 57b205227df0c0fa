"""What inspections say of each feeder: the results that still stand, and the open defects."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import CLEAR, DEFECT, INSPECTION, OUTCOMES, REPAIRED
from gridjob.settings import Settings
from gridjob.states.clock import DAY, LATEST, column_ticks
from gridjob.states.columns import as_labels, as_numbers, column_of, places
from gridjob.states.features import Feature
from gridjob.states.knowledge import known_from
from gridjob.states.lineage import Lineage
from gridjob.states.records import Records
from gridjob.states.work import RECENT, Work


class Results(NamedTuple):
    """For each feeder; NaN where no result stands."""

    value: Floats
    age_days: Floats


class Condition:
    """A result stands until the next one of its kind and column, a repair or a renewal.

    Feeders are in order of id, and successors inherit their predecessors' results. Repairs and
    clear inspections count only before `until`, for each feeder: by default, not recent ones.
    """

    def __init__(self, records: Records, settings: Settings) -> None:
        feeders = records.tables["feeder"].sort("feeder_id")
        self.ids, since = feeders["feeder_id"], column_ticks(feeders["in_service_from"])
        lineage = Lineage(records.tables["succession"], self.ids, since, settings)
        self.work = Work(records, settings, self.ids, lineage)
        rows = records.tables[INSPECTION.name]
        rows = rows.filter(places(rows["feeder_id"], self.ids) >= 0)
        feeder = places(rows["feeder_id"], self.ids).astype(np.int64)
        at, known = column_ticks(rows["inspected_at"]), known_from(INSPECTION, rows, settings)
        copied, legacy = lineage.copies(feeder, at)
        is_gain = (lineage.share > 0)[legacy] & (lineage.heir != lineage.origin)[legacy]
        copied, legacy = copied[is_gain], legacy[is_gain]
        source = np.r_[np.arange(len(rows)), copied]
        order = np.argsort(at[source], kind="stable")
        self._rows, self._at = rows[source[order]], at[source[order]]
        self._feeder = np.r_[feeder, lineage.heir[legacy]][order]
        self._known = np.r_[known, np.maximum(known[copied], lineage.known_from[legacy])][order]
        self._kinds = as_labels(self._rows["kind"])
        outcomes = as_labels(self._rows["outcome"]).fill_null("")
        self._is_found = {outcome: (outcomes == outcome).to_numpy() for outcome in OUTCOMES}
        self._readings: dict[Feature, Floats] = {}
        self._latest: dict[tuple[int, bytes], Mask] = {}

    def values(self, feature: Feature, now: int, until: Ints | None = None) -> Floats:
        value, age = self.results(feature, now, until)
        if feature.measure != "defect":
            return value
        # To have found nothing is as good as not to have looked, so a visit alone is no sign.
        return np.nan_to_num(value * np.exp2(-age / feature.days) if feature.days else value)

    def results(self, feature: Feature, now: int, until: Ints | None = None) -> Results:
        latest = self._standing(feature, now, until)
        stands, (value, age) = latest >= 0, np.full((2, len(latest)), np.nan)
        rows = latest[stands]
        value[stands], age[stands] = self._reading(feature)[rows], (now - self._at[rows]) / DAY
        return Results(value, age)

    def grades(self, feature: Feature, now: int) -> NDArray[np.str_]:
        """The standing results in words, or empty text."""
        words = as_labels(column_of(self._rows, feature.column)).fill_null("")
        return np.array([*words, ""])[self._standing(feature, now)]

    def open_defects(self, now: int) -> pl.DataFrame:
        """feeder_id, inspected_at, kind and notes of each defect not yet mended, oldest first.

        A later clear inspection closes none: it may have looked elsewhere.
        """
        rows = self._open(now)
        notes = column_of(self._rows, "notes").cast(pl.String).alias("notes")
        found = self._rows.select("inspected_at", self._kinds, notes)[rows]
        return found.insert_column(0, self.ids.gather(self._feeder[rows]))

    def oldest_defects(self, now: int) -> Ints:
        """When each feeder's oldest open defect was found, or LATEST."""
        rows, oldest = self._open(now), np.full(len(self.ids), LATEST)
        np.minimum.at(oldest, self._feeder[rows], self._at[rows])
        return oldest

    def _open(self, now: int) -> Ints:
        unmended = self._unmended(now, np.full(len(self.ids), now + 1))
        return np.flatnonzero(self._is_found[DEFECT] & unmended)

    def _standing(self, feature: Feature, now: int, until: Ints | None = None) -> Ints:
        """Each feeder's row, or -1."""
        until = np.full(len(self.ids), now - RECENT) if until is None else until
        rows = np.flatnonzero(~np.isnan(self._reading(feature)) & self._unmended(now, until))
        latest = np.full(len(self.ids), -1)
        np.maximum.at(latest, self._feeder[rows], rows)
        return latest

    def _unmended(self, now: int, until: Ints) -> Mask:
        """Which rows were known, with no repair since.

        A job at the same time counts as later. A crew that mends one thing may leave another.
        """
        if (key := (now, until.tobytes())) not in self._latest:
            work = self.work
            repairs = work.is_repair & (work.at < until[work.feeder])
            jobs, visits = (
                work.latest(repairs & (work.is_inspection == inspected), now)[self._feeder]
                for inspected in (False, True)
            )
            stands = (self._at > jobs) & (self._at >= visits) & ~self._is_found[REPAIRED]
            stands &= ~self._is_found[CLEAR] | (self._at < until[self._feeder])
            self._latest = {key: stands & (self._known <= now)}
        return self._latest[key]

    def _reading(self, feature: Feature) -> Floats:
        """What each row says of the feature, or NaN."""
        if feature not in self._readings:
            column = column_of(self._rows, feature.column)
            read = as_labels(column) == feature.levels[0] if feature.levels else as_numbers(column)
            is_of_kind = self._kinds.eq_missing(feature.value).to_numpy()
            self._readings[feature] = np.where(is_of_kind, read.cast(pl.Float64).to_numpy(), np.nan)
        return self._readings[feature]
