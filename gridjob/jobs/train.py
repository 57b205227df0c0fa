"""Training the model for a cut-off, or finding that it is stored."""

import logging
from datetime import datetime

from gridjob.jobs.digests import input_digests
from gridjob.runtime.attempts import attempt
from gridjob.runtime.job import Job
from gridjob.runtime.logs import current_run
from gridjob.states.lookback import training_times
from gridjob.store import runs
from gridjob.store.inputs.records import fingerprint, read_records
from gridjob.store.models import HISTORY_ALONE, PlainModel, TrainedModel, find_model, save_model

log = logging.getLogger(__name__)


def stored_model(job: Job, cutoff: datetime) -> int | None:
    """The model for the inputs known at the cut-off, if it was trained before."""
    with job.database.snapshot() as connection:
        inputs = fingerprint(connection, cutoff, job.settings)
        return find_model(connection, cutoff, inputs, job.settings)


def compute_model(job: Job, cutoff: datetime) -> TrainedModel:
    from gridjob.forecasting.training import train  # scoring alone needs less of scikit-learn

    with job.database.snapshot() as connection:
        inputs = fingerprint(connection, cutoff, job.settings)
        times = training_times(cutoff, job.settings)
        records = read_records(connection, cutoff, job.settings, times=times)
    forecaster = train(records, job.settings)
    plain = PlainModel(*forecaster.to_plain())
    return TrainedModel(plain, forecaster.card, cutoff, inputs, input_digests(records))


def train_model(job: Job, cutoff: datetime) -> int:
    with attempt(job, "train", cutoff) as run_id:
        model = compute_model(job, cutoff)
        with job.database.transaction() as connection:
            model_id, is_new = save_model(connection, model, job.settings, run_id)
            runs.finish(connection, run_id, changed=is_new)
        log.info("Trained model %s as of %s.", model_id, job.local(cutoff))
    return model_id


def store_history_model(job: Job, cutoff: datetime) -> int:
    """Part of the scoring attempt in hand, so the training's failure stays outstanding."""
    from gridjob.forecasting.training import history_alone

    run_id = current_run.get()
    assert run_id
    with job.database.snapshot() as connection:
        records = read_records(connection, cutoff, job.settings)
    forecaster = history_alone(records, job.settings)
    plain = PlainModel(*forecaster.to_plain())
    model = TrainedModel(plain, forecaster.card, cutoff, HISTORY_ALONE, input_digests(records))
    with job.database.transaction() as connection:
        return save_model(connection, model, job.settings, run_id)[0]
