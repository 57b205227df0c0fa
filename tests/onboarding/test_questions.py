"""What the values do not settle is asked, and nothing is read until it is answered."""

import io
import random
import tomllib
from datetime import UTC, datetime, timedelta

import pytest
import xlsxwriter

from gridjob.cli.asking import Asker
from gridjob.errors import InputError
from gridjob.importing.files import ImportOptions, find_files
from gridjob.importing.load import import_paths
from gridjob.importing.onboarding.from_database import propose_sources
from gridjob.importing.onboarding.from_files import propose_files
from gridjob.importing.onboarding.questions import line_of
from gridjob.inputs import ALARM, FAULT, WEATHER
from gridjob.settings import Settings
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import open_inputs
from tests.conftest import query


def propose(folder, text=None, name="outages.csv", ask=None):
    if text:
        (folder / name).write_text(text)
    return propose_files([folder], ImportOptions(), "UTC", ask)


def first_choice(question):
    return question.choices[0]


def asked(proposal):
    return [question.name for question in proposal.questions]


def answered(proposal, *lines):
    text = proposal.text()
    for line in lines:
        assert f"\n# {line}" in proposal.text()
        text = text.replace(f"\n# {line}", f"\n{line}")
    return Settings.model_validate(tomllib.loads(text))


def files(folder, proposal, *lines):
    return find_files([folder], answered(proposal, *lines).files, ImportOptions())[0]


def log(seed, header="", cells=lambda draw, row: "", planned=0.0):
    """300 outages, with further cells made from each one's facts."""
    draw = random.Random(seed)
    lines = [f"Feeder,Start,End{header}"]
    for day in range(300):
        is_planned = draw.random() < planned
        hour = draw.uniform(8, 12) if is_planned else draw.uniform(0, 24)
        start = datetime(2023, 1, 1, tzinfo=UTC) + timedelta(days=day, hours=hour)
        row = {"planned": is_planned, "minutes": 6 + int(draw.expovariate(0.01))}
        row |= {"customers": 2 + int(draw.expovariate(0.005)), "feeder": draw.randint(1, 12)}
        end = start + timedelta(minutes=row["minutes"])
        lines.append(f"F{row['feeder']},{start:%F %R},{end:%F %R}{cells(draw, row)}")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(5))
def test_a_plain_export_raises_no_question(tmp_path, seed):
    def cells(draw, row):
        cause, phase = draw.choice(["tree", "owl", "gale", "cable"]), draw.choice("ABC")
        return f",{row['customers']},{cause},{phase},{draw.randint(1, 10**6)}"

    assert asked(propose(tmp_path, log(seed, ",Customers,Cause,Phase,Ref", cells))) == []


@pytest.mark.parametrize("header", ["Jenis", "Cause"])
def test_planned_work_shows_by_its_hours_in_any_language(tmp_path, header):
    text = log(0, f",{header}", lambda _, row: ",Har" if row["planned"] else ",Ggn", planned=0.6)
    proposal = propose(tmp_path, text)
    line = f'planned = {{ {header} = ["Har"] }}'
    with pytest.raises(InputError) as refusal:
        files(tmp_path, proposal)
    assert line in str(refusal.value)
    (file,) = files(tmp_path, proposal, line)
    assert (file.format.planned, file.format.split) == ({header: ("Har",)}, True)
    at_once = propose(tmp_path, ask=first_choice)
    assert files(tmp_path, at_once) == [file]


def test_a_mark_of_two_values_is_asked_about_unless_it_describes_the_feeder(tmp_path):
    marks = log(3, ",Laji", lambda draw, _: draw.choice([",S", ",V"]))
    assert asked(propose(tmp_path, marks)) == ["planned"]
    districts = log(3, ",Alue", lambda _, row: ",N" if row["feeder"] < 6 else ",S")
    assert asked(propose(tmp_path, districts)) == []


def test_customers_are_settled_by_customer_minutes_or_asked_for(tmp_path):
    def cells(draw, row):
        return f",{row['customers'] // 90},{row['customers']}"

    def with_minutes(draw, row):
        return f"{cells(draw, row)},{row['customers'] * row['minutes']}"

    proposal = propose(tmp_path, log(1, ",Key Customers,NCA,Customer Minutes", with_minutes))
    assert files(tmp_path, proposal)[0].format.columns["customers_out"] == ("NCA",)
    proposal = propose(tmp_path, log(1, ",Key Customers,NCA", cells))
    assert asked(proposal) == ["customers_out"]
    assert files(tmp_path, proposal, 'columns.customers_out = "NCA"')
    assert files(tmp_path, proposal, "columns.customers_out = []")


@pytest.mark.parametrize("header", ["Substation", "Gardu"])
def test_feeder_numbers_that_repeat_across_substations(tmp_path, header):
    def cells(draw, row):
        return f",S{draw.randint(row['feeder'] // 2, 7)}"

    proposal = propose(tmp_path, log(2, f",{header}", cells))
    assert asked(proposal) == ["feeder_id"]
    assert files(tmp_path, proposal, f'columns.feeder_id = ["{header}", "Feeder"]')
    assert not asked(propose(tmp_path, log(2, f",{header}", lambda _, r: f",S{r['feeder'] // 3}")))


def test_clocks_beside_a_date(tmp_path):
    rows = "2024-05-01,A,09:10,09:50\n2024-05-02,B,23:40,00:30\n2024-05-03,A,04:00,06:00\n"
    proposal = propose(tmp_path, f"Date,Feeder,Dari,Sampai\n{rows}2024-05-04,B,13:00,13:20")
    faults = proposal.samples["fault"]
    lengths = (faults["restored_at"] - faults["occurred_at"]).dt.total_minutes()
    assert (asked(proposal), lengths.to_list()) == ([], [40, 50, 120, 20])
    proposal = propose(tmp_path, "Date,Feeder,Jam\n2024-05-01,A,09:10")
    assert files(tmp_path, proposal, 'columns.occurred_at = ["Date", "Jam"]')
    proposal = propose(tmp_path, "Start,Feeder,Nyala\n2024-05-01 09:10,A,2024-05-01 10:00")
    assert asked(proposal) == ["restored_at"]


