"""Past a stated limit, a clear refusal, also where memory and time are short."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from gridjob.errors import InputError
from gridjob.importing import limits


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "limits.md").read_text()
    figures = [value for name, value in vars(limits).items() if isinstance(value, int)]
    for figure in (*figures, *limits.FEWER_ROWS.values()):
        assert f"| {figure:,}" in manual


def test_the_widest_file_is_read_and_a_wider_one_refused(write, read):
    def file(n_own):
        header = ",".join(f"c{number}" for number in range(n_own))
        return write(
            "weather.csv", f"weather_area,observed_at,{header}\nA,2024-01-01 06:00{',1' * n_own}\n"
        )

    assert read(file(limits.COLUMNS - 3))[0]["c496"] == 1
    with pytest.raises(InputError, match="more than 500 columns"):
        read(file(limits.COLUMNS))


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_refusals_under_a_cap(tmp_path, database):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "feeders.csv").write_bytes(b"feeder_id\n" + b"A\n" * 2_000_001)
    (tmp_path / "faults.csv").write_bytes(b"feeder_id,occurred_at\nA," + b"x" * 30_000_000)
    with (tmp_path / "weather.csv").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    with xlsxwriter.Workbook(tmp_path / "alarms.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["feeder_id", "occurred_at"])
        sheet.write("XFD1048576", "stray")
    same = pl.repeat(0, limits.ROWS + 1, dtype=pl.Int8)
    rows = pl.LazyFrame().select(feeder_id=same, observed_at=same)
    rows.sink_parquet(tmp_path / "grid_states.parquet")

    done = subprocess.run(
        [sys.executable, "-m", "gridjob", "import", "."],
        cwd=tmp_path,
        env=os.environ | {"GRIDJOB_DATABASE_URL": database.address.url, "POLARS_MAX_THREADS": "2"},
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    (tmp_path / "weather.csv").unlink()
    assert done.returncode == 2, done.stderr
    for limit in (
        "feeders input has more than 2,000,000 rows",
        "faults.csv has more than 1,000,000 characters a row",
        "weather.csv has more than 10,000,000,000 bytes",
        "alarms.xlsx has more than 10,000,000 cells from A1 to XFD1048576",
        "grid_states input has more than 50,000,000 rows",
    ):
        assert limit in done.stderr
