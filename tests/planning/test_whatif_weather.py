"""A what-if's weather is the newest forecast of its days, whatever forecasts are stored."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gridjob.importing.files import ImportOptions
from gridjob.importing.given_files import read_given
from gridjob.importing.load import import_paths
from gridjob.importing.overlay import NOTES, rows_to_lay
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.store.inputs.overlay import laid_over
from gridjob.store.inputs.records import read_records

SETTINGS, TODAY = Settings(timezone="UTC"), datetime(2024, 7, 1, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NOW = TODAY + 10 * HOUR


def write(path, rows):
    pl.DataFrame(rows).write_csv(path, datetime_format="%FT%T%:z")
    return path


@pytest.mark.parametrize(
    ("step", "last_issue", "given", "wind"),
    [
        (DAY, 0, {"issued_at": TODAY}, 5),
        (DAY, 0, {"issued_at": NOW + 30 * DAY}, 5),
        (DAY, 1, {}, 5),
        (HOUR, 0, {"issued_at": NOW}, 5),
        (DAY, 20, {"issued_at": NOW}, np.nan),
    ],
    ids=["earlier today", "later", "as weather", "over hours", "after the feed stopped"],
)
def test_a_hot_day_is_seen(database, tmp_path, step, last_issue, given, wind):
    issues = [TODAY - back * DAY for back in range(last_issue, 90)]
    stored = [
        {"weather_area": area, "issued_at": day + 6 * HOUR, "valid_at": day + n * step}
        | {"heat": 20, "wind": 5}
        for area in "ab"
        for day in issues
        for n in range(1, 5 * DAY // step + 1)
    ]
    write(tmp_path / "feeders.csv", {"feeder_id": ["1", "2"], "weather_area": ["a", "b"]})
    write(tmp_path / "weather_forecasts.csv", stored)
    import_paths(database, SETTINGS, [tmp_path])

    name, clock = ("weather_forecasts", "valid_at") if given else ("weather", "observed_at")
    row = {"weather_area": "a", **given, clock: TODAY + 3 * DAY, "heat": 41}
    files = read_given(
        database, SETTINGS, [write(tmp_path / f"{name}.csv", [row])], ImportOptions()
    )
    with database.snapshot() as connection:
        laid, moved = rows_to_lay(connection, files, NOW, NOW, SETTINGS)
        overlay = laid_over({table: rows.drop(NOTES) for table, rows in laid.items()}, moved)
        records = read_records(connection, NOW, SETTINGS, overlay=overlay)
    weather = next(build_states(records, SETTINGS, [NOW], ())).weather
    assert weather.columns == ("heat", "wind")
    np.testing.assert_equal(weather.forecast[0, 2], [[41] * 3, [wind] * 3])
    assert np.sum(weather.forecast == 41) == 3
