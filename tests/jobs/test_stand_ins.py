"""A training that fails or is killed, or a damaged model, ends in a forecast and true health."""

import pytest

from gridjob.forecasting import training
from gridjob.pipeline import run
from gridjob.slots import cutoff_of
from gridjob.steps.train import train_model
from gridjob.store import models
from gridjob.verify import verify
from tests.jobs.conftest import DAY, NOW, ends, forecasts, wait_until


def flagged(site, flag):
    return {flag in row.flags for row in forecasts(site.database, f"as_of = '{site.latest}'")}


def health(site, item):
    return site.query("SELECT * FROM gridjob.health WHERE item = %s", [item])[0]


def fail(*_):
    raise MemoryError


def test_killed_trainings_count_and_an_older_model_stands_in(site):
    site.configure("[operations]\nattempts_per_day = 1")
    site.query("UPDATE gridjob_store.model SET cutoff = cutoff - interval '2 years'")
    with site.holding("gridjob_store.model IN SHARE MODE"):
        victim = site.start("run")
        wait_until(lambda: site.attempts("train")[-1].status == "running")
        assert health(site, "failures").is_healthy
        victim.kill()
        ends(victim, -9)
    wait_until(lambda: not health(site, "failures").is_healthy, seconds=10)
    assert "train failed: Its process was killed" in health(site, "failures").detail

    assert run(site.job, lambda: NOW).published == [site.latest]
    assert flagged(site, "older_model") == {True} and site.unhealthy() == {"failures", "model"}
    assert site.attempts("train")[-1].status == "abandoned"
    assert not site.query("SELECT 1 AS one FROM gridjob.run_log WHERE status = 'running'")

    # On a later day the slot still goes first, and the training is tried after it.
    site.query("DELETE FROM gridjob_store.slot")
    for column in ("started_at", "finished_at"):
        site.query(f"UPDATE gridjob_store.run SET {column} = {column} - interval '2 days'")
    assert run(site.job, lambda: NOW).published == [site.latest]
    assert flagged(site, "older_model") == {True} and "model" in site.unhealthy()
    trained = site.attempts("train")[-1]
    assert trained.status == "succeeded" and trained.started_at > site.attempts()[-1].finished_at


def test_without_an_older_model_fault_history_stands_in(site, monkeypatch):
    site.query("DELETE FROM gridjob_store.model")
    with monkeypatch.context() as patch:
        patch.setattr(training, "train", fail)
        assert run(site.job, lambda: NOW).published == [site.latest]
    assert flagged(site, "fallback") == {True} and flagged(site, "older_model") == {False}
    assert site.unhealthy() == {"failures", "model"}
    assert verify(site.job, site.attempts()[-1].run_id).matches

    run(site.job, lambda: NOW + DAY)
    assert not {"failures", "model"} & site.unhealthy()
    assert site.query("SELECT 1 AS one FROM gridjob.current_risk WHERE p_boosted IS NOT NULL")


@pytest.mark.parametrize(
    "damage",
    ["arrays = substr(arrays, 1, 99)", """document = '{"format": 99}'""", "document = '[]'"],
)
def test_a_run_trains_a_damaged_model_again(site, damage):
    site.query(f"UPDATE gridjob_store.model SET {damage}")
    assert run(site.job, lambda: NOW).published == [site.latest]
    assert flagged(site, "older_model") == {False} and site.unhealthy() == set()


def test_a_damaged_pin_is_passed_over_and_train_mends_the_model(site):
    cutoff = cutoff_of(site.latest, site.job.settings)
    stored = "SELECT model_id, document::text FROM gridjob_store.model WHERE cutoff = %s"
    (whole,) = site.query(stored, [cutoff])
    with site.database.transaction() as connection:
        models.pin(connection, whole.model_id, site.job.settings)
    # Still a valid document, with another number in it.
    damage = """
        UPDATE gridjob_store.model
        SET document = replace(document::text, '"n_faults": ', '"n_faults": 1')::json
    """
    site.query(damage)
    assert run(site.job, lambda: NOW).published == [site.latest]
    assert "pinned model is damaged" in health(site, "model").detail

    site.query(damage)
    assert train_model(site.job, cutoff) == whole.model_id
    assert site.query(stored, [cutoff]) == [whole]
