"""What counts as a visit, a repair, a renewal or a finding, and when each feeder last had one."""

import re
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Ints, Mask
from gridjob.inputs import ASSET_CHANGE, CLEAR, DEFECT, FEEDER, INSPECTION, MAINTENANCE, REPAIRED
from gridjob.local_times import local_clock, moments_of
from gridjob.settings import Settings
from gridjob.states.assets import AssetHistory
from gridjob.states.clock import DAY, EARLIEST, LATEST, column_ticks, ticks
from gridjob.states.columns import as_labels, label_codes, places
from gridjob.states.knowledge import known_from
from gridjob.states.lineage import Lineage
from gridjob.states.records import Records

RECENT = priors.RECENT_WORK_DAYS * DAY
# The user's own feeder columns that say what the line is made of, and when it was built.
_MAKE = re.compile(r"(?i)material|insulat|construction|(cable|conductor|line|wire)(.?type)?$")
_BUILT = re.compile(r"(?i)^year$|vintage|(install|built|laid|commission|construct)")


class Work:
    """Inspections, repairs and renewals, as arrays in order of time.

    `feeder` is a place in `ids`. With a `lineage`, successors inherit their predecessors' rows.
    Each `is_` mask marks rows; `is_known` must be applied too, unless `now` is the records' as_of.
    """

    def __init__(
        self, records: Records, settings: Settings, ids: pl.Series, lineage: Lineage | None = None
    ) -> None:
        rows = pl.concat(_sources(records, settings), how="diagonal")
        rows = rows.with_columns(feeder=places(rows["feeder_id"], ids).astype(np.int64))
        rows = rows.filter(pl.col("feeder") >= 0)
        if lineage:
            copied, legacy = lineage.copies(rows["feeder"].to_numpy(), rows["at"].to_numpy())
            known = np.maximum(rows["known"].to_numpy()[copied], lineage.known_from[legacy])
            copies = rows[copied].with_columns(feeder=lineage.heir[legacy], known=known)
            rows = pl.concat([rows, copies.filter(lineage.inherited(LATEST)[legacy])])
        rows = rows.sort("at", "feeder", "known", "share", "outcome", "table")
        self._size = len(ids)
        self.feeder, self.at, self._known = (rows[c].to_numpy() for c in ("feeder", "at", "known"))
        self.ended_at = _ends(self.at, settings)
        self.renewed_share = rows["share"].fill_null(0).clip(0, 1).to_numpy()

        def marked(condition: pl.Expr) -> Mask:
            return rows.select(condition.fill_null(False)).to_series().to_numpy()

        outcome = pl.col("outcome")
        self.is_inspection = marked(pl.col("table") == INSPECTION.name)
        self.is_clear, self.is_defect = marked(outcome == CLEAR), marked(outcome == DEFECT)
        self.is_finding = marked(outcome.is_in([DEFECT, REPAIRED])) & self.is_inspection
        self.is_renewal = self.renewed_share > 0
        self.is_repair = marked(outcome == REPAIRED) | self.is_renewal
        self.is_visit = self.is_inspection | self.is_repair
        self.ends_alarms = self.is_repair | self.is_clear

    def is_known(self, now: int) -> Mask:
        """The store reads no jobs from beyond their look-back, so none may count."""
        in_reach = self.is_inspection | (self.at >= now - ticks(MAINTENANCE.lookback))
        return (self._known <= now) & in_reach

    def latest(self, chosen: Mask, now: int) -> Ints:
        """The time of each feeder's last chosen row that was known, or EARLIEST."""
        rows, latest = chosen & self.is_known(now), np.full(self._size, EARLIEST)
        np.maximum.at(latest, self.feeder[rows], self.at[rows])
        return latest

    def cleared_until(self, chosen: Mask, now: int) -> Ints:
        """Up to when the chosen rows have dealt with each feeder's alarms, or EARLIEST."""
        rows, latest = chosen & self.is_known(now), np.full(self._size, EARLIEST)
        np.maximum.at(latest, self.feeder[rows], self.ended_at[rows])
        return np.minimum(latest, now)


def _ends(at: Ints, settings: Settings) -> Ints:
    """Local midnight stands for a date with no time of day, so such work ends with its day."""
    clock = local_clock(pl.Series(at).cast(pl.Datetime("us", "UTC")), settings.timezone)
    _, next_day = moments_of(clock + timedelta(days=1), settings.timezone)
    return np.where(column_ticks(clock) % DAY == 0, column_ticks(next_day) - 1, at)


def _sources(records: Records, settings: Settings) -> Iterator[pl.DataFrame]:
    inspections, jobs = records.tables[INSPECTION.name], records.tables[MAINTENANCE.name]
    renewals = _relaid(records, settings)
    codes, kinds = label_codes(jobs["kind"])
    repairs = np.array([kind in settings.maintenance.repair_kinds for kind in kinds])[codes]
    jobs = jobs.select(*MAINTENANCE.columns, is_repair=repairs)
    jobs = jobs.filter(pl.col("is_repair") | (pl.col("renewed_share") > 0))
    for table, rows, own in (
        (INSPECTION, inspections, {"outcome": as_labels(inspections["outcome"])}),
        (
            MAINTENANCE,
            jobs,
            {
                "outcome": pl.when("is_repair").then(pl.lit(REPAIRED)),
                "share": pl.col("renewed_share"),
            },
        ),
        (ASSET_CHANGE, renewals, {"share": pl.lit(priors.CHANGED_ASSET_SHARE)}),
    ):
        yield rows.with_columns(
            table=pl.lit(table.name),
            at=column_ticks(rows[str(table.clock)]),
            known=known_from(table, rows, settings),
            **own,
        ).select("feeder_id", "table", "at", "known", *own)


def _relaid(records: Records, settings: Settings) -> pl.DataFrame:
    """Changes to another make of line or a later date of building: one for each feeder and day."""
    feeders = records.tables[FEEDER.name]
    history = AssetHistory(feeders, records.tables[ASSET_CHANGE.name], settings)
    changes = history.changes_at(LATEST)
    found = [changes.clear()]
    for name in sorted(history.attributes - FEEDER.columns.keys()):
        today = feeders.select("feeder_id", today=as_labels(feeders[name]))
        own = changes.filter(attribute=name).join(today, "feeder_id", maintain_order="left")
        old = pl.col("old_value").str.strip_chars().str.to_lowercase()
        is_last = pl.col("feeder_id").is_last_distinct()
        new = pl.when(is_last).then("today").otherwise(old.shift(-1).over("feeder_id"))
        old_year, new_year = (v.str.extract(r"^((18|19|20)\d\d)\b") for v in (old, new))
        is_relaid = (new_year > old_year) & bool(_BUILT.search(name))
        if _MAKE.search(name) and feeders[name].dtype == pl.String:
            is_relaid |= (new != old) & old_year.is_null()
        found.append(own.filter(is_relaid).drop("today"))
    relaid = pl.concat(found)
    relaid = relaid.sort(pl.Series(known_from(ASSET_CHANGE, relaid, settings)), "changed_at")
    return relaid.filter(pl.struct("feeder_id", pl.col("changed_at").dt.date()).is_first_distinct())
