"""Proposing [[files]] entries, from a look at each file and a trial of the import."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.cells.numbers import shown_mark
from gridjob.importing.cells.times import date_orders
from gridjob.importing.crew_sheet import list_columns
from gridjob.importing.files import ImportOptions, InputFile, data_files, named_table
from gridjob.importing.formats import open_sheet
from gridjob.importing.formats.workbook import WORKBOOKS, sheet_names
from gridjob.importing.headers import REJECT_COLUMNS, AnyHeader, letters
from gridjob.importing.onboarding import vocabulary
from gridjob.importing.onboarding.column_questions import (
    LENGTHS,
    account_for_columns,
    find_duration,
)
from gridjob.importing.onboarding.proposal import Proposal, SettingsEntry
from gridjob.importing.onboarding.questions import Ask, Choice
from gridjob.importing.onboarding.row_questions import classes, find_planned, find_repeats
from gridjob.importing.onboarding.sample import MOSTLY, Sample, shape_of
from gridjob.importing.onboarding.vocabulary import Columns, Shape
from gridjob.importing.reading import FileReader
from gridjob.importing.sheet import FILE, MISFIT, ROW, as_text, is_missing, only, tidy
from gridjob.inputs import ALL_TABLES, FAULT, INSPECTION, OUTCOMES, InputTable
from gridjob.settings import Settings
from gridjob.settings.files import FileFormat
from gridjob.states.columns import as_labels
from gridjob.wording import listed

_BATCHES_TRIED = 5
_WHY = {
    "date_order": "dmy: day first; mdy: month first",
    "split": "five minutes or less is an alarm, planned work is maintenance, the rest are faults",
    "repeats": "rows with one id and time: combine (steps of an outage), last or refuse",
}


@dataclass
class _Entry:
    path: Path
    sample: Sample

    @property
    def table(self) -> InputTable:
        return self.sample.table

    @property
    def keys(self) -> dict[str, Any]:
        return self.sample.keys

    @property
    def columns(self) -> Columns:
        """Those that the settings must name."""
        return {
            ours: theirs
            for ours, theirs in self.sample.columns.items()
            if [letters(ours)] != [letters(label) for label in theirs]
        }

    @property
    def file(self) -> InputFile:
        keys = {key: value for key, value in self.keys.items() if key != "use"}
        format = FileFormat.model_validate({**keys, "columns": self.columns})
        return InputFile(self.path, self.table, format)


def propose_files(
    paths: Sequence[Path], options: ImportOptions, timezone: str | None, ask: Ask | None = None
) -> Proposal:
    proposal = Proposal(timezone)
    entries: list[_Entry] = []
    for path in (file for given in paths for file in data_files(given)):
        if list_columns(path, options.over(FileFormat()).encoding):
            proposal.found.append(f"{path.name}: a work list, which needs no settings")
            continue
        try:
            entries += _look_at(path, options, timezone or "UTC", ask)
        except InputError as error:
            if path in paths or path.suffix.lower() != ".txt":  # mostly notes, in a folder
                proposal.open_points.append(str(error))
    if not entries and not proposal.found:
        nothing = "Found no CSV, TSV, xlsx or Parquet file. For a database, give --database."
        raise InputError("\n".join(proposal.open_points) or nothing)
    _try_import(entries, proposal)
    for entry in entries:
        if entry.keys.get("use", True):
            proposal.found.append(entry.sample.account())
    proposal.sections = _sections(entries)
    return proposal


def _look_at(path: Path, options: ImportOptions, zone: str, ask: Ask | None) -> list[_Entry]:
    """An entry for each sheet that holds an input. Raises InputError if none does."""
    given = options.over(FileFormat())
    sheets = sheet_names(path) if path.suffix.lower() in WORKBOOKS and not given.sheet else []
    entries, reasons = [], []
    for sheet in sheets if len(sheets) > 1 else [given.sheet]:
        try:
            format = given.model_copy(update={"sheet": sheet})
            entries.append(_entry(path, format, options.table, zone, ask))
        except InputError as error:
            reasons.append(error)
    if not entries:
        raise reasons[0]
    _question(entries)
    return entries


def _entry(
    path: Path, given: FileFormat, table_name: str | None, zone: str, ask: Ask | None
) -> _Entry:
    sheet = open_sheet(path, given, AnyHeader())
    batch = next(map(tidy, sheet.batches), None)
    cells = {
        label: pl.Series(dtype=pl.String) if batch is None else batch.filter(~batch[MISFIT])[name]
        for name, label in sheet.header.labels.items()
    }
    if REJECT_COLUMNS[-1] in cells:
        raise InputError(f"{path.name} is not used: it lists an import's bad rows.")
    shapes = {label: shape_of(label, column) for label, column in cells.items()}
    table = (
        named_table(table_name)
        or (vocabulary.guess_table(given.sheet, shapes) if given.sheet else None)
        or vocabulary.guess_table(path.stem, shapes)
    )
    if not table:
        raise InputError(f"{path.name} is not used. If it is an input, name it with --table.")
    columns = vocabulary.guess_columns(table, shapes)
    if table is INSPECTION:
        columns = _with_outcome(columns, cells)
    spelled = {letters(label): label for label in cells}
    for ours, theirs in given.columns.items():
        columns[ours] = tuple(spelled.get(letters(label), label) for label in theirs)
    if missing := [name for name in table.required if name not in columns]:
        raise InputError(
            f"{path.name} is not used: it may hold {table.file}, but none of {list(cells)[:30]} "
            f"seems to be {missing[0]}. If one is, give --column {missing[0]}=HEADER."
        )
    keys = given.model_dump(exclude_defaults=True, exclude={"columns"})
    for label in (n for theirs in columns.values() for n in theirs if n not in cells):
        raise InputError(f"{path.name} has no column {label!r}.")
    where = path.name + (f", sheet {given.sheet}" if given.sheet else "")
    keys = _spelling(cells, shapes) | keys
    entry = _Entry(path, Sample(where, table, cells, shapes, columns, keys, zone, ask))
    entry.sample.has_written_clocks = not sheet.is_workbook
    entry.sample.given = {*given.columns, *(columns.keys() - entry.columns.keys())}
    return entry


def _question(entries: list[_Entry]) -> None:
    """For the sheets of one file."""
    for entry in entries:
        sample = entry.sample
        alike = (other.sample for other in entries if other.table is entry.table)
        main = max(alike, key=lambda other: len(other.columns))
        headers, usual = ({*map(letters, own.cells)} for own in (sample, main))
        if main.columns.keys() - sample.columns.keys() or len(headers & usual) < len(headers) / 2:
            text = (
                f"Its columns ({listed(sample.cells, 12)}) are not those of sheet "
                f"{main.keys['sheet']}. Does it hold {entry.table.file} too?"
            )
            choices = [Choice("use", False, "leave it out"), Choice("use", True, "load it")]
            sample.settle("use", text, choices)
            if not sample.keys["use"] and not sample.questions:
                continue
        is_own_form = not entry.columns and entry.path.stem.lower() == entry.table.file
        if is_own_form and entry.table is FAULT and not sample.unused("clock"):
            sample.given |= {"restored_at"}
        account_for_columns(sample)
        if entry.table is FAULT:
            find_duration(sample)
            _split(sample, is_own_form and not entry.columns)
            find_repeats(sample)


def _with_outcome(columns: Columns, cells: dict[str, pl.Series]) -> Columns:
    """The outcome is known by its words. Other words are a grade of the user's own."""
    others = {ours: theirs for ours, theirs in columns.items() if ours != "outcome"}
    for label, column in cells.items():
        words = as_labels(column.filter(~is_missing(as_text(column))))
        if len(words) and words.is_in(OUTCOMES).sum() >= MOSTLY * len(words):
            others.setdefault("outcome", (label,))
    if "outcome" in columns and columns["outcome"] != others.get("outcome"):
        others["own_outcome"] = columns["outcome"]
    return others


