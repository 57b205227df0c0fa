"""The settings that answer init's questions."""

from datetime import UTC, datetime

import pytest

from gridjob.errors import InputError
from gridjob.settings import Settings


def test_an_id_of_several_columns(write, read):
    path = write("faults.csv", "Bay,Bus,Sub,occurred_at\n101,A,Elm,2024-01-01\n7,B,Oak,2024-01-02")
    rows = read(path, columns={"feeder_id": ["Sub", "Bus", "Bay"]})
    assert [row["feeder_id"] for row in rows] == ["Elm A 101", "Oak B 7"]
    assert set(rows[0]) == {"feeder_id", "occurred_at"}
    with pytest.raises(InputError, match="is empty"):
        read(
            write("faults.csv", "Bay,Sub,occurred_at\n1,,2024-01-01"),
            columns={"feeder_id": ["Sub", "Bay"]},
        )
    with pytest.raises(InputError, match="one header, or two"):
        read(path, columns={"feeder_id": "Bay", "occurred_at": ["occurred_at", "Bay", "Sub"]})


@pytest.mark.parametrize(("answer", "day"), [("whole day", 31), ("midnight", 30)])
def test_a_date_alone_in_weather(write, read, answer, day):
    path = write("weather.csv", "weather_area,observed_at,rain\nN,2024-03-31,2")
    (row,) = read(path, date_alone=answer)
    # Clocks went forward that day.
    assert row["observed_at"] == datetime(2024, 3, day, 22 if day == 31 else 23, tzinfo=UTC)


def test_a_line_or_an_option_answers_a_question(write, read):
    path = write("faults.csv", "feeder_id,occurred_at\nA,2024-01-01")
    entry = {"name": "*", "table": "faults", "to_do": {"rows": ["Which?", 'repeats = "refuse"']}}
    with pytest.raises(InputError, match='Which\\?\n  repeats = "refuse"'):
        read(path, Settings(files=[entry]))
    assert read(path, Settings(files=[entry]), repeats="last")
    assert read(path, Settings(files=[entry | {"repeats": "refuse"}]))
