"""The past states that trainings learn from, within bounded memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from gridjob.inputs import FEEDER
from gridjob.settings import Settings
from gridjob.states.build import States
from gridjob.states.features import Feature
from gridjob.states.lookback import training_times
from gridjob.states.records import Records
from gridjob.states.state import State

# Feeders times moments, each of about a kilobyte.
_MOST_KEPT = 150_000

StateAt = Callable[[datetime, tuple[Feature, ...]], State]


class SharedStates:
    """For trainings at these cut-offs, from records that were read for all of them.

    A state depends only on what was known then, so one that several need is built once, for as
    long as they plan the same features.
    """

    def __init__(self, records: Records, settings: Settings, cutoffs: Sequence[datetime]) -> None:
        self._records, self._settings = records, settings
        uses = Counter(time for cutoff in cutoffs for time in training_times(cutoff, settings))
        room = _MOST_KEPT // max(len(records.tables[FEEDER.name]), 1)
        most_used = sorted(uses, key=lambda time: (uses[time], time), reverse=True)[:room]
        self._first, self._to_keep = min(uses), {time for time in most_used if uses[time] > 1}
        self._states: States | None = None
        self._kept: dict[datetime, State] = {}

    def at(self, as_of: datetime, features: tuple[Feature, ...]) -> State:
        if not self._states:
            self._states = States(self._records, self._settings, features, self._first)
        elif set(features) != set(self._states.features):
            self._kept.clear()
            self._states = self._states.with_features(features)
        state = self._kept.get(as_of) or self._states.at(as_of)
        if as_of in self._to_keep:
            self._kept[as_of] = state
        return state if state.features == features else _reordered(state, features)


class StatesByStretch:
    """For one training on a grid too large for one read. Ask for earlier times in rising order."""

    def __init__(
        self, records: Records, settings: Settings, read: Callable[[datetime], Records]
    ) -> None:
        """`records` serve their `as_of`. `read` gives those of a stretch that begins at a time."""
        self._records, self._settings, self._read = records, settings, read
        self._stretch: dict[datetime, States] = {}  # the times still to come

    def at(self, as_of: datetime, features: tuple[Feature, ...]) -> State:
        if as_of == self._records.as_of:
            return States(self._records, self._settings, features, as_of).at(as_of)
        if as_of not in self._stretch:
            self._stretch.clear()  # so that two are never held
            records = self._read(as_of)
            states = States(records, self._settings, features, as_of)
            self._stretch = dict.fromkeys(records.times or (), states)
        return self._stretch.pop(as_of).at(as_of)


def _reordered(state: State, features: tuple[Feature, ...]) -> State:
    """Kinds of event are planned in the order of their counts, so two may change places."""
    places = {feature: place for place, feature in enumerate(state.features)}
    values = state.values.take([places[feature] for feature in features], axis=1)
    after_work = replace(state.after_work, features=features, values=values)
    return replace(state, features=features, values=values, after_work=after_work)
