"""The first rows of a file or a table: what its columns hold, and what they are taken for."""

import re
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gridjob.importing.cells.numbers import read_clock_lengths, read_numbers, shown_mark
from gridjob.importing.cells.profile import ColumnProfile
from gridjob.importing.cells.times import (
    are_midnights,
    date_orders,
    join_date_and_time,
    plain_times,
    read_times,
)
from gridjob.importing.onboarding import vocabulary
from gridjob.importing.onboarding.questions import Ask, Choice, Question
from gridjob.importing.onboarding.vocabulary import Columns, Shape
from gridjob.importing.outage_log import DURATIONS
from gridjob.importing.sheet import as_text, is_missing
from gridjob.inputs import InputTable
from gridjob.local_times import local_clock
from gridjob.wording import listed

MOSTLY = 0.7  # of a sample's cells, which may include units and totals


@dataclass
class Sample:
    where: str
    table: InputTable
    cells: dict[str, pl.Series]
    shapes: dict[str, Shape]
    columns: Columns
    keys: dict[str, Any]
    zone: str
    ask: Ask | None = None
    given: set[str] = field(default_factory=set)  # our columns that need no question
    questions: list[Question] = field(default_factory=list)  # those left open
    has_written_clocks: bool = True  # a workbook does not tell a date from its midnight

    def settle(self, name: str, text: str, choices: list[Choice]) -> None:
        """Until there is an answer, the first choice stands in, so that the rest can be tried."""
        question = Question(name, f"{self.where}: {text}", choices)
        answer = self.ask(question) if self.ask else None
        if not answer:
            self.questions.append(question)
        choice = answer or choices[0]
        if ours := choice.key.partition(".")[2]:
            self.columns[ours] = choice.value
        else:
            self.keys[choice.key] = choice.value

    def unused(self, *shapes: Shape) -> list[str]:
        used = {label for labels in self.columns.values() for label in labels}
        return [n for n, shape in self.shapes.items() if shape in shapes and n not in used]

    def text(self, *labels: str) -> pl.Series:
        parts = (as_text(self.cells[label]) for label in labels)
        return pl.select(pl.concat_str(parts, separator=" ")).to_series()

    def numbers(self, label: str) -> pl.Series:
        cells = as_text(self.cells[label])
        is_comma = "comma" in (self.keys.get("decimal"), shown_mark(cells))
        return read_numbers(cells, "comma" if is_comma else "point")[0]

    def times(self, labels: tuple[str, ...]) -> pl.Series:
        """Local time, from one column or from a date and a time of day."""
        cells = self.cells[labels[0]]
        if len(labels) > 1:
            clocks = self.cells[labels[1]]
            cells = join_date_and_time(cells, clocks).set(is_missing(as_text(clocks)), None)
        cells = cells if cells.dtype.is_temporal() else as_text(cells)
        order = self.keys.get("date_order") or next(iter(sorted(date_orders(as_text(cells)))), None)
        read = read_times(cells, order or "dmy", self.zone)
        local = local_clock(read["clock"].dt.replace_time_zone("UTC"), self.zone)
        return local.zip_with(read["is_utc"], read["clock"])

    def minutes_until(self, end: tuple[str, ...], start: tuple[str, ...] = ()) -> pl.Series:
        start = start or self.columns["occurred_at"]
        minutes = (self.times(end) - self.times(start)).dt.total_seconds() / 60
        return minutes % 1440 if end[0] == start[0] else minutes

    def minutes(self) -> pl.Series:
        """Each outage's length, where it is known."""
        lengths = [
            pl.Series([None] * len(self.times(self.columns["occurred_at"])), dtype=pl.Float64)
        ]
        for name, seconds in DURATIONS.items():
            for label in self.columns.get(name, ()):
                lengths += [self.numbers(label) * seconds / 60]
                lengths += [read_clock_lengths(as_text(self.cells[label])) / 60]
        if end := self.columns.get("restored_at"):
            lengths.append(self.minutes_until(end))
        return pl.select(pl.coalesce(lengths)).to_series()

    def account(self) -> str:
        others = self.unused("moment", "date", "clock", "number", "text")
        own = f"; columns of your own: {listed(others, 12)}" if others else ""
        return f"{self.where}: {self.table.file}{own}"

    def examples(self, *labels: str) -> str:
        values = self.text(*labels).drop_nulls().unique(maintain_order=True)
        return "such as " + ", ".join(value[:30] for value in values.head(3))


def fraction(truths: pl.Series) -> float:
    """Of those that are known."""
    return float(truths.sum()) / max(truths.count(), 1)


def median(numbers: pl.Series) -> float:
    return float(numbers.quantile(0.5, "linear") or 0)


def shape_of(label: str, cells: pl.Series) -> Shape:
    text = as_text(cells).drop_nulls()
    text = text.filter(~is_missing(text))
    if text.is_empty():
        return "empty"
    is_clock = read_clock_lengths(plain_times(text).str.replace(r" [ap]m$", "")).is_not_null()
    if re.search(r"\btime\b", vocabulary.words(label)) and (text.str.len_bytes() == 4).any():
        is_clock |= text.str.contains(r"^(?:[01]?\d|2[0-3])[0-5]\d$")
    if is_clock.sum() >= MOSTLY * len(text):
        return "clock"
    profile = ColumnProfile()
    profile.add(cells)
    is_stamp = text.str.contains(r"^(?:(?:19|20)\d{6}(?:\d{6})?|1\d{9}(?:\d{3})?)$").all()
    if profile.times >= MOSTLY * profile.values or (
        is_stamp and vocabulary.is_about(label, "time")
    ):
        clock = read_times(text, "dmy")["clock"].fill_null(read_times(text, "mdy")["clock"])
        return "date" if are_midnights(clock) else "moment"
    return "number" if profile.numbers >= MOSTLY * profile.values else "text"
