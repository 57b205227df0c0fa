"""Which model a slot uses: its own period's, unless one is pinned or training fails."""

import logging
from dataclasses import dataclass
from datetime import datetime

import psycopg

from gridjob.errors import InputError, JobError
from gridjob.forecasting.forecaster import Forecaster
from gridjob.jobs.train import store_history_model, stored_model, train_model
from gridjob.runtime.job import Job
from gridjob.runtime.logs import describe_failure
from gridjob.slots import cutoff_of
from gridjob.store import models, runs
from gridjob.store.models import Choice, load_model
from gridjob.store.planning import earlier_model_id

log = logging.getLogger(__name__)


class DamagedModelError(JobError):
    """A stored model is not as it was written, or not in this release's format."""


@dataclass(frozen=True)
class Model:
    model_id: int
    choice: Choice
    forecaster: Forecaster


def open_model(job: Job, model_id: int, choice: Choice) -> Model:
    """Always from its stored form, so that it scores alike in the run that trained it."""
    try:
        with job.database.snapshot() as connection:
            plain = load_model(connection, model_id)
        return Model(model_id, choice, Forecaster.from_plain(plain.document, dict(plain.arrays)))
    except psycopg.Error:
        raise
    except Exception as error:
        raise DamagedModelError(
            f"Model {model_id} cannot be read: {describe_failure(error)}"
        ) from error


class Models:
    """Keeps the last model open, since neighbouring slots share one."""

    def __init__(self, job: Job, *, retrain: bool) -> None:
        self._job, self._retrain = job, retrain
        self._open: dict[tuple[datetime, int | None], Model] = {}

    def for_slot(self, as_of: datetime) -> Model:
        job = self._job
        with job.database.snapshot() as connection:
            pinned = models.pinned_model(connection, as_of, job.settings)
        key = cutoff_of(as_of, job.settings), pinned
        if key not in self._open:
            self._open = {key: self._if_whole(pinned, "pinned") or self._unpinned(key[0])}
        return self._open[key]

    def before(self, as_of: datetime, model: Model) -> Model | None:
        """The previous slot's model, if it was another: it tells new data from a new model."""
        with self._job.database.snapshot() as connection:
            earlier = earlier_model_id(connection, as_of, model.model_id, self._job.settings)
        return open_model(self._job, earlier, "own") if earlier else None

    def _if_whole(self, model_id: int | None, choice: Choice) -> Model | None:
        try:
            return open_model(self._job, model_id, choice) if model_id else None
        except DamagedModelError as error:
            log.error("%s", error)
            return None

    def _unpinned(self, cutoff: datetime) -> Model:
        job = self._job
        if self._retrain:  # a restatement must not trade a slot's own model for a stand-in
            return open_model(job, train_model(job, cutoff), "own")
        if model := self._if_whole(stored_model(job, cutoff), "own"):
            return model
        with job.database.snapshot() as connection:
            spent = runs.out_of_attempts(connection, "train", job.settings)
            spent |= runs.fatal_trainings(connection, job.settings)
        try:
            if cutoff in spent and not job.is_worker:
                raise JobError("It has used up its attempts. To try now: gridjob train")
            return open_model(job, train_model(job, cutoff), "own")
        except (psycopg.OperationalError, InputError):
            raise
        except Exception as error:
            log.error("Training failed: %s", describe_failure(error))
        return self._stand_in(cutoff)

    def _stand_in(self, cutoff: datetime) -> Model:
        job = self._job
        with job.database.snapshot() as connection:
            older = models.trained_models(connection, cutoff, job.settings)
        for model_id in older:
            if model := self._if_whole(model_id, "older"):
                log.warning("Model %s stands in.", model_id)
                return model
        log.warning("There is no earlier model, so fault history stands in.")
        return open_model(job, store_history_model(job, cutoff), "history")
