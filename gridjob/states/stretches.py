"""The past states of a grid too large for memory, from records read one stretch at a time."""

from collections.abc import Callable
from datetime import datetime

from gridjob.settings import Settings
from gridjob.states.build import States
from gridjob.states.features import Feature
from gridjob.states.records import Records
from gridjob.states.state import State

# Gives the records for a stretch of times that begins with this one.
ReadStretch = Callable[[datetime], Records]


class StatesByStretch(States):
    """Its own records serve only their `as_of`. Ask for earlier times in rising order."""

    def __init__(
        self, records: Records, settings: Settings, features: tuple[Feature, ...], read: ReadStretch
    ) -> None:
        super().__init__(records, settings, features, records.as_of)
        self._read = read
        self._stretch: dict[datetime, States] = {}  # the times still to come

    def at(self, as_of: datetime) -> State:
        if as_of == self.first:
            return super().at(as_of)
        if as_of not in self._stretch:
            self._stretch.clear()  # so that two are never held
            records = self._read(as_of)
            states = States(records, self.settings, self.features, as_of)
            self._stretch = dict.fromkeys(records.times or (), states)
        return self._stretch.pop(as_of).at(as_of)
