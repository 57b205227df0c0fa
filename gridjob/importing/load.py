"""Importing files: everything or nothing, in one transaction."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.files import ImportOptions, InputFile, find_files
from gridjob.importing.ids import KnownFeeders
from gridjob.importing.problems import refusal, write_rejects
from gridjob.importing.reading import FileReader
from gridjob.importing.storing import add_columns, listed_ids, store_rows
from gridjob.inputs import FAULT, FEEDER, FEEDS, INSPECTION, OUTAGE_KINDS
from gridjob.settings import FaultRules, Settings
from gridjob.states.columns import as_labels
from gridjob.store.database import Connection, Database, lock
from gridjob.store.inputs.copies import refresh_copies
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import InputReader, open_inputs
from gridjob.store.loading import feeders, outages
from gridjob.store.loading.columns import Columns, stored_columns
from gridjob.store.loading.merging import Changes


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
        stored, feeder_columns = stored_columns(connection), inputs.rows(FEEDER).columns
        known = known_feeders(connection, inputs, files)
    # Feeders that come from a source of faults are inferred when it is read.
    infers = not (known.is_list or settings.sources.fault) or any(
        f.format.add_feeders for f in files
    )

    from gridjob.states.reliability import yearly_indices  # loads numba

    with tempfile.TemporaryDirectory(prefix="gridjob-import-") as scratch:
        # Outside any transaction, which a server might end for being idle.
        reader = FileReader(settings, Path(scratch), feeder_columns)
        rows = reader.read_all(files, stored, known, loads_good_rows=bool(options.rejects))
        if reader.unreadable or (reader.n_bad and not options.rejects):
            raise refusal(reader.unreadable, reader.files)
        imported = Imported(
            new_columns=reader.new_columns,
            rejected=reader.n_bad,
            unread=[path.name for path in unread],
            warnings=reader.warnings,
        )
        with database.transaction() as connection:
            lock(connection, "import")
            if FEEDER.name in rows:
                feeders.note_assets(connection)
            add_columns(connection, stored, imported.new_columns)
            imported.changes = store_rows(
                connection, rows, reader.files, settings.timezone, reader.scratch
            )
            if FEEDER.name in rows and options.corrections:
                feeders.undate_asset_changes(connection, listed_ids(rows[FEEDER.name]))
            elif FEEDER.name in rows:
                imported.changed_feeders = feeders.date_asset_changes(connection)
            if infers:
                feeds = [t for t in (*FEEDS, INSPECTION) if t.name in rows and not t.is_by_area]
                imported.inferred_feeders = feeders.infer(connection, feeds)
            refresh_copies(connection, settings, datetime.now(UTC), yearly_indices)
            if FAULT.name in rows:
                _describe_faults(connection, settings.faults, imported)
            if options.rejects:
                write_rejects(options.rejects, reader.files)
    return imported


def known_feeders(
    connection: Connection, inputs: InputReader, files: Sequence[InputFile]
) -> KnownFeeders:
    """The stored ids, and whether a list has named or will name every feeder."""
    ids = read_rows(inputs.rows(FEEDER).only(["feeder_id"])).to_series()
    brings_list = any(file.table is FEEDER for file in files)
    is_list = brings_list or bool(inputs.settings.sources.feeder) or feeders.any_listed(connection)
    return KnownFeeders(ids, is_list)


def _refuse_sourced(files: list[InputFile], settings: Settings) -> None:
    for file in files:
        tables = [file.table.name]
        tables += OUTAGE_KINDS if file.table is FAULT and file.format.split else ()
        tables += [FEEDER.name] * file.format.add_feeders
        for table in filter(settings.sources.of, tables):
            raise InputError(
                f"{file.path.name} would add rows to grid.{table}, which is never read, because "
                f"the settings have [sources.{table}]. Leave out the file or that section."
            )


def _describe_faults(connection: Connection, faults: FaultRules, imported: Imported) -> None:
    spelled = outages.causes(connection)
    imported.undated_faults = int(spelled["n_undated"].sum())
    causes = spelled.group_by(as_labels(spelled["cause"])).agg(pl.sum("n_rows"))
    for cause, n_rows in causes.sort("n_rows", "cause", descending=[True, False]).rows():
        is_excluded = cause in faults.exclude_causes
        (imported.excluded_causes if is_excluded else imported.counted_causes)[cause] = n_rows
    imported.warnings += [
        f"exclude_causes names {cause!r}, but no fault has that cause. Check its spelling."
        for cause in faults.exclude_causes
        if cause not in imported.excluded_causes and cause not in FaultRules().exclude_causes
    ]
