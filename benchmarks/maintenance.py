"""Whether maintenance_effect is fooled by work that does nothing, sent where trouble is."""

import tempfile
from datetime import date, timedelta
from pathlib import Path

from benchmarks.timing import print_table
from gridjob.importing.load import import_paths
from gridjob.pipeline import do_slots
from gridjob.runtime.cluster import PrivateCluster
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.simulation import Mechanisms, simulate
from gridjob.slots import day_start
from gridjob.store.database import Database
from gridjob.store.migrate import migrate

SETTINGS = Settings(schedule={"score_every": "week", "retrain_every": "year"})
# Written after the forecasts and the faults, so it cannot have changed either.
SHAM_WORK = """
    INSERT INTO gridjob_store.maintenance (feeder_id, performed_at, kind)
    SELECT feeder_id, as_of + interval '1 day', 'sent by the ranking' FROM gridjob.feeder_forecast
    WHERE horizon_days = 30 AND rank <= 200 AND random() < 0.1
    UNION ALL
    SELECT feeder_id, occurred_at + days * interval '1 day',
           'sent ' || days || ' days after a fault'
    FROM gridjob.counted_fault, unnest(ARRAY[3, 10]) days WHERE random() < 0.3
"""
EFFECTS = """
    SELECT kind, n_jobs,
           (SELECT count(*) FROM gridjob.maintenance_outcome o JOIN gridjob.counted_fault c
            ON c.feeder_id = o.feeder_id AND o.kind = e.kind
            AND c.occurred_at BETWEEN performed_at - interval '90 days' AND performed_at),
           faults_after, like_faults_after, verdict
    FROM gridjob.maintenance_effect e ORDER BY kind
"""


def main():
    grid = simulate(1500, date(2021, 1, 1), date(2024, 12, 31), 1, Mechanisms(faults_per_year=2))
    slots = [day_start(date(2024, 1, 1) + timedelta(weeks=n), SETTINGS.zone) for n in range(52)]
    with tempfile.TemporaryDirectory() as scratch:
        folder, cluster = Path(scratch), PrivateCluster(Path(scratch) / "home")
        grid.feeders.write_csv(folder / "feeders.csv")
        grid.faults.write_csv(folder / "faults.csv")
        cluster.start()
        try:
            database = Database(cluster.url)
            migrate(database)
            import_paths(database, SETTINGS, [folder / "feeders.csv", folder / "faults.csv"])
            do_slots(Job(database, SETTINGS), slots)
            with database.transaction() as connection:
                connection.execute(f"SELECT setseed(0); {SHAM_WORK}; ANALYZE")
                rows = connection.execute(EFFECTS).fetchall()
        finally:
            cluster.destroy()
    print_table(
        "Work with no effect (simulated, weekly slots): faults in 90 days",
        ["work", "jobs", "before", "after", "after, on like feeders", "verdict"],
        rows,
    )


if __name__ == "__main__":
    main()
