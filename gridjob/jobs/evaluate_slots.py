"""One pass over the slots, redoing each evaluation whose forecasts or outcomes have changed."""

import logging
from datetime import datetime

import polars as pl

from gridjob.evaluation.archive import Archive
from gridjob.evaluation.evidence import Evidence, Ledger, digest, input_marks
from gridjob.evaluation.report import report
from gridjob.inputs import FAULT, FEEDER
from gridjob.jobs.attempts import attempt
from gridjob.jobs.job import Job
from gridjob.states.rewind import rewound
from gridjob.store import evaluations, runs
from gridjob.store.evaluations import Stamp
from gridjob.store.evaluations_data import StoredShelf, current_slots, write_report
from gridjob.store.records import read_records

log = logging.getLogger(__name__)


def evaluate_slots(job: Job, until: datetime) -> None:
    """Slots after `until` are left for a later pass."""
    database, settings, rules = job.database, job.settings, evaluations.rules(job.settings)
    with attempt(job, "evaluate", until) as run_id:
        with database.snapshot() as connection:
            inputs = evaluations.unevaluated_inputs(connection, settings)
            if inputs:
                slots = current_slots(connection, settings)
                stored = evaluations.stamps(connection, settings)
                records = read_records(
                    connection, inputs.newest_slot, settings, tables=(FEEDER, FAULT)
                )
        if not inputs:  # another runner was quicker
            with database.transaction() as connection:
                evaluations.take_turn(connection)
                runs.finish(connection, run_id, changed=False)
            return

        ledger = Ledger(slots, settings)
        marks = input_marks(ledger, records, settings).tolist()
        wanted = {at: digest(rules, mark) for at, mark in zip(ledger.moments, marks, strict=True)}
        shelf = StoredShelf(database, settings)
        archive = Archive(shelf, rules)
        written = []
        outdated = [as_of for as_of in _outdated(wanted, stored) if as_of <= until]
        for as_of in job.each(outdated, "Evaluating"):
            evidence = Evidence(ledger, rewound(records, as_of, settings), settings)
            stamp = Stamp(wanted[as_of], digest(rules, evidence.digest()))
            stands = as_of in stored and stored[as_of].evidence == stamp.evidence
            if _store(job, as_of, stamp, None if stands else report(evidence, archive), run_id):
                written.append(as_of)

        in_use = archive.put_away() if until in written else None
        with database.transaction() as connection:
            evaluations.begin_writing(connection, settings)
            if in_use is not None:
                shelf.keep_only(connection, in_use)
            if not _outdated(wanted, evaluations.stamps(connection, settings)):
                evaluations.mark_evaluated(connection, inputs, settings)
            runs.finish(connection, run_id, changed=bool(written))
        if written:
            log.info("Evaluations written: %s, up to %s.", len(written), job.local(written[-1]))


def _outdated(wanted: dict[datetime, str], stored: dict[datetime, Stamp]) -> list[datetime]:
    return [at for at, inputs in wanted.items() if at not in stored or stored[at].inputs != inputs]


def _store(job: Job, as_of: datetime, stamp: Stamp, rows: pl.DataFrame | None, run_id: int) -> bool:
    """Write one evaluation, whole. False if the stored one turned out to stand."""
    with job.database.transaction() as connection:
        evaluations.begin_writing(connection, job.settings)
        if evaluations.restamp(connection, as_of, stamp, job.settings) or rows is None:
            return False
        evaluation_id = evaluations.replace(connection, as_of, stamp, job.settings, run_id)
        write_report(connection, evaluation_id, rows)
    return True
