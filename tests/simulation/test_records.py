from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from gridjob import inputs
from gridjob.cli.simulate import simulate as simulate_command
from gridjob.errors import InputError
from gridjob.settings import load_settings
from gridjob.simulation import PRESETS, Mechanisms, readings, simulate, write_folder

FIRST, LAST = date(2022, 1, 1), date(2023, 12, 31)


@pytest.fixture(scope="module")
def grid():
    return simulate(900, FIRST, LAST)


def counted(grid):
    return grid.faults.filter(pl.col("cause") != "planned")


def test_tables_keep_the_contract(grid):
    tables = grid.tables()
    for table in inputs.TABLES:
        frame = tables[table.name]
        assert set(table.columns) - {"recorded_at", "event_id"} <= set(frame.columns)
        assert not frame.select(table.identity).is_duplicated().any()
        if table.owner == "feeder_id" and table.clock:
            rows, at = frame.join(grid.feeders, on="feeder_id"), pl.col(table.clock)
            outside = (at < pl.col("in_service_from")) | (at >= pl.col("in_service_to"))
            assert rows.height == frame.height
            assert rows.filter(outside | ~at.dt.date().is_between(FIRST, LAST)).is_empty()
    assert "007" in grid.feeders["feeder_id"]
    assert grid.feeders["in_service_from"].count() > 0 < grid.feeders["in_service_to"].count()
    assert (grid.faults["recorded_at"] >= grid.faults["occurred_at"]).all()
    assert set(grid.faults["cause"]) == {"trees", "animals", "equipment", "weather", "planned"}


def test_rates_are_realistic_and_storms_stand_out(grid):
    assert counted(grid).height / 900 / 2 == pytest.approx(1, abs=0.15)
    assert grid.alarms.height / 900 / 2 == pytest.approx(83, abs=10)
    worst_day = counted(grid)["occurred_at"].dt.date().mode()[0]
    assert worst_day in grid.major_event_days


def test_presets_are_what_they_say():
    seasonal, quiet, frequent = (
        counted(simulate(300, FIRST, LAST, 0, PRESETS[name]))
        for name in ("seasonal", "mostly_quiet", "frequent")
    )
    assert seasonal["occurred_at"].dt.month().is_in([12, 1, 2]).mean() < 0.02
    assert quiet["feeder_id"].n_unique() < 75
    assert frequent["feeder_id"].value_counts()["count"].max() > 2 * 104


def test_the_seed_alone_decides_the_grid(monkeypatch):
    def tables(seed):
        mechanisms = replace(Mechanisms.random(seed), patrols_per_year=2, tests_per_year=1)
        return simulate(40, FIRST, date(2022, 6, 30), seed, mechanisms).tables()

    first, other = tables(1), tables(2)
    monkeypatch.setattr(readings, "_CHUNK_ROWS", 500)
    again = tables(1)
    assert all(first[name].equals(again[name]) for name in first)
    assert not any(first[name].equals(other[name]) for name in first if len(first[name]))


def test_frequent_readings_and_an_alarm_storm_leave_the_faults_alone():
    plain = simulate(10, FIRST, date(2022, 3, 1))
    busy = simulate(
        10, FIRST, date(2022, 3, 1), reading_every=timedelta(minutes=15), alarm_storm=50_000
    )
    steps = busy.tables()["grid_state"].select(pl.col("observed_at").diff().over("feeder_id"))
    assert set(steps["observed_at"].drop_nulls()) == {timedelta(minutes=15)}
    assert busy.alarms["feeder_id"].value_counts()["count"].max() >= 50_000
    assert busy.faults.equals(plain.faults)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feeders": 0}, "at least 1 feeder"),
        ({"feeders": 10**7}, "limit"),
        ({"last_day": date(2021, 1, 1)}, "after the first"),
        ({"reading_every": timedelta(minutes=7)}, "divide a day"),
        ({"alarm_storm": 10**10}, "alarm storm"),
    ],
)
def test_impossible_grids_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"feeders": 5, "first_day": FIRST, "last_day": LAST} | change)


def test_the_smallest_grid_can_be_written(tmp_path):
    rows = write_folder(simulate(1, FIRST, date(2022, 1, 2)), tmp_path, truth=True)
    assert rows["feeders.csv"] == 1
    assert (
        tmp_path / "maintenance.csv"
    ).read_text() == "feeder_id,performed_at,kind,renewed_share\n"


def test_the_command_writes_a_folder_once(tmp_path):
    app = typer.Typer()
    app.command()(simulate_command)
    options = "--feeders 20 --from 2022-01-01 --to 2022-12-31 --truth --horizon 30 --horizon 7"
    arguments = [str(tmp_path), *options.split()]
    assert CliRunner().invoke(app, arguments).exit_code == 0

    grid = simulate(20, FIRST, date(2022, 12, 31), forecast_days=7)
    settings = load_settings(tmp_path / "gridjob.toml")
    assert settings.simulated
    assert settings.forecast.horizons_days == (7, 30)
    assert pl.read_csv(tmp_path / "faults.csv", schema=grid.faults.schema).equals(grid.faults)
    truth = pl.read_csv(tmp_path / "truth.csv", schema_overrides={"feeder_id": pl.String})
    monday = truth.filter(as_of="2022-03-07T00:00:00Z").drop("as_of")
    assert monday.equals(grid.truth(date(2022, 3, 7), 7))

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "already holds" in str(CliRunner().invoke(app, [*arguments, "--seed", "1"]).exception)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
