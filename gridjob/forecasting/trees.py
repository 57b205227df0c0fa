"""Boosted trees, fitted by scikit-learn and kept as plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Ints
from gridjob.states.fleet import Values


@storable("trees")
@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in one table. A leaf is its own child."""

    roots: Ints
    column: Ints
    threshold: Floats
    children: Ints  # the left one is for values up to the threshold
    value: Floats  # of an inner node, the mean over the training rows that reached it

    @classmethod
    def of(cls, trees: list[NDArray[np.void]]) -> Self:
        """From the node tables of scikit-learn's histogram trees."""
        sizes = [len(tree) for tree in trees]
        roots, nodes = np.cumsum([0, *sizes[:-1]]), np.concatenate(trees)
        children = (
            np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
        )
        is_leaf = nodes["is_leaf"].astype(bool)
        children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        value = nodes["value"].astype(np.float64)
        for node in np.flatnonzero(~is_leaf)[::-1]:
            below = children[node]
            value[node] = value[below] @ nodes["count"][below] / nodes["count"][node]
        column = nodes["feature_idx"].astype(np.int64)
        return cls(roots, column, nodes["num_threshold"].copy(), children, value)

    def contributions(self, matrix: Values) -> Floats:
        """What each column adds to each row's score: the changes at the splits made on it."""
        flat, total = np.ascontiguousarray(matrix).ravel(), np.zeros(matrix.size)
        starts = np.arange(len(matrix)) * matrix.shape[1]
        children = self.children.ravel()
        for root in self.roots:
            node = np.full(len(matrix), root)
            while True:
                cells = starts + self.column[node]
                below = children[2 * node + (flat[cells] > self.threshold[node])]
                if np.array_equal(below, node):
                    break
                total[cells] += self.value[below] - self.value[node]
                node = below
        return total.reshape(matrix.shape)
