"""Finding a file's header row, and naming its columns."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gridjob.errors import InputError
from gridjob.importing import limits
from gridjob.inputs import InputTable

Row = Sequence[str | None]

# What the rejects file adds, so that it can be corrected and imported as it is.
REJECT_COLUMNS = ("gridjob_file", "gridjob_row", "gridjob_problem")
_RESERVED = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "*")
_LONGEST_NAME = 63  # bytes, in PostgreSQL


@dataclass(frozen=True)
class Header:
    row: int  # counted from 1, as a spreadsheet does
    positions: dict[str, int]  # by our name
    labels: dict[str, str]  # as the file spells them
    n_known: int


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


def _letters(label: str) -> str:
    return re.sub(r"[\s_.()\[\]\ufeff-]", "", unicodedata.normalize("NFKC", label).lower())


@dataclass(frozen=True)
class Naming:
    """How the headers of one table's files become column names."""

    table: InputTable
    stored: Collection[str]
    mapping: Mapping[str, str]

    def find(self, rows: Iterable[Row], where: str) -> Header | None:
        """Of the rows that name the required columns, the one that names most known ones."""
        known = {_letters(name): name for name in self.table.columns}
        mapped = {
            _letters(theirs): known.get(_letters(ours), own_name(ours))
            for ours, theirs in self.mapping.items()
        }
        headers = []
        for number, row in enumerate(rows, 1):
            labels = {at: cell.strip() for at, cell in enumerate(row) if cell and cell.strip()}
            limits.refuse_beyond(limits.COLUMNS, len(labels), "columns", where)
            letters = {at: _letters(label) for at, label in labels.items()}
            names = {at: mapped[text] for at, text in letters.items() if text in mapped}
            taken = set(names.values())
            for at, text in letters.items():
                if text in known and text not in mapped and known[text] not in taken:
                    names[at] = known[text]
            if set(self.table.required) <= set(names.values()):
                headers.append(self._header(number, labels, names, where))
        return max(headers, key=lambda header: header.n_known, default=None)

    def _header(
        self, row: int, labels: dict[int, str], known: dict[int, str], where: str
    ) -> Header:
        stored = {own_name(name): name for name in self.stored}
        positions: dict[str, int] = {}
        for at, name in known.items():
            if name in positions:
                raise InputError(
                    f"{where}, row {row}: columns {positions[name] + 1} and {at + 1} are both "
                    f"{name}. Rename or remove one."
                )
            positions[name] = at
        for at, label in labels.items():
            if at in known or label in REJECT_COLUMNS:
                continue
            name, copy = own_name(label), 1
            while stored.get(name, name) in positions:
                copy += 1
                name = own_name(f"{label}_{copy}")
            positions[stored.get(name, name)] = at
        positions = dict(sorted(positions.items(), key=lambda item: item[1]))
        return Header(row, positions, {n: labels[at] for n, at in positions.items()}, len(known))

    def not_found(self, rows: Iterable[Row], where: str) -> InputError:
        filled = ([cell.strip() for cell in row if cell and cell.strip()] for row in rows)
        widest = max(filled, key=len, default=[])
        if not widest:
            return InputError(f"{where} is empty. Export it again, or leave it out.")
        present = {_letters(cell) for cell in widest}
        missing = [
            name
            for name in self.table.required
            if _letters(self.mapping.get(name, name)) not in present
        ] or list(self.table.required)
        return InputError(
            f"{where} has no column {' or '.join(self.mapping.get(n, n) for n in missing)}. "
            f"Its header seems to be: {', '.join(repr(cell[:40]) for cell in widest[:30])}. "
            f"Say which column to use, as in --column {missing[0]}=HEADER."
        )

    def unused(self, headers: Iterable[Header]) -> set[str]:
        """The mapped headers that none of these files has."""
        present = {_letters(label) for header in headers for label in header.labels.values()}
        return {theirs for theirs in self.mapping.values() if _letters(theirs) not in present}
