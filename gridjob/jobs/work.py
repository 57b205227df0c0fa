"""The one way slots get done, for scheduled runs and backfills alike."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import psycopg

from gridjob.errors import InputError
from gridjob.jobs.evaluate import evaluate
from gridjob.jobs.job import Job
from gridjob.slots import cutoff_of
from gridjob.store.runs import describe_failure

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    published: list[datetime] = field(default_factory=list)
    failed: list[datetime] = field(default_factory=list)


def do_slots(
    job: Job, slots: Sequence[datetime], *, live: datetime | None = None, restate: bool = False
) -> Outcome:
    """Train and score for each slot in the order given, then bring evaluations up to date."""
    outcome = _publish_slots(job, slots, live, restate) if slots else Outcome()
    evaluate(job)
    return outcome


def _publish_slots(
    job: Job, slots: Sequence[datetime], live: datetime | None, restate: bool
) -> Outcome:
    # The models take seconds to import, and most runs have nothing to do.
    from gridjob.jobs.score import open_model, score
    from gridjob.jobs.train import ensure_model

    outcome = Outcome()
    model, model_cutoff = None, None
    for as_of in job.progress(slots, "Forecasting"):
        try:
            cutoff = cutoff_of(as_of, job.settings)
            if model is None or cutoff != model_cutoff:
                model = open_model(job, ensure_model(job, cutoff, retrain=restate))
                model_cutoff = cutoff
            if score(job, as_of, model, is_live=as_of == live, restate=restate):
                outcome.published.append(as_of)
        except (psycopg.OperationalError, InputError):
            raise  # every other slot would meet the same
        except Exception as error:
            log.error("Slot %s failed: %s", job.local(as_of), describe_failure(error))
            log.debug("Where it failed:", exc_info=True)
            outcome.failed.append(as_of)
    return outcome
