"""Training by hand, pins, the older model, and verifying a past run."""

import json
from datetime import UTC, date, datetime

import pytest

from gridjob.errors import InputError
from gridjob.pipeline import run
from gridjob.runtime.job import Job
from gridjob.settings import FaultRules, Settings
from gridjob.steps.train import train_model
from gridjob.store import models
from gridjob.verify import verify
from tests.conftest import backfill, query

NEXT_QUARTER = date(2024, 10, 7)


@pytest.fixture
def job(server, backfilled, grid_settings):
    return Job(server.new_database(like=backfilled), grid_settings)


@pytest.fixture
def command(job, gridjob, grid_folder):
    settings = "--config", grid_folder / "gridjob.toml"
    return lambda *words, **how: gridjob(*settings, *words, database=job.database, **how)


def models_and_flags(job, day):
    return query(
        job.database,
        """
        SELECT DISTINCT model_id, 'pinned_model' = ANY(flags) AS pinned,
               'older_model' = ANY(flags) AS older
        FROM gridjob.feeder_forecast WHERE as_of = %s
        """,
        [day],
    )


def test_the_card_says_what_a_model_learned_from(job, command):
    said = command("train", "--as-of", "2024-08-15").stdout
    assert "2024-07-01" in said and "in use" in said
    cards = json.loads(command("models", "--json").stdout)
    assert [(card["model_id"], card["horizon_days"]) for card in cards] == [
        (1, 7),
        (1, 30),
        (1, 365),
    ]
    card = cards[0]
    assert card["window_start"] < card["window_end"] <= card["cutoff"] and card["n_faults"] > 50
    assert {"gridjob", "numpy"} <= card["versions"].keys() and card["seed"] == 0
    assert Settings.model_validate(card["settings"]).hash == job.settings.hash
    assert card["metrics"] and sum(v for k, v in card.items() if k.startswith("weight_")) > 0.5


def test_drift_names_the_column_that_moved(job):
    query(
        job.database,
        "UPDATE grid.grid_state SET load_pct = 9 * load_pct WHERE observed_at > '2024-10-02'",
    )
    backfill(job, NEXT_QUARTER, NEXT_QUARTER)
    worst = "SELECT * FROM gridjob.input_drift WHERE as_of = %s ORDER BY stability_index DESC"
    row = query(job.database, worst, [NEXT_QUARTER])[0]
    assert "load_pct" in row.feature and row.has_drifted


def test_a_pin_holds_a_flagged_model_but_never_for_slots_before_its_cut_off(job, command):
    assert "no model 9" in command("models", "pin", 9, exits=2).stderr
    assert "lost.toml" in command("models", "--config", "lost.toml", "pin", 1, exits=2).stderr
    command("models", "pin", 1)
    earlier = date(2024, 6, 24)
    for day in (NEXT_QUARTER, earlier):
        backfill(job, day, day)
    assert models_and_flags(job, NEXT_QUARTER) == [(1, True, False)]
    assert models_and_flags(job, earlier) == [(2, False, False)]
    (run_id,) = query(job.database, "SELECT max(run_id) FROM gridjob.current_risk")[0]
    assert verify(job, run_id).matches

    command("models", "unpin")
    backfill(job, NEXT_QUARTER, NEXT_QUARTER, restate=True)
    assert models_and_flags(job, NEXT_QUARTER) == [(3, False, False)]
    with (
        job.database.transaction() as connection,
        pytest.raises(InputError, match="other settings"),
    ):
        models.pin(connection, 1, Settings())


def test_a_training_error_puts_the_last_model_to_use_flagged(job, command):
    query(job.database, "ALTER TABLE gridjob_store.model ADD CONSTRAINT jinx CHECK (model_id = 1)")
    said = command("backfill", "--from", NEXT_QUARTER, "--to", NEXT_QUARTER, exits=1).stderr
    assert "older model" in said and "jinx" in said
    assert models_and_flags(job, NEXT_QUARTER) == [(1, False, True)]
    health = query(job.database, "SELECT item FROM gridjob.health WHERE NOT is_healthy")
    assert {("model",), ("failures",)} <= set(health)

    query(job.database, "ALTER TABLE gridjob_store.model DROP CONSTRAINT jinx")
    run(job, lambda: datetime(2024, 10, 15, tzinfo=UTC))
    assert models_and_flags(job, date(2024, 10, 14))[0][1:] == (False, False)


def test_verify_names_the_input_that_changed(job, command):
    (slot_run,) = query(job.database, "SELECT max(run_id) FROM gridjob.current_risk")[0]
    (model_run,) = query(job.database, "SELECT max(run_id) FROM gridjob.model_card")[0]
    assert verify(job, model_run).matches
    changed = job.settings.model_copy(update={"faults": FaultRules(exclude_causes=("cable",))})
    assert verify(Job(job.database, changed), slot_run).matches

    query(job.database, "DELETE FROM grid.alarm_event WHERE occurred_at::date = '2024-09-28'")
    query(job.database, "UPDATE grid.feeder SET length_km = 99 WHERE feeder_id LIKE '%1'")
    said = command("verify", slot_run, exits=1).stdout
    assert "does not match" in said and "probabilities differ" in said
    assert "alarm_event: " in said and "feeder: as many rows" in said and "weather" not in said
    found = verify(job, model_run)
    assert not found.matches and len(found.details) == 1 and "feeder" in found.details[0]
    with pytest.raises(InputError, match="no run 999"):
        verify(job, 999)


def test_training_again_on_the_same_inputs_stores_no_second_model(job):
    assert train_model(job, datetime(2024, 7, 1, tzinfo=UTC)) == 1
