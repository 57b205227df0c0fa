"""Bringing the calibration reports up to date. Most runs find that they are."""

from gridjob.runtime.job import Job
from gridjob.store.evaluations import unevaluated_inputs

# Inputs that change, or another runner that writes, during one pass call for another.
_MOST_PASSES = 3


def evaluate(job: Job) -> None:
    """Give every slot in the track record an evaluation of what was known then."""
    for _ in range(_MOST_PASSES):
        with job.database.snapshot() as connection:
            inputs = unevaluated_inputs(connection, job.settings)
        if inputs is None or job.must_give_way():
            return
        # NumPy and polars take longer to import than an idle run may last.
        from gridjob.jobs.evaluate_slots import evaluate_slots

        evaluate_slots(job, inputs.newest_slot)
