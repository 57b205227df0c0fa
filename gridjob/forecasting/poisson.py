"""Fitting relative risk. Each time has an intercept of its own, so only contrasts between feeders
at the same moment count, and neither storms nor seasons can pass for a feeder's risk."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.learning.kernels import BLOCK_ROWS, chunks
from gridjob.learning.newton import fit_bounded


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
        return self._sums(self.weighted)

    @cached_property
    def weighted(self) -> Floats:
        return self.weight * self.faults

    def by_row(self, by_time: NDArray[Any]) -> NDArray[Any]:
        """Each time's value for each of its rows."""
        return by_time.repeat(self._sizes)

    def relative(self, scores: Floats) -> Floats:
        """Log-risks, shifted so that the mean risk at each time is 1."""
        scores, _, means = self._risks(scores)
        return scores - self.by_row(np.log(means))

    def expected(self, scores: Floats) -> Floats:
        """Each time's faults, shared among its rows by risk."""
        _, risks, means = self._risks(scores)
        return risks * self.by_row(self.totals / self._weights / means)

    def gain(self, scores: Floats) -> float:
        """The log-likelihood, over that of equal risks."""
        return float(self.weighted @ self.relative(scores))

    def slopes(self, terms: NDArray[np.floating], scores: Floats) -> tuple[Floats, Floats]:
        """The gain's gradient and its curvature, by coefficient."""
        expected = self.weight * self.expected(scores)
        gradient = (self.weighted - expected).astype(terms.dtype) @ terms
        roots, curvature = np.sqrt(expected).astype(terms.dtype), np.zeros((terms.shape[1],) * 2)
        for rows in chunks(len(terms), BLOCK_ROWS):
            block = terms[rows] * roots[rows, None]
            curvature += block.T @ block
        weight, ends = roots**2, [*self.starts[1:], len(terms)]
        sums = np.array([weight[a:b] @ terms[a:b] for a, b in zip(self.starts, ends, strict=True)])
        curvature -= (sums.T / np.maximum(self.totals, 1e-12)) @ sums
        return gradient.astype(np.float64), curvature

    def gains_of_cuts(self, scores: Floats, cuts: Floats, shares: Floats) -> Floats:
        """For each share, the change in gain if each row's risk lost that share of its cut."""
        _, risks, means = self._risks(scores)
        mean_cuts = self._sums(self.weight * risks * cuts) / self._weights / means
        own = np.flatnonzero(self.weighted * cuts)
        lost = np.log1p(-np.outer(shares, cuts[own])) @ self.weighted[own]
        return lost - np.log1p(-np.outer(shares, mean_cuts)) @ self.totals

    @cached_property
    def _weights(self) -> Floats:
        return self._sums(self.weight)

    @cached_property
    def _sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.time))

    def _risks(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Log-risks and risks over each time's highest, and each time's mean of those risks."""
        scores = scores - self.by_row(np.maximum.reduceat(scores, self.starts))
        risks = np.exp(scores)
        return scores, risks, self._sums(self.weight * risks) / self._weights

    def _sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)


def fit_coefficients(
    terms: Floats, counts: Counts, prior_mean: Floats, prior_precision: Floats, *, least: float
) -> Floats:
    """The most probable coefficients, none below `least`."""
    prior = prior_mean, prior_precision
    return fit_bounded(terms, counts.gain, partial(counts.slopes, terms), prior, least, 0.2)