def _spelling(cells: dict[str, pl.Series], shapes: dict[str, Shape]) -> dict[str, Any]:
    """What this file shows, for later exports that are too short to show it."""
    texts = {label: column for label, column in cells.items() if column.dtype == pl.String}
    dates = [texts[label] for label in texts if shapes[label] in ("date", "moment")]
    numbers = [texts[label] for label in texts if shapes[label] == "number"]
    order = only({order for column in dates for order in date_orders(column)})
    keys = {"date_order": order} if order else {}
    return keys | ({"decimal": "comma"} if shown_mark(*numbers) == "comma" else {})


def _split(sample: Sample, is_own_form: bool) -> None:
    """A file in gridjob's own form holds faults alone, unless a column of its own says not."""
    find_planned(sample, is_own_form)
    has_lengths = any(sample.columns.get(name) for name in LENGTHS)
    momentary = {
        label: marks
        for label, values in classes(sample).items()
        if (marks := list(filter(vocabulary.is_momentary, values)))
    }
    if momentary and not (has_lengths or is_own_form):
        sample.keys["momentary"] = momentary
    if (has_lengths and not is_own_form) or sample.keys.keys() & {"planned", "momentary"}:
        sample.keys["split"] = True


def _try_import(entries: list[_Entry], proposal: Proposal) -> None:
    with tempfile.TemporaryDirectory(prefix="gridjob-init-") as scratch:
        settings = Settings(timezone=proposal.timezone or "UTC")
        reader = FileReader(settings, Path(scratch), most_batches=_BATCHES_TRIED)
        for table in ALL_TABLES:
            if own := [
                entry for entry in entries if entry.table is table and entry.keys.get("use", True)
            ]:
                reader.read(table, [entry.file for entry in own], table.columns, None)
        for table in ALL_TABLES:
            parts = [part for spool in reader.good_rows.get(table.name, ()) for part in spool]
            if not parts:
                continue
            rows = pl.concat(parts, how="diagonal").drop(ROW)
            proposal.samples[table.name] = rows.drop(FILE)
            identity = [*table.identity_among(rows.columns), FILE]
            for number in rows.unique().filter(pl.struct(identity).is_duplicated())[FILE].unique():
                path = reader.files[number].sheet.path
                for entry in (entry for entry in entries if entry.path == path):
                    if entry.table is table and table is not FAULT:
                        entry.keys["repeats"] = "last"
        proposal.open_points += reader.unreadable
        proposal.open_points += [line for file in reader.files for line in file.lines(1)]


