"""What the database sums up gives the states that the single rows would."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from psycopg import sql

from gridjob.states.build import build_states
from gridjob.states.daily_weather import weather_history
from gridjob.states.rewind import rewound, rewound_with
from gridjob.store.frames import write_frame
from gridjob.store.inputs import records as store
from tests.conftest import query
from tests.records import day
from tests.states.small_grid import SETTINGS, assert_same_state, draw, features_of, state_at

TABLES = draw(7)
# Around a clock change, and with hours in between.
TIMES = [day(n) for n in (0, 60, 296.5, 297, 298 - 2 / 24, 299 - 1 / 24, 299.25, 305, 391, 412)]


@pytest.fixture(scope="module")
def stored(server, migrated):
    database = server.new_database(like=migrated)
    with database.transaction() as connection:
        connection.execute(
            """
            ALTER TABLE grid.feeder ADD insulation text; ALTER TABLE grid.weather ADD gust numeric;
            ALTER TABLE grid.grid_state ADD load float8, ADD mode text
            """
        )
        for name, rows in TABLES.items():
            write_frame(connection, sql.Identifier("grid", name), rows)
    return database


def read(database, as_of, **more):
    with database.snapshot() as connection:
        return store.read_records(connection, as_of, SETTINGS, **more)


@pytest.mark.parametrize("first", [0, 1])
def test_slots_read_together_equal_slots_read_alone(stored, first):
    features, times = features_of(TABLES), TIMES[first:]
    alone = {as_of: read(stored, as_of) for as_of in times[first::2]}
    together = read(stored, day(415), times=times)
    for unplaced in build_states(together, SETTINGS, list(alone), features):
        records, state = rewound_with(together, unplaced, SETTINGS)
        live = alone[state.as_of]
        (live_state,) = build_states(live, SETTINGS, [state.as_of], features)
        assert_same_state(state, live_state)
        assert state.places.tolist() == live_state.places.tolist()
        assert_same_state(state, state_at(TABLES, state.as_of, features))
        for part in "tables", "activity", "totals":
            assert getattr(records, part).keys() == getattr(live, part).keys()
            for name, frame in getattr(live, part).items():
                found = getattr(records, part)[name]
                assert_frame_equal(found, frame, check_row_order=False, check_exact=True)


@pytest.mark.parametrize("chosen", [TIMES[:4], TIMES[1::3], TIMES[2:7:2], TIMES[5:]])
def test_a_wider_read_gives_the_records_of_several_times(stored, chosen):
    wider = read(stored, day(415), times=TIMES)
    found = rewound(wider, chosen[-1], SETTINGS, chosen)
    alone = read(stored, chosen[-1], times=chosen)
    for part in "tables", "activity", "totals":
        for name, frame in getattr(alone, part).items():
            own, in_order = getattr(found, part)[name], part != "activity"
            assert_frame_equal(own, frame, check_row_order=in_order, check_exact=True)
    one, other = (weather_history(records, SETTINGS) for records in (found, alone))
    assert one.first_day == other.first_day
    np.testing.assert_array_equal(one.observed, other.observed)


def test_fingerprints_taken_together_equal_those_taken_alone(stored):
    with stored.snapshot() as connection:
        together = store.fingerprints(connection, TIMES, SETTINGS)
        for as_of in TIMES:
            assert store.fingerprints(connection, [as_of], SETTINGS) == {as_of: together[as_of]}
    assert len(set(together.values())) > len(TIMES) / 2


def test_summed_up_records_refuse_other_moments(stored):
    with pytest.raises(ValueError, match="were not read for"):
        next(build_states(read(stored, day(300)), SETTINGS, [day(299)], ()))


def test_frequent_readings_leave_the_database_as_two_rows(database):
    query(
        database,
        """
        ALTER TABLE grid.grid_state ADD load float8, ADD uuid uuid DEFAULT gen_random_uuid();
        INSERT INTO grid.feeder (feeder_id) VALUES ('1');
        INSERT INTO grid.grid_state (feeder_id, observed_at, load)
        SELECT '1', timestamptz '2020-02-10' - n * interval '15min', n
        FROM generate_series(1, 5000) AS n
        UNION ALL SELECT '1', '2020-02-09', unnest('{NaN,-Infinity,1e300,1e-300}'::float8[])
        """,
    )
    records = read(database, day(40))
    groups = records.totals["grid_state"].with_columns(records.tables["grid_state"]["load"])
    assert groups.sort("load").select("load", "n load", "sum load").rows() == [
        (672, 673, sum(range(673))),
        (2688, 2016, sum(range(673, 2689))),
    ]
    assert records.activity["grid_state"].select(pl.len()).item() == 53
