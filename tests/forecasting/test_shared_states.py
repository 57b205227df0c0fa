"""Trainings that share their past states give the models that each gives alone."""

from collections import Counter

import polars as pl
import pytest

from gridjob.forecasting.training import train
from gridjob.settings import Settings
from gridjob.states import past
from gridjob.states.build import States
from gridjob.states.lookback import training_times
from gridjob.store.models import PlainModel
from tests.records import day, records_at
from tests.states.small_grid import N_DAYS, draw, features_of

SETTINGS = Settings(
    timezone="Europe/Rome", schedule={"score_every": "week"}, forecast={"horizons_days": [7, 30]}
)
# Local midnights. The second plans its features in another order, and the third plans others.
CUTOFFS = [day(number - 1 / 24) for number in (385, 392, N_DAYS)]


@pytest.fixture(scope="module")
def tables():
    tables = draw(1, n_feeders=40)
    inspections = tables["maintenance"].select(
        "feeder_id",
        inspected_at=pl.col("performed_at").dt.offset_by("3d"),
        recorded_at=pl.col("performed_at").dt.offset_by("60d"),
        outcome=pl.Series(["clear", "defect", "repaired"] * 40),
    )
    # Feeders that come later are not the last by id, and one brings a new level of a feature.
    feeders = tables["feeder"].with_columns(pl.col("in_service_from").shuffle(seed=3))
    is_newest = pl.col("in_service_from") == day(410)
    insulation = pl.when(is_newest).then(pl.lit("EPR")).otherwise("insulation")
    feeders = feeders.with_columns(insulation=insulation)
    return tables | {"inspection": inspections, "feeder": feeders}


@pytest.fixture
def built(monkeypatch):
    """How often each time's state was built."""
    counts, real = Counter(), States.at

    def counted(states, as_of):
        counts[as_of] += 1
        return real(states, as_of)

    monkeypatch.setattr(States, "at", counted)
    return counts


def test_a_model_trained_in_company_is_stored_as_one_trained_alone(tables, built):
    shared = past.SharedStates(records_at(tables, CUTOFFS[-1], SETTINGS), SETTINGS, CUTOFFS)
    own = [records_at(tables, cutoff, SETTINGS) for cutoff in CUTOFFS]
    together = [train(records, SETTINGS, shared.at) for records in own]
    assert 1 < max(built.values()) < len(CUTOFFS)  # again only for other features
    for records, model in zip(own, together, strict=True):
        alone = train(records, SETTINGS)
        assert alone.models and alone.hazard
        assert PlainModel(*model.to_plain()).digest() == PlainModel(*alone.to_plain()).digest()


@pytest.mark.parametrize(("n_cutoffs", "n_kept"), [(1, 0), (2, 2)])
def test_only_states_that_another_training_needs_are_kept_as_far_as_there_is_room(
    tables, built, monkeypatch, n_cutoffs, n_kept
):
    monkeypatch.setattr(past, "_MOST_KEPT", 2 * len(tables["feeder"]))
    records, features = records_at(tables, CUTOFFS[-1], SETTINGS), features_of(tables)
    shared = past.SharedStates(records, SETTINGS, CUTOFFS[:n_cutoffs])
    for time in training_times(CUTOFFS[0], SETTINGS)[-6:] * 2:
        shared.at(time, features)
    assert list(built.values()).count(1) == n_kept
