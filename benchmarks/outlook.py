"""Whether shrinking a feeder's impact and causes helps.

Real grids are added from the folders in GRIDJOB_REAL_DATA.
"""

import os
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import print_table
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.training import train
from gridjob.planning.past import FaultRecord
from gridjob.planning.slot_rows import explanations
from gridjob.settings import Settings, load_settings
from gridjob.simulation import PRESETS, Mechanisms, simulate
from gridjob.states.build import build_states
from gridjob.states.columns import places
from tests.records import read_folder, records_at

HORIZONS = (7, 30, 365)
N_SLOTS, SLOTS_PER_MODEL = 24, 8


def grids():
    """Name, tables, settings, and the span of the slots."""
    span = datetime(2022, 1, 1, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC)
    mechanisms = {"default": PRESETS["default"], "frequent": PRESETS["frequent"]}
    mechanisms |= {f"random {seed}": Mechanisms.random(seed) for seed in (201, 202)}
    for seed, (name, mechanism) in enumerate(mechanisms.items(), start=201):
        grid = simulate(600, date(2019, 1, 1), date(2024, 12, 31), seed, mechanism)
        tables = {"feeder": grid.feeders, "fault": grid.faults, "alarm_event": grid.alarms}
        yield f"simulated, {name}", tables, Settings(), *span
    if real := os.environ.get("GRIDJOB_REAL_DATA"):
        for path in sorted(Path(real).glob("*/gridjob.toml")):
            settings = load_settings(path)
            tables = read_folder(path.parent, settings)
            first, last = (
                tables["fault"]["occurred_at"].sort()[i].astimezone(UTC) for i in (0, -1)
            )
            yield path.parent.name, tables, settings, first + (last - first) * 0.4, last


def slots(tables, settings, first, last):
    """For each slot: what was published, the faults before it, and those after it."""
    end = records_at(tables, last, settings)
    (at_end,) = build_states(end, settings, [last], ())
    faults = FaultRecord.of(end, at_end, settings)
    for number in range(N_SLOTS):
        as_of = first + timedelta(days=(last - first).days * number // N_SLOTS)
        records = records_at(tables, as_of, settings)
        if number % SLOTS_PER_MODEL == 0:
            forecaster = train(records, settings)
        state = forecaster.state(records, settings)
        published = explanations(Prediction(forecaster, state, HORIZONS), records, settings)
        row = places(at_end.feeder_ids, state.feeder_ids)[faults.feeder]
        later = replace(faults, feeder=row, age_days=np.where(row >= 0, faults.age_days, np.inf))
        past = FaultRecord.of(records, state, settings)
        yield published, past, later, (last - as_of) / timedelta(1)


def errors(published, past, later, days_left):
    """Squared errors on the next year's faults: ours, the feeder's own mean's and the grid's."""
    new = (later.age_days <= days_left) & (later.age_days > days_left - 365)
    outlook, one_hot = published["feeder_outlook"], np.eye(published["slot_cause"].height)
    estimates = {
        "customers out": (outlook["customers_per_fault"], past.customers_out, later.customers_out),
        "minutes": (outlook["minutes_per_fault"], past.customer_minutes, later.customer_minutes),
        "cause": (outlook["cause_shares"] / 1e4, one_hot[past.cause], one_hot[later.cause]),
    }
    for name, (estimate, *amounts) in estimates.items():
        ours = np.array(estimate.to_list(), float).reshape(len(estimate), -1)
        before, after = (part.reshape(len(part), -1) for part in amounts)
        known = ~np.isnan(before[:, 0])
        judged = new & ~np.isnan(after[:, 0] + ours[later.feeder, 0])
        if judged.any():
            sums = np.zeros(ours.shape)
            np.add.at(sums, past.feeder[known], before[known])
            counts = np.bincount(past.feeder[known], minlength=len(ours))[:, None]
            flat = np.broadcast_to(before[known].mean(axis=0), ours.shape)
            own = np.where(counts > 0, sums / counts.clip(1), flat)
            yield name, *(((g[later.feeder] - after)[judged] ** 2).sum() for g in (ours, own, flat))


def main():
    shrunk = []
    for name, *grid in grids():
        for published, past, later, days_left in slots(*grid):
            shrunk += [(name, *row) for row in errors(published, past, later, days_left)]
    totals = pl.DataFrame(shrunk, ["grid", "of", "ours", "own", "flat"], orient="row")
    totals = totals.group_by("grid", "of", maintain_order=True).sum()
    print_table(
        "Squared error on the next year's faults, as a share of the grid mean's",
        ["grid", "estimate", "gridjob", "the feeder's own mean"],
        [(grid, of, ours / flat, own / flat) for grid, of, ours, own, flat in totals.rows()],
    )


if __name__ == "__main__":
    main()
