"""The one way slots get done, for scheduled runs and backfills alike."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import psycopg

from gridjob.errors import InputError
from gridjob.jobs.evaluate import evaluate
from gridjob.runtime.attempts import retrying, sign_of_life
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.store import runs
from gridjob.store.inputs.copies import refresh_copies
from gridjob.store.planning import save_costs

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    published: list[datetime] = field(default_factory=list)
    failed: list[datetime] = field(default_factory=list)
    on_stand_in: list[datetime] = field(default_factory=list)  # because training failed

    def add(self, other: "Outcome") -> None:
        self.published += other.published
        self.failed = sorted({*self.failed, *other.failed} - {*self.published})
        self.on_stand_in += other.on_stand_in


def do_slots(
    job: Job, slots: Sequence[datetime], *, live: datetime | None = None, restate: bool = False
) -> Outcome:
    """Train and score for each slot in the order given, then bring evaluations up to date."""
    retrying(partial(_refresh_views, job))
    outcome = publish_slots(job, slots, live=live, restate=restate) if slots else Outcome()
    retrying(partial(_tidy_up, job))
    return outcome


def _refresh_views(job: Job) -> None:
    """What the views show of the inputs and the costs follows every run, not only every slot."""
    with job.database.transaction() as connection:
        refresh_copies(connection, job.settings, datetime.now(UTC))
        save_costs(connection, job.settings.planning)


def _tidy_up(job: Job) -> None:
    evaluate(job)
    with job.database.transaction() as connection:
        runs.close_dead_attempts(connection, job.settings)


def publish_slots(
    job: Job, slots: Sequence[datetime], *, live: datetime | None = None, restate: bool = False
) -> Outcome:
    # The models take seconds to import, and most runs have nothing to do.
    from gridjob.jobs.choice import Models
    from gridjob.jobs.reading import Reader
    from gridjob.jobs.score import score

    outcome, models, reader = Outcome(), Models(job, retrain=restate), Reader(job, slots)
    with ExitStack() as stack:
        retrying(lambda: stack.enter_context(sign_of_life(job)))
        for as_of in job.each(slots, "Forecasting"):
            work = partial(
                score, job, as_of, models, reader, is_live=as_of == live, restate=restate
            )
            try:
                if model := retrying(work):
                    outcome.published.append(as_of)
                    outcome.on_stand_in += [as_of] * (model.choice in ("older", "history"))
            except (psycopg.OperationalError, InputError):
                raise  # every other slot would meet the same
            except Exception as error:
                log.error("Slot %s failed: %s", job.local(as_of), describe_failure(error))
                log.debug("Where it failed:", exc_info=True)
                outcome.failed.append(as_of)
    return outcome