@pytest.mark.parametrize(
    ("first", "second", "repeats"),
    [
        ("7,,30", "7,2024-05-01 11:00,35", "last"),
        ("7,2024-05-01 10:00,30", "8,2024-05-01 11:00,5", "combine"),
        ("7,2024-05-01 10:00,30", "7,2024-05-01 11:00,35", None),
    ],
)
def test_status_updates_are_not_added_up(tmp_path, first, second, repeats):
    rows = (f"A,2024-05-01 09:00,{cells}" for cells in (first, second))
    proposal = propose(tmp_path, "\n".join(["Feeder,Start,Ticket,End,Customers", *rows]))
    if repeats:
        assert files(tmp_path, proposal)[0].format.repeats == repeats
    else:
        assert asked(proposal) == ["repeats"]


def test_a_sheet_with_other_columns(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "outages.xlsx") as book:
        for name, last in {"North": "Cause", "South": "Cause", "Thefts": "Metal"}.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["Feeder", "Start", last])
            sheet.write_row(1, 0, [name, "2024-05-01 09:00", "x"])
    proposal = propose(tmp_path)
    assert asked(proposal) == ["use"]
    assert [f.format.sheet for f in files(tmp_path, proposal, "use = false")] == ["North", "South"]


def test_dates_alone_in_weather(tmp_path):
    proposal = propose(tmp_path, "Station,Date,Rain\nN,2024-05-01,3", "weather.csv")
    assert asked(proposal) == ["date_alone"]
    assert files(tmp_path, proposal, 'date_alone = "whole day"')


def test_a_source_is_not_read_until_its_questions_are_answered(database):
    query(
        database,
        """
        CREATE TABLE public.outages (
            substation text, feeder int, day date, dari time, sampai time, jenis text);
        INSERT INTO public.outages VALUES
            ('Elm', 1, '2024-05-01', '09:00', '12:00', 'P'),
            ('Oak', 1, '2024-05-02', '10:00', '12:00', 'P'),
            ('Elm', 1, '2024-05-03', '23:30', '00:30', 'G'),
            ('Oak', 1, '2024-05-04', '03:00', '03:40', 'G'),
            ('Oak', 1, '2024-05-05', '03:00', '03:01', 'G');
        CREATE TABLE public.weather (station text, day date, rain real);
        INSERT INTO public.weather VALUES ('N', '2024-05-01', 3);
        """,
    )

    def rows(settings):
        with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
            faults, alarms, weather = (read_rows(inputs.rows(t)) for t in (FAULT, ALARM, WEATHER))
        minutes = (faults["restored_at"] - faults["occurred_at"]).dt.total_minutes()
        found = sorted(zip(faults["feeder_id"], minutes, strict=True))
        return found, alarms["feeder_id"].to_list(), weather["observed_at"].dt.day().to_list()

    right = [("Elm 1", 60), ("Oak 1", 40)], ["Oak 1"], [2]
    proposal = propose_sources(database, None, None, "UTC")
    assert set(asked(proposal)) == {"feeder_id", "planned", "date_alone"}
    with pytest.raises(InputError, match="remove the #"):
        rows(answered(proposal))
    assert rows(answered(proposal, *(line_of(q.choices[0]) for q in proposal.questions))) == right
    assert rows(answered(propose_sources(database, None, None, "UTC", first_choice))) == right


def test_the_terminal_asks_once_for_files_that_are_alike(tmp_path, monkeypatch, capsys):
    for month in (1, 2):
        text = f"Date,Feeder,Jam\n2024-0{month}-01,A,09:10"
        (tmp_path / f"outages_{month}.csv").write_text(text)
    monkeypatch.setattr("sys.stdin", io.StringIO("7\n1\n"))
    proposal = propose(tmp_path, ask=Asker())
    assert capsys.readouterr().out.count('1. columns.occurred_at = ["Date", "Jam"]') == 1
    assert {f.format.columns["occurred_at"] for f in files(tmp_path, proposal)} == {("Date", "Jam")}


def test_an_export_without_lengths_loads_once_that_is_said(tmp_path, database):
    text = "Feeder,Start,Duration\nA,2024-05-01 09:00,3"
    settings = answered(propose(tmp_path, text), "columns.duration_min = []")
    assert import_paths(database, settings, [tmp_path]).changes["fault"].added == 1


def test_a_ticket_whose_start_was_revised(tmp_path):
    rows = "T1,A,2024-05-01 09:00\nT1,A,2024-05-01 08:40\nT2,B,2024-05-03 12:00"
    proposal = propose(tmp_path, f"Ref,Feeder,Start\n{rows}")
    assert asked(proposal) == ["event_id"]
    assert files(tmp_path, proposal, 'columns.event_id = "Ref"')


def test_naming_a_column_does_not_hide_its_other_part(tmp_path):
    rows = (f"{place},1,2024-05-01 09:00,2024-05-02,10:00" for place in ("Elm", "Oak"))
    (tmp_path / "outages.csv").write_text("\n".join(["Substation,Feeder ID,Start,Tgl,Jam", *rows]))
    options = ImportOptions(format={"columns": {"restored_at": ["Tgl"]}})
    assert asked(propose_files([tmp_path], options, "UTC")) == ["feeder_id", "restored_at"]
