"""What headers, neighbouring cells and other files say about a value."""

from datetime import UTC, datetime

import polars as pl
import pytest

from gridjob.errors import InputError
from gridjob.settings import Settings

TEN_UTC = datetime(2024, 1, 25, 10, tzinfo=UTC)
NINE_UTC = datetime(2024, 1, 25, 9, tzinfo=UTC)  # ten in Rome
LOG = "feeder_id,occurred_at,restored_at,cause\n"
NEWER = LOG + "A,2024-01-10 10:00,2024-01-10 12:00,tree\nA,2024-02-20 10:00,,cable\n"


@pytest.mark.parametrize(
    ("header", "cell", "expected"),
    [
        ("Start (UTC)", "2024-01-25 10:00:00", TEN_UTC),
        ("start_utc", "2024-01-25T10:00", TEN_UTC),
        ("StartGMT", "1/25/2024 10:00 AM", TEN_UTC),
        ("UTC start", "25.01.2024 10.00", TEN_UTC),
        ("Start UTC", "20240125100000", TEN_UTC),
        ("Start UTC", "2024-01-25 11:00+01:00", TEN_UTC),
        ("Start UTC", "2024-01-25 05:00:00-05:00", TEN_UTC),
        ("Start UTC", "1706176800", TEN_UTC),
        ("Day|Time (UTC)", "25/01/2024,10:00", TEN_UTC),
        ("Start (UTC+1)", "2024-01-25 10:00", NINE_UTC),
        ("Outcome time", "2024-01-25 10:00", NINE_UTC),
    ],
)
def test_a_header_that_says_utc_is_believed(write, read, header, cell, expected):
    path = write("faults.csv", f"feeder_id,{header.replace('|', ',')}\nA,{cell}\n")
    (row,) = read(path, columns={"occurred_at": header.split("|")})
    assert row["occurred_at"] == expected


def test_utc_holds_for_its_own_column_and_yields_to_a_given_zone(tmp_path, read):
    ten = [TEN_UTC.replace(tzinfo=None)]
    rows = pl.DataFrame({"feeder_id": ["A"], "occurred_at": ten, "End UTC": ten})
    rows.write_parquet(tmp_path / "faults.parquet"), rows.write_excel(tmp_path / "faults.xlsx")
    for path in tmp_path / "faults.parquet", tmp_path / "faults.xlsx":
        (row,) = read(path, columns={"restored_at": ["End UTC"]})
        assert (row["occurred_at"], row["restored_at"]) == (NINE_UTC, TEN_UTC)
        (row,) = read(path, columns={"restored_at": ["End UTC"]}, timezone="Europe/Rome")
        assert row["restored_at"] == NINE_UTC


def test_miles_never_pass_for_kilometres(write, read):
    for header in ("Circuit Miles", "Length (mi)", "len_mi"):
        path = write("feeders.csv", f"feeder_id,{header}\nA,10\n")
        with pytest.raises(InputError, match="Give it for length_mi"):
            read(path, columns={"length_km": [header]})
        rows = read(path, columns={"length_mi": [header]})
        assert rows == [{"feeder_id": "A", "length_km": 16.09344}]


def test_a_corrected_rejects_file_keeps_zones_and_units(tmp_path, write, load, read):
    rejects = tmp_path / "rejects.csv"
    faults = write("faults.csv", "feeder_id,Start UTC,customers_out\nA,2024-01-25 10:00,many\n")
    load(faults, rejects=rejects, columns={"occurred_at": ["Start UTC"]})
    rejects.write_bytes(rejects.read_bytes().replace(b"many", b"5"))
    assert read(rejects, table="faults")[0]["occurred_at"] == TEN_UTC
    feeders = write("feeders.csv", "feeder_id,Miles,customers\nA,10,many\n")
    load(feeders, rejects=rejects, columns={"length_mi": ["Miles"]})
    rejects.write_bytes(rejects.read_bytes().replace(b"many", b"5"))
    assert read(rejects, table="feeders")[0]["length_km"] == 16.09344


@pytest.mark.parametrize("mark", ",.")
def test_a_count_settles_the_thousands_of_other_columns(write, read, mark):
    text = f"feeder_id;customers;kva\nA;1{mark}250;2{mark}500\nB;80;400\n"
    assert [row["kva"] for row in read(write("feeders.csv", text))] == [2500, 400]


@pytest.mark.parametrize(
    ("header", "expected"),
    [("% Overhead", [47, 5.5]), ("pct_overhead", [47, 5.5]), ("overhead", [0.47, 0.055])],
)
def test_percentages_are_numbers(write, read, header, expected):
    rows = read(write("feeders.csv", f"feeder_id;{header}\nA;47%\nB;5,5 %\n"))
    values = [value for row in rows for name, value in row.items() if name != "feeder_id"]
    assert values == expected


def test_a_rule_for_planned_work_that_marks_nothing_is_reported(write, load):
    path = write("faults.csv", NEWER)
    assert not load(path, split=True, planned={"cause": ["Tree"]}).warnings
    assert "'Tre'" in load(path, split=True, planned={"cause": ["Tre"]}).warnings[0]


@pytest.mark.parametrize(
    "older",
    [
        LOG + "A,2024-01-10 10:00,2024-01-10 12:00,unknown\n",
        LOG + "A,2024-01-10 10:00,2024-01-10 10:01,tree\n",  # momentary, so in another table
        "feeder_id,occurred_at,restored_at\nA,2024-01-10 10:00,\n",
    ],
)
def test_an_older_export_never_wins_by_its_name(tmp_path, write, load, older):
    settings = Settings.model_validate(
        {"files": [{"name": "*.csv", "table": "faults", "split": True}]}
    )
    january, february = write("log Jan.csv", older), write("log Feb.csv", NEWER)
    message = load.refused(tmp_path, settings=settings)
    assert message.startswith("log Jan.csv, row 2: it differs from the same row in log Feb.csv")
    assert "Jan.csv wins" in load(february, january, settings=settings).warnings[0]
    assert not load(january, february, settings=settings).warnings
    assert load.rows("SELECT cause FROM grid.fault ORDER BY occurred_at") == [("tree",), ("cable",)]


def test_exports_that_agree_load_in_any_order(tmp_path, write, load):
    settings = Settings.model_validate({"files": [{"name": "*.csv", "table": "faults"}]})
    write("log Jan.csv", "feeder_id,occurred_at\nA,2024-01-02\nA,2024-01-10 10:00\n")
    write("log Feb.csv", NEWER)
    assert not load(tmp_path, settings=settings).warnings
    assert load.rows("SELECT count(*) FROM grid.fault") == [(3,)]


@pytest.mark.parametrize(
    ("day", "stated", "lasted"), [(27, 70, 70), (27, 10, 10), (27, "", 10), (20, 70, 10)]
)
def test_a_duration_places_an_end_in_the_repeated_hour(write, read, day, stated, lasted):
    header = "feeder_id,occurred_at,restored_at,duration_min"
    text = f"{header}\nA,2024-10-{day} 02:10,2024-10-{day} 02:20,{stated}\n"
    (row,) = read(write("faults.csv", text), split=True)
    assert (row["restored_at"] - row["occurred_at"]).total_seconds() == 60 * lasted
