"""Training: from the records known at a cut-off to a checked, calibrated Forecaster."""

from dataclasses import replace
from typing import Any

import numpy as np

from gridjob.forecasting.card import model_card
from gridjob.forecasting.forecaster import Forecaster
from gridjob.forecasting.hazard_now import HazardNow
from gridjob.forecasting.hazard_training import learn_hazard
from gridjob.forecasting.learner import Learner, Reports, splits_of
from gridjob.forecasting.level import FleetLevel
from gridjob.forecasting.members.history import History
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.sampling import build_panel
from gridjob.learning.blas import one_blas_thread
from gridjob.settings import Settings
from gridjob.states.build import States
from gridjob.states.feature_plan import plan_features
from gridjob.states.lookback import training_horizons
from gridjob.states.past import SharedStates, StateAt
from gridjob.states.records import Records
from gridjob.states.state import State


@one_blas_thread()
def train(records: Records, settings: Settings, state_at: StateAt | None = None) -> Forecaster:
    """The model for `records.as_of`. With too little to learn from, it is a flagged fallback.

    Its states come from `state_at`, or else from the records.
    """
    state_at = state_at or SharedStates(records, settings, [records.as_of]).at
    now = state_at(records.as_of, plan_features(records, settings))
    forecaster = _untrained(now)
    panel = build_panel(records, settings, state_at, now, training_horizons(settings))
    reports: Reports = {}
    patterns: list[dict[str, Any]] = []
    if panel and (splits := splits_of(panel)):
        learner = Learner(forecaster, now, panel, splits, settings.forecast.seed)
        forecaster, reports = learner.learn()
        forecaster, patterns = learner.with_precedents(forecaster, records.tables["feeder"])
    forecaster = with_hazard(forecaster, records, settings, now)
    card = model_card(forecaster, now, panel, reports, settings)
    return replace(forecaster, card=card | {"patterns": patterns})


@one_blas_thread()
def history_alone(records: Records, settings: Settings) -> Forecaster:
    """The flagged fallback, for when training fails. It takes no more memory than scoring does."""
    features = plan_features(records, settings)
    now = States(records, settings, features, records.as_of).at(records.as_of)
    forecaster = _untrained(now)
    card = model_card(forecaster, now, None, {}, settings)
    for horizon in card["horizons"].values():
        horizon["why_not"] = "Training failed, and there was no earlier model."
    return replace(forecaster, card=card | {"patterns": []})


def with_hazard(
    forecaster: Forecaster, records: Records, settings: Settings, now: State
) -> Forecaster:
    """And with a level that is fitted to what the weather leaves unexplained."""
    rows = forecaster.rows_of(Covariates.of(now, np.arange(len(now.places))))
    traits = np.flatnonzero([now.features[source].is_of_asset for source in rows.sources])
    if not (hazard := learn_hazard(records, settings, now, rows.matrix, traits)):
        return forecaster
    return replace(
        forecaster, hazard=hazard, cleaned_level=FleetLevel.fit(HazardNow(hazard, now).cleaned)
    )


def _untrained(now: State) -> Forecaster:
    return Forecaster(
        features=now.features,
        level=FleetLevel.fit(now.fleet),
        history=History.untrained(now.features, Covariates.of(now, np.arange(len(now.places)))),
        n_faults=now.fleet.n_faults,
        work={},
    )
