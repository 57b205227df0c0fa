"""Which slots a scheduled run owes."""

import logging
from datetime import datetime
from itertools import dropwhile

from gridjob.runtime.job import Job
from gridjob.slots import missing_slots, slots_between
from gridjob.store import ledger, runs
from gridjob.store.database import Connection
from gridjob.store.inputs import extent
from gridjob.store.ledger import is_ready

log = logging.getLogger(__name__)


def due_slots(job: Job, latest: datetime, now: datetime) -> list[datetime]:
    """The slots that a scheduled run should now publish, newest first."""
    settings = job.settings
    with job.database.transaction() as connection:
        extent.require_feeders(connection, settings)
        first = ledger.go_live(connection, latest, settings)
    if now < first:
        log.warning("The clock reads earlier than the first scheduled slot, %s.", job.local(first))
    with job.database.snapshot() as connection:
        owed = _owed_slots(connection, job, first, latest)
        later = ledger.published_slots(connection, latest, now - settings.schedule.wait_for_data)
    # Planners see the newest slot. After a change of calendar, it may be later than our latest.
    newest = max(later, default=latest)
    return [newest, *owed] if newest > latest and later[newest] != settings.hash else owed


def _owed_slots(
    connection: Connection, job: Job, first: datetime, latest: datetime
) -> list[datetime]:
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
