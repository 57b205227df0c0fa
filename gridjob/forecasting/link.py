"""From expected faults to the chance of at least one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Mask

# Both ends survive float32.
LOWEST, HIGHEST = 1e-7, 1 - 1e-6
_USUAL, _USUAL_SPREAD = np.array([1.05, 0.3]), np.array([0.1, 0.5])
_LATE_REPEATS, _CHANGE_IN_A_FEEDER = 0.05, 0.05


@storable("link")
@dataclass(frozen=True)
class Link:
    """Faults come in bursts, and the number of bursts is negative binomial."""

    burst_size: float = float(_USUAL[0])
    dispersion: Floats | float = float(_USUAL[1])

    @classmethod
    def fit(cls, expected: Floats, faulted: Mask, weight: Floats) -> Self:
        def loss(parameters: Floats) -> float:
            apart = (parameters - _USUAL) / _USUAL_SPREAD
            return (
                log_loss(cls(*parameters).probability(expected), faulted, weight)
                + apart @ apart / 2
            )

        best = minimize(loss, _USUAL, bounds=[(1, 5), (0.01, 5)], options={"ftol": 1e-7})
        return cls(*map(float, best.x))

    def stretched(self, share: float, lasting: Floats | float) -> "Link":
        """For a longer horizon, `share` of whose faults fall in this one.

        Luck evens out, and what is left is the `lasting` doubt about each feeder's rate. Repeats
        that came too late for the shorter horizon now join their bursts.
        """
        return Link(
            self.burst_size * (1 + (1 - share) * _LATE_REPEATS),
            share * self.dispersion + (1 - share) * (lasting + _CHANGE_IN_A_FEEDER),
        )

    def probability(self, expected: Floats) -> Floats:
        spread = np.log1p(self.dispersion * expected / self.burst_size) / self.dispersion
        return np.clip(-np.expm1(-spread), LOWEST, HIGHEST)


def log_loss(probability: Floats, faulted: Mask, weight: Floats) -> float:
    """The weighted sum."""
    return float(-weight @ np.log(np.where(faulted, probability, 1 - probability)))
