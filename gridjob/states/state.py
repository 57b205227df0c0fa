"""The grid as it was known at one moment."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.states.after_work import AfterWork
from gridjob.states.coverage import Coverage
from gridjob.states.daily_weather import Weather
from gridjob.states.faults import MergedFaults
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

Value = TypeVar("Value")


class ByFeed(Mapping[str, Value]):
    """Each value is worked out when it is first asked for. Training asks for few of them."""

    def __init__(self, feeds: Collection[str], work_out: Callable[[str], Value]) -> None:
        self._feeds, self._work_out = feeds, work_out
        self._values: dict[str, Value] = {}

    def __getitem__(self, feed: str) -> Value:
        if feed not in self._values:
            self._values[feed] = self._work_out(feed)
        return self._values[feed]

    def __iter__(self) -> Iterator[str]:
        return iter(self._feeds)

    def __len__(self) -> int:
        return len(self._feeds)


@dataclass(frozen=True)
class FleetRecord:
    """The whole fleet's merged faults on each local day, up to the day of the state."""

    first_day: int  # since 1970
    ordinary: Floats
    major: Floats  # on major event days
    exposure: Floats  # feeder-days in service while the fault feed was delivering
    weight: Floats  # below 1 on major event days: what one fault then says about its feeder
    # For when there is almost no record to go by.
    n_faults: int
    days_in_service: float


@dataclass(frozen=True)
class State:
    """Every feeder in service, in order of id. Each array has a row for each."""

    as_of: datetime
    feeder_ids: pl.Series
    places: Ints  # among all of the records' feeders, in order of id
    features: tuple[Feature, ...]
    values: Values  # a column for each feature; NaN is unknown
    # Decayed days with a fault: seen, and expected at the fleet's rate.
    faults_seen: Floats
    faults_expected: Floats
    days_in_service: Floats
    lacks_readings: Mask  # other feeders have recent readings, and this one no longer does
    carries_history: Mask  # part of its history is that of feeders that it succeeded
    fleet: FleetRecord
    coverage: Mapping[str, Coverage]
    stale: Mapping[str, Mask]  # by feed: it has failed for the grid or in the feeder's area
    # The ages of the given rows' latest alarms, padded with NaN. None if they are unknown.
    alarm_ages: Callable[[Ints], Values] | None
    after_work: AfterWork
    weather: Weather
    faults: Callable[[], MergedFaults]  # `feeder` is a row of the state
    last_visits: Callable[[], pl.DataFrame]  # see visits_at
    with_features: Callable[[tuple[Feature, ...]], "State"]  # the same moment, for another model
