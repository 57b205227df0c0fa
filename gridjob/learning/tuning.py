"""Gives each of the OCC's clusters its own weights and bound, cut against normal states.

With the medoids fixed, `c * (1 - (d / B)^2)` serves as the log-odds of a fault. Writing
`u = c * (w / B)^2`, that is `c - sum(u_r * d_r^2)` for the nearest cluster, averaged over voters:
a logistic regression with non-negative coefficients and a minimum inside it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, brentq, minimize
from scipy.special import expit

from gridjob.learning.regions import Floats, Labelled, Regions
from gridjob.learning.space import FeatureSpace

# Lasso penalties to try, weakest first, in standard errors of a useless feature's gradient.
PENALTIES = (0.003, 0.1, 1.5)
_RIDGE = 0.1
_STEPS = 40
# Near ties between clusters, in log-odds, share the gradient, so that none is starved of it.
_SOFTNESS = 1.0
_FIRST_LOG_ODDS = 8.0
_SPREAD_FLOOR = 0.01
_LEAST_COEFFICIENT = 1e-5
_MOST_CELLS = 1 << 25
_MOST_STATES = 10_000


def tune(
    regions: Regions,
    space: FeatureSpace,
    training: Labelled,
    validation: Labelled,
    everything: Labelled,
    random: np.random.Generator,
) -> tuple[Regions, float]:
    """The tuned regions, and the log-loss on `validation` before they learned from it too."""
    size = int(np.clip(_MOST_CELLS // regions.weights.size, 200, _MOST_STATES))
    fitting = _Regression(regions, space, training.sample(size, random))
    judging = _Regression(regions, space, validation.sample(size, random))
    coefficients = _FIRST_LOG_ODDS * (regions.weights / np.median(regions.bounds)) ** 2
    path = []
    for penalty in PENALTIES:
        coefficients = fitting.fit(coefficients, penalty)
        losses = judging.losses(fitting.intercept(coefficients) - judging.costs(coefficients))
        path.append((penalty, coefficients, losses))
    penalty, coefficients, losses = path[_strongest_near_best([p[2] for p in path], judging.shares)]
    del fitting
    final = _Regression(regions, space, everything.sample(size, random))
    coefficients = final.fit(coefficients, penalty)
    totals = coefficients.sum(axis=2)
    weights = np.sqrt(coefficients / totals[..., None])
    bounds = np.sqrt(max(final.intercept(coefficients), 1e-6) / totals)
    return Regions(regions.medoids, weights, bounds), float(judging.shares @ losses)


def _strongest_near_best(losses: list[Floats], shares: Floats) -> int:
    """The last whose mean loss is within a standard error of the least: few faults judge badly."""
    excess = np.array(losses) - losses[int(np.argmin(np.array(losses) @ shares))]
    means = excess @ shares
    errors = np.sqrt((excess - means[:, None]) ** 2 @ shares**2)
    return int(np.flatnonzero(means <= errors)[-1])


class _Regression:
    """One set of states, as their `d_r^2` to each medoid, by (voter, cluster, feature, state)."""

    def __init__(self, regions: Regions, space: FeatureSpace, data: Labelled) -> None:
        medoids = regions.medoids.reshape(regions.bounds.size, -1)
        squares = space.squared_by_feature(medoids, data.states)
        self.squares = np.moveaxis(squares.reshape(len(squares), *regions.bounds.shape, -1), 0, 2)
        self.is_fault, self.shares = data.is_fault, data.shares
        self.n_effective = 1 / (self.shares @ self.shares)
        shares = self.shares.astype(np.float32)
        mean_squares = np.einsum("vcfs,vcfs,s->vcf", self.squares, self.squares, shares)
        self.spreads = np.sqrt(
            np.abs(mean_squares - (self.squares @ shares) ** 2)
            + _SPREAD_FLOOR * mean_squares.mean()
            + 1e-9
        )

    def costs(self, coefficients: Floats) -> Floats:
        """`c` less each state's log-odds."""
        return self._by_cluster(coefficients).min(axis=1).mean(axis=0, dtype=np.float64)

    def losses(self, log_odds: Floats) -> Floats:
        return np.logaddexp(0, log_odds) - self.is_fault * log_odds

    def intercept(self, coefficients: Floats) -> float:
        """The `c` at which as many faults are expected as there are."""
        costs = self.costs(coefficients)
        return brentq(
            lambda c: self.shares @ (expit(c - costs) - self.is_fault), -50, costs.max() + 50
        )

    def fit(self, start: Floats, penalty: float) -> Floats:
        """Lower the penalised log-loss, working in units that keep the problem well conditioned."""
        n_voters = len(start)
        lasso = penalty * 0.5 * np.sqrt(self.n_effective) / n_voters
        ridge = _RIDGE / n_voters
        centres = self._spread_back(self._soft_costs(start)[1], self.shares)

        def objective(parameters: Floats) -> tuple[float, Floats]:
            scaled = parameters[1:]
            coefficients = scaled.reshape(start.shape) / self.spreads
            costs, claims = self._soft_costs(coefficients)
            log_odds = parameters[0] + (coefficients * centres).sum() - costs
            residuals = self.n_effective * self.shares * (expit(log_odds) - self.is_fault)
            slopes = residuals.sum() * centres - self._spread_back(claims, residuals)
            loss = self.n_effective * self.shares @ self.losses(log_odds)
            return (
                loss + lasso * scaled.sum() + ridge * scaled @ scaled / 2,
                np.r_[residuals.sum(), (slopes / self.spreads).ravel() + lasso + ridge * scaled],
            )

        first = np.r_[
            self.intercept(start) - (start * centres).sum(), (start * self.spreads).ravel()
        ]
        bounds = Bounds(np.r_[-np.inf, np.full(start.size, _LEAST_COEFFICIENT)], np.inf)
        options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-5}
        best = minimize(
            objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return best.x[1:].reshape(start.shape) / self.spreads

    def _by_cluster(self, coefficients: Floats) -> NDArray[np.float32]:
        return (coefficients.astype(np.float32)[:, :, None] @ self.squares)[:, :, 0]

    def _soft_costs(self, coefficients: Floats) -> tuple[Floats, NDArray[np.float32]]:
        """`costs` with a smooth minimum, and each cluster's claim on each state."""
        by_cluster = self._by_cluster(coefficients)
        least = by_cluster.min(axis=1, keepdims=True)
        # The limit keeps claims out of the subnormal floats, which are very slow.
        claims = np.exp(np.maximum((least - by_cluster) / _SOFTNESS, -30))
        totals = claims.sum(axis=1, keepdims=True)
        costs = (least - _SOFTNESS * np.log(totals)).mean(axis=(0, 1), dtype=np.float64)
        return costs, claims / totals

    def _spread_back(self, claims: NDArray[np.float32], by_state: Floats) -> Floats:
        """The gradient of `by_state @ costs` in the coefficients."""
        pulls = claims * by_state.astype(np.float32)
        return (self.squares @ pulls[..., None])[..., 0].astype(np.float64) / len(claims)
