"""Reading once for several slots that share a model. Each still sees only what it could know."""

from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from gridjob.jobs.choice import Model
from gridjob.runtime.job import Job
from gridjob.slots import cutoff_of
from gridjob.states.records import Records
from gridjob.states.rewind import at_each
from gridjob.states.state import State
from gridjob.store.inputs.records import read_records

# Memory grows with it: readings are summed up for each slot's windows.
_SLOTS_PER_READ = 92


class Reader:
    def __init__(self, job: Job, slots: Sequence[datetime]) -> None:
        """`slots` are in the order in which they will be asked for."""
        self._job, self._slots = job, slots
        self._ahead: deque[tuple[datetime, int]] = deque()
        self._states: Iterator[tuple[Records, State]] = iter(())

    def at(self, as_of: datetime, model: Model) -> tuple[Records, State]:
        if not self._ahead or self._ahead.popleft() != (as_of, model.model_id):
            self._read_from(as_of, model)
        try:
            return next(self._states)
        except BaseException:
            self._ahead.clear()
            raise

    def _read_from(self, as_of: datetime, model: Model) -> None:
        self._ahead, self._states = deque(), iter(())
        settings, first = self._job.settings, self._slots.index(as_of)
        cutoff, following = cutoff_of(as_of, settings), self._slots[first : first + _SLOTS_PER_READ]
        batch = list(takewhile(lambda slot: cutoff_of(slot, settings) == cutoff, following))
        with self._job.database.snapshot() as connection:
            records = read_records(connection, max(batch), settings, times=batch)
        self._states = at_each(records, settings, batch, model.forecaster.features)
        self._ahead.extend((slot, model.model_id) for slot in batch[1:])
