"""Importing files: everything or nothing, in one transaction."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from gridjob.errors import InputError, JobError
from gridjob.importing import outage_log
from gridjob.importing.convert import KnownFeeders
from gridjob.importing.corrections import Comparison
from gridjob.importing.files import ImportOptions, InputFile, find_files
from gridjob.importing.problems import refusal, write_rejects
from gridjob.importing.reading import FileReader
from gridjob.importing.repeats import WithoutRepeats, drop_reclassified_updates, drop_repeats
from gridjob.importing.sheet import FILE, as_text
from gridjob.inputs import (
    ALARM,
    ALL_TABLES,
    EVENTS,
    FAULT,
    FEEDER,
    FEEDS,
    INSPECTION,
    ColumnType,
    InputTable,
)
from gridjob.settings import FaultRules, Settings
from gridjob.store import loading
from gridjob.store.database import Connection, Database, lock
from gridjob.store.inputs.copies import refresh_copies
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.loading import Changes, identities
from gridjob.store.loading import feeders as loading_feeders
from gridjob.store.loading import tables as loading_tables

Columns = dict[str, dict[str, ColumnType]]  # by table
_NO_OUTAGES = pl.DataFrame(schema=identities.SCHEMA).select("owner", "at")


@dataclass
class Imported:
    changes: dict[str, Changes] = field(default_factory=dict)  # by table
    new_columns: Columns = field(default_factory=dict)
    inferred_feeders: int = 0
    changed_feeders: int = 0  # whose old values were kept for earlier slots
    rejected: int = 0
    unread: list[str] = field(default_factory=list)  # a folder's other files
    undated_faults: int = 0  # stored without a recorded_at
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
    files, unread = find_files(paths, settings.files, options)
    _refuse_sourced(files, settings)
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        stored = _stored_columns(connection)
        feeder_columns = inputs.rows(FEEDER).columns
        has_list = (
            any(file.table is FEEDER for file in files)
            or settings.sources.feeder is not None
            or loading_feeders.any_listed(connection)
        )
        feeders = KnownFeeders(loading_feeders.stored_ids(connection, settings), has_list)
    # Feeders that come from a source of faults are inferred when it is read.
    infers = not (has_list or settings.sources.fault) or any(f.format.add_feeders for f in files)

    from gridjob.states.reliability import yearly_indices  # loads numba

    with tempfile.TemporaryDirectory(prefix="gridjob-import-") as scratch:
        # Outside any transaction, which a server might end for being idle.
        reader = FileReader(settings, Path(scratch), feeder_columns)
        rows = read_files(reader, files, stored, feeders, loads_good_rows=bool(options.rejects))
        imported = Imported(new_columns=reader.new_columns, warnings=reader.warnings)
        imported.unread = [path.name for path in unread]
        imported.rejected = sum(file.n_rows for file in reader.files)
        if reader.unreadable or (imported.rejected and not options.rejects):
            raise refusal(reader.unreadable, reader.files)

        with database.transaction() as connection:
            lock(connection, "import")
            if FEEDER.name in rows:
                loading_feeders.note_assets(connection)
            _add_columns(connection, stored, imported.new_columns)
            districts = loading_feeders.districts(connection)
            comparison = Comparison(
                connection, reader.files, Path(scratch), settings.timezone, districts
            )
            _store(comparison, rows, imported, split=any(file.format.split for file in files))
            if FEEDER.name in rows:
                _date_changes(connection, rows[FEEDER.name], imported, options.corrections)
            if infers:
                feeds = [t for t in (*FEEDS, INSPECTION) if t.name in rows and _names_feeders(t)]
                imported.inferred_feeders = loading_feeders.infer(connection, feeds)
            refresh_copies(connection, settings, datetime.now(UTC), yearly_indices)
            if FAULT.name in rows:
                _describe_faults(connection, settings.faults, imported)
            if options.rejects:
                write_rejects(options.rejects, reader.files)
    return imported


def _refuse_sourced(files: list[InputFile], settings: Settings) -> None:
    for file in files:
        tables = [file.table.name]
        tables += outage_log.KINDS if file.table is FAULT and file.format.split else ()
        tables += [FEEDER.name] * file.format.add_feeders
        for table in filter(settings.sources.of, tables):
            raise InputError(
                f"{file.path.name} would add rows to grid.{table}, which is never read, because "
                f"the settings have [sources.{table}]. Leave out the file or that section."
            )


def _stored_columns(connection: Connection) -> Columns:
    return {table.name: loading_tables.stored_columns(connection, table) for table in ALL_TABLES}


def _names_feeders(table: InputTable) -> bool:
    return table.clock is not None and table.owner == FEEDER.owner


def read_files(
    reader: FileReader,
    files: list[InputFile],
    stored: Columns,
    feeders: KnownFeeders | None,
    loads_good_rows: bool,
) -> dict[str, list[WithoutRepeats]]:
    """The good rows by table. The reader keeps the problems."""
    rows = {}
    for table in ALL_TABLES:
        if own := [file for file in files if file.table is table]:
            reader.read(table, own, stored[table.name], feeders if _names_feeders(table) else None)
        if table is FAULT and any(file.format.split for file in own):
            drop_reclassified_updates(reader.good_rows, reader.scratch)
        if table.name in reader.good_rows:
            rows[table.name] = [
                drop_repeats(spool, table, reader.files, reader.scratch)
                for spool in reader.good_rows[table.name]
            ]
        if table is FEEDER and feeders is not None:
            # A feeder's bad row is one problem, not one more for each of its faults.
            everything = [file.sheet.batches for file in reader.files]
            lists = rows.get(FEEDER.name, []) if loads_good_rows else everything
            ids = [as_text(batch["feeder_id"]) for batches in lists for batch in batches]
            known = pl.concat([feeders.ids, *ids]).drop_nulls()
            feeders = None if reader.unreadable else KnownFeeders(known, feeders.is_list)
    # A split log brings this column to the alarms, though no file of alarms has it.
    brought = {name for spool in reader.good_rows.get(ALARM.name, ()) for name in spool.columns}
    if "customers_out" in brought - stored[ALARM.name].keys():
        reader.new_columns.setdefault(ALARM.name, {}).setdefault("customers_out", "number")
    return rows


def _add_columns(connection: Connection, seen: Columns, new: Columns) -> None:
    now = _stored_columns(connection)
    for table in ALL_TABLES:
        wanted, stored = new.get(table.name, {}), now[table.name]
        for name in stored:
            if stored[name] not in (wanted.get(name, stored[name]), seen[table.name].get(name)):
                raise JobError(f"Another import has just added {table.name}.{name}. Import again.")
        changed = {name: kind for name, kind in wanted.items() if stored.get(name) != kind}
        loading_tables.set_columns(connection, table, changed, stored)


def _store(
    comparison: Comparison, rows: dict[str, list[WithoutRepeats]], imported: Imported, split: bool
) -> None:
    connection = comparison.connection
    outages = _outages(comparison, rows) if split else {}
    delivered = {}
    for table in (table for table in ALL_TABLES if table.name in rows):
        given = rows[table.name]
        if table is FEEDER:
            changes = _store_feeders(comparison, given)
            comparison.districts = loading_feeders.districts(connection)
        else:
            others = [own for name, own in outages.items() if name != table.name]
            elsewhere = pl.concat([_NO_OUTAGES, *others]) if table.name in outages else _NO_OUTAGES
            corrected = comparison.correct(table, given, elsewhere)
            delivered[table.name] = corrected.deliveries
            changes = loading.merge(
                connection, table, corrected.deliveries, corrected.moved, corrected.removed
            )
            changes.repeated += corrected.n_repeats
        changes.repeated += sum(part.n_repeats for part in given)
        imported.changes[table.name] = changes
    comparison.refuse_questions()
    if split:
        moves = loading.remove_reclassified(connection, delivered, outage_log.KINDS)
        for name, moved in moves.items():
            imported.changes[name].moved = moved


def _outages(
    comparison: Comparison, rows: dict[str, list[WithoutRepeats]]
) -> dict[str, pl.DataFrame]:
    """By table, the feeder and time of each outage that the split logs hold."""
    found: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for place, alarms in enumerate(rows.get(ALARM.name, ())):
        rows[ALARM.name][place], faults = comparison.without_cut_faults(alarms)
        found[ALARM.name].append(faults)
    logs = [number for number, file in enumerate(comparison.files) if file.format.split]
    for table in EVENTS:
        found[table.name] += [
            batch.filter(pl.col(FILE).is_in(logs)).select(owner="feeder_id", at=table.clock)
            for part in rows.get(table.name, ())
            for batch in part.rows
        ]
    return {name: pl.concat([_NO_OUTAGES, *parts]) for name, parts in found.items()}


def _store_feeders(comparison: Comparison, lists: list[WithoutRepeats]) -> Changes:
    connection = comparison.connection
    retired = comparison.missing_feeders(lists)
    ids = [id for rows in lists for batch in rows for id in batch["feeder_id"]]
    if len(back := loading_feeders.returns(connection, ids)):
        loading.merge(connection, FEEDER, [[back]])
    for batch in (batch for rows in lists for batch in rows):
        loading_feeders.mark_listed(connection, batch)
    changes = loading.merge(connection, FEEDER, lists)
    if retired:
        ends = loading_feeders.retirements(connection, retired)
        changes.removed = loading.merge(connection, FEEDER, [[ends]]).updated
    return changes


def _date_changes(
    connection: Connection, lists: list[WithoutRepeats], imported: Imported, corrections: bool
) -> None:
    if corrections:
        ids = [id for rows in lists for batch in rows for id in batch["feeder_id"]]
        loading_feeders.undate_asset_changes(connection, ids)
    else:
        imported.changed_feeders = loading_feeders.date_asset_changes(connection)


def _describe_faults(connection: Connection, faults: FaultRules, imported: Imported) -> None:
    imported.undated_faults = loading_tables.undated_faults(connection)
    for cause, n_rows in loading_tables.causes(connection):
        is_excluded = cause in faults.exclude_causes
        (imported.excluded_causes if is_excluded else imported.counted_causes)[cause] = n_rows
    imported.warnings += [
        f"exclude_causes names {cause!r}, but no fault has that cause. Check its spelling."
        for cause in faults.exclude_causes
        if cause not in imported.excluded_causes and cause not in FaultRules().exclude_causes
    ]
