"""How a whole file spells dates, numbers and missing values."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.cells.numbers import (
    decimal_marks,
    is_ambiguous,
    marks_of_counts,
)
from gridjob.importing.cells.times import date_orders, half_converted
from gridjob.importing.problems import describe_first
from gridjob.importing.sheet import MISFIT, Sheet, has_no_digit, is_missing, only
from gridjob.inputs import ColumnType
from gridjob.settings.files import DateOrder, DecimalMark, FileFormat

_COUNTS = ("customers", "customers_out")
_MOST_WORDS = 5  # that one column has for a missing value
# These stand for a value: letters typed for digits, a column too narrow, a momentary outage.
_HIDES_A_VALUE = r"^[-+.,: ]*[OoIl][OoIl.,: ]*$|^#+$|(?i:moment|instant)"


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
    if not in_file and not sheet.is_workbook:
        in_file = in_file.union(*counts.values())
    chosen = {name: only(shown or counts.get(name) or in_file) for name, shown in marks.items()}
    if given := format.decimal:
        # Settings outlive the export that they were made for, so a column may contradict them.
        chosen = {
            name: given if given in (shown or {given}) else None for name, shown in marks.items()
        }
    order = format.date_order or only(orders)
    trust_points = sheet.point_is_decimal and "comma" not in (*in_file, given)
    _refuse_ambiguous_numbers(sheet, [name for name in chosen if not chosen[name]], trust_points)
    return Spelling(order, chosen, words)


def _refuse_half_converted(sheet: Sheet, text: pl.Series) -> None:
    if examples := half_converted(text):
        swapped, left = examples
        raise InputError(
            f"{sheet.path.name}, column {sheet.header.labels[text.name]}: a spreadsheet seems to "
            f"have swapped day and month in dates like {swapped!r}, as it left those like "
            f"{left!r} as text. Import the export that was opened in it."
        )


def _refuse_ambiguous_numbers(sheet: Sheet, columns: list[str], trust_points: bool) -> None:
    for batch in sheet.batches if columns else ():
        for name in columns:
            if batch[name].dtype != pl.String:
                continue
            marked = batch.filter(
                ~pl.col(MISFIT), pl.col(name).str.contains("," if trust_points else "[.,]")
            )
            if len(ambiguous := marked.filter(is_ambiguous(marked[name]))):
                what = (
                    "may have a decimal mark or a thousands mark. "
                    "Name the decimal mark with --decimal point or --decimal comma."
                )
                raise InputError(describe_first(sheet, ambiguous, name, what))
