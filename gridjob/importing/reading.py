"""From files to checked rows, ready to be stored. Nothing here touches the database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits, outage_log
from gridjob.importing.convert import Conversion
from gridjob.importing.delimited import read_delimited
from gridjob.importing.files import WORKBOOKS
from gridjob.importing.headers import Naming
from gridjob.importing.options import ImportOptions
from gridjob.importing.parquet import read_parquet
from gridjob.importing.problems import Problems
from gridjob.importing.sheet import FILE, MISFIT, Sheet, tidy
from gridjob.importing.spool import Spool
from gridjob.importing.survey import NewColumns, find_spelling
from gridjob.importing.workbook import read_workbook
from gridjob.inputs import FAULT, ColumnType, InputTable
from gridjob.settings import Settings


@dataclass(frozen=True)
class Delivery:
    """Good rows for one table, from files in a row that have the same columns."""

    columns: tuple[str, ...]
    rows: Spool


@dataclass
class Reading:
    """All that one import has read so far."""

    settings: Settings
    options: ImportOptions
    scratch: Path
    deliveries: dict[str, list[Delivery]] = field(default_factory=lambda: defaultdict(list))
    new_columns: dict[str, dict[str, ColumnType]] = field(default_factory=dict)
    files: list[Problems] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def read(
        self,
        table: InputTable,
        paths: list[Path],
        stored: Mapping[str, ColumnType],
        feeders: pl.Series | None,
    ) -> None:
        """Goes on after a file that cannot be read, so that one pass shows every problem."""
        naming = Naming(table, stored, self.options.columns)
        new = NewColumns(self.settings.features)
        sheets: list[Sheet] = []
        n_rows = 0
        for path in paths:
            with self._noting_failure(path):
                sheet, cells = self._open(path, naming), Spool(self.scratch)
                for batch in map(tidy, sheet.batches):
                    n_rows += len(batch)
                    limits.refuse_beyond(limits.ROWS, n_rows, "rows", f"The {table.file} input")
                    cells.append(batch)
                    for name in sheet.header.positions:
                        if name not in stored:
                            new.add(batch[name].filter(~batch[MISFIT]))
                sheets.append(replace(sheet, batches=cells))
        self.warnings += new.warnings()
        self.new_columns[table.name] = new.kinds()
        for sheet in sheets:
            with self._noting_failure(sheet.path):
                self._convert(sheet, table, {**stored, **new.kinds()}, feeders)

    @contextmanager
    def _noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.unreadable.append(str(error))
        except (PermissionError, IsADirectoryError) as error:
            self.unreadable.append(f"Cannot read {path}: {error.strerror}.")

    def _open(self, path: Path, naming: Naming) -> Sheet:
        limits.refuse_beyond(limits.FILE_BYTES, path.stat().st_size, "bytes", path.name)
        ending = path.suffix.lower()
        if ending in WORKBOOKS:
            return read_workbook(path, naming, self.options.sheet)
        if ending == ".parquet":
            return read_parquet(path, naming)
        if ending in (".xls", ".xlsb", ".ods", ".gz", ".zip"):
            raise InputError(f"{path.name}: {ending} files are not read. Save it as CSV or xlsx.")
        return read_delimited(path, naming, self.options.encoding)

    def _convert(
        self,
        sheet: Sheet,
        table: InputTable,
        known: Mapping[str, ColumnType],
        feeders: pl.Series | None,
    ) -> None:
        kinds = {name: known[name] for name in sheet.header.positions if name in known}
        rules = None
        if self.options.split and table is FAULT:
            rules = outage_log.planned_rules(
                sheet.header.labels, self.options.planned, sheet.path.name
            )
            for name in outage_log.DURATIONS:
                if kinds.get(name, "number") != "number":
                    raise InputError(f"{sheet.path.name}: column {name} must hold numbers.")
        self.files.append(Problems(sheet))
        conversion = Conversion(
            table,
            kinds,
            find_spelling(sheet, kinds, self.options),
            self.options.timezone or self.settings.timezone,
            feeders,
            self.files[-1],
        )
        for rows in conversion.good_rows():
            rows = rows.with_columns(pl.lit(len(self.files) - 1, pl.UInt32).alias(FILE))
            for target, part in outage_log.split(rows, rules) if rules else [(table, rows)]:
                self._deliver(target, part)
        if conversion.warning:
            self.warnings.append(conversion.warning)

    def _deliver(self, table: InputTable, rows: pl.DataFrame) -> None:
        columns = tuple(sorted(rows.columns))
        deliveries = self.deliveries[table.name]
        if not deliveries or deliveries[-1].columns != columns:
            deliveries.append(Delivery(columns, Spool(self.scratch)))
        deliveries[-1].rows.append(rows.select(columns))
