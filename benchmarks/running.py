"""The job around the models: publishing, quick commands and workers.

    python -m benchmarks.running [publish] [commands] [workers]

All grids are simulated. Stored results are one real slot's, repeated for other days.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pandas as pd
import polars as pl
from sqlalchemy import ARRAY, NullPool, Text, create_engine

from benchmarks.server import throwaway_server
from benchmarks.timing import print_race, print_table, timed
from gridjob import simulation
from gridjob.importing.load import import_paths
from gridjob.pipeline import run
from gridjob.runtime.job import Job
from gridjob.settings import Schedule, load_settings
from gridjob.slots import cutoff_of, latest_due
from gridjob.steps.score import score_alone
from gridjob.steps.train import open_model, own_model
from gridjob.store.forecasts import publish

NOW = datetime.now(UTC)
DAY = timedelta(days=1)
FEEDERS = 2_000
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


def load_grid(server, folder, feeders, years, schedule):
    grid = simulation.simulate(feeders, (NOW - years * 365 * DAY).date(), NOW.date())
    simulation.write_folder(grid, folder, schedule=schedule, horizons_days=(7, 30, 365))
    job = Job(server.database, load_settings(folder / "gridjob.toml"))
    import_paths(job.database, job.settings, [folder])
    server.settle()
    return job


def command(folder, *words, env=None, program=("-m", "gridjob")):
    own = {k: v for k, v in os.environ.items() if not k.startswith("GRIDJOB_")} | (env or {})
    subprocess.run(
        [sys.executable, *program, *map(str, words)],
        cwd=folder,
        env=own,
        capture_output=True,
        check=True,
    )


def quick_commands(folder):
    rival = timed(lambda: command(folder, program=("-c", "import sklearn")), 7).seconds
    rows = []
    for words in ("--help", "status", "top", "run"):
        seconds = timed(lambda words=words: command(folder, words), 7).seconds
        rows.append((f"gridjob {words}", seconds, rival, seconds / rival))
    header = ["command", "seconds", "import sklearn (s)", "share of it"]
    print_table(f"Quick commands, {FEEDERS:,} feeders, nothing due", header, rows)


class Repeater:
    """Publishes one slot's results again, a day earlier each time."""

    def __init__(self, job):
        self.job, latest, self.days = job, latest_due(NOW, job.settings), count(1)
        model = open_model(job, own_model(job, cutoff_of(latest, job.settings)), "own")
        self.slot = score_alone(job, latest, model)

    def publish(self, tables=None):
        as_of = self.slot.as_of - next(self.days) * DAY
        slot = replace(self.slot, as_of=as_of, tables=tables or self.slot.tables)
        with self.job.database.transaction() as connection:
            assert publish(connection, slot, self.job.settings, 1, is_live=False, restate=False)


def publishing(repeater):
    connect = repeater.job.database.connect
    engine = create_engine("postgresql+psycopg://", creator=connect, poolclass=NullPool)
    races, slot_ids = [], count(10**6)
    for copies in (1, 10):
        rows = pl.concat(
            repeater.slot.tables["forecast"].with_columns(pl.col("feeder_id") + f"-{copy}")
            for copy in range(copies)
        ).sort("feeder_id", "horizon_days")

        def with_pandas(frame):
            frame["slot_id"] = next(slot_ids)
            options = {"if_exists": "append", "index": False, "dtype": {"flags": ARRAY(Text)}}
            frame.to_sql("forecast", engine, schema="gridjob_store", **options)

        frame = pd.DataFrame(rows.to_dict(as_series=False))
        ours = timed(lambda rows=rows: repeater.publish({"forecast": rows}), 3)
        theirs = timed(lambda frame=frame: with_pandas(frame), 3)
        races.append((f"{rows.height:,} forecasts", ours, theirs))
    print_race("Publishing a slot, against pandas' to_sql into the same table", races)


def workers():
    first, last, seconds = (NOW - 740 * DAY).date(), (NOW - 10 * DAY).date(), []
    for number in (1, 2):
        with tempfile.TemporaryDirectory() as name, throwaway_server(Path(name)) as server:
            load_grid(server, Path(name), 500, 4, Schedule(score_every="week"))
            words = "backfill", "--from", first, "--to", last, "--workers", number
            seconds.append(timed(lambda n=name, w=words: command(n, *w, env=ONE_THREAD)).seconds)
    print_table(
        "Backfill of two years: 500 feeders, weekly slots, monthly training, one thread a worker",
        ["one worker (s)", "two workers (s)", "times faster"],
        [(*seconds, seconds[0] / seconds[1])],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["publish", "commands", "workers"])
    parts = set(parser.parse_args().parts)
    if parts - {"workers"}:
        with tempfile.TemporaryDirectory() as name, throwaway_server(Path(name)) as server:
            job = load_grid(server, Path(name), FEEDERS, 2, Schedule())
            run(job, lambda: NOW)
            if "commands" in parts:
                quick_commands(name)
            if "publish" in parts:
                publishing(Repeater(job))
    if "workers" in parts:
        workers()


if __name__ == "__main__":
    main()
