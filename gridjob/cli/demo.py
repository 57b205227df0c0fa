"""`gridjob demo`."""

import logging
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridjob import simulation
from gridjob.backfill import MODULES, plan_backfill, workers_for
from gridjob.cli.output import print_table
from gridjob.cli.progress import progress_bar
from gridjob.errors import InputError, JobError
from gridjob.importing.load import import_paths
from gridjob.runtime.cluster import PrivateCluster, find_binaries
from gridjob.runtime.job import Job
from gridjob.runtime.loading import preload
from gridjob.runtime.workers import Pool
from gridjob.settings import Schedule, Settings, load_settings
from gridjob.simulation.folder import write_period
from gridjob.simulation.grid import storm_outlook
from gridjob.slots import latest_due, slots_between
from gridjob.store import outlook, results
from gridjob.store.database import Database
from gridjob.store.planning.work import current_list, find_rates
from gridjob.wording import amount, chance, share

if TYPE_CHECKING:
    from gridjob.pipeline import Outcome
    from gridjob.steps.train import Trained

log = logging.getLogger(__name__)

FEEDERS = 300
RECORDS = timedelta(days=3 * 365)
BACKTEST = timedelta(days=364)
# In the last weeks, crews patrol the top of each week's work list.
CREW_WEEKS, VISITS_A_WEEK = 4, 5
WEEK = timedelta(weeks=1)
# The process that sends the crews also does so many slots before them, to end with the other.
SLOTS_WITH_CREWS = 4
SCHEDULE = Schedule(score_every="week", retrain_every="quarter")
# Only a folder with this file is ever reused.
MARKER = ".demo"
SHOWN_HORIZON = 30
MECHANISMS = replace(simulation.PRESETS["maintained"], storms=0.3, trees=1.5, old_cable=0.5)
FORECAST_DAYS, SEEDS = 7, 60


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Its own folder.")] = Path(
        "gridjob-demo"
    ),
) -> None:
    """Forecast a simulated grid, in its own folder and private cluster."""
    find_binaries()  # fail before anything is written
    _claim_folder(folder)
    now, settings = datetime.now(UTC), Settings(schedule=SCHEDULE)
    slots = slots_between(now - BACKTEST, now, settings)
    pool = Pool(workers_for(slots, FEEDERS, settings))
    with pool.started(len(slots), MODULES), _own_cluster(folder) as cluster:
        with ThreadPoolExecutor() as meanwhile:
            starting = meanwhile.submit(cluster.start)
            grid = _write_records(folder, now)
            preload(["gridjob.backfill.spread", "gridjob.store.migrate"])
            starting.result()
        log.info("Private database: %s", cluster.url)
        logging.getLogger("gridjob.pipeline").setLevel(logging.WARNING)
        job = Job(Database(cluster.url), load_settings(folder / "gridjob.toml"), progress_bar)
        with job.connected() as job:
            _forecast_folder(job, pool, folder, now, grid)
            riskiest = _show_results(job, folder)
    _print_next_steps(folder, riskiest)


