"""The chance that a feeder has a defect now, from its alarms since the last visit or fault.

Defects begin at a steady rate, last some weeks, and mostly add alarms to the feeder's usual ones.
Bayes' rule weighs every day on which one might have begun.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import ALARM
from gridjob.planning.past import FaultRecord
from gridjob.states.clock import DAY, column_ticks, ticks
from gridjob.states.columns import places
from gridjob.states.records import Records
from gridjob.states.state import State

_WINDOW_DAYS = 42  # older alarms make up the usual rate
_MOST_A_DAY = 4  # more alarms in a day are one chattering contact
# Kinds of alarm that tell of the link to a device. No patrol of the line would find their cause.
_OF_TELECOMS = re.compile(
    r"(?i)(?<![a-z])(communicat|telecom|telemetr|(comms?|modem|heartbeat)(?![a-z]))"
)


@dataclass(frozen=True)
class AlarmTrains:
    """For each feeder."""

    log_ratio: Floats  # of the alarms' likelihood with a defect to that without one
    # The stretch that speaks most for a defect:
    days: Floats
    line_alarms: Floats
    alarms: Floats  # of all kinds, as a planner would count them
    usual: Floats


class Alarms(NamedTuple):
    feeder: Ints  # a row of the state
    age_days: Floats
    kind: Ints  # a place in `kinds`, or -1
    kinds: list[str]  # in order

    @property
    def is_of_line(self) -> Mask:
        """Which of them a defect on the line may have raised."""
        return np.array([*(not _OF_TELECOMS.search(name) for name in self.kinds), True])[self.kind]


def known_alarms(records: Records, state: State) -> Alarms:
    """Those that were raised while the feed was sound."""
    rows, now = records.tables[ALARM.name], ticks(state.as_of)
    kinds = sorted(rows["kind"].unique().drop_nulls())
    feeder, kind = places(rows["feeder_id"], state.feeder_ids), places(rows["kind"], kinds)
    at = column_ticks(rows[ALARM.clock])
    kept = (feeder >= 0) & (at >= now - ticks(ALARM.lookback))
    kept &= ~state.coverage[ALARM.name].hides(state.places[feeder], at)
    age_days = (now - at[kept]) / DAY
    return Alarms(feeder[kept].astype(np.int64), age_days, kind[kept].astype(np.int64), kinds)


def alarm_trains(alarms: Alarms, state: State, past: FaultRecord, since: Floats) -> AlarmTrains:
    """Only the last `since` days count on each feeder."""
    size, feeder, age = len(state.places), alarms.feeder, alarms.age_days
    if not state.coverage[ALARM.name].is_live:
        return AlarmTrains(*np.zeros((5, size)))

    def by_day(kept: Mask) -> Floats:
        cells = feeder[kept] * _WINDOW_DAYS + age[kept].astype(np.int64)
        return np.bincount(cells, minlength=size * _WINDOW_DAYS).reshape(size, -1).astype(float)

    is_of_line, days = alarms.is_of_line, np.arange(1, _WINDOW_DAYS + 1)
    is_recent, is_new = age < _WINDOW_DAYS, age < np.minimum(since, _WINDOW_DAYS)[feeder]
    rate = _usual_rate(state, feeder[is_of_line], age[is_of_line])
    recent, counted = by_day(is_recent & is_of_line), by_day(is_new & is_of_line)
    usual = rate[:, None] * _district_factors(past, recent.clip(max=_MOST_A_DAY), rate)
    seen, exposure = counted.clip(max=_MOST_A_DAY), np.minimum(days, since[:, None])

    # A column for each age of the defect. One that is older than `since` was missed, or is new.
    prior = softmax(-days / priors.DEFECT_DAYS)
    ratios = np.zeros(seen.shape)
    for extra in priors.DEFECT_ALARMS_A_DAY:
        log_ratio = (seen * np.log1p(extra / usual)).cumsum(axis=1) - extra * exposure
        ratios += prior * np.exp(log_ratio.clip(-50, 50))
    ratios /= len(priors.DEFECT_ALARMS_A_DAY)
    total = np.log(priors.SILENT_DEFECTS + (1 - priors.SILENT_DEFECTS) * ratios.sum(axis=1))
    best, everyone = ratios.argmax(axis=1), np.arange(size)
    stretch = exposure[everyone, best]
    return AlarmTrains(
        np.where(state.stale.get(ALARM.name, False), 0, total),
        np.ceil(stretch),
        counted.cumsum(axis=1)[everyone, best],
        by_day(is_new).cumsum(axis=1)[everyone, best],
        _usual_rate(state, feeder, age) * stretch,
    )


def defect_chance(faults_a_day: Floats, days_since_visit: Floats, log_ratio: Floats) -> Floats:
    """`faults_a_day` is the feeder's forecast rate."""
    onsets = faults_a_day * priors.FAULTS_FROM_DEFECTS / priors.DEFECT_ENDS_IN_FAULT
    left = 1 - priors.FIND_CHANCE * np.exp(-days_since_visit / priors.DEFECT_DAYS)
    # A harmless train looks the same, so no number of alarms makes a defect certain.
    evidence = -np.logaddexp(-log_ratio, np.log(priors.HARMLESS_TRAIN))
    return expit(np.log(np.maximum(onsets * priors.DEFECT_DAYS * left, 1e-12)) + evidence)


def _usual_rate(state: State, feeder: Ints, age: Floats) -> Floats:
    """Alarms a day before the window, shrunk towards the fleet's rate."""
    size, reach, now = len(state.places), ALARM.lookback.days, ticks(state.as_of)
    cells, counts = np.unique(feeder * (reach + 1) + age.astype(np.int64), return_counts=True)
    owner, day = np.divmod(cells, reach + 1)
    counts = counts.clip(max=_MOST_A_DAY)
    edges = now - np.arange(reach, -1, -1) * DAY
    known = np.append(0, state.coverage[ALARM.name].shares(edges)[::-1].cumsum())
    watched = known[state.days_in_service.clip(0, reach).astype(np.int64)]
    fleet = (counts.sum() + 1) / max(watched.sum(), 1)
    older = np.bincount(owner, counts * (day >= _WINDOW_DAYS), size)
    watched = np.maximum(watched - known[_WINDOW_DAYS], 0)
    return (older + priors.OWN_EVENTS) / (watched + priors.OWN_EVENTS / fleet)


def _district_factors(past: FaultRecord, seen: Floats, rate: Floats) -> Floats:
    """How much busier than usual the district's other feeders were each day, as in a storm."""
    district = past.areas["district"]
    others, expected = district.of_others(seen.T).T, district.of_others(rate)
    return np.maximum((others + priors.PEER_EVENTS) / (expected[:, None] + priors.PEER_EVENTS), 1)
