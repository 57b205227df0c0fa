"""Proposing [[files]] entries, from a look at each file and a trial of the import."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.crew_sheet import list_columns
from gridjob.importing.files import ImportOptions, InputFile, data_files, named_table
from gridjob.importing.headers import REJECT_COLUMNS, Header, Row, filled_cells, letters
from gridjob.importing.numbers import decimal_marks, read_clock_lengths
from gridjob.importing.onboarding import vocabulary
from gridjob.importing.onboarding.proposal import Proposal, SettingsEntry
from gridjob.importing.onboarding.vocabulary import Columns, Shape
from gridjob.importing.outage_log import DURATIONS
from gridjob.importing.reading import FileReader, open_sheet
from gridjob.importing.sheet import FILE, MISFIT, ROW, as_text, is_missing, tidy
from gridjob.importing.survey import ColumnProfile
from gridjob.importing.times import date_orders, read_times
from gridjob.importing.workbook import WORKBOOKS, sheet_names
from gridjob.inputs import ALL_TABLES, FAULT, INSPECTION, OUTCOMES, InputTable
from gridjob.settings import Settings
from gridjob.settings.files import FileFormat
from gridjob.states.features import as_labels

_BATCHES_TRIED = 5
_MOST_CLASSES = 200
_MOSTLY = 0.7  # of a sample's cells, which may include units and totals
_LENGTHS = {"restored_at", *DURATIONS}
_WHY = {
    "date_order": "dmy: day first; mdy: month first",
    "split": "five minutes or less is an alarm, planned work is maintenance, the rest are faults",
    "repeats": "rows with one id and time: combine (steps of an outage), last or refuse",
}


class _AnyHeader:
    """The header is the first row with the most cells that are neither numbers nor dates."""

    def find(self, rows: Sequence[Row], where: str) -> Header | None:
        headers = []
        for number, row in enumerate(rows, 1):
            labels = {label: at for at, label in reversed(filled_cells(row, where).items())}
            labels = dict(sorted(labels.items(), key=lambda item: item[1]))
            if n_words := sum(not re.match(r"[-+]?\d", label) for label in labels):
                names = {f"column {at}": label for label, at in labels.items()}
                positions = {name: labels[label] for name, label in names.items()}
                headers.append(Header(number, positions, names, n_words))
        return max(headers, key=lambda header: header.n_known, default=None)

    def not_found(self, rows: Iterable[Row], where: str) -> InputError:
        return InputError(f"{where} has no header row.")


@dataclass
class _Entry:
    path: Path
    table: InputTable
    columns: Columns
    keys: dict[str, Any]
    open_point: str | None = None

    @property
    def file(self) -> InputFile:
        format = FileFormat.model_validate({**self.keys, "columns": self.columns})
        return InputFile(self.path, self.table, format)


def propose_files(paths: Sequence[Path], options: ImportOptions, timezone: str | None) -> Proposal:
    proposal = Proposal(timezone)
    entries: list[_Entry] = []
    for path in (file for given in paths for file in data_files(given)):
        if list_columns(path):
            proposal.found.append(f"{path.name}: a work list, which needs no settings")
            continue
        try:
            entries += _look_at(path, options)
        except InputError as error:
            if path in paths or path.suffix.lower() != ".txt":  # mostly notes, in a folder
                proposal.open_points.append(str(error))
    if not entries and not proposal.found:
        nothing = "Found no CSV, TSV, xlsx or Parquet file. For a database, give --database."
        raise InputError("\n".join(proposal.open_points) or nothing)
    _try_import(entries, proposal)
    for entry in entries:
        sheet = f", sheet {entry.keys['sheet']}" if "sheet" in entry.keys else ""
        proposal.found.append(f"{entry.path.name}{sheet}: {entry.table.file}")
    proposal.open_points += [entry.open_point for entry in entries if entry.open_point]
    proposal.sections = _sections(entries)
    return proposal


def _look_at(path: Path, options: ImportOptions) -> list[_Entry]:
    """An entry for each sheet that holds an input. Raises InputError if none does."""
    given = options.over(FileFormat())
    sheets = sheet_names(path) if path.suffix.lower() in WORKBOOKS and not given.sheet else []
    entries, reasons = [], []
    for sheet in sheets if len(sheets) > 1 else [given.sheet]:
        try:
            entries.append(_entry(path, given.model_copy(update={"sheet": sheet}), options.table))
        except InputError as error:
            reasons.append(error)
    if not entries:
        raise reasons[0]
    return entries


def _entry(path: Path, given: FileFormat, table_name: str | None) -> _Entry:
    sheet = open_sheet(path, given, _AnyHeader())
    batch = next(map(tidy, sheet.batches), None)
    cells = {
        label: pl.Series(dtype=pl.String) if batch is None else batch.filter(~batch[MISFIT])[name]
        for name, label in sheet.header.labels.items()
    }
    if REJECT_COLUMNS[-1] in cells:
        raise InputError(f"{path.name} is not used: it lists an import's bad rows.")
    shapes = {label: _shape(label, column) for label, column in cells.items()}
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
    columns |= given.columns
    if missing := [name for name in table.required if name not in columns]:
        raise InputError(
            f"{path.name} is not used: it may hold {table.file}, but none of {list(cells)[:30]} "
            f"seems to be {missing[0]}. If one is, give --column {missing[0]}=HEADER."
        )
    keys = given.model_dump(exclude_defaults=True, exclude={"columns"})
    keys = _spelling(cells, shapes) | keys
    renamed = {
        ours: theirs
        for ours, theirs in columns.items()
        if [letters(ours)] != [letters(label) for label in theirs]
    }
    # A file in gridjob's own form holds faults alone.
    if table is FAULT and (renamed or path.stem.lower() != FAULT.file):
        keys |= _splitting(cells, columns)
    open_point = None
    if table is FAULT and not _LENGTHS & columns.keys():
        for label in (n for n in shapes if shapes[n] == "number" and vocabulary.tells_length(n)):
            open_point = (
                f"{path.name}: {label!r} names no unit, so brief outages would count as faults. "
                "Give it for columns.duration_min, duration_h or duration_s, and set split = true."
            )
    return _Entry(path, table, renamed, keys, open_point)


def _with_outcome(columns: Columns, cells: dict[str, pl.Series]) -> Columns:
    """The outcome is known by its words. Other words are a grade of the user's own."""
    others = {ours: theirs for ours, theirs in columns.items() if ours != "outcome"}
    for label, column in cells.items():
        words = as_labels(column.filter(~is_missing(as_text(column))))
        if len(words) and words.is_in(OUTCOMES).sum() >= _MOSTLY * len(words):
            others.setdefault("outcome", (label,))
    if "outcome" in columns and columns["outcome"] != others.get("outcome"):
        others["own_outcome"] = columns["outcome"]
    return others


