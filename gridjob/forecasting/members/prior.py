"""What is believed of a regression's parameters before it is fitted."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gridjob import priors
from gridjob.arrays import Floats


class Prior(NamedTuple):
    mean: Floats
    variance: Floats
    typical: Floats  # a Student-t's scale, or 0 for a parameter that is normal

    @classmethod
    def normal(cls, mean: ArrayLike, spread: ArrayLike) -> Self:
        return cls(*np.broadcast_arrays(mean, np.square(spread), 0.0))

    @classmethod
    def sparse(cls, mean: Floats, typical: float) -> Self:
        """Student-t: most lie within about `typical` of their mean, and a few may lie far out."""
        return cls(*np.broadcast_arrays(mean, (2 * typical) ** 2, typical))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def penalty(self, parameters: Floats) -> float:
        return float(np.sum((parameters - self.mean) ** 2 / self.variance) / 2)

    def informed(self, curvature: Floats, evidence: Floats) -> Self:
        """Each coefficient's own variance, by EM on the likelihood's quadratic approximation."""
        variance = self.variance
        for _ in range(6):
            covariance = np.linalg.inv(curvature + np.diag(1 / variance))
            squares = (covariance @ evidence) ** 2 + np.abs(np.diag(covariance))
            learned = (squares + priors.EFFECT_DEGREES * self.typical**2) / (
                priors.EFFECT_DEGREES + 1
            )
            variance = np.where(self.typical > 0, learned, variance)
        return self._replace(variance=variance)
