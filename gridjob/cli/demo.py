"""`gridjob demo`."""

import logging
import os
import shlex
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from gridjob import simulation
from gridjob.cli.progress import progress_bar
from gridjob.cli.tables import print_table
from gridjob.errors import InputError, JobError
from gridjob.importing.load import import_paths
from gridjob.runtime.cluster import PrivateCluster, find_binaries
from gridjob.runtime.job import Job
from gridjob.settings import Schedule, load_settings
from gridjob.slots import latest_due
from gridjob.store import results
from gridjob.store.database import Database
from gridjob.wording import amount, chance

log = logging.getLogger(__name__)

FEEDERS = 300
RECORDS = timedelta(days=3 * 365)
BACKTEST = timedelta(days=364)
# Only a folder with this file is ever reused.
MARKER = ".demo"
SHOWN_HORIZON = 30


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Its own folder.")] = Path(
        "gridjob-demo"
    ),
) -> None:
    """Forecast a simulated grid, in its own folder and private cluster."""
    from gridjob.reports.page import write_report

    find_binaries()  # fail before anything is written
    now = datetime.now(UTC)
    _prepare_folder(folder, now)
    cluster = PrivateCluster(folder / ".gridjob")
    was_running = cluster.is_running()
    cluster.start()
    try:
        log.info("Private database: %s", cluster.url)
        job = Job(Database(cluster.url), load_settings(folder / "gridjob.toml"), progress_bar)
        logging.getLogger("gridjob.pipeline").setLevel(logging.WARNING)
        _forecast_folder(job, folder, now)
        write_report(job.database, job.settings, folder / "report.html")
        riskiest = _print_results(job)
    finally:
        if not was_running:
            cluster.stop()
    _print_next_steps(folder, riskiest)


def _prepare_folder(folder: Path, now: datetime) -> None:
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


def _forecast_folder(job: Job, folder: Path, now: datetime) -> None:
    """Load the records, backfill a year, and run the latest slot live."""
    from gridjob.backfill import plan_backfill
    from gridjob.pipeline import do_slots, run
    from gridjob.store.migrate import migrate

    migrate(job.database)
    import_paths(job.database, job.settings, [folder])
    latest = latest_due(now, job.settings).date()
    plan = plan_backfill(job, latest - BACKTEST, latest - timedelta(days=1), now, restate=False)
    if do_slots(job, plan.slots).failed or run(job, lambda: now).failed:
        raise JobError("Some of the demo's slots failed.")


def _print_results(job: Job) -> str:
    """Returns the riskiest feeder's id."""
    with job.database.snapshot() as connection:
        ranking = [r for r in results.current_risk(connection) if r.horizon_days == SHOWN_HORIZON]
        record = [r for r in results.latest_calibration(connection) if r.model == "published"]
    print()
    print_table(
        f"Riskiest feeders in the {SHOWN_HORIZON} days from {job.local(ranking[0].as_of)} "
        "(simulated)",
        ["rank", "feeder", "substation", "district", "chance of a fault", "expected faults"],
        [
            (
                *(row.rank, row.feeder_id, row.substation, row.district),
                *(chance(row.probability), amount(row.expected_faults)),
            )
            for row in ranking[:10]
        ],
    )
    print()
    print_table(
        "How past forecasts held up (simulated)",
        ["days", "forecasts", "with a fault", "verdict"],
        [(r.horizon_days, f"{r.n_forecasts:,}", f"{r.n_faults:,}", r.verdict) for r in record],
    )
    return ranking[0].feeder_id


def _print_next_steps(folder: Path, riskiest: str) -> None:
    steps = [f"cd {shlex.quote(str(folder))}"]
    if not shutil.which("gridjob"):
        steps.append(f'export PATH={shlex.quote(str(Path(sys.argv[0]).absolute().parent))}:"$PATH"')
    others = ("GRIDJOB_DATABASE_URL", "GRIDJOB_CONFIG", "GRIDJOB_HOME")
    if configured := [name for name in others if os.environ.get(name)]:
        steps.append(f"unset {' '.join(configured)}")
    steps += [
        "gridjob top",
        f"gridjob explain {shlex.quote(riskiest)}",
        "gridjob status",
        "gridjob db shell -c 'SELECT * FROM gridjob.current_risk WHERE rank <= 3'",
        "gridjob db stop",
    ]
    print(f"\nThe report is {folder / 'report.html'}. Try next:", *steps, sep="\n  ")
