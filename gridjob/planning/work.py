"""The work list: where a visit now prevents most, which is not where a fault is likeliest."""

import math

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.forecasting.prediction import Prediction
from gridjob.planning.defects import Alarms, alarm_trains, defect_chance, known_alarms
from gridjob.planning.impact import Impact
from gridjob.planning.past import FaultRecord
from gridjob.settings import Settings
from gridjob.settings.planning import OTHER_CAUSES, UNKNOWN_CAUSES, Planning
from gridjob.states.clock import DAY, column_ticks, ticks
from gridjob.states.records import Records

_BY_CHANCE = ("weather", "third party")  # groups of causes that a patrol seldom sees coming
_LATEST_ALARMS = 5


def work_list(
    prediction: Prediction,
    records: Records,
    past: FaultRecord,
    impact: Impact,
    cause_shares: Floats,
    settings: Settings,
) -> pl.DataFrame:
    """A row for each feeder of the state, by rank.

    `basis` is defect, alarms, risk, fault (since a recent visit), result (of one) or held.
    The views put it into words, with the other columns.
    """
    state = prediction.state
    days = min(prediction.horizons, key=lambda days: abs(math.log(days / priors.DEFECT_DAYS)))
    expected = prediction.horizons[days].numbers["expected_faults"]
    visits = state.last_visits()
    since_visit, since_cleared = (
        (ticks(state.as_of) - column_ticks(visits[name])) / DAY
        for name in ("last_visit_at", "last_cleared_at")
    )
    since_fault = np.full(len(expected), np.inf)
    np.minimum.at(since_fault, past.feeder, past.age_days)

    alarms = known_alarms(records, state)
    trains = alarm_trains(alarms, state, past, np.minimum(since_cleared, since_fault))
    findable = np.where(np.isin(past.groups, _BY_CHANCE), priors.FINDABLE_BY_CHANCE, 1)
    # The forecast carries what the model has learned of this grid's alarms and tests.
    faults_a_day = expected / days * (cause_shares @ findable)
    chance = defect_chance(faults_a_day, since_cleared, trains.log_ratio)
    avoidable = chance * priors.DEFECT_ENDS_IN_FAULT * priors.FIND_CHANCE

    is_recent = since_visit < priors.HOLD_BACK_DAYS
    has_alarms = (trains.log_ratio > math.log(priors.NEW_EVIDENCE_RATIO)) & (trains.line_alarms > 1)
    is_open = visits["defect_found_at"].is_not_null().to_numpy()
    has_result = since_visit < since_cleared
    if has_result.any():
        has_result &= prediction.findable_share(days) > 1 - 1 / priors.NEW_EVIDENCE_RATIO
    bases = {
        "defect": is_open,
        "alarms": has_alarms,
        "risk": ~is_recent,
        "fault": since_fault < since_visit,
        "result": has_result,
    }
    basis = np.select(list(bases.values()), list(bases), "held")
    avoidable = np.where(is_open, priors.DEFECT_ENDS_IN_FAULT, avoidable) * (basis != "held")
    worth = avoidable * _worth_of_a_fault(past, impact, settings.planning)
    order = np.lexsort((-since_visit, -worth, ~is_open))
    others = np.flatnonzero(~has_alarms)
    columns = {
        **visits.drop("last_cleared_at").to_dict(),
        "horizon_days": np.full(len(order), days),
        "basis": pl.Series(basis.tolist()),
        "avoidable_faults": avoidable,
        "look_for": _main_causes(past),
        "alarms": pl.Series(trains.alarms.astype(np.int64)).scatter(others, None),
        "alarm_days": pl.Series(trains.days.astype(np.int64)).scatter(others, None),
        "usual_alarms": pl.Series(trains.usual).scatter(others, None),
        "alarm_kind": _latest_kinds(alarms, has_alarms),
    }
    return pl.DataFrame(columns)[order].with_row_index("rank", offset=1)


def _worth_of_a_fault(past: FaultRecord, impact: Impact, planning: Planning) -> Floats:
    """Its cost. With none set, faults come first, and customers add up to a half."""
    customers, minutes = _filled(impact.customers), _filled(impact.minutes)
    costs = (
        (planning.cost_per_fault or 0)
        + (planning.cost_per_customer_out or 0) * customers
        + (planning.cost_per_customer_minute or 0) * minutes
    )
    if costs.any():
        return costs
    served = _filled(past.feeders["customers"].to_numpy().clip(min=0))
    size = next((size for size in (minutes, customers, served) if size.any()), np.ones(len(costs)))
    return 1 + size / (size + size.mean()) / 2


def _filled(values: Floats) -> Floats:
    """A feeder whose figure is unknown counts as an average one."""
    known = values[~np.isnan(values)]
    return np.nan_to_num(values, nan=known.mean() if len(known) else 0)


def _main_causes(past: FaultRecord) -> pl.Series:
    """The group that a patrol can find with most of the feeder's own faults, if it has any."""
    is_findable = ~np.isin(past.groups, (*_BY_CHANCE, UNKNOWN_CAUSES, OTHER_CAUSES))
    counts = past.counts_by_cause * is_findable
    return pl.Series([*past.groups, None]).gather(
        np.where(counts.any(axis=1), counts.argmax(axis=1), len(past.groups))
    )


def _latest_kinds(alarms: Alarms, is_wanted: Mask) -> pl.Series:
    """The commonest kind among the last few line alarms of each of these feeders."""
    rows = np.flatnonzero(is_wanted[alarms.feeder] & alarms.is_of_line)
    rows = rows[np.lexsort((-alarms.kind[rows], alarms.age_days[rows], alarms.feeder[rows]))]
    feeders, starts = np.unique(alarms.feeder[rows], return_index=True)
    kinds: list[str | None] = [None] * len(is_wanted)
    for feeder, own in zip(feeders, np.split(alarms.kind[rows], starts)[1:], strict=True):
        if len(named := own[:_LATEST_ALARMS][own[:_LATEST_ALARMS] >= 0]):
            kinds[feeder] = alarms.kinds[np.bincount(named).argmax()]
    return pl.Series(kinds, dtype=pl.String)
