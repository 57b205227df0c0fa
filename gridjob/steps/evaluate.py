"""Redoing each evaluation whose forecasts or outcomes have changed."""

import logging
from datetime import datetime
from functools import partial
from itertools import islice

from gridjob.evaluation.days import observed_days
from gridjob.evaluation.forecasts import ForecastReader
from gridjob.evaluation.hashes import digest
from gridjob.evaluation.published import PublishedSlots
from gridjob.evaluation.record import TrackRecord
from gridjob.evaluation.report import Columns, Reporter, as_frame
from gridjob.evaluation.sums import Sums
from gridjob.inputs import FAULT, FEEDER
from gridjob.runtime.attempts import attempt
from gridjob.runtime.job import Job
from gridjob.store import evaluations, outlook, results, runs
from gridjob.store.database import lock
from gridjob.store.evaluations import Checked, Digests
from gridjob.store.evaluations.register import remember_listed, with_deleted
from gridjob.store.inputs.records import read_records, read_work

log = logging.getLogger(__name__)

# Inputs that change, or another runner that writes, during one pass call for another.
_MOST_PASSES = 3
_SLOTS_PER_TRANSACTION = 50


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
                kept = evaluations.read_sums(connection)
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
        outdated = [as_of for as_of in _outdated(wanted, stored) if as_of <= until]
        written, sums = _redo(
            job, history, {at: wanted[at] for at in outdated}, stored, kept, run_id
        )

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


def _redo(
    job: Job,
    history: PublishedSlots,
    inputs: dict[datetime, str],
    stored: dict[datetime, Digests],
    kept: dict[int, bytes],
    run_id: int,
) -> tuple[list[datetime], dict[int, Sums | None]]:
    """The slots whose evaluation was written anew, and the sums behind the last of them."""
    if not inputs:
        return [], {}
    numbers = {as_of: number for number, as_of in enumerate(history.slots["as_of"])}
    read = partial(evaluations.read_forecasts, job.database)
    reporter = Reporter(history, kept, ForecastReader(history, read, numbers[max(inputs)]))
    slots = job.each(list(inputs), "Evaluating")
    written, record = list[datetime](), None
    while True:
        checked, reports = [], list[Columns]()
        for as_of in islice(slots, _SLOTS_PER_TRANSACTION):
            record = TrackRecord(history, numbers[as_of], record)
            digests = Digests(inputs[as_of], digest(evaluations.FORMAT, record.digest()))
            checked.append(Checked(as_of, history.slots["settings_hash"][record.slot], digests))
            if as_of not in stored or stored[as_of].outcomes != digests.outcomes:
                reports += [reporter.report(record, closed) for closed in record.closed]
        if not checked:
            return written, reporter.sums(record) if record else {}
        rows = as_frame(reports) if reports else None
        with job.database.transaction() as connection:
            written += evaluations.write(connection, checked, rows, run_id)
