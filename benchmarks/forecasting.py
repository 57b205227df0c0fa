"""Forward tests of the published forecast beside fault history and gradient boosting.

Real grids come from the folders in GRIDJOB_REAL_DATA, and are backfilled in PostgreSQL. Simulated
ones are forecast from the same states in memory. Name parts to run only those.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logit, rel_entr
from sklearn.linear_model import LogisticRegression

from benchmarks.rivals import forecasting as rival
from benchmarks.timing import print_table
from gridjob.backfill import plan_backfill
from gridjob.forecasting.training import train
from gridjob.importing.load import import_paths
from gridjob.pipeline import do_slots
from gridjob.runtime.cluster import PrivateCluster
from gridjob.runtime.job import Job
from gridjob.settings import Settings, load_settings
from gridjob.simulation import PRESETS, Mechanisms, simulate, write_folder
from gridjob.states.build import build_states
from gridjob.store.database import Database
from gridjob.store.migrate import migrate
from tests.outcomes import outcomes
from tests.records import records_at

MEMBERS = ("p_history", "p_occ", "p_gmm", "p_boosted")
KEYS = ["as_of", "feeder_id"]
UTC_TIME = pl.Datetime("us", "UTC")
RESAMPLES = 2000
TESTED = ("2024-01-01", "2024-06-30")


def rivals(folder, first, last):
    table = rival.forecasts(folder, first, last)
    times = table.pop("as_of").dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    columns = {name: table[name].tolist() for name in table}
    return pl.DataFrame(columns).with_columns(as_of=pl.Series(times).cast(UTC_TIME))


def backfilled(folder, first, last):
    """The published forecasts, and the models' mean weights."""
    settings = load_settings(folder / "gridjob.toml")
    with tempfile.TemporaryDirectory() as scratch:
        cluster = PrivateCluster(Path(scratch) / "home")
        cluster.start()
        try:
            database = Database(cluster.url)
            migrate(database)
            import_paths(database, settings, [folder])
            job, days = Job(database, settings), map(date.fromisoformat, (first, last))
            do_slots(job, plan_backfill(job, *days, datetime.now(UTC), restate=False).slots)
            names = [*KEYS, "probability", *MEMBERS]
            with database.snapshot() as connection:
                query = f"SELECT {', '.join(names)} FROM gridjob.feeder_forecast"
                rows = [tuple(row) for row in connection.execute(query)]
                means = ", ".join(
                    f"avg(weight_{name.removeprefix('p_')}) AS {name}" for name in MEMBERS
                )
                weights = connection.execute(f"SELECT {means} FROM gridjob.model_card").fetchone()
        finally:
            cluster.destroy()
    forecasts = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
    forecasts = forecasts.with_columns(pl.col("as_of").dt.convert_time_zone("UTC"))
    return forecasts, dict(zip(MEMBERS, weights, strict=True))


def forward(tables, settings, slots):
    """Each slot's forecasts, by a model trained at the start of its quarter."""
    parts = []
    for cutoff, own in groupby(
        slots, lambda t: t.replace(month=t.month - (t.month - 1) % 3, day=1)
    ):
        forecaster, times = train(records_at(tables, cutoff, settings), settings), list(own)
        records = records_at(tables, times[-1], settings)
        for state in build_states(records, settings, times, forecaster.features):
            forecasts = forecaster.predict(state, settings.forecast.horizons_days)
            parts.append(forecasts.with_columns(as_of=pl.lit(state.as_of, UTC_TIME)))
    return pl.concat(parts)


def with_truth(forecasts, grid):
    return pl.concat(
        part.join(grid.truth(as_of, days), "feeder_id")
        for (as_of, days), part in forecasts.group_by("as_of", "horizon_days")
    )


def losses(table, name):
    """Each month's log-loss. A member with no forecast counts as the base rate."""
    p = pl.col(name).fill_null(pl.col("base_rate"))
    loss = -pl.when("fault").then(p).otherwise(1 - p).log()
    months = table.group_by(month=pl.col("as_of").dt.truncate("1mo")).agg(loss=loss.sum())
    return months.sort("month")["loss"].to_numpy()


