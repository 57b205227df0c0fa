"""Faults prevented in a year when crews patrol the top 1.5% of a weekly list (simulated).

Every list meets the same defects and the same luck, and sees the results of its own visits.
"""

import argparse
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl

from benchmarks.timing import print_table
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.training import train
from gridjob.planning.slot_rows import explanations
from gridjob.settings import Settings
from gridjob.simulation import PRESETS, Mechanisms, simulate
from tests.records import records_at

FIRST, LAST = date(2022, 1, 1), date(2025, 2, 28)  # with time for the last defects to ripen
SLOTS = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(weeks=n) for n in range(52)]
VISITED, RETRAIN_WEEKS = 0.015, 13
SETTINGS = Settings(
    forecast={"horizons_days": (30,)},
    faults={"exclude_causes": ["planned"]},
)


def draw_grid(seed, feeders):
    """Even seeds take the preset, and odd ones draw every strength."""
    mechanisms = PRESETS["maintained"]
    if seed % 2:
        drawn, rng = Mechanisms.random(seed), np.random.default_rng([seed, 1])
        mechanisms = replace(
            drawn,
            alarms=drawn.alarms + rng.uniform(0.2, 1),
            noisy_share=rng.uniform(0, 0.2),
            silent_share=rng.uniform(0.05, 0.4),
            missed_share=rng.uniform(0.1, 0.4),
            patrols_per_year=rng.uniform(0, 1),
            tests_per_year=rng.uniform(0, 1),
            renewals_per_year=0.03,
        )
    return simulate(feeders, FIRST, LAST, seed, mechanisms)


def counted(grid):
    return grid.faults.filter(pl.col("cause") != "planned")


def prevented(grid, ranking):
    """`ranking(grid, as_of)` gives feeder ids, best first. Crews go on the slot's own day."""
    after, crews = grid, round(VISITED * grid.feeders.height)
    for as_of in SLOTS:
        after = after.visited(as_of.date(), ranking(after, as_of)[:crews])
    return counted(grid).height - counted(after).height


def ages(rows, clock, as_of, days=365):
    """The place of each recent row's feeder, and the row's age in days."""
    age = (as_of - pl.col(clock)).dt.total_seconds() / 86400
    rows = rows.filter(pl.col(clock).is_between(as_of - timedelta(days=days), as_of, "left"))
    rows = rows.select(pl.col("feeder_id").cast(pl.Int64) - 1, age=age)
    return rows["feeder_id"].to_numpy(), rows["age"].to_numpy()


def days_since(grid, rows, clock, as_of):
    latest = np.full(grid.feeders.height, np.inf)
    np.minimum.at(latest, *ages(rows, clock, as_of))
    return latest


def since_patrol(grid, as_of):
    return days_since(grid, grid.inspections.filter(kind="patrol"), "inspected_at", as_of)


def by_score(grid, as_of, score):
    serving = grid.world.hazard.fleet.in_service(as_of.timestamp() / 86400)
    order = np.lexsort((-grid.feeders["length_km"].to_numpy(), -score, ~serving))
    return grid.feeders["feeder_id"].gather(order)


def worst_feeders(rest_days):
    """Most faults in two years, leaving out those patrolled in the last `rest_days`."""

    def ranking(grid, as_of):
        feeder, _ = ages(counted(grid), "occurred_at", as_of, 730)
        faults = np.bincount(feeder, minlength=grid.feeders.height)
        return by_score(grid, as_of, faults * (since_patrol(grid, as_of) > rest_days))

    return ranking


def hand_rule(half_life, against, power):
    """Alarms since the last patrol or fault, against the feeder's usual rate, times length."""

    def ranking(grid, as_of):
        size, decay = grid.feeders.height, np.log(2) / half_life
        since = days_since(grid, counted(grid), "occurred_at", as_of)
        since = np.minimum(since, since_patrol(grid, as_of))
        feeder, age = ages(grid.alarms, "occurred_at", as_of)
        alarms = np.bincount(feeder, np.exp(-decay * age) * (age < since[feeder]), size)
        usual = np.bincount(feeder, minlength=size) / 365 * -np.expm1(-decay * since) / decay
        spread = usual + 1 if against == "ratio" else np.sqrt(usual + 1)
        length = grid.feeders["length_km"].to_numpy()
        return by_score(grid, as_of, (alarms - usual) / spread * length**power)

    return ranking


def gridjob(by_work_list):
    """The product's own training and lists. Load readings are left out, to save time."""
    forecaster = None

    def ranking(grid, as_of):
        nonlocal forecaster
        tables = {
            "feeder": grid.feeders,
            "fault": grid.faults,
            "alarm_event": grid.alarms,
            "weather": grid.weather,
            "maintenance": grid.maintenance,
            "inspection": grid.inspections,
        }
        records = records_at(tables, as_of, SETTINGS)
        if SLOTS.index(as_of) % RETRAIN_WEEKS == 0:
            forecaster = train(records, SETTINGS)
        state = forecaster.state(records, SETTINGS)
        if by_work_list:
            return explanations(Prediction(forecaster, state, [30]), records, SETTINGS)[
                "work_item"
            ]["feeder_id"]
        return forecaster.predict(state, (30,)).sort("probability", descending=True)["feeder_id"]

    return ranking


RIVALS = {
    "worst feeders": [worst_feeders(days) for days in (0, 14, 28, 56, 91, 182)],
    "hand rule": [hand_rule(*o) for o in product((2, 4, 8), ("ratio", "deviation"), (0.25, 0.5))],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 104))
    parser.add_argument("--feeders", type=int, default=400)
    options = parser.parse_args()
    grids = [draw_grid(seed, options.feeders) for seed in options.seeds]
    rows = {}
    for name, variants in RIVALS.items():  # each keeps its best variant, chosen with hindsight
        rows[name] = max(([prevented(grid, rule) for grid in grids] for rule in variants), key=sum)
    for name, by_work_list in (("work list", True), ("probability", False)):
        rows[name] = [prevented(grid, gridjob(by_work_list)) for grid in grids]
    print_table(
        "Faults prevented in a year, by seed (simulated)",
        ["list", *map(str, options.seeds), "all"],
        [(name, *counts, sum(counts)) for name, counts in rows.items()],
    )


if __name__ == "__main__":
    main()
