"""A simulated year of daily slots, with two competing runners, kill -9 and database restarts.

    python -m benchmarks.soak [--days 365] [--kills 200] [--restarts 20]

Each runner is a real process that does what `gridjob run` does, on a clock that this script moves.
They fork from a server that has the libraries loaded, so kills land in the work, not in start-up.
"""

import argparse
import logging
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from gridjob import simulation
from gridjob.importing.load import import_paths
from gridjob.pipeline import run
from gridjob.runtime.cluster import PrivateCluster
from gridjob.runtime.job import Job
from gridjob.settings import Schedule, load_settings
from gridjob.store.database import Database
from gridjob.store.migrate import migrate

START = datetime(2024, 1, 1, 3, tzinfo=UTC)
DAY = timedelta(days=1)
# These name the attempt that did the work, which differs, and not its result.
INCIDENTAL = "ARRAY['run_id', 'model_id', 'published_at', 'evaluated_at', 'is_live']"
COMPARED = {
    "forecast_revision": "true",
    "forecast_reason": "true",
    "daily_outlook": "true",
    "work_list": "true",
    # A slot that was caught up after the next fell due is not live.
    "calibration_report": "segment NOT IN ('live', 'backfilled')",
    "reliability_bin": "segment NOT IN ('live', 'backfilled')",
}
PRELOADED = ["gridjob.forecasting.training", "gridjob.steps.score", "gridjob.steps.evaluate"]


def runner(url, settings, day):
    """Runs again and again, as cron would. A failed run is simply followed by another."""
    logging.disable()
    while True:
        try:
            run(Job(Database(url), settings), lambda: START + day.value * DAY)
        except Exception:
            time.sleep(0.2)
        time.sleep(0.2)


def ask(database, statement, parameters=None):
    with database.snapshot() as connection:
        return connection.execute(statement, parameters).fetchall()


def results(database):
    return {
        view: ask(
            database,
            f"""
            SELECT count(*) AS n, sum(hashtextextended((to_jsonb(v) - {INCIDENTAL})::text, 0)) AS h
            FROM gridjob.{view} v WHERE {condition}
            """,
        )[0]
        for view, condition in COMPARED.items()
    }


def broken_slots(database, settings):
    """Slots that are doubled, or that lack a row for some feeder and horizon."""
    return ask(
        database,
        """
        SELECT as_of FROM gridjob_store.slot s
        WHERE revision > 1
           OR (SELECT count(*) FROM gridjob_store.forecast WHERE slot_id = s.slot_id)
            <> %s * (SELECT count(*) FROM grid.feeder
                     WHERE tstzrange(in_service_from, in_service_to) @> as_of)
        """,
        [len(settings.forecast.horizons_days)],
    )


def disturbed_year(cluster, database, settings, options):
    chance = random.Random(options.seed)
    mishaps = [[] for _ in range(options.days)]
    for mishap in ["kill"] * options.kills + ["restart"] * options.restarts:
        mishaps[chance.randrange(1, options.days)].append(mishap)
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(PRELOADED)
    day = forks.RawValue("i", 0)

    def start():
        process = forks.Process(target=runner, args=(database.address.url, settings, day))
        process.start()
        return process

    def is_working():
        return ask(database, "SELECT 1 AS one FROM gridjob.run_log WHERE status = 'running'")

    def is_evaluated(number):
        query = "SELECT 1 AS one FROM gridjob_store.evaluation WHERE as_of = %s"
        return ask(database, query, [START.replace(hour=0) + number * DAY])

    runners = [start(), start()]
    try:
        for day.value, today in enumerate(mishaps):
            for mishap in today:
                while not (is_working() or is_evaluated(day.value)):
                    time.sleep(0.02)
                time.sleep(chance.expovariate(1 / 0.15))
                if mishap == "kill":
                    victim = chance.randrange(2)
                    runners[victim].kill()
                    runners[victim].join()
                    runners[victim] = start()
                else:
                    cluster.stop(chance.choice(["fast", "immediate"]))
                    cluster.start()
                assert not broken_slots(database, settings), "a reader could see a broken slot"
            # After half of the mishaps, the next day comes before this one has healed.
            while not (today and day.value % 2) and not is_evaluated(day.value):
                time.sleep(0.05)
    finally:
        for process in runners:
            process.kill()
            process.join()
    assert not run(Job(database, settings), lambda: START + day.value * DAY).failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"days": 365, "kills": 200, "restarts": 20, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        grid = simulation.simulate(50, date(2022, 1, 1), (START + options.days * DAY).date())
        simulation.write_folder(grid, folder, schedule=Schedule(), horizons_days=(7, 30))
        settings, cluster = load_settings(folder / "gridjob.toml"), PrivateCluster(folder / "home")
        # Or three kills in a row would rightly put an older model to use.
        patient = settings.operations.model_copy(update={"attempts_per_day": options.kills + 1})
        settings = settings.model_copy(update={"operations": patient})
        cluster.start()
        try:
            shaken, calm = (
                Database(cluster.url),
                Database(cluster.url.replace("/gridjob?", "/postgres?")),
            )
            for database in (shaken, calm):
                migrate(database)
                import_paths(database, settings, [folder])
            disturbed_year(cluster, shaken, settings, options)
            for number in range(options.days):
                run(Job(calm, settings), lambda number=number: START + number * DAY)

            found, wanted = results(shaken), results(calm)
            slots = ask(shaken, "SELECT count(DISTINCT as_of) FROM gridjob.feeder_forecast")[0][0]
            broken = broken_slots(shaken, settings)
            attempts = Counter(row.status for row in ask(shaken, "TABLE gridjob.run_log"))
        finally:
            cluster.destroy()
    print(f"Simulated: {options.days} days, {options.kills} kills, {options.restarts} restarts.")
    print(f"Slots missing: {options.days - slots}. Doubled or partial: {len(broken)}.")
    print("Attempts:", ", ".join(f"{n} {status}" for status, n in attempts.most_common()))
    for view, rows in found.items():
        verdict = "equal to" if rows == wanted[view] else "DIFFERENT FROM"
        print(f"{view}: {rows.n:,} rows, {verdict} the undisturbed run's.")
    sys.exit(bool(slots != options.days or broken or found != wanted or attempts["running"]))


if __name__ == "__main__":
    main()
