"""The bad rows of an import: naming them, and writing them to a file."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.headers import REJECT_COLUMNS
from gridjob.importing.sheet import ROW, Sheet, as_text

_SHOWN_OF_A_KIND = 10
_LINES_SHOWN = 100


def describe(sheet: Sheet, row: int, column: str | None, value: object, what: str) -> str:
    if column is None:
        return f"{sheet.path.name}, row {row}: {what}"
    text = "" if value is None else str(value)
    shown = repr(text if len(text) <= 60 else f"{text[:60]}...")
    return f"{sheet.path.name}, row {row}, column {sheet.header.labels[column]}: {shown} {what}"


class Problems:
    """One file's bad rows, by column and by what is wrong."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._rows: dict[tuple[str | None, str], list[pl.Series]] = defaultdict(list)

    def add(self, rows: pl.Series, column: str | None, what: str) -> None:
        if len(rows):
            self._rows[column, what].append(rows)

    @property
    def n_rows(self) -> int:
        parts = [rows for parts in self._rows.values() for rows in parts]
        return pl.concat(parts).n_unique() if parts else 0

    def lines(self) -> list[str]:
        if not self._rows:
            return []
        kinds = {kind: pl.concat(parts).sort() for kind, parts in self._rows.items()}
        shown = pl.concat(rows.head(_SHOWN_OF_A_KIND) for rows in kinds.values()).implode()
        cells = {
            row[ROW]: row
            for batch in self.sheet.batches
            for row in _text(batch.filter(pl.col(ROW).is_in(shown))).iter_rows(named=True)
        }
        lines = []
        for (column, what), rows in kinds.items():
            for row in rows.head(_SHOWN_OF_A_KIND):
                lines.append(describe(self.sheet, row, column, cells[row].get(column or ""), what))
            if len(rows) > _SHOWN_OF_A_KIND:
                lines.append(f"... and {len(rows) - _SHOWN_OF_A_KIND:,} more like that.")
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
        )
        for batch in self.sheet.batches:
            here = found.filter(pl.col(ROW).is_between(batch[ROW][0], batch[ROW][-1]))
            said = here.group_by(ROW).agg(pl.col(problem).str.join(" "))
            yield (
                _text(batch)
                .join(said, on=ROW, maintain_order="left")
                .with_columns(pl.lit(self.sheet.path.name).alias(file), pl.col(ROW).alias(row))
            )


def _text(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.with_columns(as_text(cells) for cells in batch if cells.name != ROW)


def refusal(unreadable: list[str], problems: list[Problems]) -> InputError:
    lines = unreadable + [line for file in problems for line in file.lines()]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN:] = ["... and more."]
    ending = "Nothing was loaded."
    if not unreadable:
        ending += (
            f" Bad rows: {sum(file.n_rows for file in problems):,}. Correct them and import "
            "again, or give --rejects FILE to load the good rows and list the rest."
        )
    return InputError("\n".join([*lines, ending]))


def write_rejects(path: Path, problems: list[Problems]) -> None:
    columns = [name for file in problems if file.n_rows for name in file.sheet.header.positions]
    empty = pl.DataFrame(schema=dict.fromkeys([*REJECT_COLUMNS, *columns], pl.String))
    # A spreadsheet would run a cell that starts like a formula.
    formula = r"^([=@]|[+-].*[^0-9.,eE +-])"
    try:
        with path.open("wb") as file:
            header = pl.DataFrame([empty.columns], schema=empty.schema, orient="row")
            rows = (batch for source in problems for batch in source.rejected())
            file.write("\ufeff".encode())
            for batch in (part for parts in ([header], rows) for part in parts):
                cells = pl.concat([empty, batch], how="diagonal_relaxed").select(empty.columns)
                guarded = cells.select(pl.all().str.replace(formula, "'$1"))
                guarded.write_csv(file, include_header=False)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Nothing was loaded.") from None
