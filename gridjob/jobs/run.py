"""A scheduled run: the latest due slot, then any that were missed."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import dropwhile

from gridjob.errors import InputError
from gridjob.jobs.work import Outcome, do_slots
from gridjob.runtime.attempts import retrying, watched_run
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.slots import cutoff_of, latest_due, missing_slots, slots_between
from gridjob.states.health import coverages
from gridjob.store import feeds, ledger, runs
from gridjob.store.database import Connection
from gridjob.store.inputs import extent
from gridjob.store.readiness import is_ready

log = logging.getLogger(__name__)


def require_feeders(connection: Connection, settings: Settings) -> None:
    if not extent.has_feeders(connection, settings):
        raise InputError("There are no feeders to forecast. Load them first: gridjob import FOLDER")


def run(job: Job, clock: Callable[[], datetime]) -> Outcome:
    """If another slot falls due during a long catch-up, it goes first."""
    outcome, latest = Outcome(), None
    while latest is None or latest_due(clock(), job.settings) > latest:
        latest = latest_due(clock(), job.settings)
        with watched_run(job, latest):
            outcome.add(_catch_up(job, latest, clock))
    return outcome


def _catch_up(job: Job, latest: datetime, clock: Callable[[], datetime]) -> Outcome:
    slots = retrying(partial(_plan, job, latest, clock()))
    hurried = replace(job, must_give_way=lambda: latest_due(clock(), job.settings) > latest)
    outcome = do_slots(hurried, slots, live=latest)
    with job.database.snapshot() as connection:
        records = feeds.read_for_health(connection, clock(), job.settings)
    with job.database.transaction() as connection:
        feeds.note_health(connection, coverages(records, job.settings), job.settings)
        changed_at = ledger.last_change(connection)
    if changed_at:
        _renew_report(job, changed_at)
    if latest in outcome.on_stand_in:
        _train_last(job, cutoff_of(latest, job.settings))
    return outcome


def _train_last(job: Job, cutoff: datetime) -> None:
    """A training that kept ending the process is tried again only once the slot is out."""
    from gridjob.jobs.train import train_model

    with job.database.snapshot() as connection:
        owed = runs.fatal_trainings(connection, job.settings)
        owed -= runs.out_of_attempts(connection, "train", job.settings)
    if cutoff in owed:
        train_model(job, cutoff)


def _plan(job: Job, latest: datetime, now: datetime) -> list[datetime]:
    settings = job.settings
    with job.database.transaction() as connection:
        require_feeders(connection, settings)
        first = ledger.go_live(connection, latest, settings)
    if now < first:
        log.warning("The clock reads earlier than the first scheduled slot, %s.", job.local(first))
    with job.database.snapshot() as connection:
        owed = _owed_slots(connection, job, first, latest)
        later = ledger.published_slots(connection, latest, now - settings.schedule.wait_for_data)
    # Planners see the newest slot. After a change of calendar, it may be later than our latest.
    newest = max(later, default=latest)
    return [newest, *owed] if newest > latest and later[newest] != settings.hash else owed


def _renew_report(job: Job, changed_at: datetime) -> None:
    """Going by the file's age, a report that could not be written is tried again next time."""
    path = job.settings.report.output
    if path and not (path.exists() and path.stat().st_mtime > changed_at.timestamp()):
        from gridjob.reports.page import write_report

        write_report(job.database, job.settings, path)
        log.info("Wrote %s", path)


def _owed_slots(
    connection: Connection, job: Job, first: datetime, latest: datetime
) -> list[datetime]:
    """Slots from `first` to `latest` that a run should now publish, newest first."""
    settings = job.settings
    published = ledger.published_slots(connection, first, latest)
    # New settings apply from the latest slot on. Rewriting the past takes a backfill.
    if published.get(latest) != settings.hash:
        published.pop(latest, None)
    missing = missing_slots(slots_between(first, latest, settings), published)
    if not missing:
        return []
    in_service = extent.feeders_in_service(connection, missing, settings)
    newest_done = max(published, default=None)

    def waits(as_of: datetime) -> bool:
        # Once a later load is in, an earlier one that never came is not waited for.
        is_passed = newest_done is not None and as_of < newest_done
        return not (is_passed or is_ready(connection, as_of, settings))

    ready = list(dropwhile(waits, missing))
    if len(ready) < len(missing):
        log.info("Slot %s is waiting for operations.ready_when.", job.local(missing[0]))
    spent = (runs.out_of_attempts(connection, "score", settings) - {latest}) & set(ready)
    if spent:
        log.warning(
            "Left for tomorrow, or for a backfill, after failing too often: %s.",
            ", ".join(map(job.local, sorted(spent))),
        )
    return [as_of for as_of in ready if in_service[as_of] and as_of not in spent]
