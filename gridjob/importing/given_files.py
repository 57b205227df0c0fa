"""A what-if's files, read as an import would read them."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.importing.files import ImportOptions, find_files
from gridjob.importing.load import known_feeders
from gridjob.importing.problems import problem_lines
from gridjob.importing.reading import FileReader
from gridjob.inputs import (
    ALL_TABLES,
    FEEDER,
    WEATHER,
    WEATHER_FORECAST,
    InputTable,
)
from gridjob.settings import Settings
from gridjob.store.database import Database
from gridjob.store.inputs.sources import open_inputs

MOST_ROWS = 200_000  # they travel with every query


@dataclass(frozen=True)
class GivenFiles:
    rows: dict[InputTable, list[pl.DataFrame]]  # a frame for each set of columns; later ones win
    names: list[str]  # by FILE
    warnings: list[str]


def read_given(
    database: Database, settings: Settings, paths: Iterable[Path], options: ImportOptions
) -> GivenFiles:
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        stored = {table.name: inputs.rows(table).columns for table in ALL_TABLES}
        files, unread = find_files(paths, settings.files, options, stored)
        feeders = known_feeders(connection, inputs, files)
    with tempfile.TemporaryDirectory(prefix="gridjob-whatif-") as scratch:
        reader = FileReader(settings, Path(scratch), stored[FEEDER.name])
        read = reader.read_all(files, stored, feeders, loads_good_rows=False)
        if reader.unreadable or reader.n_bad:
            raise InputError("\n".join(problem_lines(reader.unreadable, reader.files)))
        for name, columns in reader.new_columns.items():
            for column in columns.keys() & stored[name].keys():
                raise InputError(f"{name}.{column} holds numbers. Give it numbers here too.")
        spools = {
            table: [part.rows for part in read.get(table.name, ()) if part.rows.n_rows]
            for table in ALL_TABLES
        }
        n_rows = sum(spool.n_rows for own in spools.values() for spool in own)
        limits.refuse_beyond(MOST_ROWS, n_rows, "rows", "This what-if")
        rows = {table: list(map(pl.concat, own)) for table, own in spools.items() if own}
    warnings = [f"{path.name} is not read, as its name is no input's." for path in unread]
    learned_from = stored | {WEATHER_FORECAST.name: stored[WEATHER.name]}
    warnings += [
        f"The {table.file} input has had no column {column!r}, so the model makes no use of it."
        for table in rows
        for column in reader.new_columns.get(table.name, ())
        if column not in learned_from[table.name]
    ]
    names = [file.sheet.path.name for file in reader.files]
    return GivenFiles(rows, names, reader.warnings + warnings)
