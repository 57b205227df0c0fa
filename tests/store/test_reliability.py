"""The reliability indices, against calculations by hand."""

import json
import math
import statistics
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from gridjob.importing.files import ImportOptions
from gridjob.importing.load import import_paths
from gridjob.reports.page import write_report
from gridjob.reports.reliability import forecast
from gridjob.settings import Settings
from gridjob.store.reliability import Indices
from gridjob.wording import amount
from tests.conftest import query
from tests.store.test_copies import refresh

NOW = datetime(2025, 1, 1, 12, tzinfo=UTC)
FEEDERS = """
    INSERT INTO grid.feeder (feeder_id, district, customers)
    VALUES ('a', 'North', 100), ('b', 'North', 300), ('c', 'South', 600)
"""


def add(database, *faults):
    """Each is a feeder, a time in UTC, minutes, customers and a cause."""
    with database.transaction() as connection:
        connection.cursor().executemany(
            "INSERT INTO grid.fault (feeder_id, occurred_at, restored_at, customers_out, cause) "
            "VALUES (%s, %s, %s::timestamptz + %s * interval '1 minute', %s, %s)",
            [(feeder, at, at, *rest) for feeder, at, *rest in faults],
        )


def index(database, year, name=None, with_major=True):
    (row,) = query(
        database,
        "SELECT * FROM gridjob.reliability_index WHERE year = %s AND with_major_events = %s "
        "AND coalesce(name, scope) = %s",
        [year, with_major, name or "grid"],
    )
    return row


def four(*arguments, **options):
    row = index(*arguments, **options)
    return pytest.approx([row.saifi, row.saidi, row.caidi, row.maifi])


@pytest.fixture
def small(database):
    query(database, FEEDERS)
    add(
        database,
        ("a", "2023-12-31 23:30", 60, 100, "trees"),  # 2024 in Rome
        ("a", "2024-03-01 10:00", 30, 50, "Dig-in"),
        ("a", "2024-03-01 10:01", 29, 50, "Dig-in"),  # the same, reported again
        ("a", "2024-03-01 10:40", 10, 20, "Unplanned"),
        ("b", "2024-05-01 10:00", 5, 300, None),
        ("b", "2024-06-01 10:00", 240, 300, "Planned work"),
        ("c", "2024-07-01 10:00", 100, 600, "storm"),
        ("unlisted", "2024-08-01 10:00", 100, 600, None),
    )
    return database


def test_the_indices_match_a_calculation_by_hand(small):
    rules = {"exclude_causes": ["dig-in"], "major_event_days": ["2024-07-01"]}
    refresh(small, NOW, timezone="Europe/Rome", faults=rules)
    assert four(small, 2024) == [0.77, 67.7, 67_700 / 770, 0.3]
    assert four(small, 2024, with_major=False) == [0.17, 7.7, 7_700 / 170, 0.3]
    assert four(small, 2024, "North") == [170 / 400, 7_700 / 400, 7_700 / 170, 0.75]
    assert four(small, 2024, "a") == [1.7, 77, 7_700 / 170, 0]
    assert four(small, 2024, "b") == [0, 0, None, 1]
    assert index(small, 2024).saidi_of_forecast_causes == pytest.approx(66.2)
    assert query(small, "SELECT DISTINCT year FROM gridjob.reliability_index") == [(2024,)]

    refresh(small, NOW, timezone="Europe/Rome", reliability={"planned_causes": ["dig-in"]})
    assert index(small, 2024).saifi == pytest.approx(1.02)


def test_what_is_unknown_is_null(small):
    add(small, ("a", "2024-09-01", None, 10, None), ("c", "2024-09-02", 60, None, None))
    query(small, "INSERT INTO grid.alarm_event (feeder_id, occurred_at, kind) "
                 "VALUES ('c', '2024-09-03', 'momentary')")  # fmt: skip
    query(small, "UPDATE grid.feeder SET customers = NULL WHERE feeder_id = 'b'")
    refresh(small, NOW, timezone="Europe/Rome")
    assert four(small, 2024, "a") == [1.8, None, None, 0]
    for name in ("b", "c", "North", "grid"):
        assert four(small, 2024, name) == [None] * 4
    assert index(small, 2024).n_incomplete == 2


