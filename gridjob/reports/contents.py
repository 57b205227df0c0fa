"""Everything that the report shows, read from one snapshot."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from gridjob.inputs import ALARM, FAULT, MAINTENANCE
from gridjob.reports.answers import CREW_LIST, is_flat
from gridjob.reports.crews import worth_a_visit
from gridjob.reports.investment import WordedPlan, standing_plan
from gridjob.reports.newest_slot import (
    PLANNING_DAYS,
    USUAL_DAYS,
    NewestSlot,
    read_newest_slot,
    read_ranking,
)
from gridjob.settings import Settings
from gridjob.states.coverage import Coverage
from gridjob.states.faults import is_counted
from gridjob.states.health import coverages
from gridjob.store import report_rows, results
from gridjob.store.database import Connection
from gridjob.store.feeds import read_for_health
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.planning.work import current_list, find_rates
from gridjob.store.reliability import Indices, read_indices
from gridjob.store.report_rows import Tables

# A feeder's past takes ten times the room of its place in the ranking, and the file is mailed.
MOST_DETAILED = 1200
_WORST_SERVED = 10


@dataclass(frozen=True)
class Contents:
    slot: NewestSlot
    ranking: list[Any]
    work_list: list[Any]
    visits: list[Any]  # its rows that head the grid's list or a district's
    find_rates: list[Any]
    health: list[Any]
    grid: Tables
    detailed: list[str]  # the ids of the feeders that `feeders` and `weekly` cover
    feeders: Tables
    weekly: Tables  # by feed: feeder_id, week and count
    # These two come from the inputs, so they are empty for a role that reads only results.
    coverage: dict[str, Coverage]  # by feed
    causes: pl.DataFrame | None  # cause, is_counted and n_rows, the commonest first
    plan_horizon: int
    plan: WordedPlan | str | None  # or why the remedies give none; None without remedies
    indices: Indices


def read_contents(connection: Connection, settings: Settings) -> Contents:
    slot = read_newest_slot(connection, settings)
    as_of = slot.as_of
    ranking = read_ranking(connection, slot)
    plan_horizon = slot.nearest_horizon(PLANNING_DAYS)
    usual = [row for row in ranking if row.horizon_days == slot.nearest_horizon(USUAL_DAYS)]
    work_list = current_list(connection, settings.planning, len(usual), None)
    visits = worth_a_visit(work_list, CREW_LIST, is_flat=is_flat(usual))
    detailed = most_relevant(ranking, [row.feeder_id for row in visits])
    feeders = report_rows.feeder_rows(connection, as_of, detailed)
    weekly = {FAULT.name: feeders.pop("weekly_faults")}
    covered, causes = {}, None
    if report_rows.may_read_inputs(connection):
        with open_inputs(connection, settings) as inputs:
            for feed in (ALARM, MAINTENANCE):
                weekly[feed.name] = report_rows.weekly_counts(
                    inputs.rows(feed, as_of), as_of, detailed
                )
            causes = read_rows(inputs.rows(FAULT, as_of).only(["cause"]))
        covered = coverages(read_for_health(connection, as_of, settings, [MAINTENANCE]), settings)
    return Contents(
        slot,
        ranking,
        work_list,
        visits,
        find_rates(connection),
        results.health(connection),
        report_rows.grid_rows(connection, as_of, slot.model_id),
        detailed,
        feeders,
        weekly,
        covered,
        None if causes is None else _cause_counts(causes, slot.settings),
        plan_horizon,
        standing_plan(connection, slot),
        read_indices(connection, _WORST_SERVED),
    )


def most_relevant(ranking: Sequence[Any], to_visit: Sequence[str] = ()) -> list[str]:
    """The feeders that head a list: the grid's or a district's, by chance, loss or work."""
    by_horizon = defaultdict(list)
    for row in ranking:
        by_horizon[row.horizon_days].append(row)
    best: dict[str, float] = {feeder_id: place for place, feeder_id in enumerate(to_visit, 1)}
    for rows in by_horizon.values():
        n_districts = len({row.district for row in rows})
        for measure in ("probability", "expected_customer_minutes", "expected_cost"):
            known = [row for row in rows if getattr(row, measure) is not None]
            seen: Counter[str | None] = Counter()
            for place, row in enumerate(sorted(known, key=lambda row: -getattr(row, measure)), 1):
                seen[row.district] += 1
                standing = min(place, seen[row.district] * n_districts)
                best[row.feeder_id] = min(standing, best.get(row.feeder_id, standing))
    return sorted(best, key=best.__getitem__)[:MOST_DETAILED]


def _cause_counts(faults: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    cause = pl.col("cause").str.strip_chars().str.to_lowercase().fill_null("")
    tally = faults.group_by(cause, is_counted(settings).alias("is_counted")).len("n_rows")
    return tally.sort("n_rows", "cause", descending=[True, False])
