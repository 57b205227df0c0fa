"""What init proposes is valid, and leads to the right rows."""

import tomllib
from datetime import UTC, datetime

import pytest
import xlsxwriter

from gridjob.errors import InputError
from gridjob.importing.checking.check import check_inputs
from gridjob.importing.files import ImportOptions
from gridjob.importing.load import import_paths
from gridjob.importing.onboarding.from_database import propose_sources
from gridjob.importing.onboarding.from_files import propose_files
from gridjob.inputs import ALARM, FAULT, FEEDER
from gridjob.settings import Settings
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import open_inputs
from tests.conftest import query


def settings_of(proposal):
    return Settings.model_validate(tomllib.loads(proposal.text()))


def propose(folder, **options):
    return propose_files([folder], ImportOptions(**options), "UTC")


START, END = datetime(2024, 3, 25, 23, 30, tzinfo=UTC), datetime(2024, 3, 26, 1, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "OUTAGE_ID,FEEDER_NAME,FEEDER_ID,ETR,OUTAGE_START_DT,RESTORED_DT,CAUSE_CODE,CAUSE_DESC,CMI,CI\n"
        "9,Mill,07,3/26/2024 3:00,3/25/2024 23:30,3/26/2024 1:00,4,tree,900,10",
        "Date,Ckt #,Time Off,Time On,Customer Minutes,# Customers,Reason\n"
        "25/03/2024,07,11:30 PM,1:00 AM,900,10,tree",
        "Circuit,Event Date,Event Time,Duration (hrs),Cause,Customers Affected\n"
        "07,2024-03-25,2330,1.5,tree,10",
        "circuitId,lastUpdated,startTime,endTime,cause,custOut\n"
        "07,1711500000000,1711409400000,1711414800000,tree,10",
        "Linea;Data inizio;Ora inizio;Durata (min);Causa;Clienti\n07;25.03.2024;23:30;90;tree;10",
        "Feeder\tReported On\tDuration\tCause\tCust\n07\t25-Mar-24 23:30\t1:30:00\ttree\t10",
    ],
)
def test_exports_of_many_systems_give_the_same_fault(tmp_path, database, text):
    (tmp_path / "export.csv").write_text(text)
    proposal = propose(tmp_path)
    assert proposal.open_points == []
    import_paths(database, settings_of(proposal), [tmp_path])
    stored = "SELECT feeder_id, occurred_at, restored_at, cause, customers_out FROM grid.fault"
    assert query(database, stored) == [("07", START, END, "tree", 10)]


def test_a_folder_in_gridjobs_form_needs_no_mapping(grid_folder):
    settings = settings_of(propose(grid_folder))
    assert settings.files.root == ()
    assert "insulation" in settings.features.nominal
    assert "install_year" in settings.features.numeric


def test_ids_and_free_text_are_ignored(tmp_path):
    rows = (
        f"F{n % 9},2024-01-01 10:{n},{n * 37},note {n},{'ab'[n % 2]},{n / 8}" for n in range(10, 60)
    )
    header = "feeder_id,occurred_at,Ticket No,Remarks,Phase,Amps"
    (tmp_path / "faults.csv").write_text("\n".join([header, *rows]))
    features = settings_of(propose(tmp_path)).features
    assert features.ignore == ("remarks", "ticket_no")
    assert (features.numeric, features.nominal) == (("amps",), ("phase",))


