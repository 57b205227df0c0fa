"""Importing files: everything or nothing, in one transaction."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import outage_log
from gridjob.importing.files import find_files
from gridjob.importing.headers import Naming
from gridjob.importing.options import ImportOptions
from gridjob.importing.problems import refusal, write_rejects
from gridjob.importing.reading import Reading
from gridjob.importing.repeats import WithoutRepeats, drop_repeats
from gridjob.importing.sheet import as_text
from gridjob.inputs import FAULT, FEEDER, TABLES, ColumnType, InputTable
from gridjob.settings import Faults, Settings
from gridjob.store import loading, loading_feeders, loading_tables
from gridjob.store.database import Connection, Database, lock
from gridjob.store.loading import Changes


@dataclass
class Imported:
    changes: dict[str, Changes] = field(default_factory=dict)  # by table
    new_columns: dict[str, dict[str, ColumnType]] = field(default_factory=dict)
    inferred_feeders: int = 0
    rejected: int = 0
    counted_causes: dict[str | None, int] = field(default_factory=dict)  # over all stored faults
    excluded_causes: dict[str | None, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def import_paths(
    database: Database,
    settings: Settings,
    paths: Iterable[Path],
    options: ImportOptions | None = None,
) -> Imported:
    """Load files and folders. Raises InputError, having loaded nothing, if any is bad."""
    options = options or ImportOptions()
    files = find_files(paths, options)
    if options.split and FAULT.name not in files:
        raise InputError("--split needs an outage log: faults.csv, or a file with --table faults.")
    with (
        tempfile.TemporaryDirectory(prefix="gridjob-import-") as scratch,
        database.transaction() as connection,
    ):
        lock(connection, "import")
        reading = Reading(settings, options, Path(scratch))
        infers_feeders = options.add_feeders or not (
            FEEDER.name in files or loading_feeders.any_listed(connection)
        )
        rows = _read(connection, reading, files, check_feeders=not infers_feeders)
        imported = Imported(new_columns=reading.new_columns, warnings=reading.warnings)
        imported.rejected = sum(file.n_rows for file in reading.files)
        if reading.unreadable or (imported.rejected and not options.rejects):
            raise refusal(reading.unreadable, reading.files)
        if unused := Naming(FEEDER, (), options.columns).unused(
            file.sheet.header for file in reading.files
        ):
            raise InputError(f"--column: no file has a column {' or '.join(sorted(unused))}.")

        _store(connection, rows, imported, split=options.split)
        if infers_feeders:
            feeds = [table for table in TABLES if table.name in rows and _is_feeders_feed(table)]
            imported.inferred_feeders = loading_feeders.infer(connection, feeds)
        if FAULT.name in rows:
            _list_causes(connection, settings.faults, imported)
        if options.rejects:
            write_rejects(options.rejects, reading.files)
    return imported


def _is_feeders_feed(table: InputTable) -> bool:
    return table.clock is not None and table.owner == FEEDER.owner


def _read(
    connection: Connection, reading: Reading, files: dict[str, list[Path]], *, check_feeders: bool
) -> dict[str, list[WithoutRepeats]]:
    feeders = loading_feeders.stored_ids(connection) if check_feeders else None
    rows = {}
    for table in TABLES:
        if table.name in files:
            stored = loading_tables.stored_columns(connection, table)
            known = feeders if _is_feeders_feed(table) else None
            reading.read(table, files[table.name], stored, known)
        if table.name in files or table.name in reading.deliveries:
            rows[table.name] = [
                drop_repeats(delivery.rows, table, reading.files, reading.options.keep_last)
                for delivery in reading.deliveries[table.name]
            ]
        if table is FEEDER and feeders is not None:
            feeders = _with_new_feeders(feeders, reading, rows.get(FEEDER.name, []))
    return rows


def _with_new_feeders(
    stored: pl.Series, reading: Reading, good: list[WithoutRepeats]
) -> pl.Series | None:
    """A feeder's bad row is one problem, not one more for each of its faults."""
    if reading.unreadable:
        return None
    everything = [file.sheet.batches for file in reading.files]
    sources = good if reading.options.rejects else everything
    ids = [as_text(batch["feeder_id"]) for source in sources for batch in source]
    return pl.concat([stored, *ids]).drop_nulls()


def _store(
    connection: Connection, rows: dict[str, list[WithoutRepeats]], imported: Imported, split: bool
) -> None:
    for table in TABLES:
        if table.name not in rows:
            continue
        deliveries = rows[table.name]
        loading_tables.add_columns(connection, table, imported.new_columns.get(table.name, {}))
        if table is FEEDER:
            for batch in (batch for delivery in deliveries for batch in delivery):
                loading_feeders.mark_listed(connection, batch)
        changes = loading.merge(connection, table, deliveries)
        changes.repeated += sum(delivery.n_repeats for delivery in deliveries)
        imported.changes[table.name] = changes
    if split:
        for name, moved in loading.remove_reclassified(connection, rows, outage_log.KINDS).items():
            imported.changes[name].moved = moved


def _list_causes(connection: Connection, faults: Faults, imported: Imported) -> None:
    for cause, n_rows in loading_tables.causes(connection):
        is_excluded = cause in faults.exclude_causes
        (imported.excluded_causes if is_excluded else imported.counted_causes)[cause] = n_rows
    imported.warnings += [
        f"exclude_causes names {cause!r}, but no fault has that cause. Check its spelling."
        for cause in faults.exclude_causes
        if cause not in imported.excluded_causes and cause not in Faults().exclude_causes
    ]
