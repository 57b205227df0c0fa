"""Training a model, opening a stored one, and what stands in when training fails.

Models import scikit-learn, so they load on first use: most runs have nothing to do.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import polars as pl
import psycopg

from gridjob.errors import InputError, JobError
from gridjob.inputs import WEATHER_FORECAST
from gridjob.runtime.attempts import attempt
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.states.records import Records
from gridjob.states.weather_parts import standing_forecasts
from gridjob.steps.reading import TrainingReader
from gridjob.store import models, runs
from gridjob.store.inputs.records import fingerprints, read_records
from gridjob.store.models import (
    HISTORY_ALONE,
    Choice,
    PlainModel,
    TrainedModel,
    find_model,
    load_model,
    save_model,
)

if TYPE_CHECKING:
    from gridjob.forecasting.forecaster import Forecaster

log = logging.getLogger(__name__)

# Each cut-off's own model, or None if its training failed.
Trained = Mapping[datetime, int | None]


@dataclass(frozen=True)
class Model:
    model_id: int
    choice: Choice
    forecaster: "Forecaster"


def open_model(job: Job, model_id: int, choice: Choice) -> Model:
    """Always from its stored form, so that it scores alike in the run that trained it."""
    from gridjob.forecasting.forecaster import Forecaster

    try:
        with job.database.snapshot() as connection:
            plain = load_model(connection, model_id)
        return Model(model_id, choice, Forecaster.from_plain(plain.document, dict(plain.arrays)))
    except psycopg.Error:
        raise
    except Exception as error:
        raise JobError(f"Model {model_id} cannot be read: {describe_failure(error)}") from error


def open_if_whole(job: Job, model_id: int | None, choice: Choice) -> Model | None:
    try:
        return open_model(job, model_id, choice) if model_id else None
    except JobError as error:
        log.error("%s", error)
        return None


def stored_model(job: Job, cutoff: datetime) -> int | None:
    """The model for the inputs known at the cut-off, if it was trained before."""
    with job.database.snapshot() as connection:
        if not models.has_trained(connection, cutoff, job.settings):
            return None  # without the fingerprint, which scans every input
        inputs = fingerprints(connection, [cutoff], job.settings)[cutoff]
        return find_model(connection, cutoff, inputs, job.settings)


def own_model(
    job: Job, cutoff: datetime, *, reader: TrainingReader | None = None, retrain: bool = False
) -> int | None:
    """The stored model if it is whole, else one trained now. None if training fails."""
    try:
        if not retrain:
            if stored := open_if_whole(job, stored_model(job, cutoff), "own"):
                return stored.model_id
            require_attempts_left(job, cutoff)
        return train_model(job, cutoff, reader)
    except (psycopg.OperationalError, InputError):
        raise
    except Exception as error:
        log.error("Training failed: %s", describe_failure(error))
        return None


def compute_model(job: Job, cutoff: datetime, reader: TrainingReader | None = None) -> TrainedModel:
    from gridjob.forecasting.training import train

    inputs, records, state_at = (reader or TrainingReader(job, [cutoff])).read(cutoff)
    forecaster = train(records, job.settings, state_at)
    plain = PlainModel(*forecaster.to_plain())
    return TrainedModel(plain, forecaster.card, cutoff, inputs, input_digests(records))


def train_model(job: Job, cutoff: datetime, reader: TrainingReader | None = None) -> int:
    with attempt(job, "train", cutoff) as run_id:
        model = compute_model(job, cutoff, reader)
        with job.database.transaction() as connection:
            model_id, is_new = save_model(connection, model, job.settings, run_id)
            runs.finish(connection, run_id, changed=is_new)
        outcome = "" if is_new else " It came out as before."
        log.info("Trained model %s as of %s.%s", model_id, job.local(cutoff), outcome)
    return model_id


def require_attempts_left(job: Job, cutoff: datetime) -> None:
    with job.database.snapshot() as connection:
        spent = runs.out_of_attempts(connection, "train", job.settings)
        spent |= runs.fatal_trainings(connection, job.settings)
    if cutoff in spent and not job.is_worker:
        raise JobError("It has used up its attempts. To try now: gridjob train")


def retry_fatal_training(job: Job, cutoff: datetime) -> None:
    """A training that kept ending the process is tried again only once the slot is out."""
    with job.database.snapshot() as connection:
        owed = runs.fatal_trainings(connection, job.settings)
        owed -= runs.out_of_attempts(connection, "train", job.settings)
    if cutoff in owed:
        train_model(job, cutoff)


def stand_in(job: Job, cutoff: datetime, run_id: int) -> Model:
    """An older model, else fault history. `run_id` is a scoring's, so training stays failed."""
    from gridjob.forecasting.training import history_alone

    with job.database.snapshot() as connection:
        older = models.trained_models(connection, cutoff, job.settings)
    for model_id in older:
        if found := open_if_whole(job, model_id, "older"):
            log.warning("Model %s stands in.", model_id)
            return found
    log.warning("There is no earlier model, so fault history stands in.")
    with job.database.snapshot() as connection:
        records = read_records(connection, cutoff, job.settings)
    forecaster = history_alone(records, job.settings)
    plain = PlainModel(*forecaster.to_plain())
    model = TrainedModel(plain, forecaster.card, cutoff, HISTORY_ALONE, input_digests(records))
    with job.database.transaction() as connection:
        model_id, _ = save_model(connection, model, job.settings, run_id)
    return open_model(job, model_id, "history")


def input_digests(records: Records) -> dict[str, dict[str, int | str]]:
    """A short record of what was read, so that a later change can be traced to its table."""

    def hashed(name: str) -> str:
        parts = (frames, records.totals, records.activity)
        return " ".join(f"{p[name].hash_rows().to_numpy().sum():x}" for p in parts if name in p)

    frames = dict(records.tables)
    if len(forecasts := records.weather_days.get(WEATHER_FORECAST.name, pl.DataFrame())):
        frames[WEATHER_FORECAST.name] = standing_forecasts(forecasts)
    return {
        name: {
            "rows": frame.height,
            "hash": hashed(name),
            "polars": pl.__version__,  # a release may change its hashes
        }
        for name, frame in frames.items()
    }
