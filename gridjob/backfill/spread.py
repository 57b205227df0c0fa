"""Doing a backfill's slots, on any number of workers: first every model, then every forecast.

With the models known, no slot's results depend on which other slots are published before it.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from math import ceil

from gridjob import pipeline
from gridjob.backfill.remote import spread
from gridjob.pipeline import Outcome
from gridjob.runtime.attempts import retrying, sign_of_life
from gridjob.runtime.job import Job
from gridjob.runtime.workers import Pool
from gridjob.slots import by_period
from gridjob.steps.evaluate import evaluate_slots
from gridjob.steps.reading import TrainingReader
from gridjob.steps.train import Trained, own_model
from gridjob.store import models

# Each part reads the inputs once. Smaller ones end closer together, and are evaluated sooner.
_MOST_PERIODS_IN_A_PART = 20
_MOST_SLOTS_IN_A_PART = 60


def spread_slots(job: Job, slots: Sequence[datetime], pool: Pool, *, restate: bool) -> Outcome:
    """Publish the slots, which are oldest first, and bring the evaluations up to date."""
    with pool.started(len(slots)):
        trained = train_periods(job, slots, pool, retrain=restate)
        # A stand-in is known only once the slots before it are done.
        if pool.is_local_and_alone or None in trained.values():
            return pipeline.do_slots(job, slots, restate=restate, trained=trained)
        outcome = publish_parts(job, slots, pool, trained, restate=restate)
    pipeline.do_slots(job, ())
    return outcome


def train_periods(job: Job, slots: Sequence[datetime], pool: Pool, *, retrain: bool) -> Trained:
    """The model of each period that has a slot with no pin."""
    with job.database.snapshot() as connection:
        cutoffs = [
            cutoff
            for cutoff, own in by_period(slots, job.settings).items()
            if not models.pinned_model(connection, own[0], job.settings)
        ]
    train = partial(_train, retrain=retrain)
    if pool.is_local_and_alone:
        return train(job, cutoffs)
    # Dealt out in turn, since later periods have more to learn from.
    n = _n_parts(len(cutoffs), _MOST_PERIODS_IN_A_PART, pool)
    parts = spread(job, pool, train, [cutoffs[first::n] for first in range(n)], "Training")
    return {cutoff: model_id for part in parts for cutoff, model_id in part.items()}


def _train(job: Job, cutoffs: Sequence[datetime], *, retrain: bool) -> Trained:
    own = partial(own_model, job, reader=TrainingReader(job, cutoffs), retrain=retrain)
    with sign_of_life(job):
        return {cutoff: retrying(partial(own, cutoff)) for cutoff in job.each(cutoffs, "Training")}


def publish_parts(
    job: Job, slots: Sequence[datetime], pool: Pool, trained: Trained, *, restate: bool
) -> Outcome:
    n = _n_parts(len(slots), _MOST_SLOTS_IN_A_PART, pool)
    starts = [len(slots) * part // n for part in range(n)]
    parts = [
        (slots[start - 1] if start else None, slots[start:end])
        for start, end in zip(starts, [*starts[1:], len(slots)], strict=False)
    ]
    publish = partial(_publish, trained=trained, restate=restate)
    outcome, unfinished, evaluated = Outcome(), [slots[start] for start in starts], None
    for first, part in spread(job, pool, publish, parts, "Forecasting"):
        outcome.add(part)
        unfinished.remove(first)
        # An evaluation needs every earlier slot, so they go in order, behind the workers.
        whole = [as_of for as_of in outcome.published if unfinished and as_of < unfinished[0]]
        if whole and max(whole) != evaluated:
            with job.deadline.enforced(job.settings.operations.deadline):
                retrying(partial(evaluate_slots, job.silenced(), evaluated := max(whole)))
    return outcome


def _publish(
    job: Job, part: tuple[datetime | None, Sequence[datetime]], *, trained: Trained, restate: bool
) -> tuple[datetime, Outcome]:
    """The part's first slot, and how it went."""
    after, slots = part
    return slots[0], pipeline.publish_slots(
        job, slots, restate=restate, trained=trained, after=after
    )


def _n_parts(n_items: int, most_in_a_part: int, pool: Pool) -> int:
    """As many for each worker as for the others."""
    return min(n_items, pool.size * ceil(n_items / (pool.size * most_in_a_part)))
