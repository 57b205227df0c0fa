"""What a member must do, and what it is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.design import Design
from gridjob.forecasting.panel import Covariates, Panel
from gridjob.forecasting.poisson import Counts
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

if TYPE_CHECKING:
    from gridjob.forecasting.members.history import History


class StateRows(NamedTuple):
    """Feeder states as the members see them."""

    inputs: Covariates
    matrix: Values  # the design matrix
    sources: Ints  # the feature behind each of its columns

    def take(self, rows: Ints) -> "StateRows":
        return StateRows(self.inputs.take(rows), self.matrix.T.take(rows, axis=1).T, self.sources)


class Member(Protocol):
    @classmethod
    def fit(cls, task: "FitTask") -> Self | None:
        """None if there is too little to learn from."""

    def log_risk(self, rows: StateRows) -> Floats:
        """For each row, up to a constant. It must not depend on the other rows."""

    def contributions(self, rows: StateRows, log_risk: Floats) -> Floats:
        """Rows by features: each one's part in this member's calibrated and weighted `log_risk`."""


@dataclass(frozen=True)
class FitTask:
    """To foretell the faults within `days` from the panel's rows at `times`."""

    features: tuple[Feature, ...]
    design: Design
    panel: Panel
    all_rows: StateRows
    history: "History"  # untrained
    seed: int
    days: int
    times: Mask
    earlier: dict[str, Member]  # fitted for this horizon
    checked: dict[str, Member]  # fitted for this horizon on fewer times, for a refit to start from

    @cached_property
    def rows(self) -> StateRows:
        return self.all_rows.take(self.panel.rows(self.times))

    @cached_property
    def counts(self) -> Counts:
        """Capped, since ten trips in one bad night say little more about a feeder than two."""
        counts = self.panel.counts(self.panel.rows(self.times), self.days, favour_recent=True)
        most = 2 + 3 * counts.expected(self.history.log_risk(self.rows))
        return replace(counts, faults=np.minimum(counts.faults, most))
