"""The work list: where a visit now prevents most, which is not where a fault is likeliest."""

import math

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats
from gridjob.forecasting.prediction import Prediction
from gridjob.inputs import ALARM
from gridjob.planning.defects import alarm_trains, defect_chance
from gridjob.planning.impact import usual_impact
from gridjob.planning.past import FaultRecord
from gridjob.planning.shrinkage import cause_shares
from gridjob.settings import Settings
from gridjob.settings.planning import OTHER_CAUSES, UNKNOWN_CAUSES, Planning
from gridjob.states.clock import DAY, column_ticks, ticks
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.states.visits import last_visits

_BY_CHANCE = ("weather", "third party")  # groups of causes that a patrol seldom sees coming


def work_list(
    prediction: Prediction, records: Records, past: FaultRecord, settings: Settings
) -> pl.DataFrame:
    """A row for each feeder of the state, by rank.

    `basis` is defect, alarms, risk, fault (since a recent visit), result (of one) or held.
    The views put it into words, with the other columns.
    """
    state, groups = prediction.state, settings.planning.groups
    days = min(prediction.horizons, key=lambda days: abs(math.log(days / priors.DEFECT_DAYS)))
    expected = prediction.horizons[days].numbers["expected_faults"]
    visits = last_visits(records, settings)[state.places]
    since_visit, since_cleared = (
        (ticks(state.as_of) - column_ticks(visits[name])) / DAY
        for name in ("last_visit_at", "last_cleared_at")
    )
    since_fault = np.full(len(expected), np.inf)
    np.minimum.at(since_fault, past.feeder, past.age_days)

    trains = alarm_trains(records, state, past, np.minimum(since_cleared, since_fault))
    findable = np.where(np.isin(groups, _BY_CHANCE), priors.FINDABLE_BY_CHANCE, 1)
    signs = prediction.findable_share(days)
    # The forecast carries what the model has learned of this grid's alarms and tests.
    faults_a_day = expected / days * (cause_shares(past, len(groups)) @ findable)
    chance = defect_chance(faults_a_day, since_cleared, trains.log_ratio)
    avoidable = chance * priors.DEFECT_ENDS_IN_FAULT * priors.FIND_CHANCE

    is_recent = since_visit < priors.HOLD_BACK_DAYS
    has_alarms = (trains.log_ratio > math.log(priors.NEW_EVIDENCE_RATIO)) & (trains.alarms > 1)
    is_open = visits["defect_found_at"].is_not_null().to_numpy()
    has_result = (since_visit < since_cleared) & (signs > 1 - 1 / priors.NEW_EVIDENCE_RATIO)
    bases = {
        "defect": is_open,
        "alarms": has_alarms,
        "risk": ~is_recent,
        "fault": since_fault < since_visit,
        "result": has_result,
    }
    basis = np.select(list(bases.values()), list(bases), "held")
    avoidable = np.where(is_open, priors.DEFECT_ENDS_IN_FAULT, avoidable) * (basis != "held")
    worth = avoidable * _worth_of_a_fault(past, settings.planning)
    order = np.lexsort((-since_visit, -worth, ~is_open))
    evidence = (
        pl.Series("alarms", trains.alarms.astype(np.int64)),
        pl.Series("alarm_days", trains.days.astype(np.int64)),
        pl.Series("usual_alarms", trains.usual),
        _latest_kinds(records, state).alias("alarm_kind"),
    )
    rows = visits.drop("last_cleared_at").with_columns(
        horizon_days=days,
        basis=pl.Series(basis),
        avoidable_faults=avoidable,
        look_for=_main_causes(past, groups),
        **{column.name: pl.when(pl.Series(has_alarms)).then(column) for column in evidence},
    )
    return rows[order].with_row_index("rank", offset=1)


def _worth_of_a_fault(past: FaultRecord, planning: Planning) -> Floats:
    """Its cost. With none set, faults come first, and customers add up to a half."""
    impact = usual_impact(past)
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


def _main_causes(past: FaultRecord, groups: tuple[str, ...]) -> pl.Series:
    """The group that a patrol can find with most of the feeder's own faults, if it has any."""
    counts = np.zeros((past.feeders.height, len(groups)))
    np.add.at(counts, (past.feeder, past.cause), 1)
    counts[:, np.isin(groups, (*_BY_CHANCE, UNKNOWN_CAUSES, OTHER_CAUSES))] = 0
    return pl.Series([*groups, None]).gather(
        np.where(counts.any(axis=1), counts.argmax(axis=1), len(groups))
    )


def _latest_kinds(records: Records, state: State) -> pl.Series:
    """The commonest kind among each feeder's last few alarms."""
    kinds = (
        records.tables[ALARM.name]
        .group_by("feeder_id")
        .agg(pl.col("kind").top_k_by([ALARM.clock, "kind"], 5).drop_nulls().mode().min())
    )
    return state.feeder_ids.to_frame().join(kinds, "feeder_id", "left", maintain_order="left")[
        "kind"
    ]
