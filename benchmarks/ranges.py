"""How often the ranges hold, in forward tests with a model for each half year.

Real grids are added from the folders in GRIDJOB_REAL_DATA. Name one to run only that.
"""

import argparse
import os
from datetime import UTC, date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import print_table
from gridjob.evaluation.days import observed_days
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.training import train
from gridjob.planning.past import FaultRecord
from gridjob.planning.ranges import AreaRanges, clumping, fault_range, range_chance
from gridjob.planning.slot_rows import explanations
from gridjob.settings import Settings, load_settings
from gridjob.simulation import Mechanisms, simulate
from gridjob.slots import day_start
from gridjob.states.build import build_states
from gridjob.states.rewind import rewound_with
from tests.outcomes import outcomes
from tests.records import read_folder, records_at

HORIZONS = (1, 3, 7, 30, 365)
DAYS_PER_MODEL = 182


def grids(options):
    """Name, tables, settings, the slots' first day, span and step, and the truth if known."""
    if options.only in (None, "simulated"):
        for seed in range(options.seed, options.seed + options.grids):
            grid = simulate(300, date(2022, 1, 1), date(2025, 7, 1), seed, Mechanisms.random(seed))
            yield "simulated", grid.tables(), Settings(), date(2024, 1, 1), 182, 15, grid.truth
    if real := os.environ.get("GRIDJOB_REAL_DATA"):
        for window in sorted(Path(real).glob(f"{options.only or '*'}/window.txt")):
            folder, (first, last) = (
                window.parent,
                map(date.fromisoformat, window.read_text().split()),
            )
            settings, span = load_settings(folder / "gridjob.toml"), (last - first).days
            tables = read_folder(folder, settings)
            yield folder.name, tables, settings, first, span, max(span // 100, 4), None


def judged(seen, mean, variance):
    """The share of the counts inside their range, and the share that was meant to be."""
    low, high = fault_range(mean, variance)
    return np.mean((low <= seen) & (seen <= high)), range_chance(mean, variance, low, high).mean()


def horizons(prediction, records, forecasts, settings):
    state = prediction.state
    past = FaultRecord.of(records, state, settings)
    ranges = AreaRanges(past, np.zeros((len(state.places), 0)))
    for days, (level, *_) in prediction.horizons.items():
        own = forecasts.filter(horizon_days=days)
        if own.is_empty() or own["n_faults"].has_nulls():
            continue
        seen, expected, probability = own["n_faults", "expected_faults", "probability"].to_numpy().T
        spread = clumping(expected, probability)
        yield "feeder", days, *judged(seen, expected, expected * spread)
        for kind, areas in past.areas.items():
            mean, variance = ranges.moments(kind, days, expected, spread, level.log_variance)
            yield kind, days, *judged(areas.total(seen), mean[:, 0], variance[:, 0])


def outlook(rows, observed):
    rows = rows.explode("low", "high", "range_chance")
    rows = rows.with_columns(ahead=pl.int_range(pl.len()).over("area_kind", "area"))
    rows = rows.with_columns(day=pl.col("first_day") + pl.duration(days="ahead"))
    rows = rows.join(observed, ["day", "area_kind", "area"])
    return rows.group_by("outlook, " + pl.col("area_kind"), pl.col("ahead") + 1).agg(
        pl.col("faults").is_between("low", "high").mean(), pl.mean("range_chance")
    )


def forward(tables, settings, first, span, step, truth):
    """Rows of what was judged, days, the share that held, and the share meant to hold."""
    end = pl.DataFrame(tables["fault"])["occurred_at"].max().astimezone(UTC)
    known = records_at(tables, end, settings)
    observed = observed_days(known, day_start(first, settings.zone), settings)
    for start in range(0, span, DAYS_PER_MODEL):
        ahead = range(start, min(start + DAYS_PER_MODEL, span), step)
        slots = [day_start(first + timedelta(days), settings.zone) for days in ahead]
        forecaster = train(records_at(tables, slots[0], settings), settings)
        latest = records_at(tables, slots[-1], settings)
        for unplaced in build_states(latest, settings, slots, forecaster.features):
            records, state = rewound_with(latest, unplaced, settings)
            prediction = Prediction(forecaster, state, HORIZONS)
            forecasts = prediction.forecasts
            published = explanations(prediction, records, settings)
            yield from outlook(published["day_outlook"], observed).rows()
            forecasts = outcomes(forecasts.with_columns(as_of=state.as_of), known, settings)
            yield from horizons(prediction, records, forecasts, settings)
            for days in HORIZONS if truth else ():
                own = forecasts.filter(horizon_days=days).join(
                    truth(state.as_of, days), "feeder_id"
                )
                inside = pl.col("truth").is_between("probability_low", "probability_high")
                yield "true probability", days, own.select(inside.mean()).item(), 0.9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", help="simulated, or a real grid's folder name")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--grids", type=int, default=10)
    rows = [(name, *row) for name, *grid in grids(parser.parse_args()) for row in forward(*grid)]
    table = pl.DataFrame(rows, ["records", "range", "days", "held", "meant"], orient="row")
    means = table.group_by("records", "range", "days").mean().sort("records", "range", "days")
    cells = {row[:3]: f"{row[3]:.0%} ({row[4]:.0%})" for row in means.rows()}
    days = sorted(set(means["days"]))
    print_table(
        "How often a range held, by days ahead (and how often it should, since counts are whole)",
        ["records", "range", *map(str, days)],
        (
            (*key, *(cells.get((*key, n), "") for n in days))
            for key in dict.fromkeys(cell[:2] for cell in cells)
        ),
    )


if __name__ == "__main__":
    main()
