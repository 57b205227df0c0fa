"""What a check of the inputs reports."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

# A problem makes forecasts wrong or impossible. A warning may, and a note does not.
Level = Literal["problem", "warning", "note"]
LEVELS: tuple[Level, ...] = ("problem", "warning", "note")


@dataclass(frozen=True)
class Finding:
    level: Level
    code: str
    input: str
    message: str
    column: str | None = None
    count: int | None = None


@dataclass(frozen=True)
class InputSummary:
    input: str
    rows: int
    ids: int
    first_day: date | None = None
    last_day: date | None = None
    known_days: int | None = None  # on which no row means that nothing happened


@dataclass(frozen=True)
class Backtest:
    """The range that the fault records suit."""

    first_day: date
    last_day: date
    faults_to_learn: int
    faults_to_judge: int


@dataclass
class Checked:
    inputs: list[InputSummary] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    backtest: Backtest | None = None

    @property
    def ok(self) -> bool:
        return not any(finding.level == "problem" for finding in self.findings)
