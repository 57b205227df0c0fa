"""The range in which a feeder's true probability lies nine times in ten."""

import numpy as np
from scipy.special import gammaincinv

from gridjob.forecasting.link import Link
from gridjob.states.clock import Floats

_TAILS = (0.05, 0.95)
# Squared coefficients of variation: of what any formula gets wrong, and of a passing trouble,
# which may be a real defect or nothing.
_MODEL_DOUBT, _TROUBLE_DOUBT = 0.02, 1.0


def likely_range(
    link: Link, expected: Floats, doubt: Floats, trouble_share: Floats, level_variance: float
) -> tuple[Floats, Floats]:
    """From a gamma belief about the feeder's rate. `doubt` is what its own record leaves open."""
    own = doubt + _MODEL_DOUBT + _TROUBLE_DOUBT * trouble_share**2
    shape = 1 / ((1 + own) * (1 + level_variance) - 1)
    low, high = (link.probability(expected * gammaincinv(shape, q) / shape) for q in _TAILS)
    return low, np.maximum(high, link.probability(expected))
