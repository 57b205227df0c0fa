"""Weather that is dated by its day alone, which may be that day or the midnight that begins it."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from gridjob.errors import InputError
from gridjob.importing.checking.check import check_inputs
from gridjob.importing.files import ImportOptions
from gridjob.importing.formats import delimited
from gridjob.importing.onboarding.from_files import propose_files
from gridjob.settings import Settings
from gridjob.store.inputs.catalogue import midnight

DAYS = pl.DataFrame({"weather_area": "N", "observed_at": [date(2024, 5, 3)], "rain": [2.5]})
END_OF_MAY_3_IN_ROME = datetime(2024, 5, 3, 22, tzinfo=UTC)


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_nothing_is_read_until_the_user_has_said(tmp_path, read, ending):
    path = tmp_path / f"weather.{ending}"
    getattr(DAYS, f"write_{'excel' if ending == 'xlsx' else ending}")(path)
    with pytest.raises(InputError, match='Give --date-alone "whole day"'):
        read(path)
    assert [q.name for q in propose_files([path], ImportOptions(), "UTC").questions] == [
        "date_alone"
    ]
    assert read(path, date_alone="whole day")[0]["observed_at"] == END_OF_MAY_3_IN_ROME


def test_a_midnight_that_is_written_out_needs_no_answer(write, read):
    path = write("weather.csv", "weather_area,observed_at,rain\nN,2024-05-04 00:00,2")
    assert read(path)[0]["observed_at"] == END_OF_MAY_3_IN_ROME


@pytest.mark.parametrize("answer", [None, "whole day"])
def test_a_midnight_among_hours_stays_one_even_in_a_batch_of_its_own(
    write, read, monkeypatch, answer
):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    path = write(
        "weather.csv", "weather_area,observed_at,rain\nN,2024-05-03 23:00,1\nN,2024-05-04,2"
    )
    assert read(path, date_alone=answer)[1]["observed_at"] == END_OF_MAY_3_IN_ROME


def test_a_forecast_waits_for_the_answer_and_warns_of_its_issue(write, load):
    path = write(
        "weather_forecasts.csv", "weather_area,issued_at,valid_at,gust\nN,2024-05-01,2024-05-03,7"
    )
    assert "column valid_at: '2024-05-03' has no time of day" in load.refused(path)
    (warning,) = load(path, date_alone="whole day").warnings
    assert "column issued_at" in warning
    assert load.rows("SELECT valid_at FROM grid.weather_forecast") == [(END_OF_MAY_3_IN_ROME,)]


@pytest.mark.parametrize(("column", "levels"), [("day", ["problem"]), (midnight("day", 1), [])])
def test_check_fails_a_source_of_dates(database, column, levels):
    days = "(SELECT date '2024-05-03') AS days (day)"
    query = f"SELECT 'N' AS weather_area, {column} AS observed_at FROM {days}"
    settings = Settings(sources={"weather": {"query": query}})
    found = check_inputs(database, settings, datetime(2024, 6, 1, tzinfo=UTC)).findings
    assert [finding.level for finding in found if finding.code == "dates_alone"] == levels
