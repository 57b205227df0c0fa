"""The largest input that is accepted. docs/reference/limits.md states the same figures."""

from gridjob.errors import InputError
from gridjob.inputs import FAULT, FEEDER, InputTable

FILE_BYTES = 10 * 10**9
WORKBOOK_BYTES = 400 * 10**6  # unpacked; a sheet is read whole
WORKBOOK_CELLS = 10_000_000  # from A1 to a sheet's last row and column with a value
ROW_GROUP_BYTES = 400 * 10**6  # of text in a Parquet row group, unpacked; it may be read whole
BATCH_BYTES = 100 * 10**6  # of text in a million cells of a Parquet file
ROWS = 50_000_000  # for one table in one import
# These tables are held in memory whole, by import or by every run.
FEWER_ROWS = {FEEDER.name: 2_000_000, FAULT.name: 5_000_000}
ROWS_COMPARED = 5_000_000  # with stored ones, to find those that a file corrects or lacks
COLUMNS = 500
LINE_CHARACTERS = 1_000_000
KEY_CHARACTERS = 200
TITLE_ROWS = 50


def refuse_beyond(limit: int, found: int, unit: str, where: object) -> None:
    if found > limit:
        raise InputError(f"{where} has more than {limit:,} {unit}, which is the limit.")


def refuse_rows(table: InputTable, n_rows: int) -> None:
    limit = FEWER_ROWS.get(table.name, ROWS)
    refuse_beyond(limit, n_rows, "rows in one import", f"The {table.file} input")
