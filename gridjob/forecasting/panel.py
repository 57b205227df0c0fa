"""The training rows: past states, sampled with exact weights, and what followed each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.poisson import Counts
from gridjob.settings import Settings
from gridjob.states.after_work import EFFECTS, Changed, Effect
from gridjob.states.build import SEQUENCE_LENGTH, States
from gridjob.states.clock import DAY, local_days, ticks
from gridjob.states.coverage import Coverage
from gridjob.states.fleet import Values
from gridjob.states.lookback import training_step, training_times
from gridjob.states.outcomes import Labels
from gridjob.states.state import State
from gridjob.states.work import RECENT

_WARM_UP = timedelta(days=14)
_ROWS_PER_FEEDER, _FEWEST_ROWS, _MOST_ROWS = 30, 16_000, 110_000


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
            copy[rows] = part
        return Covariates._make(copies)

    def with_work(self, state: State, rows: Ints, work: Changed) -> "Covariates":
        """These, which are of the state's `rows`, as the work has left them."""
        return self.with_rows(*Touched.by(work, state, rows))


class Touched(NamedTuple):
    """Some rows that work touched."""

    rows: Ints
    inputs: Covariates

    @classmethod
    def by(cls, work: Changed, state: State, among: Ints) -> "Touched":
        """As it left them. Rows are places in `among`, which are the state's."""
        _, rows, own = np.intersect1d(among, work.rows, assume_unique=True, return_indices=True)
        return cls(rows, Covariates.after(state, Changed._make(part[own] for part in work)))

    @classmethod
    def joined(cls, parts: Sequence["Touched"], firsts: Sequence[int]) -> "Touched":
        """`firsts` says where each part's rows are counted from."""
        rows = [first + part.rows for first, part in zip(firsts, parts, strict=True)]
        return cls(np.concatenate(rows), Covariates.joined([part.inputs for part in parts]))


class Worked(NamedTuple):
    """The rows of a panel that work touched: without it, and with each kind alone."""

    without: Touched
    after: dict[Effect, Touched]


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

    def rows_at(self, time: int | np.integer) -> slice:
        return slice(*self.time.searchsorted(np.array([time, time + 1])))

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


def build_panel(states: States, now: State, horizons: list[int]) -> Panel | None:
    """None if no horizon has closed. `now` is the state at the cut-off."""
    records, settings = states.records, states.settings
    step = training_step(settings)
    feed = now.coverage["fault"]
    times = _training_times(feed, settings, horizons[0])
    if not times:
        return None
    labels = Labels(records, settings)
    starts = labels.faults["starts_fault"].to_numpy()
    day = local_days(labels.faults["occurred_at"], settings) - now.fleet.first_day
    weighted = starts * now.fleet.weight[np.maximum(day, 0)]
    budget = np.clip(_ROWS_PER_FEEDER * len(labels.feeder_ids), _FEWEST_ROWS, _MOST_ROWS) / len(
        times
    )
    random = np.random.default_rng(settings.forecast.seed)
    closed = {
        days: np.array([feed.covers(time, time + timedelta(days=days)) for time in times])
        for days in horizons
    }

    weights, feeders, next_faults, inputs, outcomes = [], [], [], [], []
    worked: dict[int, Worked] = {}  # by the first row of their time
    # Recent work teaches nothing, or recording it could raise a forecast through the new model.
    settled = ticks(records.as_of) - RECENT
    for state in map(states.at, times):
        start = ticks(state.as_of)
        ahead = [labels.ahead(state.places, start, days) for days in horizons]
        following = [
            Outcomes(own.faulted, own.total(starts), np.maximum(own.total(weighted), found))
            for own, found in zip(ahead, _findings(state, now, horizons), strict=True)
        ]
        # Where a district's faults are unknown, its feeders have no labels.
        ends = [state.as_of + timedelta(days=days) for days in horizons]
        end = max(end for end in ends if feed.covers(state.as_of, end))
        labelled = np.flatnonzero(feed.knows(state.places, start, ticks(end)))
        rows, weight = _sample(_importance(state, following[:2])[labelled], budget, random)
        rows = labelled[rows]
        weights.append(weight)
        feeders.append(state.places[rows])
        next_faults.append(labels.first_at(ahead[-1])[rows])
        own, work = _with_work(state, rows, settled)
        if work:
            worked[sum(map(len, weights[:-1]))] = work
        inputs.append(own)
        outcomes.append([[part[rows] for part in outcome] for outcome in following])
        del state  # a large grid's next one may come from other records
    return Panel(
        step_days=step,
        ages=np.array([(records.as_of - time) / timedelta(days=1) for time in times]),
        closed=closed,
        time=np.repeat(np.arange(len(times)), [len(weight) for weight in weights]),
        weight=np.concatenate(weights),
        feeder_ids=labels.feeder_ids,
        feeder=np.concatenate(feeders),
        next_fault_at=np.concatenate(next_faults),
        inputs=Covariates.joined(inputs),
        worked=_joined(worked) if worked else None,
        outcomes={
            days: Outcomes._make(map(np.concatenate, zip(*parts, strict=True)))
            for days, parts in zip(horizons, zip(*outcomes, strict=True), strict=True)
        },
    )


