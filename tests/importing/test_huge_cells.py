"""Small files that unpack to gigabytes are refused before they take that much memory."""

import subprocess
import sys

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from gridjob.errors import InputError
from gridjob.importing import limits

# A child's peak memory includes its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys
code = subprocess.call([sys.executable, "-m", "gridjob", "import", "."])
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")
def test_a_long_text_in_every_row_is_refused_in_little_memory(tmp_path, database, monkeypatch):
    def repeated(name, clock, length, **options):
        text = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * length])
        rows = pa.table({"feeder_id": ["A"] * 2000, clock: text})
        pq.write_table(rows, tmp_path / name, compression="zstd", **options)

    (tmp_path / "feeders.csv").write_text("feeder_id\nA\n")
    repeated("faults.parquet", "occurred_at", 1_100_000)
    repeated("grid_states.parquet", "observed_at", 900_000, store_schema=False)
    with xlsxwriter.Workbook(tmp_path / "alarms.xlsx") as book:
        sheet, text = book.add_worksheet(), "x" * 32_000
        sheet.write_row(0, 0, ["feeder_id", "occurred_at"])
        for row in range(1, 15_000):
            sheet.write_row(row, 0, [text, text])
    monkeypatch.setenv("GRIDJOB_DATABASE_URL", database.address.url)
    done = subprocess.run(
        [sys.executable, "-c", MEASURED], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    code, kilobytes = map(int, done.stdout.split()[-2:])
    assert code == 2 and kilobytes < 600_000
    for limit in (
        "faults.parquet has more than 1,000,000 characters a row",
        "grid_states.parquet has more than 100,000,000 bytes of text",
        "alarms.xlsx has more than 400,000,000 bytes when unpacked",
    ):
        assert limit in done.stderr


def test_a_large_row_group_is_refused_by_the_footer(tmp_path, read, monkeypatch):
    monkeypatch.setattr(limits, "ROW_GROUP_BYTES", 10_000)
    path = tmp_path / "feeders.parquet"
    pl.DataFrame({"feeder_id": ["A"], "name": ["x" * 20_000]}).write_parquet(path)
    with pytest.raises(InputError, match="bytes of text in a row group"):
        read(path)


def test_values_that_repeat_their_neighbours_are_measured_by_reading(tmp_path, read, monkeypatch):
    path = tmp_path / "feeders.parquet"
    rows = pa.table({"feeder_id": list(map(str, range(100))), "name": ["x" * 1000] * 100})
    pq.write_table(rows, path, use_dictionary=False, column_encoding={"name": "DELTA_BYTE_ARRAY"})
    assert len(read(path)) == 100
    monkeypatch.setattr(limits, "ROW_GROUP_BYTES", 10_000)
    with pytest.raises(InputError, match="bytes of text in a row group"):
        read(path)
