"""The most gain within each year's budget and visits, with one remedy at a time on a feeder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint, linprog, milp
from scipy.sparse import csc_array, vstack

from gridjob.arrays import Floats, Ints, Mask
from gridjob.errors import JobError

_CLOSE_CALLS = 100  # jobs on either side of the margin that are left to the exact solver
_SOLVER = {"mip_rel_gap": 1e-4, "node_limit": 200}
_ROUNDING = 1e-6


def best_jobs(
    gains: Floats, costs: Floats, lasts: Ints, budgets: Floats, visits: float
) -> tuple[Mask, float]:
    """Which jobs to do, and a total gain that no plan can beat. An infinite limit is none.

    `gains` is by feeder, remedy and year, and `costs` by feeder and remedy. The linear relaxation
    puts a price on each year's money and visits, which settles all but the close calls. An integer
    program decides those.
    """
    chosen, n_years = np.zeros(gains.shape, bool), len(budgets)
    jobs = feeder, remedy, year = np.nonzero((gains > 0) & (costs[:, :, None] <= budgets))
    if not len(feeder):
        return chosen, 0.0
    unit, dearest = gains[jobs].mean(), costs[feeder, remedy].max() or 1
    gain, cost, each = gains[jobs] / unit, costs[feeder, remedy], np.arange(len(feeder))
    age = np.arange(n_years) - year[:, None]
    job, covered = np.nonzero((age >= 0) & (age < lasts[remedy, None]))
    in_effect = csc_array((np.ones(len(job)), (feeder[job] * n_years + covered, job)))
    spending, visiting = (
        csc_array((amounts, (year, each)), (n_years, len(each)))
        for amounts in (cost / dearest, np.ones(len(each)))
    )
    uses = csc_array(vstack([spending, visiting, in_effect]))
    yearly = np.minimum([*budgets / dearest, *[visits] * n_years], len(each))
    limits = np.append(yearly, np.ones(in_effect.shape[0]))

    relaxed = linprog(-gain, uses, limits, bounds=(0, 1), method="highs-ipm")
    if not relaxed.success:
        raise JobError(f"No plan was found: {relaxed.message}")
    taken, bound = relaxed.x > 1 - _ROUNDING, -relaxed.fun
    if (relaxed.x[~taken] > _ROUNDING).any():
        net = gain + relaxed.ineqlin.marginals[: len(yearly)] @ uses[: len(yearly)]
        close = _close_calls(net, taken, in_effect)
        left = LinearConstraint(uses[:, close], ub=limits - uses @ (taken & ~close))
        with _no_output():
            exact = milp(
                -gain[close], integrality=1, bounds=(0, 1), constraints=left, options=dict(_SOLVER)
            )
        if exact.x is not None and gain[close] @ exact.x >= gain[close] @ taken[close]:
            taken[close] = exact.x > 0.5
            bound = min(bound, -exact.mip_dual_bound) if close.all() else bound
    # The solvers keep to a limit only within their tolerance.
    while (over := np.bincount(year, cost * taken, n_years) > budgets * (1 + 1e-12)).any():
        taken[np.where(taken & over[year] & (cost > 0), gain, np.inf).argmin()] = False
    chosen[jobs] = taken
    return chosen, float(bound * unit)


def _close_calls(net: Floats, taken: Mask, in_effect: csc_array) -> Mask:
    """The jobs that only just won or lost at the prices, and those that they would displace."""
    winners, losers = np.flatnonzero(taken), np.flatnonzero(~taken)
    clashes = (in_effect[:, losers].T @ in_effect[:, winners] > 0).tocsr()
    nearest = np.argsort(clashes @ net[winners] - net[losers], kind="stable")[:_CLOSE_CALLS]
    close = np.zeros(len(net), bool)
    close[losers[nearest]] = close[winners[clashes[nearest].indices]] = True
    close[winners[np.argsort(net[winners], kind="stable")[:_CLOSE_CALLS]]] = True
    return close


@contextmanager
def _no_output() -> Iterator[None]:
    """HiGHS prints some debugging lines whatever its options say, which would spoil --json."""
    stdout = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
