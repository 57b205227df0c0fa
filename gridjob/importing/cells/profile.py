"""Whether a column holds numbers, times or text."""

from dataclasses import dataclass

import polars as pl

from gridjob.importing.cells.numbers import is_code, read_numbers
from gridjob.importing.cells.times import read_times
from gridjob.inputs import ColumnType

# Above this share of numbers or dates, a column's other values are mistakes, not categories.
_NEARLY_ALL = 0.9
_NEAR_NUMBER = r"^[^\p{L}]?-?[\d.,]+ ?\D{0,6}$"  # 12.5 kW, but not F12


@dataclass
class ColumnProfile:
    """What the values of a column look like."""

    values: int = 0
    numbers: int = 0
    times: int = 0
    has_codes: bool = False
    near_numbers: int = 0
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
            self.near_numbers += int(others.str.contains(_NEAR_NUMBER).sum())
            dates = read_times(others, None)
            self.times += int((dates["clock"].is_not_null() | dates["ambiguous"]).sum())
            self.values -= int((dates["clock"].is_null() & ~dates["unread"]).sum())  # 9999-12-31

    @property
    def kind(self) -> ColumnType:
        if self.numbers >= _NEARLY_ALL * self.values and not self.has_codes:
            return "number"
        return "time" if self.times >= _NEARLY_ALL * self.values else "text"

    @property
    def is_mostly_measured(self) -> bool:
        """Whether most cells are numbers, with or without a unit or a sign such as <."""
        return self.numbers + self.near_numbers > self.values / 2
