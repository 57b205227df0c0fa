"""The range in which a feeder's true probability lies nine times in ten."""

import numpy as np
from scipy.special import gammaincinv

from gridjob import priors
from gridjob.forecasting.link import Link
from gridjob.states.clock import Floats

_TAILS = (0.05, 0.95)


def likely_range(
    link: Link, expected: Floats, variance: Floats, excitation_share: Floats, level_variance: float
) -> tuple[Floats, Floats]:
    """From a gamma belief about the feeder's rate. `variance` is what its record leaves open."""
    own = variance + priors.MODEL_VARIANCE + priors.EXCITATION_VARIANCE * excitation_share**2
    shape = 1 / ((1 + own) * (1 + level_variance) - 1)
    low, high = (link.probability(expected * gammaincinv(shape, q) / shape) for q in _TAILS)
    return low, np.maximum(high, link.probability(expected))
