"""From expected faults to the chance of at least one, and its likely range."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaincinv

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.forecasting.poisson import Counts
from gridjob.learning.storage import storable

# Both ends survive float32.
LOWEST, HIGHEST = 1e-7, 1 - 1e-6
_TAILS = (0.05, 0.95)
_LEAST_DISPERSION = 0.01


@storable("link", "burst_size dispersion")
@dataclass(frozen=True)
class Link:
    """Faults come in bursts, and the number of bursts is negative binomial."""

    burst_size: float = priors.BURST_SIZE
    dispersion: Floats | float = priors.DISPERSION

    def fitted(self, log_risk: Floats, faults: Counts, faulted: Mask, burst_sd: float) -> "Link":
        """This link, moved by these rows. `burst_sd` is how far off its burst size may be."""
        expected, weight = faults.expected(log_risk), faults.weight
        start = np.array([np.log(self.burst_size), self.dispersion])
        spreads = np.array([burst_sd, priors.DISPERSION_SD])
        # With the number of faults given, only repeats make the number of faulted rows uncertain.
        variance = weight @ (faults.faults - faulted) ** 2 + 1

        def loss(parameters: Floats) -> tuple[float, Floats]:
            link = Link(np.exp(parameters[0]), parameters[1])
            probability = link.probability(expected)
            apart = (parameters - start) / spreads
            too_many = weight @ (probability - faulted)
            penalty = (apart @ apart + too_many**2 / variance) / 2
            # The slopes pass through each row's -ln(1 - probability).
            by_row = weight * (1 - faulted / probability + (1 - probability) * too_many / variance)
            by_row *= (probability > LOWEST) & (probability < HIGHEST)
            by_size = by_row @ (expected / (link.burst_size + link.dispersion * expected))
            by_dispersion = (by_size + by_row @ np.log1p(-probability)) / link.dispersion
            slopes = np.array([-by_size, by_dispersion]) + apart / spreads
            return log_loss(probability, faulted, weight) + penalty, slopes

        bounds = (0, 3), (_LEAST_DISPERSION, 5)
        best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x
        return Link(float(np.exp(best[0])), float(best[1]))

    def stretched(self, share: float, lasting: Floats | float) -> "Link":
        """For a longer horizon, `share` of whose faults fall in this one.

        Noise evens out, and what is left is the `lasting` variance of each feeder's rate. Repeats
        that came too late for the shorter horizon now join their bursts.
        """
        return Link(
            self.burst_size * (1 + (1 - share) * priors.LATE_REPEATS),
            share * self.dispersion + (1 - share) * (lasting + priors.RATE_CHANGE_VARIANCE),
        )

    def widened(self, variance: float) -> "Link":
        """For when the fleet's faults are uncertain too, by this variance of their log."""
        return Link(self.burst_size, self.dispersion + variance * (1 + self.dispersion))

    def probability(self, expected: Floats) -> Floats:
        spread = np.log1p(self.dispersion * expected / self.burst_size) / self.dispersion
        return np.clip(-np.expm1(-spread), LOWEST, HIGHEST)


def log_loss(probability: Floats, faulted: Mask, weight: Floats) -> float:
    """The weighted sum."""
    return float(-weight @ np.log(np.where(faulted, probability, 1 - probability)))


def likely_range(
    link: Link, expected: Floats, variance: Floats, excitation_share: Floats, level_variance: float
) -> tuple[Floats, Floats]:
    """Where the true probability lies nine times in ten.

    From a gamma belief about the feeder's rate. `variance` is what its record leaves open.
    """
    own = variance + priors.MODEL_VARIANCE + priors.EXCITATION_VARIANCE * excitation_share**2
    shape = 1 / ((1 + own) * (1 + level_variance) - 1)
    # The link's dispersion includes that doubt, which is gone once the rate is given.
    given = Link(link.burst_size, np.maximum(link.dispersion - variance, _LEAST_DISPERSION))
    low, high = (given.probability(expected * gammaincinv(shape, q) / shape) for q in _TAILS)
    probability = link.probability(expected)
    return np.minimum(low, probability), np.maximum(high, probability)
