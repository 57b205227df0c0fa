"""Daily weather and its forecasts, from files to states."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gridjob.importing.checking.check import check_inputs
from gridjob.importing.load import import_paths
from gridjob.importing.onboarding.vocabulary import guess_columns, guess_table
from gridjob.inputs import WEATHER, WEATHER_FORECAST
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.daily_weather import weather_history
from gridjob.states.rewind import rewound
from gridjob.steps.train import input_digests
from gridjob.store.inputs.records import read_records
from tests.records import records_at

SETTINGS = Settings(timezone="Europe/Rome")
HOUR = timedelta(hours=1)


def at(day, hour=0):
    """Clocks go forward on day 30."""
    local = datetime(2024, 3, 1, tzinfo=SETTINGS.zone) + timedelta(days=day, hours=hour)
    return local.astimezone(UTC)


def hours(start, end):
    return [start + n * HOUR for n in range(1, (end - start) // HOUR + 1)]


def gust(end, issue=0):
    """Tells the day, the hour and the issue apart."""
    local = (end - HOUR).astimezone(SETTINGS.zone)
    return 100.0 * (local.date() - at(0, 12).date()).days + local.hour + issue / 4


def forecasts(area, issues, reach=4):
    rows = [
        (area, at(day, hour), end, gust(end, day + hour // 12))
        for day in issues
        for hour in (6, 18)
        for end in hours(at(day, hour), at(day + reach, 6))
    ]
    return pl.DataFrame(rows, ["weather_area", "issued_at", "valid_at", "gust"], orient="row")


ENDS = hours(at(0), at(40))
TABLES = {
    "feeder": pl.DataFrame({"feeder_id": [*"123"], "weather_area": ["coast", "hills", None]}),
    "fault": pl.DataFrame({"feeder_id": ["1"], "occurred_at": [at(1)]}),
    "weather": pl.DataFrame(
        {"weather_area": "coast", "observed_at": ENDS, "gust": map(gust, ENDS)}
    ),
    "weather_forecast": pl.concat([forecasts("coast", range(36)), forecasts("hills", range(20))]),
}


def state_at(as_of, **changed):
    records = records_at(TABLES | changed, as_of, SETTINGS)
    return next(build_states(records, SETTINGS, [as_of], ()))


def assert_same(weather, other):
    for part in ("observed", "forecast", "lead", "stale", "area"):
        np.testing.assert_array_equal(getattr(weather, part), getattr(other, part))


@pytest.fixture(scope="module")
def loaded(server, migrated, tmp_path_factory):
    folder, database = tmp_path_factory.mktemp("weather"), server.new_database(like=migrated)
    for name, rows in TABLES.items():
        rows.write_csv(folder / f"{name}{'' if name == 'weather' else 's'}.csv")
    import_paths(database, SETTINGS, [folder])
    return database


def test_a_state_has_the_newest_forecast_of_each_whole_day():
    weather = state_at(at(10)).weather
    assert weather.areas == ("coast", "hills") and weather.area.tolist() == [0, 1, -1]
    expected = [[100 * day + 2.5 + hour for hour in (11.5, 23, 0)] for day in (10, 11, 12)]
    np.testing.assert_array_equal(weather.forecast[0, :3, 0], expected)
    np.testing.assert_array_equal(weather.lead[0], [1, 2, 3, *[np.nan] * 5])
    assert np.isnan(weather.forecast[:, 3:]).all()  # six hours of day 13 are forecast
    # The row that ends at the slot is not yet known.
    np.testing.assert_array_equal(weather.observed[0, -2:, 0], [[811.5, 823, 800], [911, 922, 900]])
    assert np.isnan(weather.observed[1]).all()


@pytest.mark.parametrize("hour", [24, 19, 25, 31])
def test_a_daily_row_belongs_to_the_day_that_it_mostly_covers(hour):
    ends = [at(day, hour) for day in range(12)]
    rows = pl.DataFrame({"weather_area": "coast", "observed_at": ends, "gust": np.arange(12.0)})
    assert state_at(at(10), weather=rows).weather.observed[0, -2, 0].tolist() == [8, 8, 8]


def test_what_is_issued_observed_or_recorded_after_a_slot_leaves_it_unchanged():
    as_of, told, seen = at(10), TABLES["weather_forecast"], TABLES["weather"]
    late = told.with_columns(pl.col("issued_at") + HOUR, gust=999.0, recorded_at=at(11))
    told = told.with_columns(gust=pl.when(pl.col("issued_at") < as_of).then("gust").otherwise(999))
    seen = seen.with_columns(gust=pl.when(pl.col("observed_at") < as_of).then("gust").otherwise(9))
    on_the_dot = forecasts("coast", [9]).with_columns(issued_at=as_of, gust=999.0)
    told = pl.concat([told, late, on_the_dot], how="diagonal")
    records = records_at(TABLES | {"weather_forecast": told, "weather": seen}, at(30), SETTINGS)
    state = next(build_states(records, SETTINGS, [as_of], ()))
    assert_same(state.weather, state_at(as_of).weather)


def test_forecasts_that_stop_are_stale_where_they_stop():
    def stale(day):
        return state_at(at(day)).stale["weather_forecast"].tolist()

    assert stale(22) == [False] * 3 and stale(23) == [False, True, False]
    assert stale(39) == stale(400) == [True] * 3
    far = state_at(at(23), weather_forecast=forecasts("coast", [19], reach=10))
    assert far.weather.stale.all() and np.isnan(far.weather.forecast).all()


def test_one_forecast_is_enough_and_none_is_no_failure():
    state = state_at(at(10), weather_forecast=forecasts("coast", [9]))
    np.testing.assert_array_equal(state.weather.forecast[0], state_at(at(10)).weather.forecast[0])
    before = state_at(at(9), weather_forecast=forecasts("coast", [9]))
    assert np.isnan(before.weather.forecast).all()
    assert not (state.stale["weather_forecast"] | before.stale["weather_forecast"]).any()


def test_the_database_gives_the_same_days_for_one_slot_or_many(loaded):
    times = [at(10), at(23), at(29), at(29, 12), at(32), at(39)]
    with loaded.snapshot() as connection:
        records = read_records(connection, times[-1], SETTINGS, times=times)
        for state in build_states(records, SETTINGS, times, ()):
            assert_same(state.weather, state_at(state.as_of).weather)
            alone = read_records(connection, state.as_of, SETTINGS)
            assert_same(
                state.weather, next(build_states(alone, SETTINGS, [state.as_of], ())).weather
            )
            assert input_digests(rewound(records, state.as_of, SETTINGS)) == input_digests(alone)
    history = weather_history(records, SETTINGS)
    assert history.observed[0, 30, 0].tolist() == pytest.approx([3000 + 274 / 23, 3023, 3000])
    assert history.forecast[0, 30, 1:4, 0, 2].tolist() == [3007.5, 3007.25, 3007]


def test_check_knows_forecasts(loaded):
    checked = check_inputs(loaded, SETTINGS, at(36))
    found = {f.code: f.message for f in checked.findings if f.input == "weather_forecast"}
    assert found.keys() == {"silent", "hindsight"} and "hills" in found["silent"]


@pytest.mark.parametrize("name", ["weather_forecasts", "Weather Forecast 2024", "meteo", "fcst"])
def test_init_does_not_take_forecasts_for_observations(name):
    shapes = {"Zone": "text", "Valid Time": "moment", "Model Run": "moment", "Gust": "number"}
    assert guess_table(name, shapes) is WEATHER_FORECAST
    columns = guess_columns(WEATHER_FORECAST, shapes)
    assert (columns["issued_at"], columns["valid_at"]) == (("Model Run",), ("Valid Time",))
    assert guess_table("meteo", {"Zone": "text", "Time": "moment"}) is WEATHER


def test_each_issue_has_both_passes_through_the_repeated_hour(database, tmp_path):
    lines = [
        f"coast,2024-10-{issue} 18:00,2024-10-27 0{hour}:00,{place}"
        for issue in (26, 25)
        for place, hour in enumerate((1, 2, 2, 3))
    ]
    path = tmp_path / "weather_forecasts.csv"
    path.write_text("\n".join(["weather_area,issued_at,valid_at,gust", *lines]))
    import_paths(database, SETTINGS, [path])
    query = (
        "SELECT DISTINCT extract(hour FROM valid_at), gust FROM grid.weather_forecast ORDER BY 2"
    )
    with database.snapshot() as connection:
        assert [tuple(row) for row in connection.execute(query)] == [
            (23, 0),
            (0, 1),
            (1, 2),
            (2, 3),
        ]
