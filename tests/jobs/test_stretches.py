"""A grid too large for one read trains on its alarms and readings a stretch at a time."""

import weakref
from datetime import UTC, datetime

import psycopg
import pytest

from gridjob.forecasting import training
from gridjob.runtime.job import Job
from gridjob.states import past
from gridjob.states.feature_plan import plan_features
from gridjob.steps.train import compute_model
from gridjob.store.inputs import stretches
from tests.conftest import query

CUTOFF = datetime(2024, 10, 1, tzinfo=UTC)


def test_stretches_give_the_same_model_and_are_held_one_at_a_time(
    imported, server, grid_settings, monkeypatch
):
    job = Job(server.new_database(like=imported), grid_settings)
    plans = []

    def first_plan(records, settings):
        """Kinds of alarm are put in the order of their counts in the rows at hand."""
        plans.append(plan_features(records, settings))
        return plans[0]

    monkeypatch.setattr(training, "plan_features", first_plan)
    whole = compute_model(job, CUTOFF)
    alive, held = weakref.WeakSet(), []

    class Watched(past.States):
        def __init__(self, *arguments):
            held.append(len(alive))
            alive.add(self)
            super().__init__(*arguments)

    monkeypatch.setattr(past, "States", Watched)
    monkeypatch.setattr(stretches, "_MOST_STATES", 1500)
    assert compute_model(job, CUTOFF).plain.digest() == whole.plain.digest()
    assert set(plans[0]) == set(plans[1])
    assert len(held) > 3 and max(held) == 1  # the cut-off's own


@pytest.mark.parametrize("table", ["alarm_event", "grid_state"])
def test_a_table_emptied_between_stretches_gives_no_model(
    imported, server, grid_settings, monkeypatch, table
):
    job = Job(server.new_database(like=imported), grid_settings)

    def empty_then_plan(records, settings):
        query(job.database, f"TRUNCATE grid.{table}")
        return plan_features(records, settings)

    monkeypatch.setattr(training, "plan_features", empty_then_plan)
    monkeypatch.setattr(stretches, "_MOST_STATES", 1500)
    with pytest.raises(psycopg.errors.SerializationFailure, match=f"{table} lost rows"):
        compute_model(job, CUTOFF)
