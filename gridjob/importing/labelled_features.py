"""The columns of a file of labelled states: what kind each is, and its values."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.cells.numbers import read_numbers
from gridjob.importing.cells.profile import ColumnProfile
from gridjob.importing.cells.spelling import find_spelling
from gridjob.importing.cells.times import read_times
from gridjob.importing.headers import letters
from gridjob.importing.problems import describe_first
from gridjob.importing.sheet import MISFIT, ROW, Sheet, as_text, is_missing
from gridjob.inputs import RANGES, ColumnType
from gridjob.settings.files import FileFormat
from gridjob.wording import listed

log = logging.getLogger(__name__)

_PERIODS = {
    **{"dayofyear": 365, "weekofyear": 52, "month": 12, "dayofweek": 7, "weekday": 7},
    **{"minuteofday": 1440, "hourofday": 24, "hour": 24},
}
_DEGREES = {"latitude": ("latitude", "lat"), "longitude": ("longitude", "lon", "long", "lng")}
_ID_NAME = re.compile(r"(?i)(^|[_ ])(id|uuid|guid)$|^unnamed: \d+$")
_LIST = r"^[\[{][^\[\]{}]*[\]}]$"
_MOST_LEVELS_OF_ANY_CATEGORY = 20


@dataclass(frozen=True)
class Declared:
    """The kinds that the user gave, by header. The other columns' kinds are inferred."""

    numeric: Sequence[str] = ()
    nominal: Sequence[str] = ()
    sequence: Sequence[str] = ()
    ignore: Sequence[str] = ()
    circular: Mapping[str, float] = field(default_factory=dict)
    location: Sequence[str] = ()  # latitude, then longitude


def refuse_first(
    sheet: Sheet, cells: pl.DataFrame, is_bad: pl.Series, column: str | None, what: str
) -> None:
    if len(bad := cells.filter(is_bad)):
        more = f" {len(bad) - 1:,} more rows are like it." if len(bad) > 1 else ""
        raise InputError(describe_first(sheet, bad, column, what) + more)


