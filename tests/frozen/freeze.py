"""Adds this version's database to the frozen ones: python -m tests.frozen.freeze

Run it once for each release that changes the schema or a stored format. Never replace a dump.
"""

import lzma
import os
import re
import subprocess
import sys
import tempfile
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path

from gridjob import simulation
from gridjob.importing.load import import_paths
from gridjob.pipeline import run
from gridjob.runtime.cluster import find_binaries
from gridjob.runtime.job import Job
from gridjob.settings import Forecast, Schedule, Settings
from gridjob.store.migrate import migrate
from tests.conftest import Server, backfill

FOLDER = Path(__file__).parent
SETTINGS = Settings(
    schedule=Schedule(score_every="week", retrain_every="quarter"),
    forecast=Forecast(horizons_days=(7, 30)),
)
LAST_RUN = datetime(2024, 7, 16, tzinfo=UTC)


def thawed(server, release):
    """A new database that holds a release's dump."""
    database = server.new_database()
    psql = [find_binaries() / "psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", "-"]
    dump = lzma.decompress((FOLDER / f"{release}.sql.xz").read_bytes())
    subprocess.run([*psql, database.address.url], input=dump, check=True, capture_output=True)
    return database


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, server = Path(name), Server(Path(name, "home"))
        server.cluster.start()
        try:
            job = Job(server.new_database(), SETTINGS)
            migrate(job.database)
            days, every_input = (
                (date(2023, 1, 1), date(2024, 7, 31)),
                simulation.PRESETS["maintained"],
            )
            grid = simulation.simulate(50, *days, mechanisms=every_input, forecast_days=7)
            horizons = SETTINGS.forecast.horizons_days
            simulation.write_folder(
                grid, folder, schedule=SETTINGS.schedule, horizons_days=horizons
            )
            import_paths(job.database, SETTINGS, [folder])
            backfill(job, date(2024, 7, 1), date(2024, 7, 8))
            run(job, lambda: LAST_RUN)
            url = {"GRIDJOB_DATABASE_URL": job.database.address.url}
            plan = [sys.executable, "-m", "gridjob", "plan", "--visits", "3"]
            subprocess.run(plan, cwd=folder, env=os.environ | url, check=True)
            dump = [find_binaries() / "pg_dump", "--no-owner", job.database.address.url]
            text = subprocess.check_output(dump, text=True)
        finally:
            server.cluster.destroy()
    with lzma.open(FOLDER / f"{version('gridjob')}.sql.xz", "xt") as file:
        file.write(re.sub(r"(?m)^\\(un)?restrict .*$", "", text))  # older psql lacks these


if __name__ == "__main__":
    main()
