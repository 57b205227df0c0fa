"""Computing one slot's forecasts and publishing them."""

import logging
from dataclasses import replace
from datetime import datetime

import polars as pl
import psycopg

from gridjob.forecasting import flags
from gridjob.jobs.choice import Model, Models
from gridjob.jobs.digests import input_digests
from gridjob.jobs.explain import by_earlier_model, explanations
from gridjob.jobs.reading import Reader
from gridjob.runtime.attempts import attempt
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.settings import Settings
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.store import runs
from gridjob.store.forecasts import SlotResult, publish

log = logging.getLogger(__name__)

_FLAGS = {"own": [], "pinned": [flags.PINNED_MODEL], "older": [flags.OLDER_MODEL], "history": []}


def compute_slot(records: Records, state: State, settings: Settings, model: Model) -> SlotResult:
    forecaster = model.forecaster
    forecasts = forecaster.predict(state, settings.forecast.horizons_days)
    for flag in _FLAGS[model.choice]:
        forecasts = forecasts.with_columns(pl.concat_list("flags", pl.lit(flag)))
    drift = forecaster.drift(state).drop_nulls("psi").select("feature", stability_index="psi")
    tables = {
        "forecast": _ranked(forecasts),
        "slot_feed": _feeds(state, settings),
        "slot_drift": drift,
        **explanations(forecaster, records, state, forecasts, settings),
    }
    return SlotResult(state.as_of, model.model_id, model.choice, input_digests(records), tables)


def _feeds(state: State, settings: Settings) -> pl.DataFrame:
    rows = [
        (feed, known.last_row_at, not known.is_live, known.problem(settings.zone))
        for feed, known in state.coverage.items()
        if not known.is_absent
    ]
    return pl.DataFrame(rows, ["feed", "last_row_at", "is_silent", "problem"], orient="row")


def _ranked(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Ranked on the numbers as stored, so that rank agrees with any ORDER BY on them."""
    rank = pl.col("probability").rank("ordinal", descending=True).over("horizon_days")
    stored = forecasts.cast({pl.Float64: pl.Float32})
    return stored.sort("feeder_id", "horizon_days").with_columns(rank=rank)


def _by_earlier_model(
    job: Job, records: Records, models: Models, model: Model
) -> dict[str, pl.DataFrame]:
    """Only an explanation. A model that no longer works would else block every later slot."""
    try:
        if earlier := models.before(records.as_of, model):
            return by_earlier_model(earlier.model_id, earlier.forecaster, records, job.settings)
    except psycopg.Error:
        raise
    except Exception as error:
        log.warning("Cannot compare with the previous slot's model: %s", describe_failure(error))
    return {}


def score(
    job: Job, as_of: datetime, models: Models, reader: Reader, *, is_live: bool, restate: bool
) -> Model | None:
    """Publish the slot, and return the model used. None if it was published already."""
    with attempt(job, "score", as_of) as run_id:
        model = models.for_slot(as_of)
        records, state = reader.at(as_of, model)
        result = compute_slot(records, state, job.settings, model)
        compared = _by_earlier_model(job, records, models, model)
        result = replace(result, tables={**result.tables, **compared})
        with job.database.transaction() as connection:
            revision = publish(
                connection, result, job.settings, run_id, is_live=is_live, restate=restate
            )
            runs.finish(connection, run_id, changed=revision is not None)
        if revision is None:
            log.info("Slot %s is published already.", job.local(as_of))
            return None
        rows = result.tables["forecast"].height
        log.info("Published slot %s, revision %s: %s rows.", job.local(as_of), revision, rows)
    return model
