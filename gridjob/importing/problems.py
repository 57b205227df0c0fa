"""The bad rows of an import: naming them, and writing them to a file."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.headers import NEXT_PART, REJECT_COLUMNS
from gridjob.importing.sheet import ROW, Sheet, as_text
from gridjob.settings.files import FileFormat

_SHOWN_OF_A_KIND = 20
_LINES_SHOWN = 100


def _describe(sheet: Sheet, row: int, column: str | None, value: object, what: str) -> str:
    if column is None:
        return f"{sheet.path.name}, row {row}: {what}"
    text = "" if value is None else str(value)
    shown = repr(text if len(text) <= 60 else f"{text[:60]}...")
    label = repr(sheet.header.labels[column])[1:-1]  # without control characters
    return f"{sheet.path.name}, row {row}, column {label}: {shown} {what}"


def describe_first(sheet: Sheet, rows: pl.DataFrame, column: str | None, what: str) -> str:
    return _describe(sheet, rows[ROW][0], column, rows[column][0] if column else None, what)


class CheckedFile:
    """A file that was read, with its bad rows by column and by what is wrong."""

    def __init__(self, sheet: Sheet, format: FileFormat) -> None:
        self.sheet, self.format = sheet, format
        self.warnings: dict[str, str] = {}  # the first of each kind
        self._rows: dict[tuple[str | None, str], list[pl.Series]] = defaultdict(list)

    def add(self, rows: pl.Series, column: str | None, what: str) -> None:
        if len(rows):
            self._rows[column, what].append(rows)

    @property
    def n_bad(self) -> int:
        parts = [rows for parts in self._rows.values() for rows in parts]
        return pl.concat(parts).n_unique() if parts else 0

    def lines(self, most: int = _SHOWN_OF_A_KIND) -> list[str]:
        """Every kind of problem, with its first rows."""
        if not self._rows:
            return []
        kinds = {kind: pl.concat(parts).sort() for kind, parts in self._rows.items()}
        shown = pl.concat(rows.head(most) for rows in kinds.values()).implode()
        cells = {
            row[ROW]: row
            for batch in self.sheet.batches
            for row in _text(batch.filter(pl.col(ROW).is_in(shown))).iter_rows(named=True)
        }
        lines = []
        for (column, what), rows in kinds.items():
            for row in rows.head(most):
                lines.append(_describe(self.sheet, row, column, cells[row].get(column or ""), what))
            if len(rows) > most:
                lines.append(f"... and {len(rows) - most:,} more like that.")
        return lines

    def rejected(self) -> Iterable[pl.DataFrame]:
        """The bad rows as they were read, each with all that is wrong with it."""
        if not self._rows:
            return
        file, row, problem = REJECT_COLUMNS
        found = pl.concat(
            pl.concat(parts)
            .to_frame(ROW)
            .with_columns(pl.lit(f"{column} {what}" if column else what).alias(problem))
            for (column, what), parts in self._rows.items()
        ).sort(ROW, maintain_order=True)
        for batch in self.sheet.batches:
            n_here = found[ROW].search_sorted(batch[ROW][-1], side="right")
            here, found = found[:n_here], found[n_here:]
            said = here.group_by(ROW).agg(pl.col(problem).str.join(" "))
            yield (
                _text(batch)
                .join(said, on=ROW, maintain_order="left")
                .with_columns(pl.lit(self.sheet.path.name).alias(file), pl.col(ROW).alias(row))
            )


class CheckedBatch:
    """A batch of a file's cells, and which of its rows have been found bad."""

    def __init__(self, file: CheckedFile, cells: pl.DataFrame) -> None:
        self.file, self.cells = file, cells
        self.is_bad = pl.repeat(False, len(cells), eager=True)

    def flag(self, where: pl.Series, column: str, what: str) -> None:
        if where.any():
            self.file.add(self.cells[ROW].filter(where), column, what)
            self.is_bad |= where.fill_null(False)

    def warn(self, where: pl.Series, column: str, what: str) -> None:
        if what not in self.file.warnings and where.any():
            self.file.warnings[what] = describe_first(
                self.file.sheet, self.cells.filter(where), column, what
            )


def _text(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.with_columns(as_text(cells) for cells in batch if cells.name != ROW)


def problem_lines(unreadable: list[str], files: list[CheckedFile]) -> list[str]:
    each = [file.lines() for file in files]
    if sum(map(len, each)) > _LINES_SHOWN:
        each = [file.lines(1) for file in files]
    return unreadable + [line for lines in each for line in lines]


def refusal(unreadable: list[str], files: list[CheckedFile]) -> InputError:
    ending = "Nothing was loaded."
    if not unreadable:
        ending += (
            f" Bad rows: {sum(file.n_bad for file in files):,}. Correct them and import "
            "again, or give --rejects FILE to load the good rows and list the rest."
        )
    return InputError("\n".join([*problem_lines(unreadable, files), ending]))


def write_rejects(path: Path, files: list[CheckedFile]) -> None:
    bad = [file for file in files if file.n_bad]
    columns = [n for file in bad for n in file.sheet.header.positions if NEXT_PART not in n]
    empty = pl.DataFrame(schema=dict.fromkeys([*REJECT_COLUMNS, *columns], pl.String))
    header = pl.DataFrame([empty.columns], schema=empty.schema, orient="row")
    # In the files' own encoding, so that their settings also read it once it is corrected.
    encodings = {file.format.encoding for file in bad}
    encoding = encodings.pop() if len(encodings) == 1 else "utf-8-sig"
    # A spreadsheet would run a cell that starts like a formula.
    formula = r"^([=@]|[+-].*[^0-9.,eE +-])"
    try:
        with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            for batch in chain([header], *(source.rejected() for source in bad)):
                cells = pl.concat([empty, batch], how="diagonal_relaxed").select(empty.columns)
                guarded = cells.select(pl.all().str.replace(formula, "'$1"))
                file.write(guarded.write_csv(include_header=False))
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Nothing was loaded.") from None
