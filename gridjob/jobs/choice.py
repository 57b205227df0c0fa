"""Which model a slot uses: its own period's, unless one is pinned or training fails."""

import logging
from dataclasses import dataclass
from datetime import datetime

import psycopg

from gridjob.errors import InputError, JobError
from gridjob.forecasting.forecaster import Forecaster
from gridjob.jobs.job import Job
from gridjob.jobs.logs import describe_failure
from gridjob.jobs.train import stored_model, train_model
from gridjob.slots import cutoff_of
from gridjob.store import model_list, runs
from gridjob.store.model_list import Choice
from gridjob.store.models import load_model
from gridjob.store.planning import earlier_model_id

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    model_id: int
    choice: Choice
    forecaster: Forecaster


def open_model(job: Job, model_id: int, choice: Choice) -> Model:
    """Always from its stored form, so that it scores alike in the run that trained it."""
    with job.database.snapshot() as connection:
        plain = load_model(connection, model_id)
    return Model(model_id, choice, Forecaster.from_plain(plain.document, dict(plain.arrays)))


class Models:
    """Keeps the last model open, since neighbouring slots share one."""

    def __init__(self, job: Job, *, retrain: bool) -> None:
        self._job, self._retrain = job, retrain
        self._open: dict[tuple[datetime, int | None], Model] = {}

    def for_slot(self, as_of: datetime) -> Model:
        job = self._job
        with job.database.snapshot() as connection:
            pinned = model_list.pinned_model(connection, as_of, job.settings)
        key = cutoff_of(as_of, job.settings), pinned
        if key not in self._open:
            chosen: tuple[int, Choice] = (pinned, "pinned") if pinned else self._unpinned(key[0])
            self._open = {key: open_model(job, *chosen)}
        return self._open[key]

    def before(self, as_of: datetime, model: Model) -> Model | None:
        """The previous slot's model, if it was another: it tells new data from a new model."""
        with self._job.database.snapshot() as connection:
            earlier = earlier_model_id(connection, as_of, model.model_id, self._job.settings)
        return open_model(self._job, earlier, "own") if earlier else None

    def _unpinned(self, cutoff: datetime) -> tuple[int, Choice]:
        job = self._job
        with job.database.snapshot() as connection:
            older = model_list.latest_model(connection, cutoff, job.settings)
            is_spent = cutoff in runs.out_of_attempts(connection, "train", job.settings)
        if not self._retrain and (model_id := stored_model(job, cutoff)):
            return model_id, "own"
        try:
            if is_spent and older and not self._retrain:
                raise JobError("It has used up today's attempts. To try now: gridjob train")
            return train_model(job, cutoff), "own"
        except Exception as error:
            is_outside = isinstance(error, psycopg.OperationalError | InputError)
            # A restatement must not trade a slot's own model for an older one.
            if is_outside or self._retrain or not older:
                raise
            log.error("Training failed, so model %s is used: %s", older, describe_failure(error))
            return older, "older"
