"""A first look at a whole file: what its columns hold, and how it spells dates and numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.cells.numbers import (
    decimal_marks,
    is_ambiguous,
    is_code,
    marks_of_counts,
    read_numbers,
)
from gridjob.importing.cells.times import date_orders, read_times
from gridjob.importing.formats.workbook import WORKBOOKS
from gridjob.importing.headers import own_name
from gridjob.importing.problems import describe
from gridjob.importing.sheet import MISFIT, ROW, Sheet, has_no_digit, is_missing
from gridjob.inputs import ColumnType, InputTable
from gridjob.settings import Features
from gridjob.settings.files import DateOrder, DecimalMark, FileFormat

# Above this share of numbers or dates, a column's other values are mistakes, not categories.
_NEARLY_ALL = 0.9
_COUNTS = ("customers", "customers_out")
_MOST_WORDS = 5  # that one column has for a missing value
# These stand for a value: letters typed for digits, a column too narrow, a momentary outage.
_HIDES_A_VALUE = r"^[-+.,: ]*[OoIl][OoIl.,: ]*$|^#+$|(?i:moment|instant)"


@dataclass
class ColumnProfile:
    """What the values of a column that is new to the database look like."""

    values: int = 0
    numbers: int = 0
    times: int = 0
    has_codes: bool = False
    near_numbers: int = 0  # 12 kV, about 40
    odd_one: str | None = None

    def add(self, cells: pl.Series) -> None:
        if cells.dtype != pl.String:
            self.values += cells.count()
            self.times += cells.count() * cells.dtype.is_temporal()
            self.numbers += cells.count() * cells.dtype.is_numeric()
            return
        # Either mark finds the same cells to be numbers; the likelier one does so sooner.
        has_commas = cells.head(100).str.contains(",", literal=True).any()
        numbers, unread = read_numbers(cells, "comma" if has_commas else "point")
        others = cells.filter(unread)
        self.values += numbers.count() + len(others)
        self.numbers += numbers.count()
        self.has_codes = self.has_codes or bool(is_code(cells).any())
        if len(others):
            self.odd_one = self.odd_one or others[0]
            self.near_numbers += int(others.str.contains(r"^\D?-?[\d.,]+ ?\D{0,6}$").sum())
            dates = read_times(others, None)
            self.times += int((dates["clock"].is_not_null() | dates["ambiguous"]).sum())
            self.values -= int((dates["clock"].is_null() & ~dates["unread"]).sum())  # 9999-12-31

    @property
    def kind(self) -> ColumnType:
        if self.numbers >= _NEARLY_ALL * self.values and not self.has_codes:
            return "number"
        return "time" if self.times >= _NEARLY_ALL * self.values else "text"


@dataclass
class OwnColumns:
    """The user's own columns that one table's files bring."""

    table: InputTable
    stored: Mapping[str, ColumnType]
    features: Features
    profiles: dict[str, ColumnProfile] = field(default_factory=dict)

    def add(self, batch: pl.DataFrame) -> None:
        for cells in batch.drop(self.table.columns, strict=False):
            if cells.name not in self.stored or self._may_be_text(cells.name):
                self.profiles.setdefault(cells.name, ColumnProfile()).add(cells)

    def _may_be_text(self, name: str) -> bool:
        return name in map(own_name, (*self.features.nominal, *self.features.ignore))

    def _declared(self, name: str) -> ColumnType | None:
        if name in map(own_name, self.features.numeric):
            return "number"
        profile = self.profiles[name]
        is_mixed = profile.values not in (profile.numbers, profile.times)
        is_nominal = name in map(own_name, self.features.nominal)
        return "text" if is_nominal or (is_mixed and self._may_be_text(name)) else None

    def kinds(self) -> dict[str, ColumnType]:
        """The columns to add, and those to turn into text.

        A column with no value yet waits for one, which will show its type.
        """
        kinds: dict[str, ColumnType] = {}
        for name, profile in self.profiles.items():
            if name not in self.stored and (profile.values or self._declared(name)):
                kinds[name] = self._declared(name) or profile.kind
            elif self.stored.get(name) == "number" and (profile.odd_one or profile.has_codes):
                kinds[name] = "text"
        return kinds

    def warnings(self) -> list[str]:
        return [
            f"Column {name} is stored as text, because {profile.odd_one[:60]!r} is not a number."
            for name, profile in self.profiles.items()
            if profile.odd_one and profile.kind == "text" and not self._declared(name)
            if profile.numbers + profile.near_numbers > profile.values / 2
        ]


@dataclass
class Words:
    """A column's cells that have no digit, though it holds numbers or times."""

    counts: Counter[str] = field(default_factory=Counter)
    has_values: bool = False

    def add(self, cells: pl.Series) -> None:
        is_word = has_no_digit(cells)
        self.has_values = self.has_values or not is_word.all()
        if len(self.counts) < 100 and len(words := cells.filter(is_word).drop_nulls()):
            self.counts.update(dict(words.filter(~is_missing(words)).value_counts(name="N").rows()))

    def for_missing(self, is_often_open: bool) -> dict[str, int]:
        """Those that mean "no value", in whatever language, each with its count.

        A slip does not repeat, and a column with many different words is the wrong column.
        """
        if len({word.casefold() for word in self.counts}) > (_MOST_WORDS if self.has_values else 1):
            return {}
        return {
            word: n
            for word, n in sorted(self.counts.items())
            if is_often_open or (n > 1 and self.has_values) or re.match(r"(?i)unk|\?+$", word)
            if not re.search(_HIDES_A_VALUE, word)
        }


