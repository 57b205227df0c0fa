"""The work list as a planner uses it."""

import json
import re
import shlex
from datetime import UTC, date, datetime
from pathlib import Path

import openpyxl
import pytest

from gridjob.errors import InputError
from gridjob.importing.load import import_paths
from gridjob.reports.newest_slot import read_newest_slot
from gridjob.reports.work_sheet import write_sheet
from gridjob.settings.planning import Planning
from gridjob.states.reliability import yearly_indices
from gridjob.store.inputs.copies import refresh_copies
from gridjob.store.planning.work import current_list
from tests.conftest import query

PAGE = (Path(__file__).parents[2] / "docs" / "work.md").read_text()
LIST = "SELECT * FROM gridjob.work_list ORDER BY rank"


def fill(path, rows):
    """Returns the feeders of those rows."""
    book = openpyxl.load_workbook(path)
    sheet = book.worksheets[0]
    column = {cell.value: cell.column for cell in sheet[1]}
    for rank, day, outcome in rows:
        sheet.cell(int(rank) + 1, column["inspected_at"], date.fromisoformat(day))
        sheet.cell(int(rank) + 1, column["outcome"], outcome)
    book.save(path)
    return [sheet.cell(int(rank) + 1, column["feeder_id"]).value for rank, *_ in rows]


def test_twice_round_the_loop(tmp_path, server, gridjob):
    database, seen, visited, lists = server.new_database(), "", [], []
    tables = iter(re.findall(r"\| rank \|.*?\n\n", PAGE, re.DOTALL))
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        arguments = shlex.split(line)[1:]
        if line.startswith("gridjob import visits"):
            rows = re.findall(r"\| (\d) \| (\S+) \| (\w+) \|", next(tables))
            visited.append(fill(tmp_path / arguments[1], rows))
        seen += gridjob(*arguments, database=database).stdout
        if line.startswith(("gridjob import visits", "gridjob backfill")):
            lists.append(query(database, LIST))

    assert re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)[0] in seen
    first, moved, next_week, last = ([row.feeder_id for row in rows] for rows in lists)
    repaired, defect, clear = visited[0]
    assert moved[:3] == [defect, *first[3:5]]
    assert moved[-2:] == [repaired, clear]
    assert [row.rank for row in lists[1]] == list(range(1, len(first) + 1))
    assert next_week[0] == defect == visited[1][0]
    assert lists[2][0].action == "Repair the open defect"
    assert set(last[-2:]) == set(visited[1])
    assert all(row.basis != "defect" and row.action and row.reason for row in lists[3])
    kept = query(database, "SELECT feeder_id FROM gridjob.work_list_history ORDER BY as_of, rank")
    assert [row.feeder_id for row in kept] == first + next_week
    assert query(database, "SELECT * FROM gridjob.find_rate") == [("from the list", 4, 2, 0.5)]

    district = lists[3][0].district
    done = gridjob("work", "--json", "--district", district, "-n", 3, database=database)
    theirs = [row.feeder_id for row in lists[3] if row.district == district]
    assert [row["feeder_id"] for row in json.loads(done.stdout)] == theirs[:3]


@pytest.fixture
def published(server, backfilled):
    return server.new_database(like=backfilled)


def test_find_rates_and_late_reports(published, grid_settings):
    before = query(published, LIST)
    top, low, old = before[0], before[60], before[1]
    insert = "INSERT INTO grid.inspection (feeder_id, inspected_at, outcome) VALUES (%s, %s, %s)"
    query(published, insert, [top.feeder_id, top.as_of, "repaired"])
    query(published, insert, [low.feeder_id, top.as_of, "Clear"])
    query(published, insert, [old.feeder_id, datetime(2024, 1, 1, tzinfo=UTC), "clear"])
    with published.transaction() as connection:
        refresh_copies(connection, grid_settings, datetime.now(UTC), yearly_indices)

    assert query(published, LIST)[0].feeder_id == old.feeder_id
    rates = query(published, "SELECT * FROM gridjob.find_rate ORDER BY visits")
    assert rates == [("from the list", 1, 1, 1.0), ("other", 1, 0, 0.0)]


def test_costs_count_at_once(published):
    with published.snapshot() as connection:
        rows = current_list(connection, Planning(cost_per_fault=100), 1000, None)
    faults = [row.avoidable_faults for row in rows]
    assert faults == sorted(faults, reverse=True)
    assert [row.avoidable_cost for row in rows] == pytest.approx([100 * n for n in faults])


