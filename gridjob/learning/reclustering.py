"""k-medoids in which each cluster has weights of its own.

One way of failing is tight in load and temperature, another only in its alarms, so no single
metric finds both. Here a cluster weighs each feature by how much nearer to the medoid its members
lie than normal states do, and a fault joins the cluster that makes it likeliest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.learning.kernels import thread_map
from gridjob.learning.regions import Labelled, Regions, distinct
from gridjob.learning.space import Encoded, FeatureSpace

Table = NDArray[np.float32]

_ROUNDS = 2
_MOST_STATES = 800
_MOST_CELLS = 1 << 25
# Each cluster is taken to hold this many normal states too, so that a small one claims little.
_PRIOR_COUNT = 3


class Clusters(NamedTuple):
    """By (voter, cluster): the medoid, and each feature's mean `d_r^2` from it."""

    medoids: Encoded
    to_members: Table
    to_normal: Table


def recluster(
    regions: Regions, space: FeatureSpace, training: Labelled, random: np.random.Generator
) -> Clusters:
    """Start from the clusters of `regions`, which share one metric."""
    size = min(_MOST_STATES, int((_MOST_CELLS / len(space.feature_names_)) ** 0.5))
    first_medoids = regions.medoids.reshape(regions.bounds.size, -1)
    faults, places = distinct(np.vstack([first_medoids, training.draw(True, size, random)]))
    to_normal = space.mean_squares(faults, training.draw(False, size, random)) + np.float32(1e-3)
    among_faults = space.squared_by_feature(faults).transpose(1, 0, 2)
    assignments = regions.squared_distances(space, faults).argmin(axis=1)
    starts = places[: len(first_medoids)].reshape(regions.bounds.shape)
    settled = thread_map(
        lambda start: _settle(*start, among_faults, to_normal),
        zip(starts, assignments, strict=True),
    )

    # In a tight cluster, the member of greatest contrast is near the centre. Where faults overlap
    # normal states it lies far out on the risky side, so that the score keeps rising with risk.
    medoids, to_members = [], []
    is_taken = np.zeros(len(faults), bool)  # Voters that differ average out each other's errors.
    for assignments, spreads in settled:
        contrasts = (to_normal - spreads).sum(axis=1, dtype=np.float64)
        chosen = _best_members(assignments, contrasts - is_taken * (1 + contrasts.max()))
        is_taken[chosen] = True
        medoids.append(chosen)
        to_members.append(spreads[chosen])
    return Clusters(faults[medoids], np.array(to_members), to_normal[medoids])


def precisions(to_members: Table, to_normal: Table) -> Table:
    """What a unit of `d_r^2` takes off the log-odds of membership, were gaps Gaussian."""
    return (np.reciprocal(to_members) - np.reciprocal(to_normal)) / 2


def _settle(
    medoids: Ints, assignments: Ints, among_faults: Table, to_normal: Table
) -> tuple[Ints, Table]:
    """Each fault's cluster, and its mean `d_r^2` to the others there."""
    for rounds_left in range(_ROUNDS, -1, -1):
        assignments[medoids] = np.arange(len(medoids))  # No cluster is left empty.
        together = (assignments[:, None] == assignments).astype(np.float32)
        totals = (among_faults @ together[..., None])[..., 0] + _PRIOR_COUNT * to_normal
        spreads = np.minimum(totals / (together.sum(axis=1)[:, None] - 1 + _PRIOR_COUNT), to_normal)
        if rounds_left:
            peaks = np.log(to_normal / spreads).sum(axis=1) / 2
            medoids = _best_members(assignments, peaks)
            slopes = precisions(spreads[medoids], to_normal[medoids])
            log_odds = peaks[medoids, None] - (slopes[:, None] @ among_faults[medoids])[:, 0]
            assignments = log_odds.argmax(axis=0)
    return assignments, spreads


def _best_members(assignments: Ints, scores: Floats | Table) -> Ints:
    is_member = assignments == np.arange(assignments.max() + 1)[:, None]
    return np.where(is_member, scores, -np.inf).argmax(axis=1)
