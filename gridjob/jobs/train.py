"""Getting the model for a cut-off: the stored one if its inputs still stand, else a new one."""

import logging
from datetime import datetime

from gridjob.forecasting.training import train
from gridjob.jobs.job import Job
from gridjob.states.lookback import TRAINING_SPAN
from gridjob.store import runs
from gridjob.store.models import PlainModel, find_model, save_model
from gridjob.store.records import fingerprint, read_records

log = logging.getLogger(__name__)


def ensure_model(job: Job, cutoff: datetime, *, retrain: bool = False) -> int:
    """The id of the model for the inputs known at the cut-off."""
    if not retrain:
        with job.database.snapshot() as connection:
            inputs = fingerprint(connection, cutoff, job.settings)
            if model_id := find_model(connection, cutoff, inputs, job.settings):
                return model_id
    with runs.attempt(job.database, "train", cutoff, job.settings) as run_id:
        with job.database.snapshot() as connection:
            inputs = fingerprint(connection, cutoff, job.settings)
            records = read_records(connection, cutoff, job.settings, TRAINING_SPAN)
        forecaster = train(records, job.settings)
        with job.database.transaction() as connection:
            model_id, is_new = save_model(
                connection,
                PlainModel(*forecaster.to_plain()),
                card=forecaster.card,
                cutoff=cutoff,
                fingerprint=inputs,
                settings=job.settings,
                run_id=run_id,
            )
            runs.finish(connection, run_id, changed=is_new)
        log.info("Trained model %s as of %s.", model_id, job.local(cutoff))
    return model_id
