"""Inspections, and the sheet that crews send back."""

import csv
import tomllib
from datetime import UTC, date, datetime

import pytest
import xlsxwriter
from alembic import command

from gridjob.errors import JobError
from gridjob.importing.checking.check import check_inputs
from gridjob.importing.files import ImportOptions, find_files
from gridjob.importing.onboarding.from_database import propose_sources
from gridjob.importing.onboarding.from_files import propose_files
from gridjob.inputs import INSPECTION, MAINTENANCE
from gridjob.settings import Settings
from gridjob.store.inputs.records import read_records
from gridjob.store.migrate import alembic_config, migrate
from tests.conftest import query

HEADER = ["rank", "feeder_id", "action", "reason", "inspected_at", "kind", "outcome", "notes", "km"]
DAY, MIDNIGHT = date(2024, 3, 25), datetime(2024, 3, 24, 23, tzinfo=UTC)
NOW = datetime(2025, 1, 1, tzinfo=UTC)


def sheet(path, *visits):
    rows = [HEADER] + [
        [n, f"00{n}", "patrol", "3 alarms", day, "patrol", outcome, None, 1.5]
        for n, (day, outcome) in enumerate(visits, 1)
    ]
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return path
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        page = book.add_worksheet()
        for number, row in enumerate(rows):
            page.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("name", ["visits.xlsx", "week 12.csv", "maintenance.csv"])
def test_a_half_filled_sheet_loads_its_filled_rows_once(load, tmp_path, name):
    path = sheet(tmp_path / name, (DAY, " Clear "), (None, None), ("2024-03-25", "DEFECT"))
    imported = load(path)
    assert imported.changes["inspection"].added == 2
    assert imported.new_columns["inspection"].keys() <= {"notes"}
    assert load.rows("SELECT feeder_id, inspected_at, outcome FROM grid.inspection ORDER BY 1") == [
        ("001", MIDNIGHT, "clear"),
        ("003", MIDNIGHT, "defect"),
    ]
    again = load(path).changes["inspection"]
    assert (again.added, again.updated, again.unchanged) == (0, 0, 2)


@pytest.mark.parametrize("name", ["visits.xlsx", "visits.csv"])
def test_a_sheets_mistakes_are_named(load, tmp_path, name):
    said = load.refused(sheet(tmp_path / name, (DAY, None), (None, "clear"), (DAY, "fine")))
    assert "row 2, column outcome: '' is empty, but the row has a date" in said
    assert "row 3, column inspected_at: '' is empty, but the row has an outcome" in said
    assert "row 4, column outcome: 'fine' is not an outcome. Write clear" in said
    (warning,) = load(sheet(tmp_path / name, (None, None))).warnings
    assert "no row has" in warning
    assert load.rows("TABLE grid.inspection") == []


def test_a_visit_in_the_future_is_pointed_out(load, tmp_path):
    (warning,) = load(sheet(tmp_path / "visits.csv", ("2094-03-25", "clear"))).warnings
    assert "row 2: inspected_at is in the future" in warning


def test_a_renewed_share_is_no_percentage(load, write):
    path = write("maintenance.csv", "feeder_id,performed_at,renewed_share\nA,2024-03-25,40\n")
    assert "'40' is not from 0 to 1" in load.refused(path)


def test_init_proposes_inspections_and_repairs_from_files(write, tmp_path, read):
    write("jobs.csv", "Feeder,Done,Type\nA,2024-03-25,Joint Repair\nA,2024-03-26,Tree trimming\n")
    found = write("Patrols.csv", "Feeder,Date,Result,Outcome\nA,2024-03-25,Defect,sent to depot\n")
    sheet(tmp_path / "visits.csv", (None, None))
    proposal = propose_files([tmp_path], ImportOptions(), "UTC")
    settings = Settings.model_validate(tomllib.loads(proposal.text()))
    assert proposal.open_points == []
    assert settings.maintenance.repair_kinds == ("joint repair",)
    (row,) = read(found, settings)
    assert (row["outcome"], row["own_outcome"]) == ("defect", "sent to depot")


def test_settings_that_read_inspections_as_maintenance_still_do(write):
    path = write("inspections.csv", "feeder_id,performed_at\n")
    declared = Settings(files=[{"name": "inspections.csv", "table": "maintenance"}])
    for settings, table in ((declared, MAINTENANCE), (Settings(), INSPECTION)):
        assert find_files([path], settings.files, ImportOptions())[0][0].table is table


def test_inspections_in_the_utilitys_own_table(database):
    query(
        database,
        """
        CREATE SCHEMA eam;
        CREATE TABLE eam.line_inspections AS SELECT 'A' AS circuit, date '2024-03-25' AS tested_on,
            'Fail' AS outcome, 812.5 AS pd_pc;
        CREATE TABLE eam.work_orders AS SELECT 'A' AS circuit, date '2024-03-26' AS completed,
            'Cable replacement' AS job_type;
        INSERT INTO grid.feeder (feeder_id) VALUES ('A')
        """,
    )
    proposal = propose_sources(database, "eam", None, "UTC")
    settings = Settings.model_validate(tomllib.loads(proposal.text()))
    assert settings.maintenance.repair_kinds == ("cable replacement",)
    assert "fail" in proposal.open_points[0]
    with database.snapshot() as connection:
        assert read_records(connection, NOW, settings).tables["inspection"]["pd_pc"][0] == 812.5
    assert "unknown_outcomes" in {f.code for f in check_inputs(database, settings, NOW).findings}


def test_the_migration_keeps_what_users_stored_under_the_new_names(server):
    database = server.new_database()
    command.upgrade(alembic_config(database), "0010")
    query(
        database,
        """
        CREATE TABLE grid.inspection AS SELECT 'mine' AS remark;
        ALTER TABLE grid.maintenance ADD renewed_share numeric;
        INSERT INTO grid.maintenance VALUES ('A', now(), NULL, NULL, 40)
        """,
    )
    with pytest.raises(JobError, match="RENAME TO own_inspection"):
        migrate(database)
    query(database, "ALTER TABLE grid.inspection RENAME TO own_inspection")
    with pytest.raises(JobError, match="RENAME renewed_share"):
        migrate(database)
    query(database, "UPDATE grid.maintenance SET renewed_share = renewed_share / 100")
    migrate(database)
    assert query(database, "SELECT renewed_share FROM grid.maintenance") == [(0.4,)]
    assert query(database, "TABLE grid.own_inspection") == [("mine",)]
