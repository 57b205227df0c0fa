"""Check finds what was planted in a simulated grid, and nothing in the grid itself."""

import json
from datetime import UTC, date, datetime

import polars as pl
import pytest

from gridjob.importing.checking import values
from gridjob.importing.checking.check import check_inputs
from gridjob.inputs import GRID_STATE
from gridjob.settings import DeclaredGap, Features
from tests.conftest import query

NOW = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def grid(server, imported):
    return server.new_database(like=imported)


def found(database, settings, now=NOW):
    findings = check_inputs(database, settings, now).findings
    return {(f.code, f.input, f.column): f for f in findings if f.level != "note"}


def test_a_sound_grid_has_no_problem(imported, grid_settings):
    checked = check_inputs(imported, grid_settings, NOW)
    assert {f.code for f in checked.findings if f.level != "note"} <= {"few_to_judge"}
    assert [(row.input, row.rows) for row in checked.inputs] == [
        (row.input, query(imported, f"SELECT count(*) FROM grid.{row.input}")[0][0])
        for row in checked.inputs
    ]
    assert len(checked.inputs) == 6


def test_planted_faults_of_the_data_are_found(grid, grid_settings):
    query(
        grid,
        """
        INSERT INTO grid.alarm_event SELECT * FROM grid.alarm_event ORDER BY occurred_at LIMIT 3;
        INSERT INTO grid.maintenance VALUES ('nobody', '2024-01-01');
        INSERT INTO grid.alarm_event SELECT min(feeder_id), '2042-01-01' FROM grid.feeder;
        ALTER TABLE grid.grid_state ADD oil float8;
        UPDATE grid.grid_state SET oil = CASE observed_at::date
            WHEN '2024-05-01' THEN -999 ELSE 40 + extract(day FROM observed_at) END;
        UPDATE grid.grid_state SET oil = 4e6 WHERE ctid = (SELECT min(ctid) FROM grid.grid_state);
        UPDATE grid.feeder SET latitude = 451
            WHERE feeder_id = (SELECT min(feeder_id) FROM grid.feeder);
        DELETE FROM grid.weather WHERE observed_at > '2024-10-01';
        INSERT INTO grid.fault (feeder_id, occurred_at, cause)
            SELECT feeder_id, occurred_at - interval '2h', cause FROM grid.fault;
        """,
    )
    findings = found(grid, grid_settings)
    (n_sentinels,) = query(grid, "SELECT count(*) FROM grid.grid_state WHERE oil = -999")[0]
    assert findings["sentinel", "grid_state", "oil"].count == n_sentinels
    assert findings["implausible", "grid_state", "oil"].count == 1
    assert findings["implausible", "feeder", "latitude"].level == "problem"
    assert findings["duplicates", "alarm_event", None].count == 3
    assert findings["future_rows", "alarm_event", None].count == 1
    assert "'nobody'" in findings["unknown_feeders", "maintenance", "feeder_id"].message
    assert "2024-10-01" in findings["silent", "weather", None].message
    assert "exactly 2 h" in findings["shifted_copies", "fault", None].message
    assert "hindsight" in findings["hindsight", "fault", None].message


def test_columns_filled_in_after_the_fault(grid, grid_settings):
    query(
        grid,
        """
        ALTER TABLE grid.feeder ADD trips float8, ADD repaired timestamptz, ADD status text;
        UPDATE grid.feeder SET (trips, repaired, status) = (
            SELECT count(*), date_trunc('day', max(occurred_at)) + interval '1d',
                   CASE WHEN max(occurred_at) >= '2024-01-01' THEN 'watch' END
            FROM grid.fault WHERE fault.feeder_id = feeder.feeder_id AND cause <> 'planned');
        ALTER TABLE grid.grid_state ADD minutes_off float8;
        UPDATE grid.grid_state AS state SET minutes_off = 30 FROM grid.fault
        WHERE fault.feeder_id = state.feeder_id
          AND occurred_at >= observed_at AND occurred_at < observed_at + interval '1d';
        """,
    )
    leaks = {column for code, _, column in found(grid, grid_settings) if code == "leak"}
    assert leaks == {"trips", "repaired", "status", "minutes_off"}
    ignoring = grid_settings.model_copy(update={"features": Features(ignore=tuple(leaks))})
    assert check_inputs(grid, ignoring, NOW).ok


def test_repairs_dated_before_their_fault(grid, grid_settings):
    query(
        grid,
        "INSERT INTO grid.maintenance "
        "SELECT DISTINCT feeder_id, date_trunc('day', occurred_at), 'repair' FROM grid.fault",
    )
    assert ("repairs_before_faults", "maintenance", None) in found(grid, grid_settings)


def test_a_gap_is_reported_until_it_is_declared(grid, grid_settings):
    query(grid, "DELETE FROM grid.fault WHERE occurred_at BETWEEN '2024-03-01' AND '2024-07-01'")
    before = check_inputs(grid, grid_settings, NOW)
    assert any(f.input == "fault" and f.code in ("gap", "unknown_time") for f in before.findings)
    gap = DeclaredGap(feed="fault", first_day=date(2024, 3, 1), last_day=date(2024, 6, 30))
    after = check_inputs(grid, grid_settings.model_copy(update={"gaps": (gap,)}), NOW)
    for checked, is_reported in (before, True), (after, False):
        said = " ".join(f.message for f in checked.findings if f.code == "gap")
        assert ("2024-02" in said or "2024-03" in said) == is_reported
    assert after.inputs[1].known_days <= 731 - 122


@pytest.mark.parametrize(
    ("usual", "sentinels", "honest"),
    [
        (range(0, 2000, 7), [-1, -999, 9999], [99, 999]),
        (range(-15, 35), [-99, 999], [-1, -9]),
        ([0, 1] * 20, [99], [-1]),
        ([*range(300), 700], [9999], [999]),
    ],
)
def test_a_number_is_a_sentinel_only_apart_from_the_rest(usual, sentinels, honest):
    column = pl.DataFrame({"x": list(usual)}, schema={"x": pl.Float64})
    suspects = set(values.bounds(GRID_STATE, column)["x"].sentinels)
    assert suspects >= set(sentinels)
    assert not suspects & set(honest)


def test_the_command_exits_1_on_a_problem_and_prints_json(database, gridjob):
    report = json.loads(gridjob("check", "--json", database=database, exits=1).stdout)
    assert report["ok"] is False
    assert [finding["code"] for finding in report["findings"]] == ["no_feeders", "too_few_to_learn"]
