"""k-medoids: grid states have no mean, so each cluster is represented by one of its members."""

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.learning.kernels import kernel

_MAX_ROUNDS = 50


def k_medoids(distances: NDArray[np.float32], starts: Ints) -> tuple[Ints, Floats]:
    """Cluster once from each row of `starts`. Gives the medoids and their members' mean distance.

    `distances` is square and symmetric. Clusters come largest first, so that a cluster's number
    means much the same under slightly different distances.
    """
    medoids = starts.copy()
    sums = np.empty(starts.shape)
    sizes = np.empty(starts.shape, np.int64)
    members = np.empty((starts.shape[1], len(distances)), np.uint32)
    labels = np.empty(len(distances), np.int32)
    nearest = np.empty(len(distances), np.float32)
    for run in range(len(starts)):
        _alternate(distances, medoids[run], sizes[run], sums[run], members, labels, nearest)
    largest_first = np.arange(len(starts))[:, None], np.lexsort((medoids, -sizes))
    return medoids[largest_first], (sums / np.maximum(sizes - 1, 1))[largest_first]


@kernel
def _alternate(
    distances: NDArray[np.float32],
    medoids: Ints,
    sizes: Ints,
    sums: Floats,
    members: NDArray[np.uint32],
    labels: NDArray[np.int32],
    nearest: NDArray[np.float32],
) -> None:
    """Assign states to medoids and move each medoid to its cluster's centre, until none moves."""
    for _ in range(_MAX_ROUNDS):
        for state in range(len(labels)):
            nearest[state] = np.inf
        for cluster in range(len(medoids)):
            from_medoid = distances[medoids[cluster]]
            for state in range(len(labels)):
                closer = from_medoid[state] < nearest[state]
                labels[state] = np.int32(cluster) if closer else labels[state]
                nearest[state] = from_medoid[state] if closer else nearest[state]
        for cluster in range(len(medoids)):
            labels[medoids[cluster]] = cluster  # No cluster is empty, even if medoids coincide.
            sizes[cluster] = 0
        for state in range(len(labels)):
            members[labels[state], sizes[labels[state]]] = state
            sizes[labels[state]] += 1
        moved = False
        for cluster in range(len(medoids)):
            before, sums[cluster] = medoids[cluster], np.inf
            for i in range(sizes[cluster]):
                candidate, total = members[cluster, i], 0.0
                for j in range(sizes[cluster]):
                    total += distances[candidate, members[cluster, j]]
                if total < sums[cluster]:
                    medoids[cluster], sums[cluster] = candidate, total
            moved |= medoids[cluster] != before
        if not moved:
            break
