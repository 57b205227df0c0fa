"""`gridjob import`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from gridjob.cli.context import Config, open_job, option
from gridjob.cli.file_options import (
    Columns,
    DateAlone,
    DateOrder,
    Decimal,
    Encoding,
    Sheet,
    Table,
    given,
    grouped,
)
from gridjob.importing import summary
from gridjob.importing.files import ImportOptions
from gridjob.importing.load import Imported, import_paths
from gridjob.inputs import FAULT
from gridjob.settings.files import Repeats
from gridjob.wording import and_more, counted

log = logging.getLogger(__name__)

_CAUSES_SHOWN = 30


def import_files(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files or folders, oldest first.")
    ],
    table: Table = None,
    column: Columns = None,
    skip: Annotated[list[str] | None, option("HEADER", "A column not to load.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    date_alone: DateAlone = None,
    decimal: Decimal = None,
    timezone: Annotated[
        str | None, option("ZONE", "Of times without an offset. Default: the settings' zone.")
    ] = None,
    repeats: Annotated[
        Repeats | None,
        typer.Option(help="For a file's rows that have the same id and time, but disagree."),
    ] = None,
    rejects: Annotated[
        Path | None, option("FILE", "Load the good rows, and write the rest to this CSV file.")
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Split outages into faults, alarms and maintenance.")
    ] = False,
    planned: Annotated[
        list[str] | None, option("COLUMN=VALUE", "What marks planned work in --split.")
    ] = None,
    momentary: Annotated[
        list[str] | None, option("COLUMN=VALUE", "What marks a momentary outage in --split.")
    ] = None,
    add_feeders: Annotated[
        bool, typer.Option("--add-feeders", help="Add unknown feeders instead of refusing them.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Withdraw stored rows that a file's period lacks.")
    ] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Keep stored rows that a file's period lacks.")
    ] = False,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="Feeder values that change were always so.")
    ] = False,
    config: Config = None,
) -> None:
    """Load CSV, TSV, xlsx or Parquet files: all or nothing, and safe to repeat.

    Options win over the file's [[files]] entry in the settings.
    """
    format = given(
        columns=grouped("--column", column),
        skip=skip,
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
        date_alone=date_alone,
        decimal=decimal,
        timezone=timezone,
        repeats=repeats,
        split=split,
        planned=grouped("--planned", planned),
        momentary=grouped("--momentary", momentary),
        add_feeders=add_feeders,
        replace=replace,
        add=add,
    )
    job = open_job(config)
    options = ImportOptions(table, rejects, format, corrections)
    imported = import_paths(job.database, job.settings, paths, options)
    _print_imported(imported)
    if FAULT.name in imported.changes:
        outages = summary.stored_outages(job.database, job.settings)
        lines = summary.understood(outages, job.settings, with_causes=False)
        print("Now stored. Check it against what you know:", *lines, sep="\n  ")
    if imported.rejected:
        print(f"{counted(imported.rejected, 'bad row')} not loaded: see {rejects}.")


def _print_imported(imported: Imported) -> None:
    for table, changes in imported.changes.items():
        line = f"{table}: {changes.added:,} added, {changes.updated:,} updated, "
        line += f"{changes.unchanged:,} unchanged"
        if changes.repeated:
            line += f", {changes.repeated:,} repeated"
        if changes.moved:
            line += f", {changes.moved:,} moved to another table"
        if changes.removed:
            line += f", {changes.removed:,} {'retired' if table == 'feeder' else 'taken out'}"
        print(line)
        if columns := imported.new_columns.get(table):
            print("  new columns:", ", ".join(f"{n!r} ({kind})" for n, kind in columns.items()))
    if imported.inferred_feeders:
        print(
            f"Added {counted(imported.inferred_feeders, 'feeder')} that no list names, "
            "each in service from its first row."
        )
    if imported.changed_feeders:
        print(
            f"{counted(imported.changed_feeders, 'feeder')} changed. Slots before now keep the old "
            "values. To date a change, give asset_changes.csv; to correct the past, import with "
            "--corrections."
        )
    _print_causes("Causes counted as faults", imported.counted_causes)
    _print_causes("Causes not counted", imported.excluded_causes)
    if imported.undated_faults:
        print(
            f"No recorded_at on {counted(imported.undated_faults, 'fault row')}: a backtest takes "
            "them as known at once, so it has hindsight."
        )
    if imported.unread:
        log.info(
            "Not read, as their names are no input's: %s", ", ".join(map(repr, imported.unread))
        )
    for warning in imported.warnings:
        log.warning("Warning: %s", warning)


def _print_causes(title: str, causes: dict[str | None, int]) -> None:
    if shown := [f"{summary.cause_name(cause)} ({n:,})" for cause, n in causes.items()]:
        print(f"{title}: {', '.join(and_more(shown, _CAUSES_SHOWN))}")
