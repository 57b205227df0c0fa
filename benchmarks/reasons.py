"""How often the largest factor names the cause that the simulator planted.

Part of that cause is in no table, so the last column is a yardstick: a classifier of the same
factors, taught the planted causes of other feeders on the same grid, which gridjob never has.
"""

import argparse
from datetime import UTC, date, datetime

import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from benchmarks.timing import print_table
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.training import train
from gridjob.planning.slot_rows import explanations
from gridjob.settings import Settings
from gridjob.simulation import PRESETS, Mechanisms, simulate
from tests.records import records_at

# The mechanisms that a raised risk under each topic points to.
NAMES = {
    "recent alarms": ["alarms"],
    "recent faults": ["repeat"],
    "fault record": ["hidden"],
    "size": ["length"],
    "maintenance": ["wear"],
    "install_year": ["ageing"],
    "insulation": ["ageing"],
    "overhead_share": ["rain", "storms"],
    "load_pct": ["heat"],
    "current_a": ["heat"],
    "recent weather": ["heat", "rain", "storms"],
}
HORIZONS, MONTHS, TOP = (7, 30), (4, 6, 8, 11), 0.05


def judged(seed, mechanisms, feeders):
    """A row for each slot, horizon and feeder: its factors by topic, beside the truth."""
    settings = Settings(forecast={"horizons_days": HORIZONS})
    grid = simulate(feeders, date(2021, 1, 1), date(2024, 12, 31), seed, mechanisms)
    tables, forecaster = grid.tables(), None
    for month in MONTHS:
        records = records_at(tables, datetime(2024, month, 1, tzinfo=UTC), settings)
        forecaster = forecaster or train(records, settings)
        state = forecaster.state(records, settings)
        prediction = Prediction(forecaster, state, HORIZONS)
        forecasts = prediction.forecasts
        published = explanations(prediction, records, settings)
        topic = dict(published["slot_phrase"].select("phrase", "topic").rows())
        stored = published["feeder_outlook"].select("phrases", "log_factors").rows()
        for place, days in enumerate(HORIZONS):
            factors = [
                {topic[p]: logs[place * len(phrases) + i] / 1000 for i, p in enumerate(phrases)}
                for phrases, logs in stored
            ]
            ranked = [sorted((t for t in f if f[t] > 0), key=f.get, reverse=True) for f in factors]
            named = {
                f"top_{n}": [[m for t in topics[:n] for m in NAMES.get(t, [])] for topics in ranked]
                for n in (1, 2)
            }
            yield (
                forecasts.filter(horizon_days=days)
                .select("feeder_id", "horizon_days", "probability")
                .hstack(pl.DataFrame(named, dict.fromkeys(named, pl.List(pl.String))))
                .hstack(pl.DataFrame({t: [f.get(t, 0.0) for f in factors] for t in NAMES}))
                .join(grid.truth(records.as_of, days), "feeder_id")
                .join(
                    grid.excess_risk(records.as_of, days)["feeder_id", "planted_cause"], "feeder_id"
                )
                .with_columns(pl.col("probability", "truth").rank(descending=True) / pl.len())
            )


def with_taught(rows):
    rows = rows.filter(pl.min_horizontal("probability", "truth") <= 4 * TOP)
    causes = rows["planted_cause"].fill_null("none").to_numpy()
    guessed = cross_val_predict(
        LogisticRegression(C=10, max_iter=500),
        rows.select(list(NAMES)).to_numpy(),
        causes,
        groups=rows["feeder_id"].to_numpy(),
        cv=GroupKFold(4),
    )
    return rows.with_columns(taught=guessed == causes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--grids", type=int, default=4, help="of each kind")
    parser.add_argument("--feeders", type=int, default=1000)
    options = parser.parse_args()
    forecast, true = pl.col("probability") <= TOP, pl.col("truth") <= TOP
    table = []
    for kind, first in (("default", options.seed), ("random", options.seed + options.grids)):
        parts = []
        for seed in range(first, first + options.grids):
            mechanisms = PRESETS["default"] if kind == "default" else Mechanisms.random(seed)
            rows = pl.concat(judged(seed, mechanisms, options.feeders))
            parts += map(with_taught, rows.partition_by("horizon_days"))
        for days in HORIZONS:
            for name, chosen in (
                ("forecast", forecast),
                ("truth", true),
                ("both", forecast & true),
            ):
                rows = pl.concat(parts).filter(chosen, horizon_days=days)
                hits = [
                    pl.col(n).list.contains(pl.col("planted_cause")) for n in ("top_1", "top_2")
                ]
                shares = rows.select(*hits, "taught").fill_null(False).mean().row(0)
                table.append((kind, days, name, rows.height, *(f"{s:.0%}" for s in shares)))
    print_table(
        "The planted cause among the highest-risk 5% of feeders (simulated)",
        ["mechanisms", "days", "highest by", "forecasts", "largest", "largest two", "taught"],
        table,
    )


if __name__ == "__main__":
    main()
