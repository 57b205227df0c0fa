"""A simulated grid, taken through the same steps as a real one."""

import logging
from datetime import datetime, timedelta
from pathlib import Path

from gridjob import simulation
from gridjob.errors import InputError, JobError
from gridjob.importing.load import import_paths
from gridjob.jobs.backfill import plan_backfill
from gridjob.jobs.run import run
from gridjob.jobs.work import do_slots
from gridjob.runtime.job import Job
from gridjob.settings import Schedule
from gridjob.slots import latest_due
from gridjob.store.migrate import migrate

log = logging.getLogger(__name__)

FEEDERS = 300
RECORDS = timedelta(days=3 * 365)
BACKTEST = timedelta(days=364)
# Only a folder with this file is ever reused.
MARKER = ".demo"


def prepare_folder(folder: Path, now: datetime) -> None:
    """Write the simulated records, unless an earlier demo left them there."""
    if (folder / MARKER).exists() and (folder / "gridjob.toml").exists():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a demo. Name a new or empty folder.")
    log.info("Simulating %s feeders in %s", FEEDERS, folder)
    today = now.date()
    grid = simulation.simulate(FEEDERS, today - RECORDS, today - timedelta(days=1))
    schedule = Schedule(score_every="week", retrain_every="quarter")
    simulation.write_folder(grid, folder, schedule=schedule, horizons_days=(7, 30, 365))
    (folder / MARKER).touch()


def forecast_folder(job: Job, folder: Path, now: datetime) -> None:
    """Load the records, backfill a year, and run the latest slot live."""
    migrate(job.database)
    import_paths(job.database, job.settings, [folder])
    latest = latest_due(now, job.settings).date()
    plan = plan_backfill(job, latest - BACKTEST, latest - timedelta(days=1), now, restate=False)
    if do_slots(job, plan.slots).failed or run(job, lambda: now).failed:
        raise JobError("Some of the demo's slots failed.")
