"""The paper's experiment: drawing states from the database, and running the models on them."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from gridjob.comparison.experiment import perform, tasks
from gridjob.comparison.grid_sample import sample_grid, sample_times
from gridjob.comparison.plan import Plan
from gridjob.comparison.results import Comparison, summarise
from gridjob.comparison.sample import Sample
from gridjob.errors import InputError
from gridjob.runtime.job import Job
from gridjob.runtime.workers import Pool
from gridjob.store.comparisons import save_comparison
from gridjob.store.inputs.extent import last_fault_at
from gridjob.store.inputs.records import read_records


def sample_database(job: Job, days: int, most: int, seed: int, now: datetime) -> Sample:
    """As of the last fault, so that unchanged records give the same sample on any day."""
    with job.database.snapshot() as connection:
        last_fault = last_fault_at(connection, job.settings, now)
        if last_fault is None:
            raise InputError(
                "The database holds no faults. Import some, or name a file of labelled states."
            )
        as_of = min(now, last_fault + timedelta(days=1))
        times = sample_times(as_of, job.settings, days)
        records = read_records(connection, as_of, job.settings, times=times)
    return sample_grid(records, job.settings, days, most, seed)


def compare(
    sample: Sample,
    plan: Plan,
    pool: Pool,
    progress: Callable[[Iterable[Any], str, int], Iterable[Any]],
) -> Comparison:
    plan.require_room_for(sample)
    work = tasks(sample, plan)
    results = progress(pool.map(perform, work), "Comparing", len(work))
    return summarise(sample, plan, chain.from_iterable(results))


def store_comparison(job: Job, comparison: Comparison, days: int) -> int:
    sample = comparison.sample
    with job.database.transaction() as connection:
        return save_comparison(
            connection,
            comparison.rows,
            horizon_days=days,
            n_faults=sample.n_faults,
            n_normal=sample.n_normal,
            is_simulated=sample.is_simulated,
            method=f"{sample.source} {comparison.plan.method}",
        )
