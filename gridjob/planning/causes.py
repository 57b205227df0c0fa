"""How a feeder's faults divide among the groups of causes."""

import numpy as np

from gridjob.planning.past import Past
from gridjob.planning.shrinkage import shrunk_means
from gridjob.states.clock import Floats


def cause_shares(past: Past, n_groups: int) -> Floats:
    """A row for each feeder, which adds up to 1. With no fault on record, all is "other"."""
    one_hot = np.eye(n_groups)
    if not len(past.cause):
        return np.tile(one_hot[-1], (past.feeders.height, 1))
    return shrunk_means(past, past.feeder, one_hot[past.cause])
