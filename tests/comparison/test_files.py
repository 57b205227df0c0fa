import io

import numpy as np
import polars as pl
import pytest

from gridjob.errors import InputError
from gridjob.importing.labelled import LabelledFile
from gridjob.importing.labelled_features import Declared
from gridjob.settings.files import FileFormat

ROWS = range(60)
STATES = pl.DataFrame(
    {
        "Load (A)": [None if row == 3 else (row * 7 % 31) + 0.25 for row in ROWS],
        "material": ["copper", "mixed", None] * 20,
        "day_of_year": [row * 6.0 + 1 for row in ROWS],
        "lat": [41.5 + row % 7 / 16 for row in ROWS],
        "lon": [12.5 + row % 5 / 16 for row in ROWS],
        "alarms": [[1.5, 20.0], [], None, [3.0]] * 15,
    }
)
FAULTED = np.arange(60) % 2 == 1
TEXT = STATES.with_columns(
    alarms=pl.Series(["[1.5, 20.0]", "[]", None, "[3.0]"] * 15), fault=FAULTED.astype(int)
)


def read(path, declared=None, **options):
    return LabelledFile(path, FileFormat(), declared or Declared(), **options).sample(1000, 0)


@pytest.fixture
def csv(tmp_path):
    def write(frame=TEXT, **columns):
        changed = {name: pl.Series(list(cells)) for name, cells in columns.items()}
        frame.with_columns(**changed).write_csv(tmp_path / "states.csv")
        return tmp_path / "states.csv"

    return write


def european(path):
    text = io.StringIO()
    TEXT.write_csv(text, separator=";", decimal_comma=True)
    path.write_text(f"Fault states\r\n\r\n{text.getvalue()}\r\nExported on Monday\r\n", "utf-8-sig")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", TEXT.write_csv),
        ("a.csv", european),
        ("a.xlsx", TEXT.write_excel),
        ("a.parquet", STATES.with_columns(fault=FAULTED).write_parquet),
    ],
)
def test_every_format_gives_the_same_states(tmp_path, name, write):
    write(tmp_path / name)
    sample = read(tmp_path / name)
    assert sample.states.to_dicts() == STATES.to_dicts()
    assert sample.faulted.tolist() == FAULTED.tolist()
    assert sample.kinds == {
        "numeric": ["Load (A)"],
        "nominal": ["material"],
        "circular": {"day_of_year": 365},
        "location": ("lat", "lon"),
        "sequence": ["alarms"],
    }


def test_ids_and_row_numbers_are_no_features(csv):
    path = csv(
        feeder_id=[7, 8] * 30, n=ROWS, ticket=[f"T{row}x" for row in ROWS], blank=[None] * 60
    )
    assert read(path).states.columns == STATES.columns


def test_declared_kinds_win(csv):
    declared = Declared(
        numeric=["Day of year"], nominal=["lat"], ignore=["alarms"], circular={"load a": 40}
    )
    assert read(csv(), declared).features == {
        "numeric": ["day_of_year", "lon"],
        "nominal": ["material", "lat"],
        "circular": ["Load (A)"],
    }


def test_a_time_counts_by_its_place_in_the_year_and_the_day(csv):
    states = read(csv(at=["2023-02-01 23:30"] * 60)).states
    assert states["at (day of year)", "at (minute of day)"].row(0) == (32, 1410)


@pytest.mark.parametrize(
    "cell",
    ["[1.5 20.]", "{1.5,20}", "1,5; 20", "1.5|20", "1.5 20", "[np.float64(1.5), np.int64(20)]"],
)
def test_lists_as_programs_write_them(csv, cell):
    states = read(csv(alarms=[cell] * 60), Declared(sequence=["alarms"])).states
    assert states["alarms"][0].to_list() == [1.5, 20]


@pytest.mark.parametrize(
    ("pair", "value"),
    [(["No", "YES"], None), (["0.0", "1.0"], None), (["none", "Trip"], "trip"), ([1, 0], "0")],
)
def test_labels_as_people_write_them(csv, pair, value):
    assert read(csv(fault=pair * 30), fault_value=value).faulted.tolist() == FAULTED.tolist()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"fault": [1, 2] * 30}, {}, "row 3, column fault: '2' marks neither"),
        ({"fault": [0, 1] * 29 + [None, 1]}, {"fault_value": "1"}, "row 60.*is no label"),
        ({"fault": [0, 1, 2] * 20}, {"fault_value": "1"}, "must have two values"),
        ({"fault": [0] * 55 + [1] * 5}, {}, "5 fault states and 55 normal"),
        ({"class": ["a", "b"] * 30}, {}, "could be the label"),
        ({}, {"label": "outcome"}, "no column outcome"),
        ({"lat": ["41"] * 59 + ["north"]}, {}, "row 61, column lat: 'north' is not a number"),
        ({"size": [f"{row * 3} kW" for row in ROWS]}, {}, "'0 kW' is not a number"),
        ({"alarms": ["[1, two]"] * 60}, {}, "is not a list"),
        ({"at": ["01/02/2023"] * 60}, {}, "--date-order"),
        ({}, {"declared": Declared(nominal=["colour"])}, "no feature columns named 'colour'"),
        ({}, {"declared": Declared(nominal=["lat"], numeric=["lat"])}, "declared twice"),
    ],
)
def test_bad_files_are_refused_with_the_cause(csv, columns, options, message):
    with pytest.raises(InputError, match=message):
        read(csv(**columns), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no table"), ("a,fault\n", "no states"), ("a,fault\n1,0,5\n", "more or fewer cells")],
)
def test_broken_files_are_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv"):
        read(tmp_path / "gone.csv")


def test_an_ignored_column_need_not_be_readable(tmp_path):
    TEXT.with_columns(nested=pl.struct("lat")).write_parquet(tmp_path / "a.parquet")
    assert (
        read(tmp_path / "a.parquet", Declared(ignore=["nested"])).states.columns == STATES.columns
    )
