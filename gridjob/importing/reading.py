"""From files to checked rows, ready to be stored. Nothing here touches the database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits, outage_log
from gridjob.importing.cells.numbers import MILES, in_kilometres, without_unit
from gridjob.importing.cells.spelling import find_spelling
from gridjob.importing.cells.times import in_utc, says_utc
from gridjob.importing.convert import Conversion
from gridjob.importing.crew_sheet import filled_rows, future_visits
from gridjob.importing.file_order import Parts, stale_overwrite
from gridjob.importing.files import InputFile
from gridjob.importing.formats import open_sheet
from gridjob.importing.headers import NEXT_PART, Naming
from gridjob.importing.ids import KnownFeeders
from gridjob.importing.layout import layout_warning, without_layout
from gridjob.importing.outage_classes import keep_last_class
from gridjob.importing.own_columns import OwnColumns
from gridjob.importing.parts import with_parts_joined
from gridjob.importing.problems import CheckedFile
from gridjob.importing.repeats import WithoutRepeats, drop_repeats
from gridjob.importing.sheet import FILE, MISFIT, ROW, Sheet, as_text, tidy
from gridjob.importing.spool import Spool
from gridjob.inputs import (
    ALARM,
    ALL_TABLES,
    FAULT,
    FEEDER,
    OUTAGE_TABLES,
    ColumnType,
    InputTable,
)
from gridjob.settings import Settings
from gridjob.units import says_miles


@dataclass
class FileReader:
    """All that one import has read so far."""

    settings: Settings
    scratch: Path
    feeder_columns: dict[str, ColumnType] = field(default_factory=dict)
    most_batches: int | None = None  # of each file, where a sample is enough
    # By table: a spool for each run of files that have the same columns.
    good_rows: dict[str, list[Spool]] = field(default_factory=lambda: defaultdict(list))
    new_columns: dict[str, dict[str, ColumnType]] = field(default_factory=dict)
    files: list[CheckedFile] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def n_bad(self) -> int:
        return sum(file.n_bad for file in self.files)

    def read_all(
        self,
        files: Sequence[InputFile],
        stored: Mapping[str, Mapping[str, ColumnType]],
        feeders: KnownFeeders | None,
        loads_good_rows: bool,
    ) -> dict[str, list[WithoutRepeats]]:
        """The good rows by table."""
        rows = {}
        for table in ALL_TABLES:
            if own := [file for file in files if file.table is table]:
                names_feeders = table.clock and not table.is_by_area
                self.read(table, own, stored[table.name], feeders if names_feeders else None)
            if table.name in self.good_rows:
                rows[table.name] = [
                    drop_repeats(spool, table, self.files, self.scratch)
                    for spool in self.good_rows[table.name]
                ]
            if table is FEEDER and feeders is not None:
                # A feeder's bad row is one problem, not one more for each of its faults.
                everything = [file.sheet.batches for file in self.files]
                lists = rows.get(FEEDER.name, []) if loads_good_rows else everything
                ids = [as_text(batch["feeder_id"]) for batches in lists for batch in batches]
                known = pl.concat([feeders.ids, *ids]).drop_nulls()
                feeders = None if self.unreadable else KnownFeeders(known, feeders.is_list)
        # A split log brings this column to the alarms, though no file of alarms has it.
        brought = {name for spool in self.good_rows.get(ALARM.name, ()) for name in spool.columns}
        if "customers_out" in brought - stored[ALARM.name].keys():
            self.new_columns.setdefault(ALARM.name, {}).setdefault("customers_out", "number")
        return rows

    def read(
        self,
        table: InputTable,
        files: Sequence[InputFile],
        stored: Mapping[str, ColumnType],
        feeders: KnownFeeders | None,
    ) -> None:
        """Goes on after a file that cannot be read, so that one pass shows every problem."""
        own = OwnColumns(table, stored, self.settings.features)
        sheets: list[tuple[InputFile, Sheet]] = []
        n_rows = 0
        for file in files:
            with self._noting_failure(file.path):
                sheet, cells = self._spooled(file, own, n_rows)
                n_rows += cells.n_rows
                sheets.append((file, replace(sheet, batches=cells)))
        self.warnings += own.warnings()
        self.new_columns[table.name] = own.kinds()
        kinds = {**stored, **own.kinds()}
        limits.refuse_beyond(limits.COLUMNS, len(kinds), "columns", f"The {table.file} input")
        if table is FEEDER:
            self.feeder_columns = kinds
        n_earlier = len(self.files)
        for file, sheet in sheets:
            with self._noting_failure(file.path):
                self._convert(file, sheet, kinds, feeders)
        # Faults are read before alarms and maintenance, so all rows of those came from a log.
        parts = [
            (target, rows)
            for target in (OUTAGE_TABLES if table is FAULT else (table,))
            for rows in self.good_rows.get(target.name, ())
            if rows.n_rows
        ]
        if parts and table.clock and len(files) > 1:
            self._check_order(files, parts, n_earlier)
        if parts and table is FAULT and any(file.format.split for file in files):
            keep_last_class(self.good_rows, self.files, self.scratch)

    def _check_order(self, files: Sequence[InputFile], parts: Parts, n_earlier: int) -> None:
        if not (stale := stale_overwrite(files[0].table, parts, n_earlier)):
            return
        path, newer = (self.files[at].sheet.path for at in (stale.file, stale.newer_file))
        what = (
            f"{path.name}, row {stale.row}: it differs from the same row in {newer.name}, which "
            "reaches a later time and so may be the newer export."
        )
        if any(file.is_in_folder for file in files if file.path == path):
            advice = "In place of the folder, name the files to import, oldest first."
            self.unreadable.append(f"{what} {advice}")
        else:
            self.warnings.append(f"{what} {path.name} wins, as it was named later.")

    @contextmanager
    def _noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.unreadable.append(str(error))
        except (PermissionError, IsADirectoryError) as error:
            self.unreadable.append(f"Cannot read {path}: {error.strerror}.")

    def _spooled(self, file: InputFile, own: OwnColumns, n_before: int) -> tuple[Sheet, Spool]:
        table = file.table
        unstored = _in_other_units(file)
        naming = Naming(table, own.stored, file.format, tuple(unstored))
        sheet, cells = open_sheet(file.path, file.format, naming), Spool(self.scratch)
        naming.require_mapped(sheet.header, file.path.name)
        limits.refuse_rows(table, n_before + sheet.n_rows)
        labels = sheet.header.labels
        if table is FEEDER and says_miles(label := labels.get("length_km", "")):
            raise InputError(
                f"{file.path.name}: {label!r} is given for length_km. Give it for {MILES}, "
                "and it will be converted."
            )
        # A zone that is given for the file wins: GMT often stands for British local time.
        utc = {name.removesuffix(NEXT_PART) for name in labels if says_utc(labels[name])}
        utc = set() if file.format.timezone else utc
        passed_over: list[int] = []
        for batch in map(tidy, islice(sheet.batches, self.most_batches)):
            if file.is_crew_sheet:
                batch = filled_rows(batch)
            limits.refuse_rows(table, n_before + cells.n_rows + len(batch))
            batch, layout = without_layout(batch, table, sheet.header)
            passed_over += layout
            batch = with_parts_joined(batch, table, sheet.header)
            batch = batch.with_columns(
                without_unit(column)
                for column in batch.select(pl.col(pl.String))
                if own.stored.get(column.name, "number") == "number"
            )
            batch = batch.with_columns(in_utc(batch[name]) for name in utc)
            cells.append(batch)
            own.add(batch.filter(~pl.col(MISFIT)).drop(ROW, MISFIT, *unstored, strict=False))
        if passed_over:
            self.warnings.append(layout_warning(file.path, passed_over))
        if file.is_crew_sheet and not cells.n_rows:
            self.warnings.append(f"{file.path.name}: no row has an inspected_at or an outcome yet.")
        return sheet, cells

    def _convert(
        self,
        file: InputFile,
        sheet: Sheet,
        known: Mapping[str, ColumnType],
        feeders: KnownFeeders | None,
    ) -> None:
        table, format = file.table, file.format
        known = {**known, **_in_other_units(file)}
        kinds = {name: known[name] for name in sheet.header.positions if name in known}
        zone = format.timezone or self.settings.timezone
        splitting = None
        is_log = outage_log.has_durations(table, format)
        if is_log and format.split:
            splitting = outage_log.Splitting.of(sheet.header, format, zone, sheet.path.name)
        conversion = Conversion(
            table=table,
            file=CheckedFile(sheet, format),
            kinds=kinds,
            spelling=find_spelling(sheet, kinds, format),
            zone=zone,
            feeders=feeders,
            feeder_columns=self.feeder_columns,
            is_crew_sheet=file.is_crew_sheet,
        )
        self.files.append(conversion.file)
        self.good_rows.setdefault(table.name, [])
        for rows in conversion.good_rows():
            rows = rows.with_columns(pl.lit(len(self.files) - 1, pl.UInt32).alias(FILE))
            if file.is_crew_sheet:
                self.warnings += future_visits(sheet.path, rows)
            if splitting:
                for target, part in splitting.split(rows):
                    self._deliver(target, part)
            elif table is FEEDER:
                self._deliver(table, in_kilometres(rows))
            else:
                self._deliver(table, outage_log.with_ends(rows, zone) if is_log else rows)
        if splitting and any(format.planned.values()) and not splitting.n_planned:
            rule = {column: list(values) for column, values in format.planned.items()}
            self.warnings.append(
                f"{sheet.path.name}: no row is planned work by the rule {rule}. Check its spelling."
            )
        self.warnings += conversion.file.warnings.values()

    def _deliver(self, table: InputTable, rows: pl.DataFrame) -> None:
        columns, spools = sorted(rows.columns), self.good_rows[table.name]
        if not spools or spools[-1].columns != columns:
            spools.append(Spool(self.scratch))
        spools[-1].append(rows.select(columns))


def _in_other_units(file: InputFile) -> dict[str, ColumnType]:
    """Columns that are read to give one of ours, and are not stored themselves."""
    if file.table is FEEDER:
        return {MILES: "number"}
    is_log = outage_log.has_durations(file.table, file.format)
    return dict.fromkeys(outage_log.DURATIONS if is_log else (), "number")
