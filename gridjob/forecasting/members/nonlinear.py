"""Hinge and interaction terms: what a straight line misses, such as load in heat.

A term joins the regression only on strong evidence, since hundreds are tried.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.poisson import Counts
from gridjob.learning.kernels import BLOCK_ROWS, chunks
from gridjob.learning.storage import storable
from gridjob.states.fleet import Values

# A column, and a knot: 0 keeps all of the column, and any other only what lies beyond it.
Factor = tuple[int, float]

_KNOTS, _FLEET_WIDE_KNOTS = (-0.5, 0.5, 2.0), (0.0, 0.5)
_N_HINGED, _N_PAIRED, _N_SHORTLISTED, _MOST_AT_ONCE = 14, 6, 24, 6


@storable("nonlinear_term", "factors spread")
class Nonlinear(NamedTuple):
    factors: tuple[Factor, ...]
    spread: float

    def column(self, matrix: Values) -> Values:
        return _product(matrix, self.factors) / np.float32(self.spread)


class Linearised(NamedTuple):
    """A fitted regression, as far as a search for what it lacks needs it."""

    scores: Floats
    jacobian: Values
    precision: Floats  # of each parameter's prior


def find_nonlinear(
    matrix: Values, ranked: Ints, is_fleet_wide: Mask, counts: Counts, fit: Linearised
) -> list[Nonlinear]:
    """`ranked` lists the columns that differ between feeders, the strongest first."""
    expected = counts.expected(fit.scores)
    weight = (counts.weight * expected).astype(np.float32)
    hinges = [
        (int(column), knot) for column in ranked[:_N_HINGED] for knot in _cutting(matrix[:, column])
    ]
    firsts = [(int(c), knot) for c in np.flatnonzero(is_fleet_wide) for knot in _FLEET_WIDE_KNOTS]
    firsts += [(int(column), 0.0) for column in ranked[:_N_PAIRED]]
    seconds = [*hinges, *((int(column), 0.0) for column in ranked)]
    candidates = [(hinge,) for hinge in hinges] + _shortlist(
        matrix, firsts, seconds, counts, expected
    )

    terms = np.empty((len(fit.precision) + len(candidates), len(matrix)), np.float32)
    terms[: len(fit.precision)], spreads = fit.jacobian.T, []
    shares = weight / weight.sum()
    for term, factors in zip(terms[len(fit.precision) :], candidates, strict=True):
        column = _product(matrix, factors)
        spreads.append(np.sqrt(shares @ (column - shares @ column) ** 2) + 1e-3)
        np.divide(column, spreads[-1], out=term)
    gradient, curvature = counts.slopes(terms.T, fit.scores)

    # Only what the regression's present terms cannot mimic is evidence.
    old, new = slice(len(fit.precision)), slice(len(fit.precision), None)
    mimicked = np.linalg.solve(curvature[old, old] + np.diag(fit.precision), curvature[old, new])
    gradient, curvature = gradient[new], curvature[new, new] - curvature[new, old] @ mimicked
    dispersion = max(1, counts.weight @ (counts.faults - expected) ** 2 / weight.sum())
    needed = dispersion * np.array(
        [priors.NONLINEAR_EVIDENCE[len(factors)] for factors in candidates]
    )
    found = []
    for _ in range(_MOST_AT_ONCE):
        information = np.maximum(np.diag(curvature), 0) + 1 / priors.NONLINEAR_SD**2
        surplus = gradient**2 / information - needed
        best = int(surplus.argmax())
        if surplus[best] < 0:
            break
        found.append(Nonlinear(candidates[best], float(spreads[best])))
        needed[best], shared = np.inf, curvature[best] / information[best]
        gradient = gradient - shared * gradient[best]
        curvature = curvature - np.outer(shared, curvature[best])
    return found


def _shortlist(
    matrix: Values, firsts: list[Factor], seconds: list[Factor], counts: Counts, expected: Floats
) -> list[tuple[Factor, ...]]:
    """The pairs along whose product the regression errs most."""
    weight = (counts.weight * expected).astype(np.float32)
    errors = counts.weighted.astype(np.float32) - weight
    first = np.array([_hinged(matrix, factor) for factor in firsts])
    first -= (first @ weight / weight.sum())[:, None]
    second = np.empty((len(seconds), len(matrix)), np.float32)
    totals = np.maximum(counts.totals, 1e-9).astype(np.float32)
    for centred, factor in zip(second, seconds, strict=True):
        column = _hinged(matrix, factor)
        means = np.add.reduceat(column * weight, counts.starts) / totals
        np.subtract(column, counts.by_row(means), out=centred)
    sums, variances = np.zeros((2, len(firsts), len(seconds)))
    for rows in chunks(len(matrix), BLOCK_ROWS):
        a, b = first[:, rows], second[:, rows].T
        sums += (a * errors[rows]) @ b
        variances += (a**2 * weight[rows]) @ b**2
    z = np.abs(sums) / np.sqrt(variances + 3)
    best = np.argsort(-z, axis=None, kind="stable")[:_N_SHORTLISTED]
    return [(firsts[a], seconds[b]) for a, b in zip(*np.unravel_index(best, z.shape), strict=True)]


def _cutting(column: Values) -> list[float]:
    """The knots that cut off some rows, of a column that is more than a yes or no."""
    if not ((column > column.min()) & (column < column.max())).any():
        return []
    beyond = (np.count_nonzero(column > knot if knot > 0 else column < knot) for knot in _KNOTS)
    return [k for k, n in zip(_KNOTS, beyond, strict=True) if 0.01 < n / len(column) < 0.99]


def _hinged(matrix: Values, factor: Factor) -> Values:
    column, knot = factor
    if not knot:
        return matrix[:, column]
    return (np.maximum if knot > 0 else np.minimum)(matrix[:, column] - np.float32(knot), 0)


def _product(matrix: Values, factors: Sequence[Factor]) -> Values:
    return reduce(np.multiply, (_hinged(matrix, factor) for factor in factors))
