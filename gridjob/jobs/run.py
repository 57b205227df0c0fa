"""A scheduled run: the latest due slot, then any that were missed."""

import logging
from datetime import datetime

from gridjob.errors import InputError
from gridjob.jobs.job import Job
from gridjob.jobs.work import Outcome, do_slots
from gridjob.slots import latest_due, missing_slots, slots_between
from gridjob.store import extent, ledger
from gridjob.store.database import Connection

log = logging.getLogger(__name__)


def require_feeders(connection: Connection) -> None:
    if not extent.has_feeders(connection):
        raise InputError("There are no feeders to forecast. Load them first: gridjob import FOLDER")


def owed_slots(
    connection: Connection, job: Job, first: datetime, latest: datetime
) -> tuple[datetime, ...]:
    """Slots from `first` to `latest` that a run has yet to publish, newest first."""
    published = ledger.published_slots(connection, first, latest)
    # New settings apply from the latest slot on. Rewriting the past takes a backfill.
    if published.get(latest) != job.settings.hash:
        published.pop(latest, None)
    missing = missing_slots(slots_between(first, latest, job.settings), published)
    in_service = extent.feeders_in_service(connection, missing)
    return tuple(as_of for as_of in missing if in_service[as_of])


def run(job: Job, now: datetime) -> Outcome:
    latest = latest_due(now, job.settings)
    with job.database.transaction() as connection:
        require_feeders(connection)
        first = ledger.go_live(connection, latest, job.settings)
        slots = owed_slots(connection, job, first, latest) if latest >= first else ()
    if latest < first:
        log.warning("The clock reads earlier than the first scheduled slot, %s.", job.local(first))
    return do_slots(job, slots, live=latest)
