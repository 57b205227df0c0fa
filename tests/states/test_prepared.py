"""Records that are prepared once answer as if each question had records of its own."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gridjob.inputs import ALARM
from gridjob.states.after_work import EFFECTS
from gridjob.states.build import States
from gridjob.states.clock import ticks
from gridjob.states.coverage import Gap
from gridjob.states.faults import merged_faults
from gridjob.states.rewind import rewound_with
from gridjob.states.visits import last_visits
from tests.records import day, records_at
from tests.states.small_grid import N_DAYS, SETTINGS, assert_same_state, draw, features_of, state_at

# A local midnight, before the last two feeders enter service.
THEN = day(380 - 1 / 24)


@pytest.fixture(scope="module")
def tables():
    tables = draw(1)
    jobs = tables["maintenance"]
    shares = pl.Series([0.5, None, None] * (len(jobs) // 3))
    inspections = jobs.select(
        "feeder_id",
        inspected_at=pl.col("performed_at").dt.offset_by("3d"),
        outcome=pl.Series(["clear", "defect", "repaired"] * (len(jobs) // 3)),
    )
    # So that the feeders that come later are not also the last by id.
    feeders = tables["feeder"].with_columns(pl.col("in_service_from").shuffle(seed=3))
    more = {"maintenance": jobs.with_columns(renewed_share=shares), "inspection": inspections}
    return tables | more | {"feeder": feeders}


@pytest.fixture(scope="module")
def states(tables):
    records = records_at(tables, day(N_DAYS), SETTINGS)
    return States(records, SETTINGS, features_of(tables), day(300))


def test_another_models_features_give_that_models_state(tables, states):
    others = tuple(f._replace(levels=f.levels[::-1], lag=0) for f in states.features[::2])
    state = states.at(THEN)
    assert_same_state(state.with_features(others), state_at(tables, THEN, others))
    assert_same_state(states.at(THEN), state_at(tables, THEN, states.features))


def test_an_earlier_time_than_was_prepared_is_refused(states):
    with pytest.raises(ValueError, match="do not reach back"):
        states.at(day(299))


def test_a_states_faults_and_visits_are_those_known_then(tables, states):
    state, records = states.at(THEN), records_at(tables, THEN, SETTINGS)
    is_serving = pl.col("feeder_id").is_in(state.feeder_ids.implode())
    assert state.last_visits().equals(last_visits(records, SETTINGS).filter(is_serving))
    faults, expected = state.faults(), merged_faults(records, SETTINGS).filter(is_serving)
    assert state.feeder_ids[faults.feeder].equals(expected["feeder_id"])
    assert [faults.causes[place] for place in faults.cause] == expected["cause"].to_list()
    np.testing.assert_array_equal(faults.customer_minutes, expected["customer_minutes"])


@pytest.mark.parametrize("effect", EFFECTS)
def test_work_on_some_rows_and_of_one_kind_is_part_of_the_whole(states, effect):
    work, before = states.at(THEN).after_work, ticks(THEN)
    whole = work.done((effect,), before)
    rows = whole.rows[::2]
    part = work.alone(effect, work.done(EFFECTS, before, rows))
    assert not np.allclose(part.values, work.values[rows], equal_nan=True)
    for own, expected in zip(part, whole, strict=True):
        np.testing.assert_allclose(own, expected[::2], rtol=1e-6, atol=1e-7)


def test_an_areas_gap_hides_the_same_feeders_when_later_ones_were_read(states):
    state = states.at(THEN)
    areas = pl.Series(["east", "west"] * (len(state.coverage[ALARM.name].areas) // 2))
    gaps = (Gap(day(0), THEN, "silent", "west"),)
    own = replace(state.coverage[ALARM.name], gaps=gaps, areas=areas)
    _, placed = rewound_with(states.records, replace(state, coverage={ALARM.name: own}), SETTINGS)
    assert (placed.places != state.places).any()
    at = np.full(len(state.places), ticks(day(1)))
    hidden = placed.coverage[ALARM.name].hides(placed.places, at)
    np.testing.assert_array_equal(hidden, state.places % 2 == 1)