def interval(statistic, size):
    """A statistic of some units, and its 95% interval. Every call draws the same resamples."""
    draws = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    low, high = np.quantile([statistic(units) for units in draws], [0.025, 0.975])
    return f"{statistic(np.arange(size)):.3f} ({low:.3f} to {high:.3f})"


def skill_over(table, name, other):
    own, theirs, base = (losses(table, column) for column in (name, other, "base_rate"))
    return interval(lambda m: (theirs[m].sum() - own[m].sum()) / base[m].sum(), len(base))


def calibration(table, name):
    known = table.drop_nulls(name)
    fitted = LogisticRegression(C=1e9).fit(logit(known[name].to_numpy())[:, None], known["fault"])
    return known["fault"].sum() / known[name].sum(), float(fitted.coef_[0, 0])


def real(_options):
    if "GRIDJOB_REAL_DATA" not in os.environ:
        print("Skipping the real grids: GRIDJOB_REAL_DATA is not set.")
        return
    for window in sorted(Path(os.environ["GRIDJOB_REAL_DATA"]).glob("*/window.txt")):
        folder, days = window.parent, window.read_text().split()
        if (folder / "weather_forecasts.csv").exists():
            continue  # benchmarks.weather sets these beside a rival that reads the forecasts
        (ours, weights), theirs = backfilled(folder, *days), rivals(folder, *days)
        table = theirs.join(ours, KEYS, validate="1:1")
        assert table.height == theirs.height == ours.height
        better = min(("history", "boosting"), key=lambda name: losses(table, name).sum())
        print_table(
            f"{folder.name}: {table.height:,} forecasts, {table['fault'].sum():,} with a fault",
            [
                "model",
                "skill",
                f"lead over rival {better}",
                "observed/expected",
                "slope",
                "weight",
                "nulls",
            ],
            (
                (
                    name if name.startswith("p") else f"rival {name}",
                    skill_over(table, name, "base_rate"),
                    skill_over(table, name, better),
                    *calibration(table, name),
                    f"{weights[name]:.2f}" if name in weights else "",
                    table[name].null_count(),
                )
                for name in ("probability", *MEMBERS, "history", "boosting")
            ),
        )


def raced(grid, days):
    """Half a year of weekly forecasts with quarterly retraining, ours and the rivals'."""
    with tempfile.TemporaryDirectory() as scratch:
        write_folder(grid, Path(scratch), horizons_days=[days])
        settings, theirs = (
            load_settings(Path(scratch, "gridjob.toml")),
            rivals(Path(scratch), *TESTED),
        )
    slots = [as_of.astimezone(UTC) for as_of in theirs["as_of"].unique().sort()]
    return theirs.join(with_truth(forward(grid.tables(), settings, slots), grid), KEYS)


def excess(table, name):
    """Log-loss beyond that of the true probabilities, in thousandths."""
    truth, p = table["truth"].to_numpy(), table[name].fill_null(table["base_rate"]).to_numpy()
    return float(1000 * np.mean(rel_entr(truth, p) + rel_entr(1 - truth, 1 - p)))


def coverage(table):
    inside = pl.col("truth").is_between("probability_low", "probability_high")
    return f"{table.select(inside.mean()).item():.0%}"


def race(title, cases, options):
    rows, ratios = [], []
    for name, feeders, seed, mechanisms, days in cases:
        grid = simulate(
            feeders,
            date(2022, 1, 1),
            date(2024, 8, 1),
            seed,
            mechanisms,
            forecast_days=options.forecast_days,
        )
        table = raced(grid, days)
        ours, history, boosting = (excess(table, c) for c in ("probability", "history", "boosting"))
        ratios.append([excess(table, c) / boosting for c in ("probability", *MEMBERS, "history")])
        rows.append(
            (name, feeders, days, ours, history, boosting, ours / boosting, coverage(table))
        )
    header = [
        "grid",
        "feeders",
        "days",
        "gridjob",
        "history",
        "boosting",
        "over boosting",
        "in range",
    ]
    print_table(f"{title} (simulated): excess log-loss, in thousandths", header, rows)
    print_table(
        "Over the boosting rival's: the geometric mean of those grids",
        ["model", "ratio"],
        (
            (name, interval(lambda grids, logs=logs: np.exp(logs[grids].mean()), len(logs)))
            for name, logs in zip(
                ("probability", *MEMBERS, "rival history"), np.log(ratios).T, strict=True
            )
        ),
    )