@dataclass
class FeatureColumns:
    sheet: Sheet
    cells: pl.DataFrame
    format: FileFormat

    def read(self, declared: Declared) -> tuple[pl.DataFrame, dict[str, Any]]:
        """The states, and FeatureSpace's arguments for them."""
        labels = self._labels()
        given = {
            self._column(header, self.sheet.header.labels if kind == "ignore" else labels): kind
            for kind, headers in vars(declared).items()
            for header in headers
        }
        if len(given) < sum(map(len, vars(declared).values())):
            raise InputError("A column is declared twice. Give each one kind.")
        kinds = {name: given.get(name) or self._infer(name) for name in labels}
        if ignored := [labels[name] for name in kinds if kinds[name] == "ignore"]:
            log.info("Left out: %s.", ", ".join(map(repr, ignored)))

        periods = {self._column(header, labels): p for header, p in declared.circular.items()}
        location = [self._column(header, labels) for header in declared.location]
        inferred = {
            letters(labels[n]): n for n in kinds if kinds[n] == "numeric" and n not in given
        }
        periods |= {name: _PERIODS[text] for text, name in inferred.items() if text in _PERIODS}
        types: dict[str, ColumnType] = {
            name: "time" if kind == "time" else "number"
            for name, kind in kinds.items()
            if kind in ("time", "numeric", "circular", "location")
        }
        self._spelling = find_spelling(self.sheet, types, self.format)

        states: dict[str, pl.Series] = {}
        space: dict[str, Any] = {"numeric": [], "nominal": [], "circular": {}, "sequence": []}
        location = location or self._location(inferred)
        space["location"] = tuple(labels[name] for name in location) or None
        for name, kind in kinds.items():
            label = labels[name]
            if kind == "time":
                for part, period, values in self._cycles(name):
                    states[f"{label} ({part})"] = values
                    space["circular"][f"{label} ({part})"] = period
            elif kind != "ignore":
                read = {"nominal": self._categories, "sequence": self._events}
                states[label] = read.get(kind, self._numbers)(name)
                if name in periods:
                    space["circular"][label] = periods[name]
                elif name not in location:
                    space[kind].append(label)
        if not states:
            raise InputError(f"{self.sheet.path.name} has no column left to be a feature.")
        return pl.DataFrame(states), space

    def _labels(self) -> dict[str, str]:
        """Each column's name for people, made unique. Polars takes ^...$ and * for patterns."""
        labels: dict[str, str] = {}
        for name in self.cells.drop(ROW, MISFIT).columns:
            label = self.sheet.header.labels[name]
            is_unfit = label in labels.values() or label.startswith(("^", "*"))
            labels[name] = f"{name} {label}" if is_unfit else label
        return labels

    def _column(self, header: str, labels: dict[str, str]) -> str:
        found = [
            name for name in labels if letters(self.sheet.header.labels[name]) == letters(header)
        ]
        if len(found) != 1:
            raise InputError(
                f"{self.sheet.path.name} has {len(found) or 'no'} feature columns named "
                f"{header!r}. It has: {listed(labels.values(), 30)}."
            )
        return found[0]

    def _infer(self, name: str) -> str:
        """An id is left out: in a file sorted by label, it would give the label away."""
        cells, profile = self.cells[name], ColumnProfile()
        profile.add(cells)
        if not profile.values or _ID_NAME.search(self.sheet.header.labels[name]):
            return "ignore"
        if cells.dtype == pl.String and cells.str.contains(_LIST).sum() > profile.values / 2:
            return "sequence"
        if profile.kind == "time":
            return "time"
        if profile.kind == "number":
            is_row_number = (read_numbers(cells, "point")[0].diff()[1:] == 1).fill_null(False).all()
            return "ignore" if is_row_number else "numeric"
        n_levels = cells.n_unique()
        if n_levels <= _MOST_LEVELS_OF_ANY_CATEGORY:
            return "nominal"
        if not profile.has_codes and profile.is_mostly_measured:
            return "numeric"  # Reading it will name the cell that is no number.
        return "ignore" if n_levels > profile.values / 2 else "nominal"

    def _location(self, numeric: dict[str, str]) -> list[str]:
        """Columns with the usual names, unless they hold projected coordinates."""
        location = []
        for ours, names in _DEGREES.items():
            most = RANGES[ours][1]
            found = [numeric[text] for text in names if text in numeric][:1]
            location += [name for name in found if not (self._numbers(name).abs() > most).any()]
        return location if len(location) == 2 else []

    def _numbers(self, name: str) -> pl.Series:
        numbers, unread = read_numbers(self.cells[name], self._spelling.decimal_marks[name])
        what = "is not a number. Correct it, or declare the column with --nominal or --ignore."
        refuse_first(self.sheet, self.cells, unread, name, what)
        return numbers

    def _categories(self, name: str) -> pl.Series:
        return as_text(self.cells[name]).str.to_lowercase()

    def _cycles(self, name: str) -> Iterator[tuple[str, int, pl.Series]]:
        """A time counts as in the paper: by its place in the year and in the day."""
        times = read_times(self.cells[name], self._spelling.date_order)
        what = "is not clearly one date. Write it like 2024-03-31 14:05, or give --date-order."
        refuse_first(self.sheet, self.cells, times["ambiguous"] | times["unread"], name, what)
        clock = times["clock"].dt
        yield "day of year", 365, clock.ordinal_day()
        yield "minute of day", 1440, clock.hour().cast(pl.Int32) * 60 + clock.minute()

    def _events(self, name: str) -> pl.Series:
        """Lists such as [1.5, 2], [1.5 2] or 1,5; 2. Beside brackets, an empty cell is unknown."""
        text = as_text(self.cells[name])
        has_brackets = text.str.contains(_LIST).any()
        text = text.set(is_missing(text), None) if has_brackets else text.fill_null("")
        inner = text.str.strip_chars("[]{} ").str.replace_all(r"np\.\w+\(([^)]*)\)", "$1")
        separator = next((s for s in ";|," if inner.str.contains(s, literal=True).any()), " ")
        if separator in ";|":
            inner = inner.str.replace_all(",", ".", literal=True)
        items = inner.str.replace_all(r"\s+", " ").str.split(separator)
        item = pl.element().str.strip_chars()
        ages = items.list.eval(item.filter(item != "").cast(pl.Float64, strict=False))
        unread = ages.list.len() > ages.list.drop_nulls().list.len()
        refuse_first(self.sheet, self.cells, unread, name, "is not a list like [1.5, 20].")
        return ages
