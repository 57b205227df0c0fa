"""`gridjob run`, `serve` and `backfill`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridjob.cli.context import Config, counted, open_job
from gridjob.errors import JobError

if TYPE_CHECKING:
    from gridjob.jobs.job import Job
    from gridjob.jobs.work import Outcome


def _day(flag: str, meaning: str) -> Any:
    return typer.Option(flag, formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help=meaning)


def run(
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Print nothing if there is nothing to do.")
    ] = False,
    config: Config = None,
) -> None:
    """Do what is due now (train, score, evaluate), and exit."""
    from gridjob.jobs import run as scheduled

    job = open_job(config, quiet=quiet)
    outcome = scheduled.run(job, datetime.now(UTC))
    if outcome.published or outcome.failed or not quiet:
        _conclude(job, outcome)


def serve(config: Config = None) -> None:
    """Do what falls due, until stopped."""
    from gridjob.jobs import daemon
    from gridjob.settings import find_settings

    # The schema is checked by each run, so that the daemon outlasts a database that is down.
    job = open_job(config, migrated=False)
    daemon.Daemon(job.settings, find_settings(config)).serve()


def backfill(
    first: Annotated[datetime, _day("--from", "The first day.")],
    last: Annotated[datetime, _day("--to", "The last day, included.")],
    restate: Annotated[
        bool, typer.Option("--restate", help="Redo published slots, as new revisions.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be done.")
    ] = False,
    config: Config = None,
) -> None:
    """Forecast every slot in a range of days, with models trained as of then."""
    from gridjob.jobs.backfill import plan_backfill
    from gridjob.jobs.work import do_slots

    job = open_job(config)
    plan = plan_backfill(job, first.date(), last.date(), datetime.now(UTC), restate=restate)
    for reason, slots in plan.skipped.items():
        print(f"Skipping {_slots(job, slots)}: {reason}.")
    if not plan.slots and not plan.skipped:
        print(f"No slot starts in that range: there is one a {job.settings.schedule.score_every}.")
    if plan.replacing:
        print(f"{counted(plan.replacing, 'published slot')} may get a new revision.")
    if dry_run:
        where = job.database.address.public
        print(f"Would publish {_slots(job, plan.slots)}, {counted(plan.rows, 'row')}, in {where}")
    else:
        _conclude(job, do_slots(job, plan.slots, restate=restate))


def _slots(job: "Job", slots: "list[datetime] | tuple[datetime, ...]") -> str:
    ends = dict.fromkeys(job.local(end(slots)) for end in (min, max) if slots)
    return counted(len(slots), "slot") + (f" ({' to '.join(ends)})" if ends else "")


def _conclude(job: "Job", outcome: "Outcome") -> None:
    if outcome.published:
        print(f"Published {_slots(job, outcome.published)}.")
    elif not outcome.failed:
        print("Nothing to publish.")
    if outcome.failed:
        raise JobError(f"{_slots(job, outcome.failed)} failed. The view run_log says why.")
