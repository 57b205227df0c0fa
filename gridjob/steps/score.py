"""Reading a period's records, and computing a slot's results from them. Nothing is stored."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from typing import TYPE_CHECKING

import polars as pl
import psycopg

from gridjob.forecasting import flags
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.settings import Settings
from gridjob.states.records import Records
from gridjob.states.rewind import at_each
from gridjob.states.state import State
from gridjob.steps.train import Model, input_digests, open_model
from gridjob.store.forecasts import SlotResult
from gridjob.store.inputs.records import read_records
from gridjob.store.inputs.withdrawn import next_withdrawal, with_withdrawn
from gridjob.store.planning import earlier_model_id

if TYPE_CHECKING:
    from gridjob.forecasting.prediction import Prediction

log = logging.getLogger(__name__)

# Memory grows with it: readings are summed up for each slot's windows.
_SLOTS_PER_READ = 92
_FLAGS = {"own": [], "pinned": [flags.PINNED_MODEL], "older": [flags.OLDER_MODEL], "history": []}


class Period:
    """Slots that share a model and one read. Each still sees only what it could know."""

    def __init__(self, job: Job, slots: Sequence[datetime], model: Model | None) -> None:
        self.model = model  # None until a stand-in is found
        self._job, self._slots = job, slots
        self._states: Iterator[tuple[Records, State]] = iter(())

    def read(self, as_of: datetime) -> tuple[Records, State]:
        """Reads afresh unless the slot is the next in order, as after a failure."""
        found = next(self._states, None)
        if found and found[1].as_of == as_of:
            return found
        assert self.model
        settings, first = self._job.settings, self._slots.index(as_of)
        batch = self._slots[first : first + _SLOTS_PER_READ]
        with self._job.database.snapshot() as connection:
            overlay = None
            if until := next_withdrawal(connection, as_of, settings):
                batch = list(takewhile(lambda slot: as_of <= slot < until, batch))
                overlay = with_withdrawn(as_of)
            records = read_records(connection, max(batch), settings, times=batch, overlay=overlay)
        self._states = at_each(records, settings, batch, self.model.forecaster.features)
        return next(self._states)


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


def with_earlier_model(job: Job, state: State, result: SlotResult) -> SlotResult:
    """Adds the previous slot's model's view of these records: it tells data from retraining."""
    try:
        with job.database.snapshot() as connection:
            model_id = earlier_model_id(connection, result.as_of, result.model_id, job.settings)
        if not model_id:
            return result
        earlier = open_model(job, model_id, "own").forecaster
        horizons = job.settings.forecast.horizons_days
        forecasts = earlier.predict(state.with_features(earlier.features), horizons)
    except psycopg.Error:
        raise
    except Exception as error:  # a model that no longer works must not block every later slot
        log.warning("Cannot compare with the previous slot's model: %s", describe_failure(error))
        return result
    probability = pl.col("probability").cast(pl.Float32)
    rows = forecasts.select("feeder_id", "horizon_days", probability, model_id=model_id)
    return replace(result, tables={**result.tables, "earlier_model_forecast": rows})
