"""The area under the ROC curve. Ties count half, and it is NaN with one outcome only."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask


def auc_of_counts(forecasts: Floats | Ints, faults: Floats | Ints) -> Floats:
    """From counts by rising score along the last axis."""
    quiet = forecasts - faults
    wins = (faults * (quiet.cumsum(axis=-1) - quiet / 2)).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return wins / (faults.sum(axis=-1) * quiet.sum(axis=-1))


def auc(scores: NDArray[Any], faulted: Mask, weight: Floats | None = None) -> float:
    """Scores that are NaN are left out."""
    given = ~np.isnan(scores)
    if weight is not None:
        rank = np.unique(scores[given], return_inverse=True)[1]
        return float(
            auc_of_counts(*(np.bincount(rank, w[given]) for w in (weight, weight * faulted)))
        )
    ordered = np.sort(scores[given])
    # Only the scores that saw a fault, and the stretches between them, need counting apart.
    values, hits = np.unique(scores[given & faulted], return_counts=True)
    edges = np.column_stack([ordered.searchsorted(values), ordered.searchsorted(values, "right")])
    forecasts = np.diff(edges.ravel(), prepend=0, append=len(ordered))
    faults = np.zeros_like(forecasts)
    faults[1::2] = hits
    return float(auc_of_counts(forecasts, faults))