@pytest.mark.parametrize("name", ["visits.xlsx", "visits.csv"])
def test_sheets_keep_text_and_what_crews_wrote(published, grid_settings, tmp_path, name):
    path = tmp_path / name
    with published.snapshot() as connection:
        slot = read_newest_slot(connection, grid_settings)
        rows = [r._replace(name="=1+1") for r in current_list(connection, Planning(), 3, None)]
    write_sheet(path, rows, slot)
    write_sheet(path, rows, slot)  # a blank one may be replaced
    if name.endswith("xlsx"):
        sheet = openpyxl.load_workbook(path).worksheets[0]
        assert (sheet["C2"].value, sheet["C2"].data_type) == ("=1+1", "s")
        rules = {str(rule.sqref): rule.formula1 for rule in sheet.data_validations.dataValidation}
        assert rules["H2:H4"] == '"clear,defect,repaired"'
        fill(path, [(1, "2024-10-01", "defect")])
    else:
        assert "'=1+1" in path.read_text()
        path.write_text(path.read_text().replace(',"patrol",', '2024-10-01,"patrol",defect', 1))

    filled = path.read_bytes()
    with pytest.raises(InputError, match="left as it is"):
        write_sheet(path, rows, slot)
    assert path.read_bytes() == filled
    import_paths(published, grid_settings, [path])
    stored = query(published, "SELECT feeder_id, outcome FROM grid.inspection")
    assert stored == [(rows[0].feeder_id, "defect")]

    path.write_text("something else")
    with pytest.raises(InputError, match="left as it is"):
        write_sheet(path, rows, slot)


def test_forecasts_that_no_work_followed_are_judged_apart(published):
    judged = """
        SELECT f.feeder_id, f.as_of, f.as_of + interval '720 hours' AS until
        FROM gridjob.feeder_forecast f, gridjob.newest_slot n
        WHERE horizon_days = 30 AND f.as_of + interval '720 hours' <= n.as_of
    """
    (counted,) = query(
        published,
        f"""
        SELECT count(DISTINCT (j.feeder_id, as_of)),
               count(DISTINCT (j.feeder_id, as_of)) FILTER (WHERE occurred_at IS NOT NULL) AS hit,
               count(DISTINCT (j.feeder_id, occurred_at::date))
                   FILTER (WHERE occurred_at IS NOT NULL) AS days
        FROM ({judged}) j LEFT JOIN gridjob.counted_fault c
          ON c.feeder_id = j.feeder_id AND occurred_at >= as_of AND occurred_at < until
        WHERE NOT EXISTS (
            SELECT FROM grid.maintenance m
            WHERE m.feeder_id = j.feeder_id AND performed_at >= as_of AND performed_at < until
            AND NOT EXISTS (SELECT FROM gridjob.counted_fault c WHERE c.feeder_id = m.feeder_id
                            AND performed_at::date - c.occurred_at::date BETWEEN 0 AND 3))
        """,
    )
    whole, apart = query(
        published,
        """
        SELECT n_forecasts, n_faults, n_fault_days FROM gridjob.calibration_report
        JOIN gridjob.newest_slot USING (as_of)
        WHERE horizon_days = 30 AND model = 'published' AND segment IN ('all', 'without_work')
        ORDER BY segment
        """,
    )
    assert apart == counted
    assert apart.n_forecasts < whole.n_forecasts


@pytest.mark.parametrize("name", ["visits.xlsx", "visits.csv"])
def test_an_id_like_a_formula_comes_back_as_it_was(published, grid_settings, tmp_path, name):
    query(published, "INSERT INTO grid.feeder (feeder_id) VALUES ('-A1')")
    with published.snapshot() as connection:
        slot, path = read_newest_slot(connection, grid_settings), tmp_path / name
        (row,) = current_list(connection, Planning(), 1, None)
    write_sheet(path, [row._replace(feeder_id="-A1")], slot)
    if name.endswith("xlsx"):
        fill(path, [(1, "2024-10-01", "clear")])
    else:
        path.write_text(path.read_text().replace(',"patrol",', '2024-10-01,"patrol",clear'))
    import_paths(published, grid_settings, [path])
    assert query(published, "SELECT feeder_id FROM grid.inspection") == [("-A1",)]
