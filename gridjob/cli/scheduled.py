"""`gridjob run`, `serve` and `backfill`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from gridjob.backfill import MODULES, Backfill, default_workers, plan_backfill
from gridjob.cli.context import (
    Cluster,
    Config,
    DryRun,
    day_option,
    open_job,
    option,
    working,
)
from gridjob.errors import JobError
from gridjob.runtime import daemon
from gridjob.runtime.job import Job
from gridjob.runtime.loading import preload
from gridjob.runtime.workers import Pool
from gridjob.settings import find_settings
from gridjob.wording import counted

if TYPE_CHECKING:
    from gridjob.pipeline import Outcome


def run(
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Print nothing if there is nothing to do.")
    ] = False,
    config: Config = None,
) -> None:
    """Do what is due now (train, score, evaluate), and exit."""
    from gridjob import pipeline

    with working(config, quiet=quiet) as job:
        outcome = pipeline.run(job, lambda: datetime.now(UTC))
    if outcome.published or outcome.failed or not quiet:
        _conclude(job, outcome)


def serve(config: Config = None) -> None:
    """Do what falls due, until stopped."""
    # The schema is checked by each run, so that the daemon outlasts a database that is down.
    job = open_job(config, migrated=False)
    daemon.Daemon(job.settings, find_settings(config)).serve()


def backfill(
    first: Annotated[datetime, day_option("--from", "The first day.")],
    last: Annotated[datetime, day_option("--to", "The last day, included.")],
    restate: Annotated[
        bool, typer.Option("--restate", help="Redo published slots, as new revisions.")
    ] = False,
    dry_run: DryRun = False,
    workers: Annotated[
        int | None,
        option(
            "N",
            "Work on this many local processes. Default: one for each core, within memory.",
            min=1,
            max=256,
        ),
    ] = None,
    cluster: Cluster = None,
    config: Config = None,
) -> None:
    """Forecast every slot in a range of days, with models trained as of then."""
    asked = Pool(workers or 1, cluster)
    with working(config) as job:
        plan = plan_backfill(job, first.date(), last.date(), datetime.now(UTC), restate=restate)
        _print_plan(job, plan)
        if dry_run:
            rows, where = counted(plan.rows, "row"), job.database.address.public
            print(f"Would publish {_slots(job, plan.slots)}, {rows}, in {where}")
            return
        pool = asked if workers or cluster else Pool(default_workers(job, plan))
        with pool.started(len(plan.slots), MODULES):
            preload(MODULES if plan.slots else ())
            from gridjob.backfill.spread import spread_slots

            _conclude(job, spread_slots(job, plan.slots, pool, restate=restate))


def _print_plan(job: Job, plan: Backfill) -> None:
    for reason, slots in plan.skipped.items():
        print(f"Skipping {_slots(job, slots)}: {reason}.")
    if not plan.slots and not plan.skipped:
        print(f"No slot starts in that range: there is one a {job.settings.schedule.score_every}.")
    if plan.replacing:
        print(f"{counted(plan.replacing, 'published slot')} may get a new revision.")


def _slots(job: Job, slots: Sequence[datetime]) -> str:
    ends = dict.fromkeys(job.local(end(slots)) for end in (min, max) if slots)
    return counted(len(slots), "slot") + (f" ({' to '.join(ends)})" if ends else "")


def _conclude(job: Job, outcome: "Outcome") -> None:
    if outcome.published:
        print(f"Published {_slots(job, outcome.published)}.")
    elif not outcome.failed:
        print("Nothing to publish.")
    if outcome.failed:
        raise JobError(f"{_slots(job, outcome.failed)} failed. The view run_log says why.")
    if outcome.on_stand_in:
        raise JobError(
            "Training failed, so an older model or fault history served "
            f"{_slots(job, outcome.on_stand_in)}. The view run_log says why."
        )
