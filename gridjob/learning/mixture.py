"""A Gaussian mixture for the states of one class, fitted by expectation-maximisation."""

from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri
from sklearn.base import BaseEstimator

from gridjob.arrays import Floats
from gridjob.learning.blas import row_by_row
from gridjob.learning.estimator import parameters
from gridjob.learning.storage import storable

K_MEANS_STEPS = 5  # enough for a start: EM goes on to move the centres


@storable(
    "mixture",
    "shared",
    fitted="n_components pooling n_init max_iter tol random_state "
    "centre_ weights_ means_ whiteners_ n_points_ log_likelihood_ converged_ n_iter_",
)
@parameters
class Mixture(BaseEstimator):
    """Components that share one covariance, or have one each.

    Each covariance is `(1 - pooling) * estimate + prior`, where `prior` is the matrix given to
    `fit`. With no pooling and a small diagonal prior, this is the maximum-likelihood mixture.
    Memberships have a row for each component and a column for each point.
    """

    n_components: int = 1
    _: KW_ONLY
    shared: bool = True
    pooling: float = 0.0
    n_init: int = 1
    max_iter: int = 100
    tol: float = 1e-3
    random_state: int = 0

    def fit(self, points: Floats, prior: Floats) -> Self:
        """A copy, fitted from the likeliest of `n_init` starts.

        Few distinct points give fewer components.
        """
        rng = np.random.default_rng(self.random_state)
        starts = (
            copy(self).fit_from(_k_means(points, self.n_components, rng), points, prior)
            for _ in range(self.n_init if self.n_components > 1 else 1)
        )
        return max(starts, key=lambda start: start.log_likelihood_)

    def fit_from(self, memberships: Floats, points: Floats, prior: Floats) -> Self:
        """Run EM from the given memberships."""
        # Sums of squares about a far origin would cancel, and could leave a negative variance.
        self.centre_ = points.mean(axis=0)
        centred = points - self.centre_
        scatter = centred.T @ centred
        self.n_points_, self.log_likelihood_ = len(points), -np.inf
        for step in range(self.max_iter):
            self.n_iter_ = step + 1
            self._maximise(memberships, centred, scatter, prior)
            log_density, memberships = self._expect(centred, np.matmul)
            before, self.log_likelihood_ = self.log_likelihood_, float(log_density.sum())
            gain = abs(self.log_likelihood_ - before)
            self.converged_ = len(memberships) == 1 or gain < self.tol * len(points)
            if self.converged_:
                break
        return self

    def score_samples(self, points: Floats) -> Floats:
        """The log density at each point."""
        return self._expect(points - self.centre_, row_by_row)[0]

    def memberships(self, points: Floats) -> Floats:
        return self._expect(points - self.centre_, np.matmul)[1]

    def information(self, criterion: str) -> float:
        """BIC or AIC on the training points, counting free parameters. Lower is better."""
        k, d = self.means_.shape
        parameters = k - 1 + k * d + len(self.whiteners_) * d * (d + 1) // 2
        cost = np.log(self.n_points_) if criterion == "bic" else 2.0
        return float(cost * parameters - 2 * self.log_likelihood_)

    def _maximise(
        self, memberships: Floats, centred: Floats, scatter: Floats, prior: Floats
    ) -> None:
        memberships = memberships[memberships.sum(axis=1) > 1e-6]
        sizes = memberships.sum(axis=1)
        self.weights_ = sizes / sizes.sum()
        self.means_ = memberships @ centred / sizes[:, None]  # measured from centre_
        if self.shared:
            estimates = (scatter - (self.means_.T * sizes) @ self.means_)[None] / sizes.sum()
        else:
            estimates = np.array(
                [
                    _covariance(centred, mean, weights)
                    for mean, weights in zip(self.means_, memberships, strict=True)
                ]
            )
        roots = np.linalg.cholesky((1 - self.pooling) * estimates + prior)
        # A point times its whitener has unit variance in every direction.
        self.whiteners_ = np.array([dtrtri(root.T)[0] for root in roots])

    def _expect(
        self, centred: Floats, product: Callable[[Floats, Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """Each point's log density and memberships."""
        if self.shared:
            white, means = product(centred, self.whiteners_[0]), self.means_ @ self.whiteners_[0]
            joint = np.ascontiguousarray(product(white, means.T).T)
            joint -= 0.5 * _squared_lengths(means)[:, None]
            joint -= 0.5 * _squared_lengths(white)
        else:
            joint = np.array(
                [
                    -0.5 * _squared_lengths(product(centred - mean, whitener))
                    for mean, whitener in zip(self.means_, self.whiteners_, strict=True)
                ]
            )
        scales = np.diagonal(self.whiteners_, axis1=1, axis2=2) / np.sqrt(2 * np.pi)
        joint += (np.log(self.weights_) + np.log(scales).sum(axis=1))[:, None]
        top = joint.max(axis=0)
        joint -= top
        # The floor keeps clear of subnormal numbers, which are many times slower to multiply.
        shares = np.exp(np.maximum(joint, -100.0, out=joint), out=joint)
        total = sum(shares)  # in one fixed order, for a lone point as for many
        return top + np.log(total), np.divide(shares, total, out=shares)


def _squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _covariance(points: Floats, mean: Floats, weights: Floats) -> Floats:
    # Most points have no say in a given component, and skipping them saves most of the work.
    members = np.flatnonzero(weights > 1e-7 * weights.max())
    spread = points[members] - mean
    spread *= np.sqrt(weights[members])[:, None]
    return spread.T @ spread / weights.sum()


def _k_means(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Starting memberships. scikit-learn's KMeans would cost more than the EM that follows."""
    if k == 1:
        return np.ones((1, len(points)))
    points = points - points.mean(axis=0)
    lengths = _squared_lengths(points)

    def squared_distances(centres: Floats) -> Floats:
        return np.maximum(_squared_lengths(centres)[:, None] - 2 * centres @ points.T + lengths, 0)

    # Greedy k-means++: of a few points drawn far from the centres so far, keep the most useful.
    seeds = [rng.integers(len(points))]
    nearest = squared_distances(points[seeds])[0]
    while len(seeds) < k and nearest.sum() > 1e-12 * lengths.sum():
        running = nearest.cumsum()
        drawn = running.searchsorted(rng.random(4) * running[-1])
        trials = np.minimum(nearest, squared_distances(points[drawn]))
        best = trials.sum(axis=1).argmin()
        seeds.append(drawn[best])
        nearest = trials[best]

    centres = points[seeds]
    for _ in range(K_MEANS_STEPS):
        labels = squared_distances(centres).argmin(axis=0)
        memberships = (np.flatnonzero(np.bincount(labels))[:, None] == labels).astype(float)
        centres = memberships @ points / memberships.sum(axis=1, keepdims=True)
    return memberships
