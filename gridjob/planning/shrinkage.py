"""A feeder's mean over its few faults, steadied by its substation's, district's and grid's."""

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.planning.past import Areas, FaultRecord
from gridjob.priors import FEWEST_FOR_STRENGTH, LEAST_STRENGTH, MOST_STRENGTH, USUAL_STRENGTH


def shrunk_means(past: FaultRecord, counts: Ints, sums: Floats, squares: float) -> Floats:
    """Bühlmann's credibility, applied level by level.

    `counts` has each feeder's faults, and `sums` a row for each amount that they add up to.
    `squares` is the sum of the squares of all faults' amounts.
    """
    means = np.broadcast_to(sums.sum(axis=1, keepdims=True) / counts.sum(), sums.shape)
    feeders = Areas(past.feeders["feeder_id"].to_list(), np.arange(len(counts)))
    for areas in (past.areas["district"], past.areas["substation"], feeders):
        n = areas.total(counts.astype(np.float64))
        own, wider = (areas.total(part) / np.maximum(n, 1) for part in (sums, counts * means))
        within, between = squares - (n * own**2).sum(), (n * (own - wider) ** 2).sum()
        trust = (n / (n + _strength(within, between, n)))[areas.of_feeder]
        means = trust * own[:, areas.of_feeder] + (1 - trust) * means
    return means


def cause_shares(past: FaultRecord) -> Floats:
    """A row for each feeder, which adds up to 1. With no fault on record, all is "other"."""
    counts = past.counts_by_cause
    if not len(past.cause):
        return np.tile(np.eye(counts.shape[1])[-1], (len(counts), 1))
    return shrunk_means(past, counts.sum(axis=1), counts.T.astype(np.float64), len(past.cause)).T


def _strength(within: float, between: float, counts: Floats) -> float:
    """The variance between one group's faults over that between groups, from sums of squares."""
    n_faults, n_groups = int(counts.sum()), np.count_nonzero(counts)
    if n_faults - n_groups < FEWEST_FOR_STRENGTH:
        return USUAL_STRENGTH
    noise = within / (n_faults - n_groups)
    signal = (between - n_groups * noise) / n_faults
    if signal <= 0:
        return MOST_STRENGTH
    return float(np.clip(noise / signal, LEAST_STRENGTH, MOST_STRENGTH))