@dataclass(frozen=True)
class Spelling:
    date_order: DateOrder | None
    decimal_marks: Mapping[str, DecimalMark | None]  # by column
    words: Mapping[str, Words]


def find_spelling(sheet: Sheet, kinds: Mapping[str, ColumnType], format: FileFormat) -> Spelling:
    """Raises InputError if a date or a number could be read in two ways."""
    orders: set[DateOrder] = set()
    marks: dict[str, set[DecimalMark]] = {name: set() for name in kinds if kinds[name] == "number"}
    counts: dict[str, set[DecimalMark]] = {name: set() for name in _COUNTS}
    times = [name for name in kinds if kinds[name] == "time"]
    words: dict[str, Words] = defaultdict(Words)
    for batch in sheet.batches:
        for cells in batch.filter(~pl.col(MISFIT)).select(pl.col(pl.String)):
            if cells.name in (*times, *marks):
                words[cells.name].add(cells)
            if cells.name in times:
                distinct = cells.unique()
                orders |= date_orders(distinct)
                _refuse_half_converted(sheet, distinct)
            elif cells.name in marks:
                marks[cells.name] = decimal_marks(cells, marks[cells.name])
                if cells.name in counts:
                    counts[cells.name] |= marks_of_counts(cells)

    in_file = set[DecimalMark]().union(*marks.values())
    # One program wrote all of a text file, but a workbook's text may be typed by several hands.
    if not in_file and sheet.path.suffix.lower() not in WORKBOOKS:
        in_file = in_file.union(*counts.values())
    chosen = {name: _only(shown or counts.get(name) or in_file) for name, shown in marks.items()}
    if given := format.decimal:
        # Settings outlive the export that they were made for, so a column may contradict them.
        chosen = {
            name: given if given in (shown or {given}) else None for name, shown in marks.items()
        }
    order = format.date_order or (orders.pop() if len(orders) == 1 else None)
    trust_points = sheet.point_is_decimal and "comma" not in (*in_file, given)
    _refuse_ambiguous_numbers(sheet, [name for name in chosen if not chosen[name]], trust_points)
    return Spelling(order, chosen, words)


def _refuse_half_converted(sheet: Sheet, text: pl.Series) -> None:
    """A spreadsheet set to the other order swaps 03/04/2024, and leaves 25/04/2024 as text."""
    slashed = text.filter(text.str.contains(r"^\d\d?/\d\d?/\d"))
    converted = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d"))
    if min(len(slashed), len(converted)) < 3:
        return
    past_12 = "(?:1[3-9]|[23][0-9])"
    could_not_swap = slashed.str.contains(rf"^(?:\d\d?/)?{past_12}/").all()
    if could_not_swap and not converted.str.contains(rf"^\d{{4}}-\d\d-{past_12}").any():
        raise InputError(
            f"{sheet.path.name}, column {sheet.header.labels[text.name]}: a spreadsheet seems to "
            f"have swapped day and month in dates like {converted.min()!r}, as it left those like "
            f"{slashed.min()!r} as text. Import the export that was opened in it."
        )


def _only(marks: set[DecimalMark]) -> DecimalMark | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _refuse_ambiguous_numbers(sheet: Sheet, columns: list[str], trust_points: bool) -> None:
    for batch in sheet.batches if columns else ():
        for name in columns:
            if batch[name].dtype != pl.String:
                continue
            marked = batch.filter(
                ~pl.col(MISFIT), pl.col(name).str.contains("," if trust_points else "[.,]")
            )
            for row, value in marked.filter(is_ambiguous(marked[name]))[ROW, name].head(1).rows():
                what = (
                    "may have a decimal mark or a thousands mark. "
                    "Name the decimal mark with --decimal point or --decimal comma."
                )
                raise InputError(describe(sheet, row, name, value, what))
