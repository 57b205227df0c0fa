"""Computing a slot's results. Nothing is stored."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import polars as pl
import psycopg

from gridjob.forecasting import flags
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.settings import Settings
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.steps.reading import SlotReader
from gridjob.steps.train import Model, input_digests, open_model
from gridjob.store.forecasts import SlotResult

if TYPE_CHECKING:
    from gridjob.forecasting.prediction import Prediction

log = logging.getLogger(__name__)

_FLAGS = {"own": [], "pinned": [flags.PINNED_MODEL], "older": [flags.OLDER_MODEL], "history": []}


class Scoring:
    """Slots that are scored one after another, and the model that is now in use."""

    def __init__(self, job: Job, slots: Sequence[datetime], model: Model | None = None) -> None:
        self.model = model  # None until a stand-in is found
        self._job, self._reader = job, SlotReader(job, slots)
        self._earlier: Model | None = None

    def turn_to(self, model: Model | None) -> None:
        self._earlier, self.model = self.model, model

    def read(self, as_of: datetime) -> tuple[Records, State]:
        assert self.model
        return self._reader.read(as_of, self.model.forecaster.features)

    def result(self, as_of: datetime, earlier_id: int | None) -> SlotResult:
        """Where the previous slot's model is another, its view tells data from retraining."""
        assert self.model
        records, state = self.read(as_of)
        result = compute_slot(records, state, self._job.settings, self.model)
        if not earlier_id or earlier_id == result.model_id:
            return result
        try:
            rows = self._earlier_forecasts(earlier_id, state)
        except psycopg.Error:
            raise
        except Exception as error:  # a model that no longer works must not block every later slot
            log.warning(
                "Cannot compare with the previous slot's model: %s", describe_failure(error)
            )
            return result
        return replace(result, tables={**result.tables, "earlier_model_forecast": rows})

    def _earlier_forecasts(self, model_id: int, state: State) -> pl.DataFrame:
        if not (self._earlier and self._earlier.model_id == model_id):
            self._earlier = open_model(self._job, model_id, "own")
        earlier, horizons = self._earlier.forecaster, self._job.settings.forecast.horizons_days
        forecasts = earlier.predict(state.with_features(earlier.features), horizons)
        probability = pl.col("probability").cast(pl.Float32)
        return forecasts.select("feeder_id", "horizon_days", probability, model_id=model_id)


def compute_slot(records: Records, state: State, settings: Settings, model: Model) -> SlotResult:
    from gridjob.forecasting.prediction import Prediction  # loads scikit-learn
    from gridjob.planning.slot_rows import explanations

    forecaster = model.forecaster
    prediction = Prediction(forecaster, state, settings.forecast.horizons_days)
    drift = forecaster.drift(state).drop_nulls("psi").select("feature", stability_index="psi")
    tables = {
        "forecast": ranked(flagged_forecasts(model, prediction)),
        "slot_feed": _feeds(state, settings),
        "slot_drift": drift,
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
