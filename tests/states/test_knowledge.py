"""A state is a function of the rows known at its time, and of nothing else."""

from datetime import date, timedelta

import polars as pl
import pytest

from gridjob.inputs import FEEDS
from gridjob.slots import day_start
from gridjob.states.build import build_states
from tests.records import day, records_at
from tests.states.small_grid import N_DAYS, SETTINGS, assert_same_state, draw, features_of, state_at

MIDNIGHTS = [
    day_start(date(2020, 1, 1) + timedelta(days=days), SETTINGS.zone)
    for days in (0, 3, 60, 89, 201, 299, 391, 412)
]


@pytest.mark.parametrize("seed", range(4))
def test_a_past_state_from_later_records_is_the_state_of_that_time(seed):
    tables = draw(seed)
    features = features_of(tables)
    later = records_at(tables, day(N_DAYS), SETTINGS)
    for state in build_states(later, SETTINGS, MIDNIGHTS[::-1], features):
        assert_same_state(state, state_at(tables, state.as_of, features))


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_could_not_be_known_change_nothing(seed):
    tables, others, as_of = draw(seed), draw(seed + 100), MIDNIGHTS[4 + seed]
    late = (pl.col("recorded_at") > as_of + timedelta(hours=2)).fill_null(False)
    altered = dict(tables)
    for feed in FEEDS:
        unknown = (pl.col(feed.clock) >= as_of) | late
        parts = tables[feed.name].filter(~unknown), others[feed.name].filter(unknown)
        altered[feed.name] = pl.concat(parts).sample(fraction=1, shuffle=True, seed=0)
    altered["feeder"] = tables["feeder"].filter(
        (pl.col("in_service_from") <= as_of).fill_null(True)
    )
    altered["succession"] = tables["succession"].filter(pl.col("changed_at") <= as_of, ~late)

    features = features_of(tables)
    state, other = (
        next(build_states(records_at(rows, day(N_DAYS), SETTINGS), SETTINGS, [as_of], features))
        for rows in (tables, altered)
    )
    assert_same_state(state, other)


def test_records_refuse_a_later_state():
    records = records_at(draw(0), day(100), SETTINGS)
    with pytest.raises(ValueError, match="were not read for"):
        next(build_states(records, SETTINGS, [day(101)], ()))
