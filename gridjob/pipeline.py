"""The main job: find what is due, then train, score, publish and evaluate.

Scheduled runs and backfills both use `publish_slots`. The steps' details are in gridjob.steps.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

import psycopg

from gridjob.errors import InputError
from gridjob.runtime.attempts import (
    attempt,
    close_dead_attempts,
    retrying,
    sign_of_life,
    watched_run,
)
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.slots import cutoff_of, latest_due
from gridjob.states.health import coverages
from gridjob.states.reliability import yearly_indices
from gridjob.steps import score, train
from gridjob.steps.choosing import Chosen, ModelChoice
from gridjob.steps.due import due_slots
from gridjob.steps.evaluate import evaluate
from gridjob.steps.reading import SlotReader
from gridjob.store import feeds, ledger, runs
from gridjob.store.forecasts import publish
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


def run(job: Job, clock: Callable[[], datetime]) -> Outcome:
    """Do the latest due slot, then any missed ones. One that falls due meanwhile goes first."""
    outcome, latest = Outcome(), None

    def is_overtaken() -> bool:
        return latest is None or latest_due(clock(), job.settings) > latest

    while is_overtaken():
        latest = latest_due(clock(), job.settings)
        with watched_run(job, latest):
            slots = retrying(partial(due_slots, job, latest, clock()))
            done = do_slots(replace(job, must_give_way=is_overtaken), slots, live=latest)
            check_feeds(job, clock(), always=bool(slots))
            _renew_report(job)
            if latest in done.on_stand_in:
                train.retry_fatal_training(job, cutoff_of(latest, job.settings))
        outcome.add(done)
    return outcome


def do_slots(
    job: Job,
    slots: Sequence[datetime],
    *,
    live: datetime | None = None,
    restate: bool = False,
    trained: train.Trained | None = None,
) -> Outcome:
    """Publish the slots in the order given, then bring the evaluations up to date."""
    retrying(partial(refresh_views, job))
    outcome = publish_slots(job, slots, live=live, restate=restate, trained=trained)
    wind_up(job)
    return outcome


def wind_up(job: Job) -> None:
    """What follows the last slot."""
    retrying(partial(evaluate, job))
    retrying(partial(close_dead_attempts, job))


def publish_slots(
    job: Job,
    slots: Sequence[datetime],
    *,
    live: datetime | None = None,
    restate: bool = False,
    trained: train.Trained | None = None,
    after: datetime | None = None,
) -> Outcome:
    """Each slot with its model, in a transaction of its own.

    A backfill has `trained` its models first. `after` is a slot that another of its workers does.
    """
    outcome, reader = Outcome(), SlotReader(job, slots)
    choice = ModelChoice(job, trained or {}, after, retrain=restate)
    with sign_of_life(job) if slots else nullcontext():
        for as_of in job.each(slots, "Forecasting"):
            chosen = retrying(partial(choice.at, as_of))
            if restate and not chosen.model:  # a slot's own model is never traded for a stand-in
                outcome.failed.append(as_of)
                continue
            work = partial(publish_slot, job, reader, as_of, chosen, as_of == live, restate)
            try:
                if retrying(work):
                    outcome.published.append(as_of)
                    outcome.on_stand_in += [as_of] * (chosen.model is None)
            except (psycopg.OperationalError, InputError):
                raise  # every other slot would meet the same
            except Exception as error:
                log.error("Slot %s failed: %s", job.local(as_of), describe_failure(error))
                log.debug("Where it failed:", exc_info=True)
                outcome.failed.append(as_of)
    return outcome


def publish_slot(
    job: Job, reader: SlotReader, as_of: datetime, chosen: Chosen, is_live: bool, restate: bool
) -> bool:
    """Score the slot and publish it whole. False if it was published already."""
    with attempt(job, "score", as_of) as run_id:
        model = chosen.model or chosen.stand_in(run_id)
        records, state = reader.read(as_of, model.forecaster.features)
        result = score.compute_slot(records, state, job.settings, model)
        if chosen.earlier and chosen.earlier.model_id != model.model_id:
            result = score.with_earlier_model(result, state, job.settings, chosen.earlier)
        with job.database.transaction() as connection:
            revision = publish(
                connection, result, job.settings, run_id, is_live=is_live, restate=restate
            )
            runs.finish(connection, run_id, changed=revision is not None)
        if revision is None:
            log.info("Slot %s is published already.", job.local(as_of))
        else:
            rows = result.tables["forecast"].height
            log.info("Published slot %s, revision %s: %s rows.", job.local(as_of), revision, rows)
    return revision is not None


def refresh_views(job: Job) -> None:
    """What the views show of the inputs and the costs follows every run, not only every slot."""
    with job.database.transaction() as connection:
        refresh_copies(connection, job.settings, datetime.now(UTC), yearly_indices)
        save_costs(connection, job.settings.planning)


def check_feeds(job: Job, now: datetime, *, always: bool) -> None:
    with job.database.snapshot() as connection:
        if not (always or feeds.is_check_due(connection, now, job.settings)):
            return
        records = feeds.read_for_health(connection, now, job.settings)
    with job.database.transaction() as connection:
        feeds.note_health(connection, coverages(records, job.settings), now, job.settings)


def _renew_report(job: Job) -> None:
    """Going by the file's age, a report that could not be written is tried again next time."""
    with job.database.snapshot() as connection:
        changed_at = ledger.last_change(connection)
    path = job.settings.report.output
    if (
        path
        and changed_at
        and not (path.exists() and path.stat().st_mtime > changed_at.timestamp())
    ):
        from gridjob.reports.page import write_report  # loads matplotlib

        write_report(job.database, job.settings, path)
        log.info("Wrote %s", path)
