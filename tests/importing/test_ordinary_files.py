"""What ordinary exports hold: words for no value, 12-hour clocks, serial numbers, footnotes."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import xlsxwriter

from gridjob.errors import InputError
from gridjob.importing.onboarding.sample import shape_of

START = datetime(2024, 3, 13, 13, tzinfo=UTC)  # 14:00 in Rome
MINUTES = {"columns": {"duration_min": ("length",)}}


def log(column, *cells):
    rows = (f"F{n};2024-03-13 14:00;{cell}\n" for n, cell in enumerate(cells))
    return f"feeder_id;occurred_at;{column}\n{''.join(rows)}"


def book(path, header, formats, rows, **options):
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["feeder_id", *header])
        for n, row in enumerate(rows, 1):
            sheet.write(n, 0, f"F{n}")
            for at, (cell, format) in enumerate(zip(row, formats, strict=True), 1):
                sheet.write(n, at, cell, workbook.add_format({"num_format": format}))
    return path


@pytest.mark.parametrize("word", ["still out", "en cours", "k. A.", "未復旧", "?"])
def test_a_word_for_an_end_or_a_length_is_no_value(read, write, word):
    ends = read(write("faults.csv", log("restored_at", "2024-03-13 14:30", word)))
    assert ends == read(write("faults.csv", log("length", 30, word)), **MINUTES)
    assert [row["restored_at"] for row in ends] == [START + timedelta(minutes=30), None]


def test_a_word_in_place_of_the_clock_of_an_end(read, write):
    path = write("faults.csv", "feeder_id,Day,Off,On\nA,2024-03-13,14:00,offen")
    columns = {"occurred_at": ("Day", "Off"), "restored_at": ("Day", "On")}
    assert read(path, columns=columns)[0]["restored_at"] is None


def test_the_import_says_which_words_it_took_for_no_value(load, write):
    imported = load(write("faults.csv", log("customers_out", 5, "sin dato", "sin dato")))
    assert imported.warnings == [
        "faults.csv, column 'customers_out': read as empty: 'sin dato' (2)."
    ]
    assert load.rows("SELECT count(*) n, count(customers_out) FROM grid.fault") == [(3, 1)]


@pytest.mark.parametrize(
    "cells", [(30, "3O"), (30, "lO"), (30, "####"), (30, "Momentary"), ("tree", "wind")]
)
def test_other_text_is_no_length(read, write, cells):
    with pytest.raises(InputError, match="is not a number"):
        read(write("faults.csv", log("length", *cells)), **MINUTES)


@pytest.mark.parametrize(
    "text",
    [
        "13/03/2024 2:00 p. m.",
        "13/03/2024 2:00:00\u202fp.\u00a0m.",
        "13/03/2024 2 P.M.",
        "13/3/2024 2:00 μμ",
        "2024/3/13 下午 02:00:00",
        "2024年3月13日 午後2:00",
        "2024. 3. 13. 오후 2:00",
        "13/03/2024 14h00",
        "13.03.2024 14:00 Uhr",
    ],
)
def test_clocks_of_other_languages(read, write, text):
    (row,) = read(write("faults.csv", f"feeder_id;occurred_at\nA;{text}"))
    assert row["occurred_at"] == START
    path = write("faults.csv", f"feeder_id;Start (UTC)\nA;{text}")
    (row,) = read(path, columns={"occurred_at": ("Start (UTC)",)})
    assert row["occurred_at"] == START + timedelta(hours=1)


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("hours", [(0, 1.5, 30, 59.5 * 24, 60.5 * 24, 1680, 9600.25), (24, 1680)])
def test_clocks_and_lengths_in_both_date_systems(read, tmp_path, date_1904, hours):
    rows = [(START.date(), 0.5833333, round(length / 24, 7)) for length in hours]
    formats = ("dd/mm/yy", "hh:mm", "[h]:mm")
    path = book(tmp_path / "faults.xlsx", ("d", "t", "h"), formats, rows, date_1904=date_1904)
    found = read(path, columns={"occurred_at": ("d", "t"), "duration_h": ("h",)})
    assert [(row["occurred_at"], row["restored_at"]) for row in found] == [
        (START, START + timedelta(hours=length)) for length in hours
    ]


@pytest.mark.parametrize(("format", "early"), [("d/m/yy h:mm", 0), ("d/m/yy h:mm:ss.000", 3)])
def test_parts_of_a_second_are_kept_only_where_shown(read, tmp_path, format, early):
    path = book(tmp_path / "faults.xlsx", ["occurred_at"], [format], [[45364.5833333]])
    assert read(path)[0]["occurred_at"] == START - timedelta(milliseconds=early)


def test_two_digit_years_long_ago_are_refused_for_events_only(read, write):
    with pytest.raises(InputError, match="'13/03/67 08:00' has a two-digit year"):
        read(write("faults.csv", "feeder_id,occurred_at\nA,13/03/67 08:00"))
    rows = read(write("faults.csv", "feeder_id,occurred_at\nA,13/03/1967\nA,13/03/99"))
    assert [row["occurred_at"].year for row in rows] == [1967, 1999]
    (row,) = read(write("feeders.csv", "feeder_id,in_service_from\nA,13/03/67"))
    assert row["in_service_from"].year == 1967


def test_a_footnote_mark_makes_no_second_feeder_unless_one_is_listed(load, write):
    text = "feeder_id,occurred_at\nA 1,2024-03-01\nA 1*,2024-03-02\nA 1 †,2024-03-03\n"
    assert "'A 1*' is read without its footnote" in load(write("faults.csv", text)).warnings[0]
    load(write("feeders.csv", "feeder_id\nB\nB*"))
    load(write("faults.csv", "feeder_id,occurred_at\nB*,2024-03-01"), add_feeders=True)
    counts = load.rows("SELECT feeder_id, count(*) FROM grid.fault GROUP BY 1 ORDER BY 1")
    assert counts == [("A 1", 3), ("B*", 1)]


def test_an_event_id_is_the_same_after_a_spreadsheet_or_is_refused(read, write):
    rows = read(write("faults.csv", log("event_id", "4500017.0", "007", "n/a", "-")))
    assert [row["event_id"] for row in rows] == ["4500017", "007", None, None]
    with pytest.raises(InputError, match="rounded by a spreadsheet"):
        read(write("faults.csv", log("event_id", "2.02403E+11")))


@pytest.mark.parametrize("clock", ["2:00 p. m.", "午後2:00", "14h00"])
def test_init_knows_the_clocks_that_import_reads(clock):
    assert shape_of("off", pl.Series([clock])) == "clock"
