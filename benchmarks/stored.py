"""A scheduled run, `status` and the views, with a month and with five years of results stored.

    python -m benchmarks.stored [--feeders 500]

The grid is simulated, and the inputs are the same at both sizes. Stored results are one real
slot's, repeated for each earlier day and evaluated. Each timing starts from a fresh copy.
"""

import argparse
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

from psycopg import sql

from benchmarks.running import DAY, NOW, Repeater, command, load_grid
from benchmarks.server import throwaway_server
from benchmarks.timing import print_table, timed
from gridjob.pipeline import run
from gridjob.settings import Schedule
from gridjob.slots import cutoff_of
from gridjob.store import ledger, runs
from gridjob.store.database import Database
from gridjob.store.forecasts import publish

SIZES = {"month": 30, "years": 1826}  # days stored
NEWEST = "as_of = (SELECT as_of FROM gridjob.newest_slot)"
QUERIES = {
    "health": "SELECT * FROM gridjob.health",
    "calibration_report": f"SELECT * FROM gridjob.calibration_report WHERE {NEWEST}",
    "daily_outlook": f"SELECT * FROM gridjob.daily_outlook WHERE {NEWEST}",
}
COPY_OF_MODEL = """
    INSERT INTO gridjob_store.model (cutoff, settings_hash, run_id, input_fingerprint, digest,
                                     inputs, card, document, arrays)
    SELECT %s, settings_hash, run_id, input_fingerprint, digest, inputs, card, document, arrays
    FROM gridjob_store.model WHERE model_id = %s RETURNING model_id
"""


def store_results(job, slot, days):
    """Each of so many days before `slot` as its own run would have left it, with its model."""
    settings, models = job.settings, {cutoff_of(slot.as_of, job.settings): slot.model_id}
    with job.database.transaction() as connection:
        ledger.go_live(connection, slot.as_of - days * DAY, settings)
        for back in range(days, 0, -1):
            as_of = slot.as_of - back * DAY
            if (cutoff := cutoff_of(as_of, settings)) not in models:
                copied = connection.execute(COPY_OF_MODEL, [cutoff, slot.model_id])
                models[cutoff] = copied.fetchone()[0]
            for kind in "evaluate", "score":
                runs.finish(connection, run_id := runs.start(connection, kind, as_of, settings))
            own = replace(slot, as_of=as_of, model_id=models[cutoff])
            publish(connection, own, settings, run_id, is_live=True, restate=False)
    run(job, lambda: NOW - DAY)


def named(server, name):
    return Database(server.database.address.url.replace("/gridjob?", f"/{name}?"))


def execute(database, *statements):
    with database.connect() as connection:
        connection.autocommit = True
        for statement in statements:
            connection.execute(statement)


def copy_database(server, name, like):
    names = sql.Identifier(name), sql.Identifier(like)
    execute(
        named(server, "postgres"),
        sql.SQL("DROP DATABASE IF EXISTS {}").format(names[0]),
        sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names),
        "CHECKPOINT",
    )
    return named(server, name)


def prepare(server, folder, feeders):
    job = load_grid(server, folder, feeders, 7, Schedule())
    slot = Repeater(job).slot
    for size, days in SIZES.items():
        database = copy_database(server, size, like="gridjob")
        store_results(replace(job, database=database), slot, days)
        execute(database, "VACUUM ANALYZE")


def measured(server, folder, size):
    """Seconds, and CPU seconds with the server's, by what was timed."""
    database = copy_database(server, "timed", like=size)
    env = {"GRIDJOB_DATABASE_URL": database.address.url}

    def cpu():
        return server.cpu() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    found = {}
    for title, word in ("run, one slot due", "run"), ("run, idle", "run"), ("status", "status"):
        before = cpu()
        found[title] = timed(lambda w=word: command(folder, w, env=env)).seconds, cpu() - before
    for view, query in QUERIES.items():
        before = cpu()
        found[view] = timed(lambda q=query: execute(database, q), 20).seconds, (cpu() - before) / 20
    return found


def compare(server, folder, feeders, repeats):
    rounds = [[measured(server, folder, size) for size in SIZES] for _ in range(repeats)]
    rows = []
    for title in rounds[0][0]:
        (month, month_cpu), (years, years_cpu) = (
            map(min, zip(*(found[title] for found in own), strict=True))
            for own in zip(*rounds, strict=True)
        )
        rows.append((title, month, years, years / month, years_cpu / month_cpu))
    print_table(
        f"{feeders:,} feeders, daily slots, three horizons: the best of {repeats}",
        ["work", "a month stored (s)", "five years stored (s)", "ratio", "by CPU time"],
        rows,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeders", type=int, default=500)
    feeders = parser.parse_args().feeders
    with tempfile.TemporaryDirectory() as name, throwaway_server(Path(name)) as server:
        prepare(server, Path(name), feeders)
        compare(server, Path(name), feeders, repeats=3)


if __name__ == "__main__":
    main()
