"""The most gain within a budget and a number of visits, with at most one remedy on a feeder."""

import numpy as np
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array, vstack

from gridjob.states.clock import Floats, Ints

_CLOSE_CALLS = 150  # feeders left to the exact solver
_HALVINGS = 60
_SOLVER = {"mip_rel_gap": 1e-4, "node_limit": 500}


def best_choices(
    gains: Floats, costs: Floats, budget: float | None, visits: int | None
) -> tuple[Ints, float]:
    """Each feeder's remedy or -1, and a total gain that no plan can beat.

    `gains` and `costs` have a row for each feeder and a column for each remedy. A price on money
    turns the choice into a sort. At the price that just meets the budget, all but the close calls
    are settled, and an integer program decides those.
    """
    visits = len(gains) if visits is None else min(visits, len(gains))
    if budget is not None:
        gains = np.where(costs <= budget, gains, 0)
    choice, _, bound = _at_price(gains, costs, 0.0, visits)
    if budget is None or _total(costs, choice) <= budget:
        return choice, bound

    ratios = (gains / np.where(costs > 0, costs, np.inf))[gains > 0]
    cheap, dear = 0.0, float(ratios.max()) * 1.001
    for _ in range(_HALVINGS):
        price = (cheap + dear) / 2
        fits = _total(costs, _at_price(gains, costs, price, visits)[0]) <= budget
        cheap, dear = (cheap, price) if fits else (price, dear)
    choice, margin, bound = _at_price(gains, costs, dear, visits)
    bound += dear * budget

    close = np.argsort(margin, kind="stable")[:_CLOSE_CALLS]
    better = choice.copy()
    better[close] = -1
    left = budget - _total(costs, better), visits - int((better >= 0).sum())
    better[close], exact_bound = _solved(gains[close], costs[close], *left)
    if _total(costs, better) <= budget and _total(gains, better) > _total(gains, choice):
        choice = better
    return choice, min(bound, exact_bound) if len(close) == len(gains) else bound


def _total(amounts: Floats, choice: Ints) -> float:
    rows = np.flatnonzero(choice >= 0)
    return float(amounts[rows, choice[rows]].sum())


def _at_price(
    gains: Floats, costs: Floats, price: float, visits: int
) -> tuple[Ints, Floats, float]:
    """The best choices if money had this price, how narrowly each won, and their net gain."""
    net = gains - price * costs
    choice, best = net.argmax(axis=1), net.max(axis=1)
    order = np.argsort(-best, kind="stable")
    visited = order[:visits][best[order[:visits]] > 0]
    bar = max(best[order[visits]], 0) if visits < len(order) else 0
    options = np.sort(np.column_stack([np.where(gains > 0, net, -np.inf), np.full(len(net), bar)]))
    chosen = np.full(len(net), -1)
    chosen[visited] = choice[visited]
    return chosen, options[:, -1] - options[:, -2], float(best[visited].sum())


def _solved(gains: Floats, costs: Floats, budget: float, visits: int) -> tuple[Ints, float]:
    feeder, remedy = np.nonzero(gains > 0)
    ones, unit, dearest = np.ones(len(feeder)), gains.max(), costs[feeder, remedy].max() or 1
    one_each = csr_array((ones, (feeder, np.arange(len(feeder)))), (len(gains), len(feeder)))
    limits = LinearConstraint(
        vstack([one_each, csr_array([costs[feeder, remedy] / dearest, ones])]),
        ub=[*np.ones(len(gains)), budget / dearest, visits],
    )
    result = milp(
        -gains[feeder, remedy] / unit,
        integrality=ones,
        bounds=(0, 1),
        constraints=limits,
        options=dict(_SOLVER),
    )
    choice = np.full(len(gains), -1)
    if result.x is None:
        return choice, np.inf
    choice[feeder[result.x > 0.5]] = remedy[result.x > 0.5]
    return choice, -result.mip_dual_bound * unit
