"""One read of the inputs for several trainings, or for several slots.

Each is still handed just what a read of its own would give, so results do not depend on the company
that they are in.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.states.build import States
from gridjob.states.features import Feature
from gridjob.states.lookback import TRAINING_SPAN, training_times
from gridjob.states.past import SharedStates, StateAt, StatesByStretch
from gridjob.states.records import Records
from gridjob.states.rewind import rewound, rewound_with
from gridjob.states.state import State
from gridjob.store.database import Connection
from gridjob.store.inputs.records import fingerprints, read_records
from gridjob.store.inputs.stretches import (
    count_rows,
    read_latest_stretch,
    require_rows_left,
    times_per_read,
    with_stretch,
)
from gridjob.store.inputs.withdrawn import next_withdrawal, with_withdrawn

_MOST_SLOTS = 200


class TrainingInputs(NamedTuple):
    fingerprint: str
    records: Records
    # On a large grid, the records hold only the latest alarms and readings. This has them all.
    state_at: StateAt


class TrainingReader:
    """For trainings at these cut-offs, in this order."""

    def __init__(self, job: Job, cutoffs: Sequence[datetime]) -> None:
        self._job, self._cutoffs = job, cutoffs
        self._unserved: dict[datetime, TrainingInputs] = {}

    def read(self, cutoff: datetime) -> TrainingInputs:
        """Asked again after a failure, it reads afresh."""
        if cutoff not in self._unserved:
            self._unserved.clear()
            self._unserved = self._read_from(cutoff)
        inputs, settings = self._unserved.pop(cutoff), self._job.settings
        times = training_times(cutoff, settings)
        if inputs.records.as_of == cutoff and set(times).issuperset(inputs.records.times or ()):
            return inputs
        return inputs._replace(records=rewound(inputs.records, cutoff, settings, times))

    def _read_from(self, cutoff: datetime) -> dict[datetime, TrainingInputs]:
        settings, left = self._job.settings, self._cutoffs[self._cutoffs.index(cutoff) :]
        with self._job.database.snapshot() as connection:
            batch, times = _fitting(
                connection, settings, left, lambda at: training_times(at, settings)
            )
            found = fingerprints(connection, batch, settings)
            if len(times) > (most := times_per_read(connection, cutoff, settings)):
                records = read_latest_stretch(connection, cutoff, settings, times)
                counted = count_rows(connection, cutoff, settings)
                read = partial(self._read_stretch, records, counted, times, most)
                by_stretch = StatesByStretch(records, settings, read)
                return {cutoff: TrainingInputs(found[cutoff], records, by_stretch.at)}
            records = read_records(connection, max(batch), settings, times=times)
        shared = SharedStates(records, settings, batch)
        return {cutoff: TrainingInputs(found[cutoff], records, shared.at) for cutoff in batch}

    def _read_stretch(
        self,
        records: Records,
        counted: dict[str, int],
        times: list[datetime],
        most: int,
        first: datetime,
    ) -> Records:
        # If inputs change meanwhile, so does their fingerprint, and the model is not reused.
        with self._job.database.snapshot() as connection:
            require_rows_left(connection, records.as_of, self._job.settings, counted)
            stretch = times[times.index(first) : -1][:most]
            return with_stretch(connection, records, self._job.settings, stretch)


class SlotReader:
    """For scoring these slots, in this order."""

    def __init__(self, job: Job, slots: Sequence[datetime]) -> None:
        self._job, self._slots = job, slots
        self._unserved: set[datetime] = set()
        self._states: States | None = None

    def read(self, as_of: datetime, features: tuple[Feature, ...]) -> tuple[Records, State]:
        """Asked again after a failure, it reads afresh."""
        if not (self._states and as_of in self._unserved):
            self._states = None
            self._states = self._read_from(as_of, features)
        self._unserved.remove(as_of)
        self._states = states = self._states.with_features(features)
        return rewound_with(states.records, states.at(as_of), self._job.settings)

    def _read_from(self, as_of: datetime, features: tuple[Feature, ...]) -> States:
        settings, first = self._job.settings, self._slots.index(as_of)
        left, overlay = self._slots[first : first + _MOST_SLOTS], None
        with self._job.database.snapshot() as connection:
            if until := next_withdrawal(connection, as_of, settings):
                left = list(takewhile(lambda slot: as_of <= slot < until, left))
                overlay = with_withdrawn(as_of)
            batch, _ = _fitting(connection, settings, left, lambda slot: [slot])
            records = read_records(connection, max(batch), settings, times=batch, overlay=overlay)
        self._unserved = set(batch)
        return States(records, settings, features, min(batch))


def _fitting(
    connection: Connection,
    settings: Settings,
    moments: Sequence[datetime],
    times_of: Callable[[datetime], Collection[datetime]],
) -> tuple[list[datetime], list[datetime]]:
    """The first moment and those after it that fit the same read, and their states' times."""
    most = times_per_read(connection, max(moments), settings) if moments[1:] else 0
    batch, times = [moments[0]], set(times_of(moments[0]))
    for moment in moments[1:]:
        more = times.union(times_of(moment))
        is_far = abs(moment - batch[0]) > TRAINING_SPAN
        if is_far or len(more) > most:
            break
        batch, times = [*batch, moment], more
    return batch, sorted(times)
