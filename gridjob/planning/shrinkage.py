"""A feeder's mean over its few faults, steadied by its substation's, district's and grid's."""

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.planning.past import FaultRecord
from gridjob.priors import FEWEST_FOR_STRENGTH, LEAST_STRENGTH, MOST_STRENGTH, USUAL_STRENGTH


def shrunk_means(past: FaultRecord, feeder: Ints, amounts: Floats) -> Floats:
    """A row for each feeder. `amounts` has a row for each fault, and `feeder` says whose it is.

    This is Bühlmann's credibility, applied level by level.
    """
    n_feeders = past.feeders.height
    means = np.tile(amounts.mean(axis=0), (n_feeders, 1))
    levels = [past.areas[kind].of_feeder for kind in ("district", "substation")]
    for groups in (*levels, np.arange(n_feeders)):
        group = groups[feeder]
        counts = np.bincount(group, minlength=n_feeders)[:, None]
        own, wider = (_group_means(group, part, counts) for part in (amounts, means[feeder]))
        within = ((amounts - own[group]) ** 2).sum()
        strength = _strength(within, float((counts * (own - wider) ** 2).sum()), counts)
        trust = (counts / (counts + strength))[groups]
        means = trust * own[groups] + (1 - trust) * means
    return means


def cause_shares(past: FaultRecord, n_groups: int) -> Floats:
    """A row for each feeder, which adds up to 1. With no fault on record, all is "other"."""
    one_hot = np.eye(n_groups)
    if not len(past.cause):
        return np.tile(one_hot[-1], (past.feeders.height, 1))
    return shrunk_means(past, past.feeder, one_hot[past.cause])


def _group_means(group: Ints, amounts: Floats, counts: Ints) -> Floats:
    sums = [np.bincount(group, column, len(counts)) for column in amounts.T]
    return np.column_stack(sums) / np.maximum(counts, 1)


def _strength(within: float, between: float, counts: Ints) -> float:
    """The variance between one group's faults over that between groups, from sums of squares."""
    n_faults, n_groups = int(counts.sum()), np.count_nonzero(counts)
    if n_faults - n_groups < FEWEST_FOR_STRENGTH:
        return USUAL_STRENGTH
    noise = within / (n_faults - n_groups)
    signal = (between - n_groups * noise) / n_faults
    if signal <= 0:
        return MOST_STRENGTH
    return float(np.clip(noise / signal, LEAST_STRENGTH, MOST_STRENGTH))
