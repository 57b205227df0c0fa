import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance
from typer.testing import CliRunner

from gridjob.cli.main import app
from gridjob.errors import InputError
from gridjob.evaluation.days import observed_days
from gridjob.forecasting.prediction import Daily
from gridjob.planning.outlook import day_outlook
from gridjob.planning.ranges import AreaRanges
from gridjob.reports.page import write_report
from gridjob.settings import Settings
from tests.conftest import query
from tests.planning.grid import NOW, fault, known
from tests.records import day, records_at

FEEDERS = [{"feeder_id": "a", "district": "East"}, {"feeder_id": "b", "district": None}]
FAULTS = [fault("ab"[n % 2], n + 0.5) for n in range(NOW)]
CALM = "UPDATE gridjob_store.day_outlook SET usual = expected"
GALE = f"{CALM}; UPDATE gridjob_store.day_outlook SET expected[3] = 40 WHERE area_kind = 'grid'"


def test_the_days_add_up_to_the_week_and_the_districts_to_the_grid(backfilled):
    weeks = query(
        backfilled,
        """SELECT sum(d.expected_faults) AS days, min(w.expected_faults) AS week, count(*) AS n
           FROM gridjob.daily_outlook d JOIN (
               SELECT as_of, horizon_days, district, expected_faults FROM gridjob.district_risk
               UNION ALL SELECT as_of, horizon_days, NULL, expected_faults FROM gridjob.grid_risk
           ) w ON w.as_of = d.as_of AND w.district IS NOT DISTINCT FROM d.district
           WHERE horizon_days = 7 GROUP BY d.as_of, d.district""",
    )
    assert len(weeks) > 14 and {row.n for row in weeks} == {7}
    np.testing.assert_allclose([r.days for r in weeks], [r.week for r in weeks], rtol=1e-5)


def test_the_outlook_is_judged_on_the_faults_of_its_local_day(backfilled, grid_settings):
    rows = query(
        backfilled,
        """SELECT o.*, (SELECT count(*) FROM gridjob.counted_fault JOIN gridjob.feeder f
                        USING (feeder_id) WHERE (occurred_at AT TIME ZONE %s)::date = o.day
                        AND coalesce(f.district = o.district, true)) AS came
           FROM gridjob.outlook_outcome o""",
        [grid_settings.timezone],
    )
    assert {row.day for row in rows} == {date(2024, 7, 1) + timedelta(n) for n in range(91)}
    assert all(row.observed_faults == row.came for row in rows)
    report = query(backfilled, "SELECT * FROM gridjob.outlook_calibration")
    assert len(report) == 14 and sum(row.observed_faults for row in report) > 0
    for line in report:
        own = [r for r in rows if r.days_ahead == line.days_ahead]
        own = [r for r in own if (r.district is None) == (line.scope == "grid")]
        came = [r.came for r in own]
        assert [line.deviance, line.usual_deviance, line.share_in_range] == pytest.approx(
            [
                mean_poisson_deviance(came, [r.expected_faults for r in own]),
                mean_poisson_deviance(came, [r.usual_faults for r in own]),
                np.mean([r.faults_low <= r.came <= r.faults_high for r in own]),
            ]
        )


def test_unknown_and_unsettled_days_are_not_judged():
    gap = {"feed": "fault", "first_day": day(NOW - 8).date(), "last_day": day(NOW - 6).date()}
    settings = Settings.model_validate({"gaps": [gap], "evaluation": {"settle_for": "36h"}})
    records = known(FEEDERS, FAULTS, settings)[0]
    days = observed_days(records, day(NOW - 10), settings).filter(area_kind="grid")
    assert days["day"].to_list() == [day(NOW - n).date() for n in (10, 9, 5, 4, 3)]
    assert observed_days(records, day(NOW), settings).is_empty()


def test_a_day_of_25_hours_holds_all_its_faults():
    settings, start = Settings(timezone="Europe/Rome"), datetime(2024, 10, 20, 0, 30, tzinfo=UTC)
    times = [start + timedelta(hours=n) for n in range(240)]
    ids = [str(n) for n in range(240)]
    tables = {"feeder": {"feeder_id": ids}, "fault": {"feeder_id": ids, "occurred_at": times}}
    days = observed_days(records_at(tables, times[-1], settings), times[144], settings)
    assert days.filter(area_kind="grid")["faults"].to_list() == [24, 25, 24, 24]


def test_feeders_without_a_district_have_their_own_row():
    _, state, past = known(FEEDERS, FAULTS)
    expected = np.arange(1.0, 15).reshape(7, 2)
    daily = Daily(expected, expected / 2, expected < 2, np.zeros(7))
    ranges = AreaRanges(past, np.ones((2, 1)))
    rows = day_outlook(
        past, ranges, np.zeros(2), daily, {1: np.array([2.0, 4.0])}, state, Settings()
    )
    first = rows.select("area_kind", "area", pl.col(pl.List(pl.Float32)).list.first())
    assert first.drop("range_chance").rows() == [
        ("grid", "", 6, 3),
        ("district", "", 4, 2),
        ("district", "East", 2, 1),
    ]
    assert rows["has_weather_forecast"].list.sum().to_list() == [1, 0, 1]


def test_the_command_and_the_report_warn_of_a_bad_day(
    server, backfilled, grid_settings, tmp_path, monkeypatch
):
    database, path = server.new_database(like=backfilled), tmp_path / "report.html"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)

    def command(*options):
        return CliRunner().invoke(app, ["outlook", *options], catch_exceptions=False).stdout

    def warns(change):
        query(database, change)
        write_report(database, grid_settings, path)
        return "A bad day is forecast" in path.read_text()

    assert not warns(CALM) and "bad day" not in command()
    assert warns(GALE)
    assert "Wed 2 Oct: 40.0 faults expected in the whole grid" in path.read_text()
    assert [line[:9] for line in command().splitlines() if line.endswith("bad day")] == [
        "Wed 2 Oct"
    ]
    north = json.loads(command("--district", "North", "--json"))
    assert [(row["district"], row["days_ahead"]) for row in north] == [
        ("North", n) for n in range(1, 8)
    ]
    assert north[0]["day"] == "2024-09-30"
    with pytest.raises(InputError, match="Try one like 'North'"):
        command("--district", "Nort")
