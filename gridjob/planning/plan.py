"""The investment plan: which remedies, on which feeders and in which years, gain the most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridjob.arrays import Floats, Mask
from gridjob.errors import InputError
from gridjob.planning.appraisal import COST, CUSTOMERS, FAULTS, MINUTES, Appraisal, Grid
from gridjob.planning.assumptions import assumptions
from gridjob.planning.knapsack import best_jobs
from gridjob.settings.planning import MOST_YEARS, Planning

_CURVE = (0.25, 0.5, 1, 2)  # times the budget
_EXAMPLE = """
[[planning.remedies]]
name = "trim trees"
cost = 1000
cost_per_km = 400
lasts_years = 3
removes = { trees = 0.6, weather = 0.2 }"""


@dataclass(frozen=True)
class Visit:
    """A job. What it removes is a year's worth, in its first year."""

    year: int  # from 1
    feeder_id: str
    name: str | None
    district: str | None
    substation: str | None
    remedy: str
    lasts_years: int
    cost: float | None
    net_present_value: float | None
    faults_removed: float
    customer_minutes_removed: float | None
    cost_removed: float | None
    saifi_removed: float | None
    saidi_removed: float | None
    flags: list[str]


@dataclass(frozen=True)
class Year:
    """Before is with no work, and after is with every job that is then in effect."""

    year: int
    n_jobs: int
    budget: float | None
    cost: float | None
    budget_left: float | None
    faults_before: float
    faults_after: float
    saifi_before: float | None
    saifi_after: float | None
    saidi_before: float | None
    saidi_after: float | None


@dataclass(frozen=True)
class CurvePoint:
    """The best plan with every year's budget scaled alike. Sums are over all the years."""

    budget: float
    n_jobs: int
    cost: float
    benefit: float  # the present value of the loss removed
    net_present_value: float | None


@dataclass(frozen=True)
class WorkPlan:
    by: str  # the loss that it removes: a column of current_priority
    visits: list[Visit]  # by year, and then those that gain the most first
    cost: float | None
    budget_left: float | None
    net_present_value: float | None
    removed: float  # within the plan's years
    at_stake: float  # likewise, on all the feeders considered
    gain: float  # by cost, the net present value; else the present value of the loss removed
    at_most: float  # no plan within the same limits gains more
    is_exhausted: bool  # more money or visits would gain nothing
    years: list[Year]
    curve: list[CurvePoint]
    assumptions: list[str]