def simulated(options):
    seeds = range(options.seed, options.seed + options.grids)
    race(
        "Random mechanisms",
        [(f"seed {s}", 500, s, Mechanisms.random(s), 30) for s in seeds],
        options,
    )


def awkward(options):
    cases = [
        ("default", 1000, "default", 30),
        ("default", 500, "default", 7),
        ("empty winters", 400, "seasonal", 30),
        ("80% never fault", 600, "mostly_quiet", 30),
        ("frequent faults", 200, "frequent", 7),
        ("few assets", 100, "default", 30),
    ]
    race(
        "Set kinds of grid",
        [
            (name, n, options.seed + i, PRESETS[kind], days)
            for i, (name, n, kind, days) in enumerate(cases)
        ],
        options,
    )


def totals(options):
    """Two years of records, the default horizons, and what then happened."""
    settings, parts = Settings(), []
    slots = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=7 * n) for n in range(0, 13, 2)]
    for seed in range(options.seed, options.seed + options.grids):
        grid = simulate(500, date(2022, 1, 1), date(2025, 3, 31), seed, Mechanisms.random(seed))
        tables = grid.tables()
        known = records_at(tables, datetime(2025, 4, 1, tzinfo=UTC), settings)
        table = outcomes(with_truth(forward(tables, settings, slots), grid), known, settings)
        parts.append(
            table.join(grid.feeders["feeder_id", "substation"], "feeder_id").with_columns(seed=seed)
        )

    def ratio(table, observed, expected):
        sums = table.group_by("seed").agg(pl.col(observed, expected).sum()).sort("seed")
        seen, said = sums[observed].to_numpy(), sums[expected].to_numpy()
        return interval(lambda grids: seen[grids].sum() / said[grids].sum(), len(seen))

    rows = []
    for (days,), table in (
        pl.concat(parts).sort("horizon_days").group_by("horizon_days", maintain_order=True)
    ):
        rank = pl.col("substation_total").rank().over("seed", "as_of") / pl.len().over(
            "seed", "as_of"
        )
        table = table.with_columns(
            substation_total=pl.col("expected_faults").sum().over("seed", "as_of", "substation")
        ).with_columns(rank=rank)
        rows.append(
            (
                days,
                ratio(table, "n_faults", "expected_faults"),
                ratio(table.filter(pl.col("rank") > 0.75), "n_faults", "expected_faults"),
                ratio(table.filter(pl.col("rank") <= 0.25), "n_faults", "expected_faults"),
                ratio(table, "truth", "probability"),
                coverage(table),
            )
        )
    print_table(
        "Faults over expected_faults, from two years of records (simulated)",
        [
            "days",
            "fleet",
            "worst quarter of substations",
            "best quarter",
            "truth / probability",
            "in range",
        ],
        rows,
    )


def shuffled(options):
    grid = simulate(500, date(2022, 1, 1), date(2024, 8, 1), options.seed)
    random, n_faults = np.random.default_rng(options.seed), grid.faults.height
    start, span = datetime(2022, 1, 1, tzinfo=UTC), (grid.last_day - grid.first_day).days
    faults = pl.DataFrame(
        {
            "feeder_id": random.choice(grid.feeders["feeder_id"], n_faults),
            "occurred_at": [
                start + timedelta(days=day) for day in random.uniform(0, span, n_faults)
            ],
        }
    )
    table = raced(replace(grid, faults=faults), 30)
    names = ("probability", *MEMBERS, "history", "boosting")
    rows = [(name, skill_over(table, name, "base_rate")) for name in names]
    print_table("Faults dealt to feeders and days at random (simulated)", ["model", "skill"], rows)


PARTS = {part.__name__: part for part in (real, simulated, awkward, totals, shuffled)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--grids", type=int, default=10, help="with random mechanisms")
    parser.add_argument("--forecast-days", type=int, default=0, help="no rival reads forecasts")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        PARTS[name](options)


if __name__ == "__main__":
    main()
