"""Feature weights from how clearly each feature, alone, tells two classes apart."""

import numpy as np

from gridjob.arrays import Floats, Ints, Mask

# Evidence is a chi-squared statistic less what chance gives. Well past this, a feature plainly
# matters, and further evidence adds little weight.
CLEAR_EVIDENCE = 20.0
# No weight is zero, as a feature may matter only together with another.
LEAST_EVIDENCE = 0.2


def separation_weights(coordinates: Floats, owners: Ints, in_class: Mask) -> Floats:
    """A weight of at most 1 for each feature. `owners` gives the feature of each coordinate."""
    centred = coordinates - coordinates.mean(axis=0)
    n_columns = np.bincount(owners)
    shift = np.bincount(owners, _chi_squared(centred, in_class)) - n_columns
    # A difference in spread counts too, but chance fakes one more easily.
    spread = np.bincount(owners, _chi_squared(centred**2, in_class)) - 6 * n_columns
    evidence = np.maximum(np.maximum(shift, spread) / np.sqrt(n_columns), LEAST_EVIDENCE)
    weights = np.sqrt(evidence / (evidence + CLEAR_EVIDENCE))
    return weights / weights.max()


def _chi_squared(columns: Floats, in_class: Mask) -> Floats:
    """The rows times each column's squared correlation with the class: about 1 by chance."""
    gaps = columns[in_class].mean(axis=0) - columns[~in_class].mean(axis=0)
    return len(columns) * in_class.var() * gaps**2 / (columns.var(axis=0) + 1e-12)
