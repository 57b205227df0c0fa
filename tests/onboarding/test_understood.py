"""Init and import say what they understood, and check objects to what no grid does."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from gridjob.importing.checking import patterns
from gridjob.importing.checking.check import check_inputs
from gridjob.settings import Settings
from tests.conftest import query

START = datetime(2024, 1, 1, tzinfo=UTC)
LOG = """Feeder,Start,End,Cause,Customers
A,2024-01-01 08:00,2024-01-01 09:00,tree,10
B,2024-04-13 19:00,2024-04-13 20:30,tree,30
A,2024-07-01 23:00,2024-07-02 04:00,bird,200
C,2024-02-14 08:00,2024-02-14 08:01,bird,5
C,2024-02-15 08:00,2024-02-15 12:00,planned,7
"""
FIGURES = [
    "3 faults on 2 feeders, from 2024-01-01 08:00 to 2024-07-01 23:00: 4 a year",
    "Length: median 90 min, at most 5 h",
    "Customers out: median 30, at most 200; 240 in all",
]
CAUSES = "Commonest causes: 'tree' (67%), 'bird' (33%)"


def test_init_and_import_show_the_same_figures(tmp_path, database, gridjob):
    (tmp_path / "outages.csv").write_text(LOG)
    proposed = gridjob("init", "--timezone", "Europe/Rome", database=database).stdout
    loaded = gridjob("import", "outages.csv", database=database).stdout
    for line in [*FIGURES, "5 outages: 20% planned, 20% momentary, 0% of excluded causes"]:
        assert line in proposed
        assert line in loaded
    assert CAUSES in proposed


def test_init_shows_them_for_a_database(database, gridjob):
    rows = ", ".join(str(tuple(line.split(","))) for line in LOG.splitlines()[1:])
    query(
        database,
        "CREATE TABLE public.outages (feeder text, start_time timestamp, end_time timestamp, "
        f"cause text, customers int); INSERT INTO public.outages VALUES {rows}",
    )
    said = gridjob("init", "--database", "--timezone", "Europe/Rome", database=database).stdout
    assert [line for line in [*FIGURES, CAUSES, "20% momentary"] if line not in said] == []


def faults(seed=0, n=300):
    random = np.random.default_rng(seed)
    at = [START + timedelta(minutes=int(m)) for m in random.integers(0, 365 * 1440, n)]
    ids = random.integers(0, 40, n).astype(str)
    return pl.DataFrame({"feeder_id": ids, "occurred_at": at}).with_columns(
        restored_at=pl.col("occurred_at") + timedelta(hours=1), starts_fault=True
    )


def objections(rows, zone="UTC"):
    return [(f.code, f.level) for f in patterns.of_faults(rows, Settings(timezone=zone))]


AT = pl.col("occurred_at")
DAY = AT.dt.truncate("1d")
MINUTES = pl.duration(minutes=AT.dt.minute())


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"occurred_at": DAY}, "no_time_of_day"),
        ({"occurred_at": DAY + timedelta(hours=8)}, "no_time_of_day"),
        ({"occurred_at": DAY + pl.duration(hours=AT.dt.hour() % 12) + MINUTES}, "no_afternoons"),
        ({"occurred_at": AT.dt.replace(day=AT.dt.day() % 12 + 1)}, "early_in_month"),
        ({"restored_at": AT + timedelta(minutes=2)}, "odd_lengths"),
        ({"restored_at": AT + timedelta(hours=90)}, "odd_lengths"),
        ({"feeder_id": pl.int_range(pl.len())}, "no_feeder_twice"),
    ],
)
def test_misread_logs(change, code):
    rows = faults().with_columns(**change)
    if code == "early_in_month":
        rows = rows.with_columns(restored_at=AT)
    assert objections(rows) == [(code, "warning")]


def test_planned_work_among_the_faults_is_a_problem():
    work = faults(1, 2000).filter(AT.dt.weekday() < 6)
    work = work.with_columns(occurred_at=DAY + timedelta(hours=8) + MINUTES, restored_at=DAY)
    assert objections(pl.concat([faults(n=100), work])) == [("working_hours", "problem")]


def test_chance_and_storms_make_no_pattern():
    assert not [seed for seed in range(50) if objections(faults(seed, 35), "Asia/Tokyo")]
    storm = faults(1, 2000).with_columns(occurred_at=START + timedelta(hours=9) + MINUTES)
    assert objections(pl.concat([faults(), storm])) == []


@pytest.mark.parametrize("n", [14, 24, 60])
def test_rows_carried_over_from_earlier_years(database, n):
    query(
        database,
        f"""
        INSERT INTO grid.feeder (feeder_id) VALUES ('A');
        INSERT INTO grid.fault (feeder_id, occurred_at)
        VALUES ('A', '2020-03-01'), ('A', '2022-05-01');
        INSERT INTO grid.fault (feeder_id, occurred_at)
        SELECT 'A', timestamptz '2024-01-05' + i * interval '8400h' / {n}
        FROM generate_series(1, {n}) AS i
        """,
    )
    checked = check_inputs(database, Settings(), datetime(2025, 1, 1, tzinfo=UTC))
    assert "stray_rows" in [finding.code for finding in checked.findings]
    assert checked.backtest.first_day.year == 2024
    assert checked.backtest.faults_to_learn >= 15
