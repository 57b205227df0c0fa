"""The labelled states that the OCC learns from, split into training and validation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridjob.learning.columns import DataError
from gridjob.learning.estimator import read_labels
from gridjob.learning.regions import Labelled, labelled
from gridjob.learning.space import FeatureSpace

# A class with fewer states cannot spare any, so it is validated on its training states.
_FEWEST_TO_SPLIT = 10


class Examples(NamedTuple):
    training: Labelled
    validation: Labelled
    everything: Labelled  # The rows of X in order, then any validation rows that were given.


def read_examples(
    space: FeatureSpace,
    X: Any,
    y: ArrayLike,
    validation: tuple[Any, ArrayLike] | None,
    validation_fraction: float,
    balanced: bool,
    random: np.random.Generator,
) -> tuple[NDArray[Any], Examples]:
    """Fit `space` and encode the states. Of the two classes returned, the second is the fault."""
    states = space.fit(X).encode(X)
    labels = read_labels(y, states)
    n_given = len(labels)
    if validation is not None:
        later_states = space.encode(validation[0])
        later_labels = read_labels(validation[1], later_states)
        states, labels = np.vstack([states, later_states]), np.r_[labels, later_labels]
    classes = np.unique(labels)
    if len(classes) > 2:
        raise DataError(f"Only binary classification is supported. y has {len(classes)} classes.")
    if len(classes) == 2 and str(classes[0]).lower().startswith(("fault", "fail")):
        raise DataError(
            f"The label that sorts last is the fault, and that is {str(classes[1])!r}. "
            f"Pass y == {str(classes[0])!r} instead."
        )
    is_fault, is_later = labels == classes[-1], np.arange(len(states)) >= n_given
    if len(classes) < 2 or is_later[is_fault].all():
        raise DataError("y has only one class. Both faults and normal states are needed.")

    trains, judges = ~is_later, is_later.copy()
    for in_class in (~is_fault, is_fault):
        if is_later[in_class].all():  # As in the paper, X may hold nothing but faults.
            trains |= in_class
        if is_later[in_class].any():
            continue
        rows = random.permutation(np.flatnonzero(in_class))
        if len(rows) >= _FEWEST_TO_SPLIT:
            rows = rows[: np.clip(round(validation_fraction * len(rows)), 1, len(rows) - 1)]
            trains[rows] = False
        judges[rows] = True
    parts = (trains, judges, trains | judges)
    return classes, Examples(*(labelled(states[p], is_fault[p], balanced) for p in parts))
