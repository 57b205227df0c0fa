"""The training rows: past states, sampled with exact weights, and what followed each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.poisson import Counts
from gridjob.states.after_work import Changed, Effect
from gridjob.states.build import SEQUENCE_LENGTH
from gridjob.states.fleet import Values
from gridjob.states.state import State


class Covariates(NamedTuple):
    """What the models read of each row."""

    values: Values
    faults_seen: Floats
    faults_expected: Floats
    alarm_ages: Values  # padded with NaN
    alarms_known: Mask

    @classmethod
    def of(cls, state: State, rows: Ints) -> "Covariates":
        unknown = np.full((len(rows), SEQUENCE_LENGTH), np.nan, np.float32)
        return cls(
            state.values[rows],
            state.faults_seen[rows],
            state.faults_expected[rows],
            state.alarm_ages(rows) if state.alarm_ages else unknown,
            ~state.stale["alarm_event"][rows] & (state.alarm_ages is not None),
        )

    @classmethod
    def after(cls, state: State, work: Changed) -> "Covariates":
        """Of the rows that the work touched."""
        plain = cls.of(state, work.rows)
        ages = np.where(plain.alarm_ages < work.visit_age[:, None], plain.alarm_ages, np.nan)
        return cls(work.values, work.faults_seen, work.faults_expected, ages, plain.alarms_known)

    @classmethod
    def joined(cls, parts: Sequence["Covariates"]) -> "Covariates":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints) -> "Covariates":
        return Covariates._make(part[rows] for part in self)

    def with_rows(self, rows: Ints, others: "Covariates") -> "Covariates":
        """A copy in which `others` take the place of these rows."""
        copies = [part.copy() for part in self]
        for copy, part in zip(copies, others, strict=True):
            copy[rows] = np.asarray(part)
        return Covariates._make(copies)

    def with_work(self, state: State, rows: Ints, work: Changed) -> "Covariates":
        """These, which are of the state's `rows`, as the work has left them."""
        _, own, touched = np.intersect1d(rows, work.rows, assume_unique=True, return_indices=True)
        if not len(own):
            return self
        return self.with_rows(own, Covariates.after(state, work).take(touched))

    def differ_from(self, others: "Covariates") -> Mask:
        """For each row."""
        pairs: Iterable[tuple[Any, Any]] = zip(self, others, strict=True)
        differ = [(a != b) & ~(np.isnan(a) & np.isnan(b)) for a, b in pairs]
        return np.asarray(np.column_stack(differ).any(axis=1))


class Worked(NamedTuple):
    """The rows of a panel that work touched: without it, and with each kind alone."""

    rows: Ints
    without: Covariates
    after: dict[Effect, Covariates]


class Outcomes(NamedTuple):
    faulted: Mask
    faults: Floats
    damped: Floats  # what teaches risk: faults, less on major event days, or else a finding


@dataclass(frozen=True)
class Panel:
    step_days: int
    ages: Floats  # of each time, in days before the cut-off; oldest first
    closed: dict[int, Mask]  # by horizon: the times whose outcomes are known
    time: Ints
    weight: Floats  # how many rows each stands for
    feeder_ids: pl.Series
    feeder: Ints  # a place in `feeder_ids`
    next_fault_at: Ints
    inputs: Covariates  # as work had left them
    outcomes: dict[int, Outcomes]
    worked: Worked | None = None

    def rows(self, times: Mask) -> Ints:
        return np.flatnonzero(times[self.time])

    def counts(self, rows: Ints, days: int, *, favour_recent: bool = False) -> Counts:
        """Weighted so that a fault within several rows' horizons counts once."""
        times, time = np.unique(self.time[rows], return_inverse=True)
        weight = self.weight[rows] * min(1, self.step_days / days)
        if favour_recent:
            weight *= np.exp2((self.ages[times[-1]] - self.ages[times]) / priors.HALF_LIFE_DAYS)[
                time
            ]
        return Counts(time, self.outcomes[days].damped[rows], weight)

    def n_faults(self, times: Mask, days: int) -> float:
        """About how many different faults the horizons of these times hold."""
        rows = self.rows(times)
        overlap = min(max(1, days / self.step_days), max(times.sum(), 1))
        return float(self.weight[rows] @ self.outcomes[days].damped[rows] / overlap)
