"""`gridjob demo`."""

import logging
import os
import shlex
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridjob.cli.progress import progress_bar
from gridjob.cli.tables import print_table

if TYPE_CHECKING:
    from gridjob.runtime.job import Job

log = logging.getLogger(__name__)

SHOWN_HORIZON = 30


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Its own folder.")] = Path(
        "gridjob-demo"
    ),
) -> None:
    """Forecast a simulated grid, in its own folder and private cluster."""
    from gridjob.jobs.demo import forecast_folder, prepare_folder
    from gridjob.reports.page import write_report
    from gridjob.runtime.cluster import PrivateCluster, find_binaries
    from gridjob.runtime.job import Job
    from gridjob.settings import load_settings
    from gridjob.store.database import Database

    find_binaries()  # fail before anything is written
    now = datetime.now(UTC)
    prepare_folder(folder, now)
    cluster = PrivateCluster(folder / ".gridjob")
    was_running = cluster.is_running()
    cluster.start()
    try:
        log.info("Private database: %s", cluster.url)
        job = Job(Database(cluster.url), load_settings(folder / "gridjob.toml"), progress_bar)
        logging.getLogger("gridjob.jobs.score").setLevel(logging.WARNING)
        forecast_folder(job, folder, now)
        write_report(job.database, job.settings, folder / "report.html")
        riskiest = _print_results(job)
    finally:
        if not was_running:
            cluster.stop()
    _print_next_steps(folder, riskiest)


def _print_results(job: "Job") -> str:
    """Returns the riskiest feeder's id."""
    from gridjob.store import results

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
                *(f"{row.probability:.1%}", f"{row.expected_faults:.2f}"),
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
