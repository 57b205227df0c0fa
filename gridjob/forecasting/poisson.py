"""Fitting relative risk. Each time has an intercept of its own, so only contrasts between feeders
at the same moment count, and neither storms nor seasons can pass for a feeder's risk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from gridjob.learning.kernels import chunks
from gridjob.states.clock import Floats, Ints

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Counts:
    """Faults in each row's horizon. Rows of one time lie together; times count from 0."""

    time: Ints
    faults: Floats
    weight: Floats

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.time, prepend=-1))

    @cached_property
    def totals(self) -> Floats:
        return np.add.reduceat(self.weight * self.faults, self.starts)

    def relative(self, scores: Floats) -> Floats:
        """Log-risks, shifted so that the mean risk at each time is 1."""
        scores = scores - np.maximum.reduceat(scores, self.starts)[self.time]
        risk = np.add.reduceat(self.weight * np.exp(scores), self.starts)
        return scores - np.log(risk / np.add.reduceat(self.weight, self.starts))[self.time]

    def expected(self, scores: Floats) -> Floats:
        """Each time's faults, shared among its rows by risk."""
        level = self.totals / np.add.reduceat(self.weight, self.starts)
        return level[self.time] * np.exp(self.relative(scores))

    def gain(self, scores: Floats) -> float:
        """The log-likelihood, over that of equal risks."""
        return float((self.weight * self.faults) @ self.relative(scores))

    def slopes(self, terms: NDArray[np.floating], scores: Floats) -> tuple[Floats, Floats]:
        """The gain's gradient and its curvature, by coefficient."""
        expected = self.weight * self.expected(scores)
        gradient = (self.weight * self.faults - expected).astype(terms.dtype) @ terms
        roots, curvature = np.sqrt(expected).astype(terms.dtype), np.zeros((terms.shape[1],) * 2)
        for rows in chunks(len(terms), _BLOCK_ROWS):
            block = terms[rows] * roots[rows, None]
            curvature += block.T @ block
        weight, ends = roots**2, [*self.starts[1:], len(terms)]
        sums = np.array([weight[a:b] @ terms[a:b] for a, b in zip(self.starts, ends, strict=True)])
        curvature -= (sums.T / np.maximum(self.totals, 1e-12)) @ sums
        return gradient.astype(np.float64), curvature


def fit_coefficients(
    terms: NDArray[np.floating],
    counts: Counts,
    prior_mean: Floats,
    prior_precision: Floats,
    *,
    start: Floats | None = None,
    least: float | None = None,
) -> tuple[Floats, Floats]:
    """The most probable coefficients, none below `least`, and the likelihood's curvature there."""

    def scored(coefficients: Floats) -> tuple[Floats, float]:
        scores = (terms @ coefficients.astype(terms.dtype)).astype(np.float64)
        apart = coefficients - prior_mean
        return scores, counts.gain(scores) - float(apart @ prior_precision @ apart) / 2

    best = prior_mean if start is None else start
    scores, value = scored(best)
    for _ in range(30):
        gradient, curvature = counts.slopes(terms, scores)
        gradient -= prior_precision @ (best - prior_mean)
        total = curvature + prior_precision
        if least is None:
            step = np.linalg.solve(total, gradient)
        else:
            root = cholesky(total)
            target = root @ (best - least) + solve_triangular(root, gradient, trans="T")
            step = nnls(root, target)[0] + least - best
        for _ in range(20):
            scores, tried = scored(best + step)
            if tried >= value - 1e-3:
                break
            step /= 2
        best, gained, value = best + step, tried - value, tried
        if gained < 0.2:
            break
    return best, curvature