def test_a_workbook_with_several_inputs(tmp_path, database):
    sheets = {
        "Read me": [["Kept by hand"]],
        "Circuits": [["Circuit No", "Length (km)", "Length (miles)"], ["A", 1.6, 1]],
        "Outages": [
            ["Circuit", "Start", "Planned?"],
            ["A", "2024-01-01", "N"],
            ["A", "2024-02-01", "Y"],
        ],
    }
    with xlsxwriter.Workbook(tmp_path / "grid 2024.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    settings = settings_of(propose(tmp_path))
    assert {entry.name for entry in settings.files.root} == {"grid *.xlsx"}
    added = import_paths(database, settings, [tmp_path]).changes
    assert [added[name].added for name in ("feeder", "fault", "maintenance")] == [1, 1, 1]
    assert query(database, "SELECT length_km FROM grid.feeder") == [(1.6,)]


def test_doubts_are_left_to_the_user(tmp_path):
    (tmp_path / "outages.csv").write_text("Feeder,Start\nA,03/04/2024")
    (tmp_path / "budget.csv").write_text("item,cost\npoles,5")
    proposal = propose(tmp_path)
    assert settings_of(proposal).files.root[0].date_order is None
    assert "budget.csv is not used" in proposal.open_points[0]
    assert "--date-order" in proposal.open_points[1]
    (tmp_path / "outages.csv").write_bytes("Feeder,Start\né,2024-01-01".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        propose(tmp_path)
    given = settings_of(propose(tmp_path, format={"encoding": "cp1252"}))
    assert given.files.root[0].encoding == "cp1252"


def test_headers_stay_text_in_the_settings(tmp_path):
    header = 'Feeder,Start,"Cause ""a\'\\\n[x]\x7f"'
    (tmp_path / "outages.csv").write_text(f"{header}\nA,2024-01-01,tree")
    (entry,) = settings_of(propose(tmp_path)).files.root
    assert entry.columns["cause"] == ("Cause \"a'\\\n[x]\x7f",)


def test_a_database_is_mapped_split_and_checked_through_its_sources(database):
    query(
        database,
        """
        CREATE SCHEMA oms;
        CREATE TABLE oms.invoice (id int, paid date);
        CREATE TABLE oms.circuits ("CIRCUIT_NO" int, "Sub Station" text);
        CREATE TABLE oms."Outage Log" (
            "CIRCUIT" int, "Start" timestamp, "Restored" timestamp, "Is Planned" bool);
        CREATE TABLE oms.work_orders (circuit int, done_date date, done_time time, work_type text);
        INSERT INTO oms.circuits VALUES (7, 'Ash');
        INSERT INTO oms."Outage Log" VALUES
            (7, '2024-01-01 10:00', '2024-01-01 12:00', false),
            (7, '2024-01-02 10:00', '2024-01-02 10:05', false),
            (7, '2024-01-03 10:00', '2024-01-03 12:00', true),
            (8, '2024-01-04 10:00', NULL, NULL),
            (NULL, '2024-01-05 10:00', NULL, NULL);
        INSERT INTO oms.work_orders VALUES (7, '2024-01-09', '08:00', 'trim');
        """,
    )
    settings = settings_of(propose_sources(database, None, None, "Europe/Rome"))
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        feeders, faults, alarms = (read_rows(inputs.rows(t)) for t in (FEEDER, FAULT, ALARM))
    assert feeders.select("feeder_id", "substation").rows() == [("7", "Ash")]
    assert faults["occurred_at"].dt.strftime("%d %H").sort().to_list() == ["01 09", "04 09"]
    assert alarms["occurred_at"].dt.day().to_list() == [2]
    checked = check_inputs(database, settings, datetime(2024, 1, 10, tzinfo=UTC))
    assert [(row.input, row.rows) for row in checked.inputs][-1] == ("maintenance", 1)
    counts = {finding.code: finding.count for finding in checked.findings}
    assert (counts["unknown_feeders"], counts["incomplete_rows"]) == (1, 1)


def test_the_command_never_overwrites_settings(tmp_path, gridjob):
    (tmp_path / "gridjob.toml").write_text("# mine")
    assert "exists" in gridjob("init", exits=2).stderr
    assert (tmp_path / "gridjob.toml").read_text() == "# mine"


def test_a_length_in_miles_is_proposed_as_such(tmp_path):
    (tmp_path / "circuits.csv").write_text("Circuit,Circuit Miles\nA,10.5")
    (entry,) = settings_of(propose(tmp_path)).files.root
    assert entry.columns["length_mi"] == ("Circuit Miles",)


def test_a_source_whose_times_are_named_utc_gets_that_zone(database):
    query(database, "CREATE TABLE public.outages (circuit int, start_utc timestamp)")
    settings = settings_of(propose_sources(database, None, None, "Europe/Rome"))
    assert (settings.timezone, settings.sources.fault.timezone) == ("Europe/Rome", "UTC")


@pytest.mark.parametrize(("header", "asks"), [("Duration", True), ("Duration (min)", False)])
def test_the_unit_of_a_duration_is_asked_for(tmp_path, header, asks):
    (tmp_path / "outages.csv").write_text(f"Feeder,Start,{header}\nA,2024-01-01 10:00,3")
    assert ("which unit" in propose(tmp_path).text()) == asks
