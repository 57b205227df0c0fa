"""The work list's sheet, once crews have filled it in."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.formats.delimited import DELIMITED, read_delimited
from gridjob.importing.formats.workbook import WORKBOOKS, read_workbook
from gridjob.importing.headers import Header, Naming, Row, letters
from gridjob.importing.sheet import MISFIT, ROW, as_text, is_missing
from gridjob.inputs import INSPECTION, SHEET_CREW_COLUMNS, SHEET_LIST_COLUMNS
from gridjob.settings.files import FileFormat
from gridjob.wording import listed

_SIGNATURE = {letters(name) for name in (*INSPECTION.required, "outcome", *SHEET_LIST_COLUMNS)}
# A list of every feeder is smaller, so no large export is opened twice.
_MOST_BYTES = 20_000_000


class _Finder:
    def find(self, rows: Sequence[Row], where: str) -> Header | None:
        for number, row in enumerate(rows, 1):
            if {letters(cell or "") for cell in row} >= _SIGNATURE:
                naming = Naming(INSPECTION, (), FileFormat())
                return naming.find([*[()] * (number - 1), row], where)
        return None

    def not_found(self, rows: Iterable[Row], where: str) -> InputError:
        return InputError(f"{where} is no work list.")


def list_columns(path: Path, encoding: str) -> tuple[str, ...] | None:
    """The headers that are not for crews to fill, or None if this is no such sheet."""
    ending = path.suffix.lower()
    if ending in (*DELIMITED, *WORKBOOKS) and path.is_file() and path.stat().st_size <= _MOST_BYTES:
        # Whatever is wrong with the file, such as its encoding, reading it will say.
        with suppress(InputError, PermissionError):
            if ending in WORKBOOKS:
                labels = read_workbook(path, _Finder(), None).header.labels
            else:
                labels = read_delimited(path, _Finder(), encoding, "replace").header.labels
            return tuple(labels[name] for name in labels if name not in SHEET_CREW_COLUMNS)
    return None


def filled_rows(batch: pl.DataFrame) -> pl.DataFrame:
    """Those with a date or an outcome. The others' feeders have not been visited yet."""
    date, outcome = (is_missing(as_text(batch[name])) for name in ("inspected_at", "outcome"))
    rows = batch.filter(~(date & outcome) | batch[MISFIT])
    # A CSV sheet has an apostrophe before any id that a spreadsheet would take for a formula.
    ids = pl.selectors.by_name("feeder_id") & pl.selectors.string()
    return rows.with_columns(ids.str.replace(r"^'(['\"\s]*[=+\-@])", "${1}"))


def future_visits(path: Path, rows: pl.DataFrame) -> list[str]:
    """A warning, if a year was mistyped or a day and a month were swapped."""
    late = rows.filter(pl.col("inspected_at") > datetime.now(UTC))[ROW]
    what = "inspected_at is in the future, and the visit does not count until then"
    return [f"{path.name}, row {listed(late, 5)}: {what}."] if len(late) else []
