"""Which files an import reads, and the table that each is for."""

from collections.abc import Iterable
from pathlib import Path

from gridjob.errors import InputError
from gridjob.importing.options import ImportOptions
from gridjob.inputs import TABLES

WORKBOOKS = (".xlsx", ".xlsm")
_ENDINGS = (".csv", ".tsv", ".parquet", *WORKBOOKS)
_BY_FILE = {table.file: table for table in TABLES}
_BY_ANY_NAME = _BY_FILE | {table.name: table for table in TABLES}
_NAMES = ", ".join(_BY_FILE)


def find_files(paths: Iterable[Path], options: ImportOptions) -> dict[str, list[Path]]:
    """Each table's files, in the order in which they were given."""
    if options.table and options.table.lower() not in _BY_ANY_NAME:
        raise InputError(f"--table {options.table}: write one of {_NAMES}.")
    found: dict[str, list[Path]] = {table.name: [] for table in TABLES}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.is_dir() and options.table:
            raise InputError(f"{path} is a folder. With --table, name the files themselves.")
        for file in _in_folder(path) if path.is_dir() else [path]:
            table = _BY_ANY_NAME.get((options.table or file.stem).lower())
            if not table:
                raise InputError(f"{file}: say what it holds with --table, one of {_NAMES}.")
            if options.rejects and options.rejects.exists() and options.rejects.samefile(file):
                raise InputError(f"--rejects would overwrite {file}. Name another file.")
            found[table.name].append(file)
    return {table: files for table, files in found.items() if files}


def _in_folder(folder: Path) -> list[Path]:
    files: dict[str, Path] = {}
    for file in sorted(folder.iterdir()):
        name = file.stem.lower()
        if name in _BY_FILE and file.suffix.lower() in _ENDINGS:
            if name in files:
                raise InputError(
                    f"{folder} holds both {files[name].name} and {file.name}. "
                    "Remove one, or name the files to import, oldest first."
                )
            files[name] = file
    if not files:
        raise InputError(
            f"{folder} holds no file named {_NAMES} with an ending of {', '.join(_ENDINGS)}. "
            "To import a file of another name, name it and give --table."
        )
    return list(files.values())
