"""Redoing each evaluation whose forecasts or outcomes have changed."""

import logging
from datetime import datetime
from functools import partial

import polars as pl

from gridjob.evaluation.days import observed_days
from gridjob.evaluation.periods import sum_periods
from gridjob.evaluation.record import PublishedSlots, TrackRecord, digest
from gridjob.evaluation.report import report
from gridjob.inputs import FAULT, FEEDER
from gridjob.runtime.attempts import attempt
from gridjob.runtime.job import Job
from gridjob.store import evaluations, outlook, results, runs
from gridjob.store.database import lock
from gridjob.store.evaluations import Digests
from gridjob.store.evaluations.register import remember_listed, with_deleted
from gridjob.store.inputs.records import read_records, read_work

log = logging.getLogger(__name__)

# Inputs that change, or another runner that writes, during one pass call for another.
_MOST_PASSES = 3


def evaluate(job: Job) -> None:
    """Give every slot in the track record an evaluation of what was known then."""
    for _ in range(_MOST_PASSES):
        with job.database.snapshot() as connection:
            inputs = evaluations.unevaluated_inputs(connection, job.settings)
        if inputs is None or job.must_give_way():
            return
        evaluate_slots(job, inputs.newest_slot)


def evaluate_slots(job: Job, until: datetime) -> None:
    """Slots after `until` are left for a later pass."""
    database, settings, rules = job.database, job.settings, evaluations.rules(job.settings)
    with attempt(job, "evaluate", until) as run_id:
        with database.snapshot() as connection:
            if inputs := evaluations.unevaluated_inputs(connection, settings):
                slots = evaluations.record_slots(connection, settings)
                stored = evaluations.digests(connection)
                sums = evaluations.read_sums(connection)
                newest = results.newest_slot(connection).as_of
                records = read_records(connection, newest, settings, tables=(FEEDER, FAULT))
                work = read_work(connection, newest, settings)
        with database.transaction() as connection:
            lock(connection, "evaluations")
            if not inputs:  # another runner was quicker
                runs.finish(connection, run_id, changed=False)
                return
            remember_listed(connection, records)
            history = PublishedSlots(slots, *with_deleted(connection, records), work, settings)

        hashes = zip(slots["as_of"], history.input_hashes().tolist(), strict=True)
        wanted = {as_of: digest(rules, hashed) for as_of, hashed in hashes}
        read = partial(evaluations.read_forecasts, database)
        written = []
        outdated = [as_of for as_of in _outdated(wanted, stored) if as_of <= until]
        for as_of in job.each(outdated, "Evaluating"):
            record, rows = TrackRecord(history, as_of), None
            digests = Digests(wanted[as_of], digest(evaluations.FORMAT, record.digest()))
            if as_of not in stored or stored[as_of].outcomes != digests.outcomes:
                horizons = sum_periods(record, sums, read)
                sums = {key: own for periods in horizons for key, own in periods.items()}
                rows = pl.concat(
                    report(record, closed, list(periods.values()))
                    for closed, periods in zip(record.closed, horizons, strict=True)
                )
            if _store(job, as_of, record.slot["settings_hash"], digests, rows, run_id):
                written.append(as_of)

        days = observed_days(history.records, slots["as_of"][0], settings)
        with database.transaction() as connection:
            evaluations.begin_writing(connection)
            outlook.replace_observed(connection, days, settings.hash)
            if until in written:
                evaluations.keep_sums(connection, sums)
            if not _outdated(wanted, evaluations.digests(connection)):
                evaluations.mark_evaluated(connection, inputs, settings)
            runs.finish(connection, run_id, changed=bool(written))
        if written:
            log.info("Evaluations written: %s, up to %s.", len(written), job.local(written[-1]))


def _outdated(wanted: dict[datetime, str], stored: dict[datetime, Digests]) -> list[datetime]:
    return [at for at, inputs in wanted.items() if at not in stored or stored[at].inputs != inputs]


def _store(
    job: Job,
    as_of: datetime,
    settings_hash: str,
    digests: Digests,
    rows: pl.DataFrame | None,
    run_id: int,
) -> bool:
    """Write one evaluation, whole. False if the stored one turned out to stand."""
    with job.database.transaction() as connection:
        evaluations.begin_writing(connection)
        if evaluations.confirm(connection, as_of, settings_hash, digests) or rows is None:
            return False
        evaluation_id = evaluations.replace(connection, as_of, settings_hash, digests, run_id)
        evaluations.write_report(connection, evaluation_id, rows)
    return True
