"""Fitting relative risk. Each time has an intercept of its own, so only contrasts between feeders
at the same moment count, and neither storms nor seasons can pass for a feeder's risk."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.learning.kernels import chunks
from gridjob.learning.newton import fit_bounded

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
    terms: Floats, counts: Counts, prior_mean: Floats, prior_precision: Floats, *, least: float
) -> Floats:
    """The most probable coefficients, none below `least`."""
    prior = prior_mean, prior_precision
    return fit_bounded(terms, counts.gain, partial(counts.slopes, terms), prior, least, 0.2)
