"""`gridjob import`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gridjob.cli.context import Config, counted, open_job
from gridjob.errors import InputError

if TYPE_CHECKING:
    from gridjob.importing.load import Imported

log = logging.getLogger(__name__)

_CAUSES_SHOWN = 30


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, show_default=False)


def import_files(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files or folders, oldest first.")
    ],
    table: Annotated[
        str | None, _option("NAME", "What files of any name hold, such as faults.")
    ] = None,
    column: Annotated[
        list[str] | None, _option("OURS=THEIRS", "A column's header in the file. Repeatable.")
    ] = None,
    sheet: Annotated[str | None, _option("NAME", "The workbook's sheet.")] = None,
    encoding: Annotated[
        str, _option("NAME", "Of text files, such as cp1252. Default: UTF-8.")
    ] = "utf-8-sig",
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="How to read 03/04/2024.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, to read 1.234.")
    ] = None,
    timezone: Annotated[
        str | None, _option("ZONE", "Of times without an offset. Default: the settings' zone.")
    ] = None,
    keep_last: Annotated[
        bool, typer.Option("--keep-last", help="Of a file's rows that disagree, load the last.")
    ] = False,
    rejects: Annotated[
        Path | None, _option("FILE", "Load the good rows, and write the rest to this CSV file.")
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Split outages into faults, alarms and maintenance.")
    ] = False,
    planned: Annotated[
        list[str] | None, _option("COLUMN=VALUE", "What marks planned work in --split. Repeatable.")
    ] = None,
    add_feeders: Annotated[
        bool, typer.Option("--add-feeders", help="Add unknown feeders instead of refusing them.")
    ] = False,
    config: Config = None,
) -> None:
    """Load CSV, TSV, xlsx or Parquet files: all or nothing, and safe to repeat."""
    from gridjob.importing.load import import_paths
    from gridjob.importing.options import ImportOptions

    options = ImportOptions(
        table=table,
        columns=dict(_pairs("--column", column)),
        sheet=sheet,
        encoding=encoding,
        date_order=date_order,
        decimal=decimal,
        timezone=timezone,
        keep_last=keep_last,
        rejects=rejects,
        split=split,
        planned=_pairs("--planned", planned),
        add_feeders=add_feeders,
    )
    job = open_job(config)
    imported = import_paths(job.database, job.settings, paths, options)
    print_imported(imported)
    if imported.rejected:
        print(f"{counted(imported.rejected, 'bad row')} not loaded: see {rejects}.")


def _pairs(flag: str, given: list[str] | None) -> tuple[tuple[str, str], ...]:
    pairs = []
    for text in given or ():
        left, _, right = (part.strip() for part in text.partition("="))
        if not (left and right):
            raise InputError(f"{flag} {text}: write two parts with = between them.")
        pairs.append((left, right))
    return tuple(pairs)


def print_imported(imported: "Imported") -> None:
    for table, changes in imported.changes.items():
        line = f"{table}: {changes.added:,} added, {changes.updated:,} updated, "
        line += f"{changes.unchanged:,} unchanged"
        if changes.repeated:
            line += f", {changes.repeated:,} given again further on"
        if changes.moved:
            line += f", {changes.moved:,} moved to another table"
        print(line)
        if columns := imported.new_columns.get(table):
            print("  new columns:", ", ".join(f"{n!r} ({kind})" for n, kind in columns.items()))
    if imported.inferred_feeders:
        print(
            f"Added {counted(imported.inferred_feeders, 'feeder')} that no list names, "
            "each in service from its first row."
        )
    _print_causes("Causes counted as faults", imported.counted_causes)
    _print_causes("Causes not counted", imported.excluded_causes)
    for warning in imported.warnings:
        log.warning("Warning: %s", warning)


def _print_causes(title: str, causes: dict[str | None, int]) -> None:
    shown = [f"{repr(cause) if cause else 'none given'} ({n:,})" for cause, n in causes.items()]
    if len(shown) > _CAUSES_SHOWN:
        shown[_CAUSES_SHOWN:] = [f"and {len(shown) - _CAUSES_SHOWN:,} more"]
    if shown:
        print(f"{title}: {', '.join(shown)}")
