"""Whole backtests and the demo, by the clock, beside a data scientist's script.

    python -m benchmarks.backtest [real] [simulated] [slots] [demo] [--before CHECKOUT]

Each is a process with its default settings, timed from start to end. gridjob's inputs are imported
beforehand; the script reads its files. Real grids come from the folders in GRIDJOB_REAL_DATA.
--before adds an earlier release, from a checkout whose dependencies are installed here.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from sklearn.metrics import log_loss

from benchmarks.timing import print_table, timed
from gridjob.runtime.cluster import PrivateCluster
from gridjob.settings import load_settings
from gridjob.store.database import Database
from gridjob.store.frames import TIME, read_frame

HERE = Path(__file__).parents[1]
DAILY, WEEKLY = 'score_every = "day"', 'score_every = "week"'
LAST_DAY = date(2025, 12, 31)


def python(checkout, folder, *arguments):
    """The seconds that a module of this checkout takes, in the folder."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("GRIDJOB_")}
    command, own["PYTHONPATH"] = [sys.executable, "-m", *map(str, arguments)], str(checkout)
    ended = timed(
        lambda: subprocess.run(command, cwd=folder, env=own, capture_output=True, text=True)
    )
    if ended.result.returncode:
        raise SystemExit(ended.result.stderr)
    return ended.seconds


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as name:
        try:
            yield Path(name)
        finally:
            PrivateCluster(Path(name, ".gridjob")).destroy()


def backfill(checkout, inputs, first, last):
    """The seconds, and the forecasts for the first horizon."""
    with scratch() as folder:
        shutil.copy(inputs / "gridjob.toml", folder)
        python(checkout, folder, "gridjob", "migrate")
        python(checkout, folder, "gridjob", "import", inputs)
        seconds = python(checkout, folder, "gridjob", "backfill", "--from", first, "--to", last)
        horizon = load_settings(folder / "gridjob.toml").forecast.horizons_days[0]
        columns = {"as_of": TIME, "feeder_id": pl.String, "p": pl.Float64}
        query = "SELECT as_of, feeder_id, probability FROM gridjob.feeder_forecast"
        with Database(PrivateCluster(folder / ".gridjob").url).snapshot() as connection:
            return seconds, read_frame(
                connection, f"{query} WHERE horizon_days = {horizon}", columns
            )


def script(inputs, first, last):
    """The seconds, and its forecasts with the outcomes and the base rate."""
    with tempfile.TemporaryDirectory() as name:
        output = Path(name, "forecasts.parquet")
        seconds = python(HERE, name, "benchmarks.rivals.expert", inputs, first, last, output)
        return seconds, pl.read_parquet(output).cast({"as_of": TIME}).rename({"expert": "p"})


def race(title, inputs, first, last, options):
    """They take turns, and each one's quickest turn counts."""
    runners = {"gridjob": lambda: backfill(HERE, inputs, first, last)}
    if options.before:
        runners["earlier release"] = lambda: backfill(options.before, inputs, first, last)
    runners["script"] = lambda: script(inputs, first, last)
    turns = [{name: run() for name, run in runners.items()} for _ in range(options.repeats)]
    best = {name: min(turn[name][0] for turn in turns) for name in runners}
    outcomes = turns[0]["script"][1].drop("p")

    def skill(forecasts):
        rows = outcomes.join(forecasts["as_of", "feeder_id", "p"], ["as_of", "feeder_id"])
        assert rows.height == outcomes.height
        return 1 - log_loss(rows["fault"], rows["p"]) / log_loss(rows["fault"], rows["base_rate"])

    print_table(
        f"{title}: {outcomes['as_of'].n_unique()} slots, {outcomes.height:,} forecasts compared",
        ["", "seconds", "gridjob is so many times faster", "skill"],
        (
            (name, seconds, seconds / best["gridjob"], f"{skill(turns[0][name][1]):.4f}")
            for name, seconds in best.items()
        ),
    )


def real(options):
    if "GRIDJOB_REAL_DATA" not in os.environ:
        print("Skipping the real grids: GRIDJOB_REAL_DATA is not set.")
        return
    for window in sorted(Path(os.environ["GRIDJOB_REAL_DATA"]).resolve().glob("*/window.txt")):
        inputs, days = window.parent, window.read_text().split()
        race(inputs.name, inputs, *days, options)
        if DAILY in (settings := (inputs / "gridjob.toml").read_text()):
            with scratch() as copy:
                for path in inputs.glob("*.csv"):
                    shutil.copy(path, copy)
                (copy / "gridjob.toml").write_text(settings.replace(DAILY, WEEKLY))
                race(f"{inputs.name}, weekly", copy, *days, options)


def years_before(years):
    return LAST_DAY - timedelta(days=round(365.25 * years))


@contextmanager
def simulated_grid(feeders, years, *options):
    with scratch() as folder:
        days = "--from", years_before(years), "--to", LAST_DAY
        python(HERE, folder, "gridjob", "simulate", ".", "--feeders", feeders, *days, *options)
        yield folder


def simulated(options):
    with simulated_grid(1200, 5, "--mechanisms=frequent", "--forecast-days=0") as inputs:
        race("1,200 simulated feeders", inputs, years_before(3), years_before(0.1), options)


def slots(options):
    """Both ranges end on the same day, so that the shorter one has no less history to read."""
    with simulated_grid(300, 6, "--score-every=day", "--horizon=7", "--horizon=30") as inputs:
        seconds = {
            n: min(
                backfill(HERE, inputs, LAST_DAY - timedelta(days=n - 1), LAST_DAY)[0]
                for _ in range(options.repeats)
            )
            for n in (180, 1800)
        }
    rows = ((n, own, own / min(seconds.values())) for n, own in seconds.items())
    print_table("Daily slots of 300 simulated feeders", ["slots", "seconds", "ratio"], rows)


def demo(options):
    def once(checkout):
        with tempfile.TemporaryDirectory() as name:
            Path(name).chmod(0o755)  # under root, the cluster runs as another user
            return python(checkout, name, "gridjob", "demo")

    checkouts = {"gridjob": HERE} | ({"earlier release": options.before} if options.before else {})
    turns = [{name: once(own) for name, own in checkouts.items()} for _ in range(options.repeats)]
    best = {name: min(turn[name] for turn in turns) for name in checkouts}
    rows = ((name, seconds, seconds / best["gridjob"]) for name, seconds in best.items())
    print_table("gridjob demo", ["", "seconds", "gridjob is so many times faster"], rows)


PARTS = {part.__name__: part for part in (real, simulated, slots, demo)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--before", type=lambda text: Path(text).resolve(), metavar="CHECKOUT")
    parser.add_argument("--repeats", type=int, default=2, help="the first may fill numba's cache")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        PARTS[name](options)


if __name__ == "__main__":
    main()
