"""Models of the first format are converted once, in the upgrade."""

from datetime import timedelta

import pytest

from gridjob.errors import JobError
from gridjob.pipeline import run
from gridjob.runtime.job import Job
from gridjob.steps.train import open_model
from gridjob.store.migrate import migrate
from tests.conftest import query
from tests.frozen.freeze import LAST_RUN, SETTINGS, thawed

NUMBERS = "probability, p_occ, p_gmm, p_history, p_boosted"


def test_a_pinned_old_model_still_scores(server):
    job = Job(database := thawed(server, "0.1.0"), SETTINGS)
    ((model_id,),) = query(database, "SELECT DISTINCT model_id FROM gridjob.current_risk")
    pin = f"SELECT '{SETTINGS.hash}', {model_id}, now()"
    query(database, f"INSERT INTO gridjob_store.pin (settings_hash, model_id, pinned_at) {pin}")

    migrate(database)
    assert run(job, lambda: LAST_RUN + timedelta(days=7)).published
    rows = query(database, f"SELECT model_id, flags, {NUMBERS} FROM gridjob.current_risk")
    assert {row.model_id for row in rows} == {model_id}
    assert all("pinned_model" in row.flags and all(0 < p < 1 for p in row[2:]) for row in rows)


@pytest.mark.parametrize(
    "damage",
    [
        "arrays = substr(arrays, 1, 99)",
        "document = '[]'",
        "document = replace(document::text, 'length', 'height')::json",
    ],
)
def test_a_damaged_model_neither_stops_the_upgrade_nor_passes_for_whole(server, damage):
    job = Job(database := thawed(server, "0.1.0"), SETTINGS)
    ((model_id,),) = query(database, f"UPDATE gridjob_store.model SET {damage} RETURNING model_id")
    migrate(database)
    with pytest.raises(JobError, match="cannot be read"):
        open_model(job, model_id, "own")
