"""What init proposes, and the settings file that says it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from gridjob.importing.onboarding import toml, vocabulary
from gridjob.importing.onboarding.questions import Choice, Question, line_of
from gridjob.inputs import FAULT, INSPECTION, MAINTENANCE, TABLES, InputTable
from gridjob.settings import FaultRules, Settings
from gridjob.states.columns import as_labels
from gridjob.states.feature_plan import learned_kinds
from gridjob.wording import printable

# A column with so few values may be learned from once it has more rows.
_FEW_VALUES = 6


@dataclass
class SettingsEntry:
    """One [[files]] or [sources] entry."""

    title: str
    keys: dict[str, object]
    columns: dict[str, object]
    why: dict[str, str] = field(default_factory=dict)  # by key
    questions: list[Question] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        # Setting a key answers its question.
        asked = {choice.key for question in self.questions for choice in question.choices}
        yield f"\n{self.title}"
        for name, value in self.keys.items():
            yield from () if name in asked else toml.assignment(name, value, self.why.get(name))
        for name, value in self.columns.items():
            if f"columns.{name}" not in asked:
                yield line_of(Choice(f"columns.{toml.bare(name)}", value))
        for question in self.questions:
            lines = list(map(line_of, question.choices))
            yield ""
            yield from toml.comment(f"TO DO: {question.text} Remove the # from one of these lines.")
            yield from (f"# {line}" for line in lines)
            yield f"to_do.{question.name} = {toml.value([printable(question.text), *lines])}"


@dataclass
class Proposal:
    timezone: str | None
    sections: list[SettingsEntry] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # what was taken for which input
    open_points: list[str] = field(default_factory=list)  # for the user to settle
    samples: dict[str, pl.DataFrame] = field(default_factory=dict)  # by table, under our names

    @property
    def questions(self) -> list[Question]:
        return [question for section in self.sections for question in section.questions]

    def text(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        yield "# Proposed by gridjob init from a sample of your data. Correct what is wrong."
        for point in self.open_points:
            yield from toml.comment(f"TO DO: {point}")
        yield ""
        yield from toml.assignment(
            "timezone", self.timezone or "UTC", "of slots, and of times without one"
        )
        yield "\n[schedule]"
        yield from toml.assignment("score_every", "week", "hour, day, week, month or quarter")
        yield from toml.assignment("retrain_every", "quarter", "day, week, month, quarter or year")
        for section in self.sections:
            yield from section.lines()
        yield from self._faults()
        yield from self._maintenance()
        yield from self._features()

    def _labels(self, table: InputTable, column: str) -> list[str]:
        """The commonest first."""
        rows = self.samples.get(table.name, pl.DataFrame())
        labels = as_labels(rows.get_column(column, default=pl.Series(dtype=pl.String)))
        return [label for label, _ in Counter(labels.drop_nulls()).most_common()]

    def _faults(self) -> Iterator[str]:
        causes = self._labels(FAULT, "cause")
        planned = vocabulary.planned_values("cause", causes, is_cause=True)
        yield "\n[faults]"
        if outside := [cause for cause in causes if vocabulary.is_outside_cause(cause)]:
            yield from toml.comment(
                f"To count only what maintenance can prevent, add {outside[:8]}."
            )
        excluded = sorted({*FaultRules().exclude_causes, *planned})
        yield from toml.assignment("exclude_causes", excluded, "not counted as faults")

    def _maintenance(self) -> Iterator[str]:
        if kinds := self._labels(MAINTENANCE, "kind"):
            repairs = sorted(filter(vocabulary.is_repair, kinds))
            yield "\n[maintenance]"
            if others := [kind for kind in kinds if kind not in repairs]:
                yield from toml.comment(f"Add any of these that mend a defect: {others[:12]}.")
            yield from toml.assignment(
                "repair_kinds", repairs, "jobs that end alarm trains and close defects"
            )

    def _features(self) -> Iterator[str]:
        kinds: dict[str, set[str]] = {}
        for table in (table for table in (*TABLES, INSPECTION) if table.name in self.samples):
            for name, kind in _proposed_kinds(table, self.samples[table.name]).items():
                kinds.setdefault(name, set()).add(kind)
        keys = {"numeric": "number", "nominal": "text", "ignore": "unused"}
        why = {"numeric": "amounts", "nominal": "categories", "ignore": "ids and free text"}
        lines = [
            line
            for key, kind in keys.items()
            if (names := sorted(name for name in kinds if kinds[name] == {kind}))
            for line in toml.assignment(key, names, why[key])
        ]
        if lines:
            yield "\n[features]  # your own columns; move a name to change how it is learned from"
            yield from lines


def _proposed_kinds(table: InputTable, rows: pl.DataFrame) -> dict[str, str]:
    learned = learned_kinds(table, rows, Settings())
    return {
        name: learned.get(name, "unused" if rows[name].n_unique() > _FEW_VALUES else "undecided")
        if name not in table.columns
        else "known"
        for name in rows.columns
    }
