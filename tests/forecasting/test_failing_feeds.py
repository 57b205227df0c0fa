"""Feeds that half fail are flagged, and move no forecast far."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from gridjob.forecasting.training import train
from gridjob.settings import Settings
from gridjob.simulation import Damage, simulate
from tests.outcomes import outcomes
from tests.records import records_at

SETTINGS = Settings(forecast={"horizons_days": [7, 30]})
LAST = date(2025, 8, 31)
NOW = datetime(2025, 9, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def grid():
    return simulate(200, date(2022, 9, 1), LAST, seed=1)


@pytest.fixture(scope="module")
def model(grid):
    return train(records_at(grid.tables(), NOW - timedelta(days=365), SETTINGS), SETTINGS)


def damaged(grid, text):
    return grid.damaged(Damage.parse(text, LAST)).tables()


def forecast(model, tables):
    rows = model.forecast(records_at(tables, NOW, SETTINGS), SETTINGS).filter(horizon_days=30)
    return rows.join(tables["feeder"].select("feeder_id", "district"), on="feeder_id")


def total(rows, **chosen):
    return rows.filter(True, **chosen)["expected_faults"].sum()


def flagged(rows, flag):
    return rows["flags"].list.contains(flag)


@pytest.fixture(scope="module")
def usual(grid, model):
    rows = forecast(model, grid.tables())
    assert not rows["flags"].explode().str.starts_with("stale").any()
    return rows


@pytest.mark.parametrize(
    "text",
    [
        *("faults_trickle:180", "only_planned:180", "ids_change:180"),
        *("faults_stop:27", "causes_empty:120"),
    ],
)
def test_the_level_holds_when_the_fault_feed_half_fails(grid, model, usual, text):
    rows = forecast(model, damaged(grid, text))
    assert flagged(rows, "stale_faults").all()
    assert total(rows) == pytest.approx(total(usual), rel=0.25)


def test_strays_from_earlier_years_do_not_make_silence_look_usual(grid, model, usual):
    tables = damaged(grid, "faults_stop:180")
    years = pl.duration(days=200 * pl.int_range(1, 13))
    strays = tables["fault"].head(12).with_columns(pl.col("occurred_at", "recorded_at") - years)
    tables["fault"] = pl.concat([strays, tables["fault"]])
    rows = forecast(model, tables)
    assert flagged(rows, "stale_faults").all()
    assert total(rows) == pytest.approx(total(usual), rel=0.25)


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("faults_stop:365", "stale_faults"),
        ("alarms_stop:90", "stale_alarms"),
        ("alarms_multiply:21", "stale_alarms"),
    ],
)
def test_a_district_whose_feed_fails_keeps_its_risk(grid, model, usual, text, flag):
    for district in usual["district"].unique().sort():
        rows = forecast(model, damaged(grid, f"{text}:{district}"))
        assert flagged(rows, flag).to_list() == (rows["district"] == district).to_list()
        # Among very few feeders, one lost train of alarms can be more than a quarter.
        if (rows["district"] == district).sum() > 20:
            own = total(rows, district=district)
            assert own == pytest.approx(total(usual, district=district), rel=0.25)
        assert total(rows) == pytest.approx(total(usual), rel=0.25)


def test_readings_with_no_values_do_not_count(grid, model, usual):
    rows = forecast(model, damaged(grid, "readings_empty:10"))
    assert flagged(rows, "stale_grid_states").all()
    assert total(rows) == pytest.approx(total(usual), rel=0.25)


def test_a_silent_district_gives_no_labels_and_teaches_nothing(grid, usual):
    district = usual["district"].mode().sort()[0]
    tables = damaged(grid, f"faults_stop:365:{district}")
    records = records_at(tables, NOW, SETTINGS)
    windows = usual.select("feeder_id", "district", "horizon_days", as_of=NOW - timedelta(days=90))
    labels = outcomes(windows, records, SETTINGS)["faulted"]
    assert labels.is_null().to_list() == (windows["district"] == district).to_list()
    own = total(forecast(train(records, SETTINGS), tables), district=district)
    assert own == pytest.approx(total(usual, district=district), rel=0.25)
