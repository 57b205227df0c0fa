"""Computing one slot's forecasts and publishing them."""

import logging
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from gridjob.forecasting.forecaster import Forecaster
from gridjob.jobs.explain import explanations
from gridjob.jobs.job import Job
from gridjob.settings import Settings
from gridjob.states.coverage import coverage
from gridjob.states.records import Records
from gridjob.store import runs
from gridjob.store.forecasts import SlotResult, publish
from gridjob.store.models import load_model
from gridjob.store.records import read_records

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    model_id: int
    forecaster: Forecaster


def open_model(job: Job, model_id: int) -> Model:
    """Even a model just trained is read back, so that a slot never depends on who trained it."""
    with job.database.snapshot() as connection:
        plain = load_model(connection, model_id)
    return Model(model_id, Forecaster.from_plain(plain.document, dict(plain.arrays)))


def compute_slot(job: Job, as_of: datetime, model: Model) -> SlotResult:
    with job.database.snapshot() as connection:
        records = read_records(connection, as_of, job.settings)
    forecaster, settings = model.forecaster, job.settings
    state = forecaster.state(records, settings)
    forecasts = forecaster.predict(state, settings.forecast.horizons_days)
    tables = {
        "forecast": _ranked(forecasts),
        "slot_feed": _feeds(records, settings),
        **explanations(forecaster, records, state, forecasts, settings),
    }
    return SlotResult(as_of, model.model_id, tables)


def _feeds(records: Records, settings: Settings) -> pl.DataFrame:
    rows = []
    for feed, activity in records.activity.items():
        known = coverage(activity, feed, records.as_of, settings)
        if not known.is_absent:
            rows.append((feed, known.last_row_at, known.silent_since is not None))
    return pl.DataFrame(rows, ["feed", "last_row_at", "is_silent"], orient="row")


def _ranked(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Ranked on the numbers as stored, so that rank agrees with any ORDER BY on them."""
    rank = pl.col("probability").rank("ordinal", descending=True).over("horizon_days")
    stored = forecasts.cast({pl.Float64: pl.Float32})
    return stored.sort("feeder_id", "horizon_days").with_columns(rank=rank)


def score(job: Job, as_of: datetime, model: Model, *, is_live: bool, restate: bool) -> bool:
    """Publish the slot. False if it turned out to be published already."""
    with runs.attempt(job.database, "score", as_of, job.settings) as run_id:
        result = compute_slot(job, as_of, model)
        with job.database.transaction() as connection:
            revision = publish(
                connection, result, job.settings, run_id, is_live=is_live, restate=restate
            )
            runs.finish(connection, run_id, changed=revision is not None)
        if revision is None:
            log.info("Slot %s is published already.", job.local(as_of))
        else:
            rows = result.tables["forecast"].height
            log.info("Published slot %s, revision %s: %s rows.", job.local(as_of), revision, rows)
    return revision is not None
