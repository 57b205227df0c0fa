"""Gives each of the OCC's clusters its own weights and bound, cut against normal states.

With the medoids fixed, `c * (1 - (d / B)^2)` serves as the log-odds of a fault. Writing
`u = c * (w / B)^2`, that is `c - sum(u_r * d_r^2)` for the nearest cluster, averaged over voters:
a logistic regression with positive coefficients and a minimum inside it. The sum is the "cost".
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats
from gridjob.learning.reclustering import Clusters, precisions
from gridjob.learning.regions import Labelled, Regions
from gridjob.learning.space import FeatureSpace

# The lasso penalty, in standard errors of a useless feature's gradient.
_PENALTY = 0.015
# Some faults come out of the blue, and some near misses look like faults. Allowing for this share
# of each keeps them from dragging the bounds.
_LABEL_NOISE = 0.02
_STEPS = 40
_FIRST_STEP = 0.3
_FIRST_COST = 6.0
_MOST_CELLS = 1 << 25
_MOST_STATES = 10_000


class Tuning(NamedTuple):
    clusters: Clusters
    space: FeatureSpace
    shared_weights: Floats  # From the genetic search.
    random: np.random.Generator

    def log_loss(self, training: Labelled, validation: Labelled) -> float:
        """On `validation`, after learning from `training`."""
        coefficients, intercept = self._fit(training)
        judging = self._regression(validation)
        return float(judging.shares @ judging.losses(intercept - judging.costs(coefficients)))

    def regions(self, data: Labelled) -> Regions:
        coefficients, intercept = self._fit(data)
        totals = coefficients.sum(axis=2)
        weights = np.sqrt(coefficients / totals[..., None])
        return Regions(self.clusters.medoids, weights, np.sqrt(max(intercept, 0.1) / totals))

    def _fit(self, data: Labelled) -> tuple[Floats, float]:
        own = precisions(self.clusters.to_members, self.clusters.to_normal) + 1e-6
        # Steps multiply, so a coefficient that started at zero would stay there.
        start = own / own.sum(axis=2, keepdims=True) + 0.1 * self.shared_weights**2
        return self._regression(data).fit(start)

    def _regression(self, data: Labelled) -> "ClusterRegression":
        size = np.clip(_MOST_CELLS // self.shared_weights.size, 200, _MOST_STATES)
        return ClusterRegression(self.clusters, self.space, data.sample(int(size), self.random))


class ClusterRegression:
    """Some states, as their `d_r^2` to each medoid, by (voter, cluster, feature, state)."""

    def __init__(self, clusters: Clusters, space: FeatureSpace, data: Labelled) -> None:
        medoids, to_members, to_normal = clusters
        squares = space.squared_by_feature(medoids.reshape(-1, medoids.shape[2]), data.states)
        self.squares = np.moveaxis(squares.reshape(len(squares), *medoids.shape[:2], -1), 0, 2)
        self.is_fault, self.shares = data.is_fault, data.shares
        self.signs = np.where(data.is_fault, 1.0, -1.0)
        self.n_effective = 1 / (self.shares @ self.shares)
        # The lasso charges least for the features in which a cluster is tight.
        shares = self.shares.astype(np.float32)
        mean_squares = np.einsum("vcfs,vcfs,s->vcf", self.squares, self.squares, shares)
        variances = np.abs(mean_squares - (self.squares @ shares) ** 2) + 0.01 * mean_squares.mean()
        looseness = to_members / to_normal
        self.penalties = np.sqrt(self.n_effective * variances * looseness / looseness.mean())

    def fit(self, start: Floats) -> tuple[Floats, float]:
        """The coefficients and `c`, by Adam on the coefficients' logarithms."""
        n_voters, n_clusters, _ = start.shape
        # A cluster that begins wide would claim every state, so each begins by admitting few.
        admitted = min(0.3, 0.6 / n_clusters)
        edges = np.quantile(self._by_cluster(start)[..., ~self.is_fault], admitted, axis=2)
        coefficients = start * _FIRST_COST / np.maximum(edges, 1e-2)[..., None]
        costs = self.soft_costs(coefficients)[0]
        fault_share = self.shares @ self.is_fault
        intercept = float(
            np.quantile(costs, fault_share, weights=self.shares, method="inverted_cdf")
        )
        momentum = mean_square = np.zeros_like(coefficients)
        for step in range(_STEPS):
            costs, responsibilities = self.soft_costs(coefficients)
            intercept = self._intercept(costs, intercept, 3)
            residuals = self.n_effective * self.shares * self.slopes(intercept - costs)
            gradient = coefficients * (
                _PENALTY * self.penalties / n_voters - self.gradient(responsibilities, residuals)
            )
            momentum, mean_square = (
                0.8 * momentum + 0.2 * gradient,
                0.95 * mean_square + 0.05 * gradient**2,
            )
            direction = momentum / (1 - 0.8 ** (step + 1))
            direction /= np.sqrt(mean_square / (1 - 0.95 ** (step + 1))) + 1e-3
            coefficients = coefficients * np.exp(-_FIRST_STEP * (1 - step / _STEPS) * direction)
        return coefficients, self._intercept(self.costs(coefficients), intercept, 12)

    def costs(self, coefficients: Floats) -> Floats:
        return self._by_cluster(coefficients).min(axis=1).mean(axis=0, dtype=np.float64)

    def soft_costs(self, coefficients: Floats) -> tuple[Floats, NDArray[np.float32]]:
        """`costs` with a smooth minimum, and each cluster's responsibility for each state."""
        by_cluster = self._by_cluster(coefficients)
        least = by_cluster.min(axis=1, keepdims=True)
        # The limit keeps responsibilities out of the subnormal floats, which are very slow.
        responsibilities = np.exp(np.maximum(least - by_cluster, -30))
        totals = responsibilities.sum(axis=1, keepdims=True)
        return (least - np.log(totals)).mean(
            axis=(0, 1), dtype=np.float64
        ), responsibilities / totals

    def gradient(self, responsibilities: NDArray[np.float32], by_state: Floats) -> Floats:
        """The gradient of `by_state @ soft_costs` in the coefficients."""
        residuals = responsibilities * np.where(np.abs(by_state) < 1e-12, 0, by_state).astype(
            np.float32
        )
        return (self.squares @ residuals[..., None])[..., 0].astype(np.float64) / len(
            responsibilities
        )

    def losses(self, log_odds: Floats) -> Floats:
        return -np.log(_LABEL_NOISE + (1 - 2 * _LABEL_NOISE) * self._right(log_odds))

    def slopes(self, log_odds: Floats) -> Floats:
        """The derivative of `losses`."""
        return self._slopes(self._right(log_odds))

    def _right(self, log_odds: Floats) -> Floats:
        """The chance given to each state's own class. SciPy's `expit` is slower."""
        return 1 / (1 + np.exp(np.minimum(-self.signs * log_odds, 700)))

    def _slopes(self, right: Floats) -> Floats:
        return -self.signs * right * (1 - right) / (right + _LABEL_NOISE / (1 - 2 * _LABEL_NOISE))

    def _intercept(self, costs: Floats, intercept: float, steps: int) -> float:
        for _ in range(steps):
            right = self._right(intercept - costs)
            curvature = self.shares @ (right * (1 - right)) + 1e-9
            intercept -= min(max(float(self.shares @ self._slopes(right) / curvature), -1), 1)
        return float(intercept)

    def _by_cluster(self, coefficients: Floats) -> NDArray[np.float32]:
        return (coefficients.astype(np.float32)[:, :, None] @ self.squares)[:, :, 0]