def _with_work(state: State, rows: Ints, settled: int) -> tuple[Covariates, Worked | None]:
    """These rows as the work before `settled` left them, and any that it touched."""

    def touched_by(*effects: Effect) -> Touched:
        return Touched.by(state.after_work.done(effects, settled), state, rows)

    plain, touched = Covariates.of(state, rows), touched_by(*EFFECTS)
    if not len(touched.rows):
        return plain, None
    without = Touched(touched.rows, plain.take(touched.rows))
    return plain.with_rows(*touched), Worked(without, {e: touched_by(e) for e in EFFECTS})


def _joined(worked: dict[int, Worked]) -> Worked:
    firsts, parts = list(worked), worked.values()
    return Worked(
        Touched.joined([part.without for part in parts], firsts),
        {e: Touched.joined([part.after[e] for part in parts], firsts) for e in EFFECTS},
    )


def _findings(state: State, now: State, horizons: list[int]) -> Iterator[Floats]:
    """A defect found within a horizon is a fault that was coming."""
    work, start = now.after_work.work, ticks(state.as_of)
    findings = work.is_finding & (work.is_defect | (work.at < ticks(now.as_of) - RECENT))
    for days in horizons:
        found = findings & (work.at >= start) & (work.at < start + days * DAY)
        yield priors.FINDING_WORTH * np.isin(state.places, work.feeder[found]).astype(np.float64)


def _training_times(feed: Coverage, settings: Settings, days: int) -> list[datetime]:
    """Those whose shortest horizon the fault feed covers."""
    if feed.begins is None:
        return []
    return [
        time
        for time in training_times(feed.as_of, settings)
        if time >= feed.begins + _WARM_UP and feed.covers(time, time + timedelta(days=days))
    ]


def _importance(state: State, following: list[Outcomes]) -> Floats:
    """Rows teach most where a fault followed, or where one looked likely."""
    if not len(state.places):
        return np.zeros(0)
    signs = [f.measure in ("rate", "surge") and f.table != "maintenance" for f in state.features]
    risk = np.exp(np.fmax.reduce(state.values[:, signs], axis=1, initial=0), dtype=np.float64)
    importance = np.zeros(len(risk))
    for outcome in following:
        share = (outcome.faulted.sum() + 1) / len(risk)
        importance += outcome.faulted / share + 3 * risk / risk.mean()
    return importance


def _sample(importance: Floats, size: float, random: np.random.Generator) -> tuple[Ints, Floats]:
    """About `size` rows, drawn in proportion to importance, and one over each one's chance."""
    if len(importance) <= size:
        return np.arange(len(importance)), np.ones(len(importance))
    chance = importance
    for _ in range(5):
        chance = np.minimum(chance * size / chance.sum(), 1)
    # Evenly spaced draws through a shuffle within like rows keep the weights' sums steady.
    order = np.lexsort((random.random(len(chance)), chance))
    draws = np.floor(np.cumsum(chance[order]) + random.random())
    rows = np.sort(order[np.diff(draws, prepend=0) > 0])
    return rows, 1 / chance[rows]
