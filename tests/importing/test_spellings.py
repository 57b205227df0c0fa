"""Files as people save them give the clean file's rows, or a message that names the cause."""

import csv
import io
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gridjob.errors import InputError
from gridjob.importing.formats import delimited
from gridjob.settings import Settings


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def workbook(path, sheets):
    formats = {datetime: "dd/mm/yy hh:mm", date: "dd/mm/yy", time: "hh:mm", timedelta: "[h]:mm"}
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    style = book.add_format({"num_format": formats.get(type(cell), "General")})
                    sheet.write(row, column, cell, style)
    return path


CLEAN = """\
feeder_id,occurred_at,cause,customers_out,load
007,2024-03-25 14:05,Défaut,1200,0.5
7,2024-04-03 09:00,tree,35,1234.5
"""
ROWS = [
    dict(zip(("feeder_id", "occurred_at", "cause", "customers_out", "load"), row, strict=True))
    for row in [
        ("007", utc(2024, 3, 25, 13, 5), "Défaut", 1200, 0.5),
        ("7", utc(2024, 4, 3, 7), "tree", 35, 1234.5),
    ]
]
HEADER, FIRST, SECOND = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n") + "\x1a",
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("1234.5", '"1,234.5"'),
    "thousands points": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("12", "1.2"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "guarded zeros": CLEAN.replace("007", '="007"'),
    "header in words": CLEAN.replace("feeder_id,occurred_at", "Feeder ID ,OCCURRED AT"),
    "title and empty rows": f"Outages, 2024\n\n{HEADER}\n{FIRST}\n,,,,\n\n{SECOND}\n,,,,\n",
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "pandas index": f",{HEADER}\n0,{FIRST}\n1,{SECOND}\n",
    "units": f"{HEADER}\n,local,,count,kW\n{FIRST}\n{SECOND}\n",
    "totals and footer": f"{CLEAN}Total,,,1235,\n\nGenerated 5 May 2024 by OMS\n",
    "sqlcmd": f"{HEADER}\n---,---,---,---,---\n{FIRST}\n{SECOND}\n\n(2 rows affected)\n",
    "two files joined": f"{HEADER}\n{FIRST}\n\ufeff{HEADER}\n{SECOND}\n",
    "day first": CLEAN.replace("2024-03-25", "25/03/2024").replace("2024-04-03", "03/04/2024"),
    "month first": CLEAN.replace("2024-03-25", "3/25/24").replace("2024-04-03", "4/3/24"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_equals_the_clean_one(write, read, way):
    assert read(write("faults.csv", SAVED[way])) == ROWS


def test_a_workbook_and_parquet_equal_the_clean_file(tmp_path, read):
    local = [datetime(2024, 3, 25, 14, 5), datetime(2024, 4, 3, 9)]  # noqa: DTZ001
    rows = [["007", local[0], "Défaut", 1200, 0.5], [], [7, local[1], "tree", "35", "1.234,5"]]
    sheets = {"Notes": [["By hand"]], "Log": [["Outages"], [], HEADER.split(","), *rows]}
    assert read(workbook(tmp_path / "faults.xlsx", sheets)) == ROWS
    pl.DataFrame(ROWS).write_parquet(tmp_path / "faults.parquet")
    assert read(tmp_path / "faults.parquet") == ROWS


@pytest.mark.parametrize(
    "spelled",
    [
        "2024-07-25T12:05:00Z",
        "2024-07-25 05:05:00-07",
        "2024-07-25 14:05:00.000 +02:00",
        "2024/07/25 14:05 CEST",
        "25.07.2024 14.05",
        "7/25/2024 2:05 PM",
        "25-JUL-24 02.05.00.000000 PM",
        "25JUL2024:14:05:00",
        "Thursday, July 25, 2024 2:05 p.m.",
        "20240725140500",
        "1721909100",
        "1721909100000",
    ],
)
def test_spellings_of_one_moment(write, read, spelled):
    (row,) = read(write("faults.csv", f'feeder_id,occurred_at\nA,"{spelled}"'))
    assert row["occurred_at"] == utc(2024, 7, 25, 12, 5)


@pytest.mark.parametrize(
    ("cell", "says"),
    [
        ("03/04/2024", "--date-order"),
        ("45352.5", "serial number"),
        ("2024-03-31 02:30", "skipped when clocks went forward in Europe/Rome"),
        ("2024-02-30", "not a date"),
        ("2024-07-25 14:05 IST", "not a date"),
        ("0224-07-25", "not a date"),
    ],
)
def test_a_ambiguous_time_is_refused(write, read, cell, says):
    with pytest.raises(InputError, match=f"row 2, column occurred_at: '{cell}'.*{says}"):
        read(write("faults.csv", f"feeder_id,occurred_at\nA,{cell}"))


def test_options_settle_doubts(write, read):
    path = write("faults.csv", "feeder_id;occurred_at;load;cause\nA;03/04/2024;1.234;é", "cp1252")
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(path)
    with pytest.raises(InputError, match="--decimal"):
        read(path, encoding="cp1252", date_order="dmy")
    (row,) = read(path, encoding="cp1252", date_order="mdy", decimal="comma", timezone="UTC")
    assert row == {"feeder_id": "A", "occurred_at": utc(2024, 3, 4), "load": 1234, "cause": "é"}


def test_a_workbooks_text_is_not_taken_for_a_decimal(tmp_path, read):
    rows = [["feeder_id", "length_km", "customers"], [7, 2.5, 519], ["1,2", "1.234", "1.124"]]
    path = workbook(tmp_path / "feeders.xlsx", {"A": rows})
    with pytest.raises(InputError, match=r"length_km: '1\.234' may have a decimal mark"):
        read(path)
    rows[2][1] = 3
    assert [(r["feeder_id"], r["customers"]) for r in read(workbook(path, {"A": rows}))] == [
        ("7", 519),
        ("1,2", 1124),
    ]


def test_dates_that_a_spreadsheet_half_converted_are_refused(tmp_path, read):
    days = [date(2024, day, 3) for day in (1, 5, 9)] + [f"{day}/03/2024" for day in (13, 20, 28)]
    rows = [["feeder_id", "occurred_at"], *(["A", day] for day in days)]
    with pytest.raises(InputError, match="swapped day and month"):
        read(workbook(tmp_path / "faults.xlsx", {"A": rows}))


def test_the_repeated_autumn_hour(write, read):
    clock = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    text = "feeder_id,observed_at\n" + "".join(f"A,2024-10-27 {at}\n" for at in clock)
    times = [row["observed_at"] for row in read(write("grid_states.csv", text))]
    assert times == [utc(2024, 10, 26, 23, 30) + timedelta(minutes=30 * n) for n in range(6)]
    text = "feeder_id,occurred_at,restored_at\nA,2024-10-27 02:50,2024-10-27 02:10"
    (row,) = read(write("faults.csv", text))
    assert row["restored_at"] - row["occurred_at"] == timedelta(minutes=20)


@pytest.mark.parametrize("end", ["NULL", "1900-01-01 00:00", "0000-00-00 00:00:00", "9999-12-31"])
def test_stand_ins_for_an_open_end(write, read, end):
    (row,) = read(write("faults.csv", f"feeder_id,occurred_at,restored_at\nA,2024-01-01,{end}"))
    assert row["restored_at"] is None


@pytest.mark.parametrize(
    ("day", "clock", "length"),
    [
        (date(2024, 7, 25), time(14, 5), timedelta(hours=26, minutes=30)),
        ("25/07/2024", 1405, "26:30"),
        ("7/25/2024 12:00:00 AM", "2:05 PM", "1d 02:30:00"),
        ("2024-07-25", "14:05:00", 1590),
    ],
)
def test_a_date_a_time_and_a_length_in_three_columns(tmp_path, read, day, clock, length):
    rows = [["Circuit", "Date", "Time", "Length"], ["A", day, clock, length]]
    columns = {"feeder_id": "circuit", "occurred_at": ["Date", "Time"], "duration_min": "Length"}
    assert read(workbook(tmp_path / "faults.xlsx", {"A": rows}), columns=columns) == [
        {
            "feeder_id": "A",
            "occurred_at": utc(2024, 7, 25, 12, 5),
            "restored_at": utc(2024, 7, 26, 14, 35),
        }
    ]


@pytest.mark.parametrize(
    ("last", "says"),
    [
        ("7,2024-04-03 09:00,tr", "more or fewer cells"),
        ("7", "more or fewer cells"),
        ("7,2024-04-03 09:00,tree, fallen,35,1", "more or fewer cells"),
        ('7,2024-04-03 09:00,"tree,35,1', "quotation mark"),
        ("1.23E+11,2024-04-03 09:00,tree,35,1", "rounded by a spreadsheet"),
        ("NULL,2024-04-03 09:00,tree,35,1", "is no id"),
    ],
)
def test_a_damaged_row_is_never_passed_over(write, read, last, says):
    with pytest.raises(InputError, match=f"row 3.*{says}"):
        read(write("faults.csv", f"{HEADER}\n{FIRST}\n{last}"))


def test_a_feeder_named_total_keeps_its_faults(write, read):
    (row,) = read(write("faults.csv", "feeder_id,occurred_at\nTotal,2024-01-01"))
    assert row["feeder_id"] == "Total"


def test_own_columns_keep_codes_and_may_be_declared(write, read):
    rows = "".join(f"F{n},0{n},{n or 'TBD'},{n}\n" for n in range(20))
    path = write("feeders.csv", f"feeder_id,Zone Code,Pole,Crew\n{rows}")
    with pytest.raises(InputError, match=r"column Pole: 'TBD' is not a number.*nominal or ignore"):
        read(path)
    declared = Settings.model_validate({"features": {"ignore": ["pole"]}})
    assert read(path, declared, skip=["crew"])[1] == {
        "feeder_id": "F1",
        "zone_code": "01",
        "pole": "1",
    }


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab,;"\n é', max_size=6).map("x{}y".format), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(10, 60),
)
def test_what_the_csv_module_writes_is_read_back(
    tmp_path, read, monkeypatch, names, separator, quoting, block
):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    rows = [{"feeder_id": f"F{number}", "name": name} for number, name in enumerate(names)]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    (tmp_path / "feeders.csv").write_bytes(text.getvalue().encode())
    assert read(tmp_path / "feeders.csv") == rows


def test_two_times_of_day_beside_one_date(write, read):
    text = "feeder_id,Day,Off,On\nA,2024-01-05,23:30,00:10\nA,2024-01-06,10:00,11:00\n"
    text += "A,2024-01-07,9:00,"
    columns = {"occurred_at": ["Day", "Off"], "restored_at": ["Day", "On"]}
    ends = [row["restored_at"] for row in read(write("faults.csv", text), columns=columns)]
    assert ends == [utc(2024, 1, 5, 23, 10), utc(2024, 1, 6, 10), None]


def test_a_unit_in_a_cell_must_be_the_headers(write, read):
    (row,) = read(write("feeders.csv", "feeder_id;length_km;Temp (°C)\n1 id;2,5 km;-3 °C"))
    assert row == {"feeder_id": "1 id", "length_km": 2.5, "temp_(°c)": -3}
    with pytest.raises(InputError, match="'900 m' is not a number"):
        read(write("feeders.csv", "feeder_id,length_km\nA,900 m"))


def test_a_file_that_contradicts_the_given_decimal_mark_is_refused(write, read):
    path = write("feeders.csv", "feeder_id,length_km\nA,0.125\nB,1.234")
    with pytest.raises(InputError, match=r"'1\.234' may have a decimal mark"):
        read(path, decimal="comma")
