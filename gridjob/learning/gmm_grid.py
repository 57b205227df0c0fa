"""The settings that the GMM's search chooses among, and how it moves between them."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

SURVEYED_DIMENSIONS = 6
SURVEYED_COMPONENTS = 5


class Cell(NamedTuple):
    """One setting for a class's mixture."""

    n_dimensions: int
    pooling: float
    ridge: float
    n_components: int


class SearchGrid(NamedTuple):
    """The values to search, each list rising."""

    n_dimensions: list[int]
    pooling: list[float]
    ridge: list[float]
    n_components: list[int]

    def cells(self) -> list[Cell]:
        return [Cell(*values) for values in product(*self)]

    def simplest(self) -> Cell:
        """The cell nearest to a ridge linear discriminant on every dimension."""
        return Cell(self.n_dimensions[-1], self.pooling[-1], self.ridge[-1], self.n_components[0])

    def survey(self) -> list[Cell]:
        """A coarse cover of dimensions and components, and the most pooled cell in each."""
        ridge = self.ridge[len(self.ridge) // 2]
        dimensions = _spread(self.n_dimensions, SURVEYED_DIMENSIONS)
        components = _spread(self.n_components, SURVEYED_COMPONENTS)
        return [
            *(Cell(d, self.pooling[0], ridge, k) for d, k in product(dimensions, components)),
            *(Cell(d, self.pooling[-1], ridge, components[0]) for d in dimensions),
        ]

    def neighbours(self, cell: Cell, stride: float) -> Iterator[Cell]:
        """One step each way along each axis. A step is `stride` of the cell's place on the axis."""
        for name, values in self._asdict().items():
            place = values.index(getattr(cell, name))
            step = max(1, int(place * stride))
            for other in (max(place - step, 0), min(place + step, len(values) - 1)):
                yield cell._replace(**{name: values[other]})


def descend(values: list[int], cost: Callable[[int], float]) -> int:
    """A value that costs less than its neighbours, found from a few spread over the list."""
    cost_at = cache(lambda place: cost(values[place]))
    best = 0
    for value in _spread(values, SURVEYED_COMPONENTS):
        if cost_at(place := values.index(value)) > cost_at(best):
            break
        best = place
    step = max(1, best // 4)
    while step:
        near = (best, max(best - step, 0), min(best + step, len(values) - 1))
        best = min(near, key=cost_at)
        step = step // 2 if best == near[0] else step
    return values[best]


def _spread(values: list[int], count: int) -> list[int]:
    """At most `count` of the values, the ends included, closer together at the low end."""
    if len(values) <= count:
        return values
    places = np.rint(np.linspace(0, 1, count) ** 1.7 * (len(values) - 1))
    return [values[int(place)] for place in np.unique(places)]
