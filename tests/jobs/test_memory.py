"""A slot's arrays go when it is done. The garbage collector would come many large slots later."""

import gc
from collections import Counter
from datetime import UTC, datetime

from gridjob.runtime.job import Job
from gridjob.steps.score import score_alone
from gridjob.steps.train import open_model, train_model

CUTOFF = datetime(2024, 10, 1, tzinfo=UTC)


def test_training_and_scoring_leave_no_reference_cycles(imported, server, grid_settings):
    job = Job(server.new_database(like=imported), grid_settings)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        score_alone(job, CUTOFF, open_model(job, train_model(job, CUTOFF), "own"))
        gc.collect()
        kinds = Counter(f"{type(kept).__module__}.{type(kept).__name__}" for kept in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    holding_rows = ("gridjob.states", "gridjob.planning", "gridjob.forecasting")
    assert not {kind: n for kind, n in kinds.items() if kind.startswith(holding_rows)}
