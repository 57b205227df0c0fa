"""What explanations add to a scoring run and to the database, and how quick the cookbook is."""

import argparse
import tempfile
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from unittest.mock import patch

from benchmarks.timing import print_table, timed
from gridjob.importing.load import import_paths
from gridjob.pipeline import do_slots, period_model
from gridjob.runtime.cluster import PrivateCluster
from gridjob.runtime.job import Job
from gridjob.settings import load_settings
from gridjob.simulation import simulate, write_folder
from gridjob.slots import cutoff_of
from gridjob.steps import score
from gridjob.store.database import Database, value
from gridjob.store.forecasts import publish
from gridjob.store.inputs.records import read_records
from gridjob.store.migrate import migrate
from tests.cookbook import add_earlier_slots, cookbook_queries

AS_OF = datetime(2024, 12, 30, tzinfo=UTC)
TABLES = ("feeder_outlook", "area_outlook", "slot_phrase", "slot_precedent")


def scoring(job, model):
    """Read, compute and publish a slot, then roll it back."""
    with job.database.snapshot() as connection:
        records = read_records(connection, AS_OF, job.settings, times=[AS_OF])
    state = model.forecaster.state(records, job.settings)
    result = score.compute_slot(records, state, job.settings, model)
    result = replace(result, as_of=AS_OF.replace(year=2030))
    with job.database.transaction() as connection:
        publish(connection, result, job.settings, 1, is_live=False, restate=False)
        connection.rollback()


def cookbook(database, feeder_id):
    with database.transaction() as connection:
        connection.execute("ANALYZE")
        return {
            name: timed(lambda q=query: connection.execute(q.replace("042", feeder_id)), 3).seconds
            for name, query in cookbook_queries().items()
        }


def measure(job, feeder_id, n_slots):
    do_slots(job, [AS_OF])
    model = period_model(job, cutoff_of(AS_OF, job.settings))
    full = timed(lambda: scoring(job, model), 3)
    with patch.object(score, "explanations", return_value={}):
        bare = timed(lambda: scoring(job, model), 3)
    print_table(
        "A scoring run",
        ["explanations", "seconds", "CPU seconds, without PostgreSQL's"],
        [("without", *bare[:2]), ("with", *full[:2])],
    )

    add_earlier_slots(job.database, 6)
    week = cookbook(job.database, feeder_id)
    add_earlier_slots(job.database, n_slots - 7)
    longer = cookbook(job.database, feeder_id)
    print_table(
        "The cookbook's queries, in milliseconds",
        ["query", "7 daily slots", f"{n_slots} daily slots"],
        [(name, 1000 * week[name], 1000 * longer[name]) for name in week],
    )
    with job.database.snapshot() as connection:
        rows = value(connection, "SELECT count(*) FROM gridjob_store.feeder_outlook")
        size = "SELECT pg_total_relation_size('gridjob_store.' || %s)"
        sizes = [(t, round(value(connection, size, [t]) / rows)) for t in ("forecast", *TABLES)]
    print_table("Stored per feeder and slot, with indexes", ["table", "bytes"], sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeders", type=int, default=2000)
    parser.add_argument("--slots", type=int, default=365)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, cluster = Path(scratch) / "grid", PrivateCluster(Path(scratch) / "home")
        grid = simulate(options.feeders, date(2022, 1, 1), date(2024, 12, 31))
        write_folder(grid, folder, horizons_days=(7, 30, 365))
        cluster.start()
        try:
            job = Job(Database(cluster.url), load_settings(folder / "gridjob.toml"))
            migrate(job.database)
            import_paths(job.database, job.settings, [folder])
            measure(job, grid.feeders["feeder_id"][41], options.slots)
        finally:
            cluster.destroy()


if __name__ == "__main__":
    main()
