"""Which files an import reads, the table that each is for, and how it is to be read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pydantic import ValidationError

from gridjob.errors import InputError
from gridjob.importing.crew_sheet import list_columns
from gridjob.importing.formats import ENDINGS, open_sheet
from gridjob.importing.headers import NEXT_PART, AnyHeader, Naming
from gridjob.inputs import ALL_TABLES, FAULT, INSPECTION, InputTable
from gridjob.settings.files import FILE_NAMES, TABLE_NAMES, FileEntry, FileFormat, Files
from gridjob.settings.types import why_invalid

ColumnNames = Mapping[str, Collection[str]]  # by table


@dataclass(frozen=True)
class InputFile:
    path: Path
    table: InputTable
    format: FileFormat
    is_in_folder: bool = False  # so its name, and not the user, decided its turn
    is_crew_sheet: bool = False


@dataclass(frozen=True)
class ImportOptions:
    """What the command line says about one import."""

    table: str | None = None
    rejects: Path | None = None
    format: Mapping[str, Any] = field(default_factory=dict)  # keys of FileFormat
    corrections: bool = False  # feeder values that change were always so

    def over(self, declared: FileFormat) -> FileFormat:
        """A file's format: what the command line gives wins over the settings."""
        keys = declared.model_dump(include=set(FileFormat.model_fields)) | dict(self.format)
        if self.format.keys() & {"replace", "add"}:
            keys |= {name: self.format.get(name, False) for name in ("replace", "add")}
        if keys["replace"] and keys["add"]:
            raise InputError("Give only one of --replace and --add, here or in [[files]].")
        keys["columns"] = {**declared.columns, **keys["columns"]}
        try:
            format = FileFormat.model_validate(keys)
        except ValidationError as error:
            problem = error.errors()[0]
            option = str(problem["loc"][0]).replace("_", "-")
            raise InputError(f"--{option} {problem['input']}: {why_invalid(problem)}.") from None
        if (format.planned or format.momentary) and not format.split:
            raise InputError("--planned and --momentary are rules for --split. Give that too.")
        return format


def named_table(name: str | None) -> InputTable | None:
    if name and name.lower() not in TABLE_NAMES:
        raise InputError(f"--table {name}: write one of {FILE_NAMES}.")
    return TABLE_NAMES[name.lower()] if name else None


def data_files(path: Path) -> list[Path]:
    """A file itself, or a folder's files that may hold a table, by name."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.iterdir())
        # Excel keeps a ~$ file beside every workbook that is open.
        if file.suffix.lower() in ENDINGS and not file.name.startswith(("~$", "."))
    ]


def find_files(
    paths: Iterable[Path],
    declared: Files,
    options: ImportOptions,
    columns: ColumnNames | None = None,
) -> tuple[list[InputFile], list[Path]]:
    """The files to read, in the order given, and those in a folder that are not read.

    Given each table's `columns`, a file that is named itself may also be known by its headers.
    """
    found: list[InputFile] = []
    others: list[Path] = []
    for path in paths:
        if path.is_dir() and options.table:
            raise InputError(f"{path} is a folder. With --table, name the files themselves.")
        uses = {file: _uses(file, declared.root, options) for file in data_files(path)}
        if columns and uses == {path: []} and not _entries(path, declared.root):
            table = _table_by_headers(path, options.over(FileFormat()), columns)
            uses[path] = _uses(path, declared.root, replace(options, table=table))
        if not any(uses.values()):
            raise InputError(
                f"Found no input in {path.absolute()}: nothing is named {FILE_NAMES}, or listed "
                "under [[files]] in the settings. Run gridjob init, or name a file and say what "
                "it holds with --table."
            )
        _refuse_twins([file for file in uses if uses[file]])
        found += [replace(use, is_in_folder=file != path) for file in uses for use in uses[file]]
        others += [file for file in uses if not uses[file] and file.suffix.lower() != ".txt"]
    if options.rejects and any(file.path.resolve() == options.rejects.resolve() for file in found):
        raise InputError(f"--rejects would overwrite {options.rejects}. Name another file.")
    if options.format.get("split") and not any(file.table is FAULT for file in found):
        raise InputError("--split needs an outage log: faults.csv, or a file with --table faults.")
    return found, others


def _uses(path: Path, entries: tuple[FileEntry, ...], options: ImportOptions) -> list[InputFile]:
    """Several entries can name one workbook, each for another sheet."""
    given = options.over(FileFormat())
    may_be_sheet = named_table(options.table) in (None, INSPECTION)
    if may_be_sheet and (others := list_columns(path, given.encoding)):
        format = given.model_copy(update={"skip": (*given.skip, *others)})
        return [InputFile(path, INSPECTION, format, is_crew_sheet=True)]
    matching = _entries(path, entries)
    table = named_table(options.table) or TABLE_NAMES.get(path.stem.lower())
    if table and options.table:
        # Next month's export, or a corrected rejects file, is read like the others.
        like = [entry for entry in entries if entry.table == table.file]
        matching = [entry for entry in matching if entry in like] or like[:1]
    if matching:
        matching = [entry for entry in matching if entry.use]
        for entry in matching:
            entry.require_answers(path.name, options.format)
        return [InputFile(path, TABLE_NAMES[e.table], options.over(e)) for e in matching]
    return [InputFile(path, table, given)] if table else []


def _entries(path: Path, entries: tuple[FileEntry, ...]) -> list[FileEntry]:
    name = _plain(path.name)
    return [e for e in entries if fnmatchcase(name, _plain(e.name).replace("[", "[[]"))]


def _table_by_headers(path: Path, format: FileFormat, columns: ColumnNames) -> str | None:
    """The table whose required columns the file has, and every other that its rivals know."""
    labels = list(open_sheet(path, format, AnyHeader()).header.labels.values())
    known: dict[str, set[str]] = {}
    for table in ALL_TABLES:
        names = columns[table.name]
        if header := Naming(table, names, format).find([labels], path.name):
            own = {
                label for n, label in header.labels.items() if n.partition(NEXT_PART)[0] in names
            }
            # Nearly every file has a feeder_id, so one other column may be a time of another name.
            if table.clock or len(own) == len(labels) > 1:
                known[table.file] = own
    fitting = [name for name in known if all(known[name] >= other for other in known.values())]
    if known and len(fitting) != 1:
        raise InputError(
            f"By its columns, {path.name} could hold {' or '.join(fitting or known)}. "
            "Say which with --table."
        )
    return fitting[0] if fitting else None


def _plain(name: str) -> str:
    return normalize("NFC", name).lower()


def _refuse_twins(files: list[Path]) -> None:
    by_stem: dict[str, Path] = {}
    for file in files:
        if (twin := by_stem.setdefault(file.stem.lower(), file)) != file:
            raise InputError(
                f"{file.parent} holds both {twin.name} and {file.name}. "
                "Remove one, or name the files to import, oldest first."
            )