def _claim_folder(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or (folder / MARKER).exists()):
        raise InputError(f"{folder} exists and is not a demo. Name a new or empty folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
    except OSError as error:
        raise JobError(f"Cannot write to {folder}: {error.strerror or error}.") from None


@contextmanager
def _own_cluster(folder: Path) -> Iterator[PrivateCluster]:
    """It is left as it was found: running or stopped."""
    cluster = PrivateCluster(folder / ".gridjob")
    was_running = cluster.is_running()
    try:
        yield cluster
    finally:
        if not was_running and cluster.is_running():
            cluster.stop()


def _crew_slots(now: datetime) -> list[datetime]:
    latest = latest_due(now, Settings(schedule=SCHEDULE))
    return [latest - weeks * WEEK for weeks in range(CREW_WEEKS, 0, -1)]


def _write_records(folder: Path, now: datetime) -> simulation.Grid | None:
    """Those from before the crews go out, unless an earlier demo left them there."""
    if (folder / "gridjob.toml").exists():
        return None
    log.info("Simulating %s feeders in %s", FEEDERS, folder)
    days = now.date() - RECORDS, now.date() - timedelta(days=1)
    seed = _stormiest_seed(*days, now)
    grid = simulation.simulate(FEEDERS, *days, seed, MECHANISMS, forecast_days=FORECAST_DAYS)
    simulation.write_folder(
        grid, folder, schedule=SCHEDULE, horizons_days=(7, 30, 365), until=_crew_slots(now)[0]
    )
    return grid


def _stormiest_seed(first: date, last: date, now: datetime) -> int:
    """By the newest slot's weather forecast, not by what then happens. Days to come count more."""
    as_of = latest_due(now, Settings(schedule=SCHEDULE)).date()

    def worst_day(seed: int) -> float:
        harm = storm_outlook(FEEDERS, first, last, seed, as_of, FORECAST_DAYS)
        harm[: (now.date() - as_of).days] /= 10
        return float(harm.max())

    return max(range(SEEDS), key=worst_day)


def _forecast_folder(
    job: Job, pool: Pool, folder: Path, now: datetime, grid: simulation.Grid | None
) -> None:
    """Load the records, backfill a year with crews at work, and run the latest slot live."""
    from gridjob.backfill.remote import spread
    from gridjob.backfill.spread import slot_parts, train_periods
    from gridjob.pipeline import run
    from gridjob.store.migrate import migrate

    migrate(job.database)
    import_paths(job.database, job.settings, [folder, *sorted(folder.glob("week-*"))])
    latest = latest_due(now, job.settings)
    days = (latest - BACKTEST).date(), latest.date() - timedelta(days=1)
    weeks = [*_crew_slots(now), latest] if grid else []
    past = [at for at in plan_backfill(job, *days, now, restate=False).slots if at not in weeks]
    trained = train_periods(job, [*past, *weeks[:1]], pool, retrain=False, load=MODULES)
    own = past[-SLOTS_WITH_CREWS:] if grid else []
    others = [as_of for as_of in past if as_of not in own]
    parts = slot_parts(others, max(1, pool.size - 1), trained, restate=False)
    if grid:
        crews = partial(_crew_weeks, folder=folder, now=now, grid=grid, past=own, trained=trained)
        parts.insert(0, crews)
    outcomes = [*spread(job, pool, parts, "Forecasting"), run(job, lambda: now)]
    if any(outcome.failed for outcome in outcomes):
        raise JobError("Some of the demo's slots failed.")


def _crew_weeks(
    job: Job,
    folder: Path,
    now: datetime,
    grid: simulation.Grid,
    past: list[datetime],
    trained: "Trained",
) -> "Outcome":
    """Forecast, send the crews and import what they found, week by week up to the live slot."""
    from gridjob.pipeline import check_feeds, publish_slots

    weeks, live = _crew_slots(now), latest_due(now, job.settings)
    first = [*past, weeks[0]]
    outcome = publish_slots(job, first, trained=trained, after=first[0] - WEEK)
    for as_of, end in pairwise([*weeks, live]):
        grid = _send_crews(job, grid, as_of)
        delivery = folder / f"week-{as_of.date()}"
        write_period(grid, delivery, as_of, end if end < live else None)
        import_paths(job.database, job.settings, [delivery])
        outcome.add(publish_slots(job, [end], live=live, trained=trained))
    # The other worker is still scoring, so what the live run and the report need is done now.
    check_feeds(job, now, always=False)
    preload(["gridjob.reports.page"])
    return outcome


def _send_crews(job: Job, grid: simulation.Grid, as_of: datetime) -> simulation.Grid:
    with job.database.snapshot() as connection:
        rows = current_list(connection, job.settings.planning, VISITS_A_WEEK, None)
    return grid.visited(as_of.date(), [row.feeder_id for row in rows])


def _show_results(job: Job, folder: Path) -> str:
    """Returns the riskiest feeder's id."""
    from gridjob.cli.outlook import show_outlook
    from gridjob.reports.page import write_report

    with job.database.transaction() as connection:
        outlook.analyse(connection)  # autovacuum has had no time to
    write_report(job.database, job.settings, folder / "report.html")
    riskiest = _print_results(job)
    _print_work(job)
    print()
    show_outlook(job)
    return riskiest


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


def _print_work(job: Job) -> None:
    with job.database.snapshot() as connection:
        rows = current_list(connection, job.settings.planning, VISITS_A_WEEK, None)
        rates = find_rates(connection)
    print()
    print_table(
        f"What patrols found; crews followed the work list for {CREW_WEEKS} weeks (simulated)",
        ["patrols", "made", "found a defect", "find rate"],
        [(row.visits, row.n_visits, row.n_found, share(row.find_rate)) for row in rates],
    )
    print()
    print_table(
        "Where a visit now prevents most (simulated)",
        ["rank", "feeder", "action", "why"],
        [(row.rank, row.feeder_id, row.action, row.reason) for row in rows],
    )


def _print_next_steps(folder: Path, riskiest: str) -> None:
    steps = [f"cd {shlex.quote(str(folder))}"]
    if not shutil.which("gridjob"):
        steps.append(f'export PATH={shlex.quote(str(Path(sys.argv[0]).absolute().parent))}:"$PATH"')
    others = ("GRIDJOB_DATABASE_URL", "GRIDJOB_CONFIG", "GRIDJOB_HOME")
    if configured := [name for name in others if os.environ.get(name)]:
        steps.append(f"unset {' '.join(configured)}")
    steps += [
        "gridjob top",
        "gridjob outlook",
        "gridjob work --output visits.xlsx",
        f"gridjob explain {shlex.quote(riskiest)}",
        "gridjob status",
        "gridjob db shell -c 'SELECT * FROM gridjob.current_risk WHERE rank <= 3'",
        "gridjob db stop",
    ]
    print(f"\nThe report is {folder / 'report.html'}. Try next:", *steps, sep="\n  ")
