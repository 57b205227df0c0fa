"""Boosted trees, fitted by LightGBM and kept as plain arrays, so that scoring does not need it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.forecasting.poisson import Counts
from gridjob.learning.kernels import kernel
from gridjob.learning.storage import storable
from gridjob.states.fleet import Values

_SETTINGS = {
    "objective": "poisson",
    "poisson_max_delta_step": 1e-9,  # plain Newton steps: the penalty keeps them small
    "learning_rate": 0.1,
    "max_depth": 3,
    "min_data_in_leaf": 40,
    "lambda_l2": 100.0,
    "bin_construct_sample_cnt": 4000,  # enough to meet a coarse column's values
    "enable_bundle": False,
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
}
_ROWS_AT_ONCE = 64


@storable("trees", "roots column threshold children value")
@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in one table. A leaf is its own child."""

    roots: Ints
    column: Ints
    threshold: Floats
    children: Ints  # the left one is for values up to the threshold
    value: Floats  # of an inner node, what it would have as a leaf

    @classmethod
    def fit(cls, matrix: Values, counts: Counts, expected: Floats, n_trees: int) -> Self:
        """Corrections to the log of the faults `expected`."""
        import lightgbm  # only training needs the system's OpenMP library

        rows = expected > 0
        data = lightgbm.Dataset(
            matrix[rows],
            counts.faults[rows],
            weight=counts.weight[rows],
            init_score=np.log(expected[rows]),
        )
        return cls.of(lightgbm.train(_SETTINGS, data, n_trees).dump_model())

    @classmethod
    def of(cls, dump: dict[str, Any]) -> Self:
        """From LightGBM's dump of a model."""
        nodes: list[tuple[int, float, tuple[int, int], float]] = []

        def add(node: dict[str, Any]) -> int:
            if "leaf_value" in node:
                nodes.append((0, 0.0, (len(nodes), len(nodes)), node["leaf_value"]))
            else:
                children = add(node["left_child"]), add(node["right_child"])
                split = node["split_feature"], node["threshold"]
                nodes.append((*split, children, node["internal_value"]))
            return len(nodes) - 1

        roots = [add(tree["tree_structure"]) for tree in dump["tree_info"]]
        return cls(np.array(roots), *map(np.array, zip(*nodes, strict=True)))

    def contributions(self, matrix: Values) -> Floats:
        """What each column adds to each row's score: the changes at the splits made on it."""
        parts, matrix = np.zeros(matrix.shape), np.ascontiguousarray(matrix)
        _descend(self.roots, self.column, self.threshold, self.children, self.value, matrix, parts)
        return parts


@kernel
def _descend(
    roots: Ints,
    column: Ints,
    threshold: Floats,
    children: Ints,
    value: Floats,
    matrix: Values,
    parts: Floats,
) -> None:
    # Rows side by side do not wait for each other, and unsigned places need no check for wrapping.
    for first in range(0, len(matrix), _ROWS_AT_ONCE):
        for root in roots:
            for row in range(first, min(first + _ROWS_AT_ONCE, len(matrix))):
                node = np.uint64(root)
                while np.uint64(children[node, 0]) != node:
                    split = np.uint64(column[node])
                    side = np.uint64(matrix[row, split] > threshold[node])
                    below = np.uint64(children[node, side])
                    parts[row, split] += value[below] - value[node]
                    node = below