def _shape(label: str, cells: pl.Series) -> Shape:
    text = as_text(cells).drop_nulls()
    text = text.filter(~is_missing(text))
    if text.is_empty():
        return "empty"
    is_clock = read_clock_lengths(text.str.replace(r"(?i) ?[ap]m$", "")).is_not_null()
    if re.search(r"\btime\b", vocabulary.words(label)) and (text.str.len_bytes() == 4).any():
        is_clock |= text.str.contains(r"^(?:[01]?\d|2[0-3])[0-5]\d$")
    if is_clock.sum() >= _MOSTLY * len(text):
        return "clock"
    profile = ColumnProfile()
    profile.add(cells)
    is_stamp = text.str.contains(r"^(?:(?:19|20)\d{6}(?:\d{6})?|1\d{9}(?:\d{3})?)$").all()
    if profile.times >= _MOSTLY * profile.values or (is_stamp and vocabulary.tells_time(label)):
        clock = read_times(text, "dmy")["clock"].fill_null(read_times(text, "mdy")["clock"])
        return "date" if (clock == clock.dt.truncate("1d")).all() else "moment"
    return "number" if profile.numbers >= _MOSTLY * profile.values else "text"


def _spelling(cells: dict[str, pl.Series], shapes: dict[str, Shape]) -> dict[str, Any]:
    """What this file shows, for later exports that are too short to show it."""
    orders: set[str] = set()
    marks: set[str] = set()
    for label, column in cells.items():
        if column.dtype == pl.String and shapes[label] in ("date", "moment"):
            orders |= date_orders(column)
        if column.dtype == pl.String and shapes[label] == "number":
            marks |= decimal_marks(column, set())
    keys = {"date_order": orders.pop()} if len(orders) == 1 else {}
    return keys | ({"decimal": "comma"} if marks == {"comma"} else {})


def _splitting(cells: dict[str, pl.Series], columns: Columns) -> dict[str, Any]:
    classes = {
        label: values.to_list()
        for label, column in cells.items()
        if len(values := as_text(column).drop_nulls().unique().sort()) <= _MOST_CLASSES
    }
    planned = {
        label: vocabulary.planned_values(label, values, is_cause=columns.get("cause") == (label,))
        for label, values in classes.items()
    }
    rules = {"planned": planned}
    has_lengths = bool(_LENGTHS & columns.keys())
    if not has_lengths:
        rules["momentary"] = {
            label: list(filter(vocabulary.is_momentary, values))
            for label, values in classes.items()
        }
    found = {key: {k: v for k, v in rule.items() if v} for key, rule in rules.items()}
    found = {key: rule for key, rule in found.items() if rule}
    return {"split": True, **found} if has_lengths or found else {}


def _try_import(entries: list[_Entry], proposal: Proposal) -> None:
    with tempfile.TemporaryDirectory(prefix="gridjob-init-") as scratch:
        settings = Settings(timezone=proposal.timezone or "UTC")
        reader = FileReader(settings, Path(scratch), most_batches=_BATCHES_TRIED)
        for table in ALL_TABLES:
            if own := [entry for entry in entries if entry.table is table]:
                reader.read(table, [entry.file for entry in own], table.columns, None)
        for table in ALL_TABLES:
            parts = [part for spool in reader.good_rows.get(table.name, ()) for part in spool]
            if not parts:
                continue
            rows = pl.concat(parts, how="diagonal").drop(ROW)
            proposal.samples[table.name] = rows.drop(FILE)
            identity = [name for name in (*table.identity, FILE) if name in rows.columns]
            for number in rows.unique().filter(pl.struct(identity).is_duplicated())[FILE].unique():
                path = reader.files[number].sheet.path
                for entry in (entry for entry in entries if entry.path == path):
                    entry.keys["repeats"] = "combine" if entry.table is FAULT else "last"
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
        are_alike = all(
            (entry.table, entry.columns) == (group[0].table, group[0].columns)
            and entry.keys.items() <= keys.items()
            for entry in group
        )
        for entry in group[:1] if are_alike else group:
            name, own_keys = (pattern, keys) if are_alike else (entry.path.name, entry.keys)
            if own_keys or entry.columns or entry.path.stem.lower() != entry.table.file:
                columns: dict[str, object] = {
                    ours: theirs[0] if len(theirs) == 1 else theirs
                    for ours, theirs in entry.columns.items()
                }
                named = {"name": name, "table": entry.table.file, **own_keys}
                sections.append(SettingsEntry("[[files]]", named, columns, _WHY))
    return sections
