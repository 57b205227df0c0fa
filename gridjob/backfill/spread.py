"""Doing a backfill's slots, on any number of workers: first every model, then every forecast.

With the models known, no slot's results depend on which other slots are published before it.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise, takewhile
from math import ceil

from gridjob import pipeline
from gridjob.backfill.remote import spread
from gridjob.pipeline import Outcome
from gridjob.runtime.attempts import retrying, sign_of_life
from gridjob.runtime.job import Job
from gridjob.runtime.loading import preload
from gridjob.runtime.workers import Pool
from gridjob.slots import by_period
from gridjob.steps.evaluate import evaluate_slots
from gridjob.steps.reading import TrainingReader
from gridjob.steps.train import Trained, own_model
from gridjob.store import models

# Each part reads the inputs once. Smaller ones end closer together, and are evaluated sooner.
_MOST_PERIODS_IN_A_PART = 20
_MOST_SLOTS_IN_A_PART = 60
# As a share of the others. This process does it, and evaluates it while the others go on.
_FIRST_PART = 0.7


def spread_slots(job: Job, slots: Sequence[datetime], pool: Pool, *, restate: bool) -> Outcome:
    """Publish the slots, which are oldest first, and bring the evaluations up to date."""
    with pool.started(len(slots)):
        trained = train_periods(job, slots, pool, retrain=restate)
        # A stand-in is known only once the slots before it are done.
        if pool.is_local_and_alone or None in trained.values():
            return pipeline.do_slots(job, slots, restate=restate, trained=trained)
        outcome = _publish_and_evaluate(job, slots, pool, trained, restate=restate)
    pipeline.wind_up(job)
    return outcome


def train_periods(
    job: Job, slots: Sequence[datetime], pool: Pool, *, retrain: bool, load: Sequence[str] = ()
) -> Trained:
    """The model of each period that has a slot with no pin.

    If this process has yet to `load` modules, the other workers begin without it.
    """
    with job.database.snapshot() as connection:
        cutoffs = [
            cutoff
            for cutoff, own in by_period(slots, job.settings).items()
            if not models.pinned_model(connection, own[0], job.settings)
        ]
    if pool.is_local_and_alone:
        return _train(job, cutoffs, retrain=retrain)
    # Dealt out in turn, since later periods have more to learn from.
    n = _n_parts(len(cutoffs), _MOST_PERIODS_IN_A_PART, pool.size)
    parts: list[Callable[[Job], Trained]]
    parts = [partial(_train, cutoffs=cutoffs[first::n], retrain=retrain) for first in range(n)]
    if load:
        parts.insert(0, partial(_load, modules=load))
    parts.append(_refresh_views)  # for whichever worker is free first
    return dict(item for part in spread(job, pool, parts, "Training") for item in part.items())


def _train(job: Job, cutoffs: Sequence[datetime], *, retrain: bool) -> Trained:
    own = partial(own_model, job, reader=TrainingReader(job, cutoffs), retrain=retrain)
    with sign_of_life(job):
        return {cutoff: retrying(partial(own, cutoff)) for cutoff in job.each(cutoffs, "Training")}


def _load(_: Job, modules: Sequence[str]) -> Trained:
    preload(modules)
    return {}


def _refresh_views(job: Job) -> Trained:
    retrying(partial(pipeline.refresh_views, job))
    return {}


def slot_parts(
    slots: Sequence[datetime], workers: int, trained: Trained, *, restate: bool
) -> list[Callable[[Job], Outcome]]:
    n = _n_parts(len(slots), _MOST_SLOTS_IN_A_PART, workers)
    publish = partial(pipeline.publish_slots, restate=restate, trained=trained)
    ends = (ceil((part + _FIRST_PART) / (n - 1 + _FIRST_PART) * len(slots)) for part in range(n))
    edges = sorted({0, *ends})
    return [
        partial(publish, slots=slots[start:end], after=slots[start - 1] if start else None)
        for start, end in pairwise(edges)
    ]


def _publish_and_evaluate(
    job: Job, slots: Sequence[datetime], pool: Pool, trained: Trained, *, restate: bool
) -> Outcome:
    outcome, evaluated = Outcome(), None
    parts = slot_parts(slots, pool.size, trained, restate=restate)
    for part in spread(job, pool, parts, "Forecasting"):
        outcome.add(part)
        # An evaluation needs every earlier slot, so they go in order, behind the workers.
        whole = list(takewhile(set(outcome.published).__contains__, slots))
        if 0 < len(whole) < len(slots) and whole[-1] != evaluated:
            with job.deadline.enforced(job.settings.operations.deadline):
                retrying(partial(evaluate_slots, job.silenced(), evaluated := whole[-1]))
    return outcome


def _n_parts(n_items: int, most_in_a_part: int, workers: int) -> int:
    """As many for each worker as for the others."""
    return min(n_items, workers * ceil(n_items / (workers * most_in_a_part)))
