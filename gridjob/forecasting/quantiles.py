"""Quantiles of many columns in turn, for which sorting is several times faster than NumPy's own."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridjob.arrays import Floats


def quantiles(values: NDArray[np.floating], shares: ArrayLike) -> Floats:
    """As `np.quantile`, for values that are all finite."""
    ordered, places = np.sort(values), np.multiply(shares, len(values) - 1)
    below, above = (ordered[f(places).astype(int)].astype(np.float64) for f in (np.floor, np.ceil))
    return below + (above - below) * (places % 1)
