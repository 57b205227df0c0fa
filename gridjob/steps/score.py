"""Computing a slot's results. Nothing is stored."""

import logging
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import polars as pl

from gridjob.forecasting import flags
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.settings import Settings
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.steps.reading import SlotReader
from gridjob.steps.train import Model, input_digests
from gridjob.store.forecasts import SlotResult

if TYPE_CHECKING:
    from gridjob.forecasting.prediction import Prediction

log = logging.getLogger(__name__)

_FLAGS = {"own": [], "pinned": [flags.PINNED_MODEL], "older": [flags.OLDER_MODEL], "history": []}


def compute_slot(records: Records, state: State, settings: Settings, model: Model) -> SlotResult:
    from gridjob.forecasting.prediction import Prediction  # loads scikit-learn
    from gridjob.learning.blas import one_blas_thread
    from gridjob.planning.slot_rows import explanations

    forecaster = model.forecaster
    prediction = Prediction(forecaster, state, settings.forecast.horizons_days)
    with one_blas_thread():  # once, rather than in each part of the prediction
        drift = forecaster.drift(state).drop_nulls("psi")
        tables = {
            "forecast": ranked(flagged_forecasts(model, prediction)),
            "slot_feed": _feeds(state, settings),
            "slot_drift": pl.DataFrame([drift["feature"], drift["psi"].alias("stability_index")]),
            **explanations(prediction, records, settings),
        }
    return SlotResult(state.as_of, model.model_id, model.choice, input_digests(records), tables)


def flagged_forecasts(model: Model, prediction: "Prediction") -> pl.DataFrame:
    forecasts = prediction.forecasts
    for flag in _FLAGS[model.choice]:
        forecasts = forecasts.with_columns(pl.concat_list("flags", pl.lit(flag)))
    return forecasts


def _feeds(state: State, settings: Settings) -> pl.DataFrame:
    rows = [
        (feed, known.last_row_at, not known.is_live, known.problem(settings.zone))
        for feed, known in state.coverage.items()
        if not known.is_absent
    ]
    return pl.DataFrame(rows, ["feed", "last_row_at", "is_silent", "problem"], orient="row")


def ranked(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Ranked on the numbers as stored, so that rank agrees with any ORDER BY on them."""
    rank = pl.col("probability").rank("ordinal", descending=True).over("horizon_days")
    stored = forecasts.cast({pl.Float64: pl.Float32})
    return stored.sort("feeder_id", "horizon_days").with_columns(rank=rank)


def with_earlier_model(
    result: SlotResult, state: State, settings: Settings, earlier: Model
) -> SlotResult:
    """Adds the previous slot's model's view of these records: it tells data from retraining."""
    forecaster, horizons = earlier.forecaster, settings.forecast.horizons_days
    try:
        forecasts = forecaster.predict(state.with_features(forecaster.features), horizons)
    except Exception as error:  # a model that no longer works must not block every later slot
        log.warning("Cannot compare with the previous slot's model: %s", describe_failure(error))
        return result
    probability = pl.col("probability").cast(pl.Float32)
    rows = forecasts.select("feeder_id", "horizon_days", probability, model_id=earlier.model_id)
    return replace(result, tables={**result.tables, "earlier_model_forecast": rows})


def score_alone(job: Job, as_of: datetime, model: Model) -> SlotResult:
    records, state = SlotReader(job, [as_of]).read(as_of, model.forecaster.features)
    return compute_slot(records, state, job.settings, model)
