"""The fit behind every calibration curve: the job's, the GMM's and the public calibrators'."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from gridjob.arrays import Floats


def fit_bounded(
    terms: Floats,
    likelihood: Callable[[Floats], float],
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    prior: tuple[Floats, Floats],
    least: Floats | float,
    tolerance: float,
) -> Floats:
    """The most probable coefficients of the columns of `terms`, none below `least`.

    `likelihood` gives the log-likelihood of the rows' scores, and `derivatives` its gradient and
    curvature by coefficient. `prior` is a mean and a precision. Newton's method starts from that
    mean: a general minimiser would take most of the time of a small GMM search.
    """
    mean, precision = prior

    def scored(coefficients: Floats) -> tuple[Floats, float]:
        scores, apart = terms @ coefficients, coefficients - mean
        return scores, likelihood(scores) - float(apart @ precision @ apart) / 2

    best, (scores, value) = mean, scored(mean)
    for _ in range(100):
        gradient, curvature = derivatives(scores)
        gradient -= precision @ (best - mean)
        root = np.linalg.cholesky(curvature + precision).T
        target = root @ (best - least) + np.linalg.solve(root.T, gradient)
        step = nnls(root, target)[0] + least - best
        for _ in range(40):
            scores, tried = scored(best + step)
            if tried >= value - tolerance / 200:
                break
            step /= 2
        best, gained, value = best + step, tried - value, tried
        if gained < tolerance:
            return best
    warnings.warn("The calibration curve did not converge.", ConvergenceWarning, stacklevel=2)
    return best
