"""A what-if's file needs no telling name where its headers fit one input."""

import pytest

from gridjob.errors import InputError
from gridjob.importing.files import ImportOptions
from gridjob.importing.given_files import read_given
from gridjob.settings import Settings


@pytest.fixture
def table_of(database, write, load):
    load(write("feeders.csv", "feeder_id,overhead_share,kind\nA,0.5,rural"))

    def table_of(text, **format):
        paths, options = [write("idea.csv", text)], ImportOptions(format=format)
        return [table.file for table in read_given(database, Settings(), paths, options).rows]

    return table_of


def test_headers_that_fit_one_input_settle_it(table_of):
    for table, text in {
        "alarms": "feeder_id,occurred_at,kind\nA,2024-05-01 10:00,trip",
        "faults": "Feeder ID,Occurred at,Cause,note\nA,2024-05-01 10:00,tree,big",
        "maintenance": "feeder_id,performed_at\nA,2024-05-01",
        "inspections": "feeder_id,inspected_at,outcome\nA,2024-05-01,defect",
        "grid_states": "feeder_id,observed_at,load\nA,2024-05-01 10:00,5",
        "weather": "weather_area,observed_at,gust\nN,2024-05-01 10:00,30",
        "weather_forecasts": "weather_area,issued_at,valid_at\nN,2024-05-01 10:00,2024-05-02 10:00",
        "feeders": "feeder_id,overhead_share,kind\nA,0.1,urban",
    }.items():
        assert table_of(text) == [table]
    mapped = {"feeder_id": "Line", "performed_at": "Done"}
    assert table_of("Line,Done\nA,2024-05-01", columns=mapped) == ["maintenance"]


def test_other_headers_do_not(table_of):
    for text, message in {
        "feeder_id,occurred_at\nA,2024-05-01": "could hold faults or alarms. Say which with",
        "feeder_id,occurred_at,cause,kind\nA,2024-05-01,x,y": "could hold faults or alarms",
        "feeder_id,when,kind\nA,2024-05-01,trip": "Found no input",
    }.items():
        with pytest.raises(InputError, match=message):
            table_of(text)


def test_an_import_still_goes_by_name(write, load):
    assert "--table" in load.refused(write("idea.csv", "feeder_id,performed_at\nA,2024-05-01"))