def test_a_retired_feeders_customers_are_not_served_twice(small):
    query(
        small,
        "UPDATE grid.feeder SET in_service_to = '2024-08-01' WHERE feeder_id = 'c';"
        "INSERT INTO grid.feeder (feeder_id, district, customers, in_service_from) "
        "VALUES ('d', 'South', 600, '2024-08-01')",
    )
    refresh(small, NOW)
    assert index(small, 2023).customers == index(small, 2024).customers == 1000
    assert index(small, 2024, "South").saidi == index(small, 2024, "c").saidi == 100


def test_major_event_days_follow_the_years_before_and_unknown_time_is_marked(database):
    query(database, FEEDERS)
    days = [datetime(2022, 1, 1, 9, tzinfo=UTC) + timedelta(n) for n in range(900)]
    minutes = {day: 10 + 7 * n % 50 for n, day in enumerate(days)}
    logs = [math.log(lost / 10) for day, lost in minutes.items() if day.year == 2022]
    threshold = math.exp(statistics.mean(logs) + 2.5 * statistics.stdev(logs))
    over, under = days[420], days[450]
    minutes |= {over: math.ceil(10 * threshold), under: math.floor(10 * threshold)}
    add(database, *(("c", day, lost, 100, None) for day, lost in minutes.items()))
    refresh(database, datetime(2024, 6, 19, tzinfo=UTC))

    row, total = index(database, 2023), sum(m for d, m in minutes.items() if d.year == 2023)
    assert (row.major_event_threshold, row.n_major_event_days) == (pytest.approx(threshold), 1)
    assert (row.saidi, row.maifi) == (pytest.approx(total / 10), None)
    ordinary = index(database, 2023, with_major=False)
    assert ordinary.saidi == pytest.approx((total - minutes[over]) / 10)
    assert [index(database, y).is_partial for y in (2022, 2023, 2024)] == [False, False, True]

    query(
        database, "DELETE FROM grid.fault WHERE occurred_at BETWEEN '2023-06-01' AND '2023-08-13'"
    )
    refresh(database, NOW)
    assert index(database, 2023).is_partial
    assert index(database, 2023).known_share == pytest.approx(0.8, abs=0.01)


def test_a_split_log_gives_maifi_as_soon_as_it_is_imported(database, tmp_path):
    query(database, FEEDERS)
    (log := tmp_path / "faults.csv").write_text(
        "feeder_id,occurred_at,restored_at,customers_out\n"
        "a,2024-03-01 10:00,2024-03-01 11:00,50\n"
        "b,2024-01-02 10:00,2024-01-02 10:01,300\n"
    )
    for _ in range(2):
        import_paths(database, Settings(), [log], ImportOptions(format={"split": True}))
        assert four(database, 2024) == [0.05, 3, 60, 0.3]


def test_the_utilitys_own_tables_give_the_same(small):
    query(small, "CREATE TABLE public.outage AS TABLE grid.fault; TRUNCATE grid.fault")
    refresh(small, NOW, timezone="Europe/Rome", sources={"fault": {"table": "public.outage"}})
    assert four(small, 2024) == [0.77, 67.7, 67_700 / 770, 0.3]


def test_the_forecast_is_set_against_whole_years_of_the_same_causes():
    years = [
        SimpleNamespace(year=year, saidi=99, saidi_of_forecast_causes=40, is_partial=year == 2025)
        for year in (2024, 2025)
    ]
    coming = SimpleNamespace(as_of=NOW, horizon_days=73, expected_saidi=10)
    said = forecast(Indices(years, 2024, [], [], coming), UTC)
    assert said.startswith("Forecast SAIDI is 50.0 minutes a year, at the rate of the 73 days")
    assert said.endswith("SAIDI was 40.0 in 2024.")


def test_the_report_shows_the_years_and_the_forecast(backfilled, grid_settings, tmp_path):
    write_report(backfilled, grid_settings, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    section = page.split('<section id="indices">')[1].split("</section>")[0]
    assert f">{amount(index(backfilled, 2024).saidi)}<" in section
    assert "Forecast SAIDI is" in section and "worst-served" in section


def test_the_command_names_the_worst_served_feeders(small, gridjob):
    refresh(small, NOW, timezone="Europe/Rome")
    found = json.loads(gridjob("reliability", "--json", database=small).stdout)
    assert [(row["name"], row["saidi"]) for row in found["feeders"]] == [("c", 100), ("a", 77)]
    assert "77.0" in gridjob("reliability", "--district", "North", database=small).stdout
    assert "2024" in gridjob("reliability", "--year", 1999, database=small, exits=2).stderr