def plan(
    grid: Grid,
    planning: Planning,
    *,
    budgets: Sequence[float] = (),
    years: int | None = None,
    visits: int | None = None,
    by: str | None = None,
    **where: str | None,
) -> WorkPlan:
    """Limits are yearly. By default the loss is money, else minutes, else faults."""
    rows = [
        place
        for place, row in enumerate(grid.stakes)
        if all(name in (None, getattr(row, kind)) for kind, name in where.items())
    ]
    _check(grid, planning, bool(budgets), rows)
    limits, most = _yearly(budgets, years), np.inf if visits is None else visits
    appraisal = Appraisal(grid, rows, planning, len(limits))
    by = by or next(n for n in (COST, MINUTES, FAULTS) if not np.isnan(appraisal.before[n]).all())
    benefits = appraisal.present_value(by)
    worth = appraisal.present_value(COST) - appraisal.present_cost
    is_priced = np.array([remedy.is_priced for remedy in planning.remedies])[:, None]
    gains = np.where(is_priced, worth, benefits) if by == COST else benefits
    gains = np.nan_to_num(gains) * appraisal.is_possible
    if budgets:
        gains[np.isnan(appraisal.costs)] = 0

    def within(limits: Floats, most: float = most) -> tuple[Mask, float]:
        return best_jobs(gains, np.nan_to_num(appraisal.costs), appraisal.lasts, limits, most)

    def spending(jobs: Mask) -> Floats:
        return np.where(jobs, appraisal.costs[:, :, None], 0).sum(axis=(0, 1))

    chosen, at_most = within(limits)
    unlimited, _ = within(np.full(len(limits), np.inf), np.inf)
    spent, gain = spending(chosen), float(gains[chosen].sum())
    base, curve = limits if budgets else spent, []
    for scale in _CURVE if base.sum() > 0 else ():
        jobs = chosen if scale == 1 else within(base * scale)[0]
        if not np.isnan(cost := float(spending(jobs).sum())):
            totals = cost, float(benefits[jobs].sum()), _known(worth[jobs].sum())
            curve.append(CurvePoint(float(base.sum() * scale), int(jobs.sum()), *totals))

    n_years = len(limits)
    in_effect = appraisal.in_effect[:, :, :n_years]
    is_active = np.einsum("fry,ryt->frt", chosen, in_effect)
    before = {name: _total(loss[:, :n_years]) for name, loss in appraisal.before.items()}
    after = {
        name: before[name] - np.nansum(loss[:, :, :n_years] * is_active, axis=(0, 1))
        for name, loss in appraisal.removed.items()
    }
    served = np.array([row.customers for row in appraisal.stakes], float).sum() or np.nan
    indices = [losses[name] / served for name in (CUSTOMERS, MINUTES) for losses in (before, after)]
    places = sorted(map(tuple, np.argwhere(chosen).tolist()), key=lambda j: (j[2], -gains[j]))
    return WorkPlan(
        by=by,
        visits=[_visit(appraisal, job, worth[job], served) for job in places],
        cost=_known(spent.sum()),
        budget_left=_known((limits - spent).sum()),
        net_present_value=_known(worth[chosen].sum()) if planning.has_costs else None,
        removed=float((before[by] - after[by]).sum()),
        at_stake=float(before[by].sum()),
        gain=gain,
        at_most=max(at_most, gain),
        is_exhausted=bool(gain >= (1 - 1e-9) * gains[unlimited].sum()),
        years=[
            Year(
                year + 1,
                int(chosen[:, :, year].sum()),
                _known(limits[year]),
                _known(spent[year]),
                _known(limits[year] - spent[year]),
                float(before[FAULTS][year]),
                float(after[FAULTS][year]),
                *(_known(index[year]) for index in indices),
            )
            for year in range(n_years)
        ],
        curve=curve,
        assumptions=list(assumptions(appraisal, by, bool(budgets) or by == COST)),
    )


def _visit(appraisal: Appraisal, job: tuple[int, ...], worth: float, served: float) -> Visit:
    feeder, remedy, year = job
    row, work = appraisal.stakes[feeder], appraisal.planning.remedies[remedy]
    removed = {name: loss[job] for name, loss in appraisal.removed.items()}
    return Visit(
        year + 1,
        row.feeder_id,
        row.name,
        row.district,
        row.substation,
        work.name,
        work.lasts_years,
        _known(appraisal.costs[feeder, remedy]),
        _known(worth),
        float(removed[FAULTS]),
        _known(removed[MINUTES]),
        _known(removed[COST]),
        _known(removed[CUSTOMERS] / served),
        _known(removed[MINUTES] / served),
        row.flags,
    )


def _yearly(budgets: Sequence[float], years: int | None) -> Floats:
    years = years or len(budgets) or 1
    if years > MOST_YEARS:
        raise InputError(f"A plan covers at most {MOST_YEARS} years.")
    if len(budgets) not in (0, 1, years):
        raise InputError(
            f"There are {len(budgets)} budgets for {years} years. Give one each, or one for all."
        )
    return np.full(years, budgets or np.inf, float)


def _check(grid: Grid, planning: Planning, has_budget: bool, rows: list[int]) -> None:
    if not planning.remedies:
        raise InputError(
            "No remedy is set, and gridjob does not guess what yours achieve. "
            f"Add at least one to the settings file, like this:{_EXAMPLE}"
        )
    if not rows:
        raise InputError("No feeder there has a forecast in the newest slot.")
    if grid.columns.is_empty():
        raise InputError("The feeders' columns are not published yet. Plan after `gridjob run`.")
    for remedy in planning.remedies:
        if has_budget and not remedy.is_priced:
            raise InputError(f"The remedy {remedy.name!r} needs a cost to be fitted to a budget.")
        if unknown := sorted(set(remedy.removes) - set(grid.stakes[0].shares)):
            raise InputError(
                f"The newest slot was published before {unknown[0]!r} became a group of causes. "
                "Plan again after the next slot."
            )


def _total(losses: Floats) -> Floats:
    return np.where(np.isnan(losses).all(axis=0), np.nan, np.nansum(losses, axis=0))


def _known(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
