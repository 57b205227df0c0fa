"""Finding a file's header row, and naming its columns."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.inputs import InputTable
from gridjob.settings.files import FileFormat
from gridjob.wording import listed

Row = Sequence[str | None]

# What the rejects file adds, so that it can be corrected and imported as it is.
REJECT_COLUMNS = ("gridjob_file", "gridjob_row", "gridjob_problem")
# Ends the name of a column that continues another: a date's time of day, or an id's second part.
# A third part has it twice, and so on.
NEXT_PART = " GRIDJOB PART"
_RESERVED = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "*")
_LONGEST_NAME = 63  # bytes, in PostgreSQL


@dataclass(frozen=True)
class Header:
    row: int  # counted from 1, as a spreadsheet does
    positions: dict[str, int]  # by our name
    labels: dict[str, str]  # as the file spells them
    n_known: int

    def shares_date(self, name: str, other: str | None) -> bool:
        """Whether two times of day have one column of dates between them."""
        return name != other and self.positions[name] == self.positions.get(other or "")


def own_name(label: str) -> str:
    """The column name for a header: 'Max Temp (C)' becomes max_temp_(c)."""
    # Polars would take a name that starts with ^ for a pattern.
    name = "_".join(unicodedata.normalize("NFC", label).lower().split()).lstrip("^") or "_"
    if name in _RESERVED:
        return f"{name}_"
    if len(name.encode()) <= _LONGEST_NAME:
        return name
    start = name.encode()[: _LONGEST_NAME - 9].decode(errors="ignore")
    return f"{start}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def letters(label: str) -> str:
    return re.sub(r"[\s_.()\[\]\ufeff-]", "", unicodedata.normalize("NFKC", label).lower())


class HeaderFinder(Protocol):
    def find(self, rows: Sequence[Row], where: str) -> Header | None:
        """The header among a sheet's first rows."""

    def not_found(self, rows: Iterable[Row], where: str) -> InputError: ...


def filled_cells(row: Row, where: str) -> dict[int, str]:
    cells = {at: text for at, cell in enumerate(row) if (text := (cell or "").strip())}
    limits.refuse_beyond(limits.COLUMNS, len(cells), "columns", where)
    return cells


def widest_row(rows: Iterable[Row], where: str) -> list[str]:
    return max((list(filled_cells(row, where).values()) for row in rows), key=len, default=[])


def no_column(where: str, wanted: str, header: Iterable[str], advice: str) -> InputError:
    shown = listed((cell[:40] for cell in header), 30)
    return InputError(f"{where} has no column {wanted}. Its header seems to be: {shown}. {advice}")


class AnyHeader:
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


@dataclass(frozen=True)
class Naming:
    """How the headers of one file become a table's column names."""

    table: InputTable
    stored: Collection[str]
    format: FileFormat
    also_known: tuple[str, ...] = ()

    @cached_property
    def _known(self) -> dict[str, str]:
        return {letters(name): name for name in (*self.table.columns, *self.also_known)}

    @cached_property
    def _mapping(self) -> dict[str, str]:
        """The header that the user gave for each of our names."""
        return {
            self._known.get(letters(ours), own_name(ours)) + NEXT_PART * n: theirs
            for ours, headers in self.format.columns.items()
            for n, theirs in enumerate(headers)
        }

    def find(self, rows: Sequence[Row], where: str) -> Header | None:
        """Of the rows that name the required columns, the one that names most known ones."""
        mapped = {ours: letters(theirs) for ours, theirs in self._mapping.items()}
        skipped = {letters(label) for label in self.format.skip}
        headers = []
        for number, row in enumerate(rows, 1):
            labels = filled_cells(row, where)
            spelled = {at: letters(label) for at, label in labels.items()}
            names = [(ours, at) for ours in mapped for at in spelled if spelled[at] == mapped[ours]]
            taken = {ours for ours, _ in names}
            free = {at for at in spelled if spelled[at] not in {*mapped.values(), *skipped}}
            for at in sorted(free):
                if (ours := self._known.get(spelled[at])) and ours not in taken:
                    names.append((ours, at))
                    free.remove(at)
            if set(self.table.required) <= {ours for ours, _ in names}:
                headers.append(self._header(number, labels, names, sorted(free), where))
        return max(headers, key=lambda header: header.n_known, default=None)

    def _header(
        self,
        row: int,
        labels: dict[int, str],
        known: list[tuple[str, int]],
        others: list[int],
        where: str,
    ) -> Header:
        stored = {own_name(name): name for name in self.stored}
        positions: dict[str, int] = {}
        for name, at in known:
            if positions.setdefault(name, at) != at:
                raise InputError(
                    f"{where}, row {row}: columns {positions[name] + 1} and {at + 1} are both "
                    f"{name.partition(NEXT_PART)[0]}. Rename or remove one."
                )
        for at in (at for at in others if labels[at] not in REJECT_COLUMNS):
            name, copy = own_name(labels[at]), 1
            while stored.get(name, name) in positions:
                copy += 1
                name = own_name(f"{labels[at]}_{copy}")
            positions[stored.get(name, name)] = at
        positions = dict(sorted(positions.items(), key=lambda item: item[1]))
        return Header(row, positions, {n: labels[at] for n, at in positions.items()}, len(known))

    def not_found(self, rows: Iterable[Row], where: str) -> InputError:
        widest = widest_row(rows, where)
        if not widest:
            return InputError(f"{where} is empty. Export it again, or leave it out.")
        present = {letters(cell) for cell in widest}
        wanted = {name: self._mapping.get(name, name) for name in self.table.required}
        missing = [name for name in wanted if letters(wanted[name]) not in present] or [*wanted]
        advice = (
            f"Say which column to use, as in --column {missing[0]}=HEADER, or run gridjob init."
        )
        return no_column(where, " or ".join(wanted[name] for name in missing), widest, advice)

    def require_mapped(self, header: Header, where: str) -> None:
        """A file may use our own name in place of the header that was given for it."""
        for ours, theirs in self._mapping.items():
            whole = ours.partition(NEXT_PART)[0]
            if ours.count(NEXT_PART) > 1 and self.table.columns.get(whole) != "text":
                raise InputError(f"Give {whole} one header, or two for a date and a time of day.")
            as_ours = letters(header.labels.get(whole, "")) == letters(whole)
            if ours not in header.positions and not as_ours:
                raise InputError(f"{where} has no column {theirs!r}, which is given for {whole}.")