def _sections(entries: list[_Entry]) -> list[SettingsEntry]:
    """Files that differ only in the numbers in their names share an entry, as later ones will."""
    sections = []
    by_pattern: dict[tuple[str, str | None], list[_Entry]] = {}
    for entry in entries:
        pattern = re.sub(r"\d(?:[\d_. -]*\d)?", "*", entry.path.stem) + entry.path.suffix
        # A name of digits alone would match every file.
        pattern = entry.path.name if pattern.startswith("*.") else pattern
        by_pattern.setdefault((pattern, entry.keys.get("sheet")), []).append(entry)
    for (pattern, _), group in by_pattern.items():
        keys = {key: value for entry in group for key, value in entry.keys.items()}
        asked = {q.name: q for entry in reversed(group) for q in entry.sample.questions}
        are_alike = all(
            (entry.table, entry.columns) == (group[0].table, group[0].columns)
            and entry.keys.items() <= keys.items()
            for entry in group
        )
        for entry in group[:1] if are_alike else group:
            name, own_keys = (pattern, keys) if are_alike else (entry.path.name, entry.keys)
            questions = list(asked.values()) if are_alike else entry.sample.questions
            if (
                own_keys
                or questions
                or entry.columns
                or entry.path.stem.lower() != entry.table.file
            ):
                columns: dict[str, object] = dict(entry.columns)
                named = {"name": name, "table": entry.table.file, **own_keys}
                sections.append(SettingsEntry("[[files]]", named, columns, _WHY, questions))
    return sections
