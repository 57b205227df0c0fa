"""The OCC's model: for each voter, a set of regions, each a medoid, weights and a bound."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable

Fitness = Literal["brier", "balanced_accuracy", "accuracy"]


class Labelled(NamedTuple):
    """Encoded states, and how much each counts in a mean."""

    states: Encoded
    is_fault: Mask
    shares: Floats

    def sample(self, size: int, random: np.random.Generator) -> "Labelled":
        """At most `size` states, as evenly from both classes as can be, in their former shares."""
        classes = [np.flatnonzero(self.is_fault == label) for label in (False, True)]
        rarer = min(*map(len, classes), size // 2)
        kept = [random.permutation(rows)[: max(size - rarer, 1)] for rows in classes]
        shares = [
            np.full(len(part), self.shares[rows].sum() / len(part))
            for part, rows in zip(kept, classes, strict=True)
        ]
        rows = np.concatenate(kept)
        return Labelled(self.states[rows], self.is_fault[rows], np.concatenate(shares))

    def draw(self, is_fault: bool, size: int, random: np.random.Generator) -> Encoded:
        """At most `size` states of one class, in random order."""
        return self.states[random.permutation(np.flatnonzero(self.is_fault == is_fault))[:size]]


def distinct(states: Encoded) -> tuple[Encoded, Ints]:
    """The different states in order of appearance, and each given state's place among them."""
    seen: dict[bytes, int] = {}
    places = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in states + np.float32(0)])
    return states[np.unique(places, return_index=True)[1]], places


def labelled(states: Encoded, is_fault: Mask, balanced: bool) -> Labelled:
    """With `balanced`, the two classes count the same however rare faults are."""
    shares = 1 / np.bincount(is_fault)[is_fault.astype(int)] if balanced else np.ones(len(states))
    return Labelled(states, is_fault, shares / shares.sum())


@storable("occ_ballot", "nearest vote")
class VotingRule(NamedTuple):
    """How a state's distances to all medoids become one squared reach, `(d / B)^2`."""

    nearest: Literal["relative", "absolute"]
    vote: Literal["mean", "majority"]

    def closeness(self, squared: NDArray[Any], bounds: Floats) -> NDArray[Any]:
        """What a voter minimises to find the nearest cluster."""
        if self.nearest == "absolute":
            return squared
        return squared / (bounds**2).astype(squared.dtype)[..., None]

    def reach(self, squared: NDArray[Any], bounds: Floats) -> Floats:
        """`squared` is `d^2` by (voter, cluster, state), and `bounds` is by (voter, cluster)."""
        votes = self.closeness(squared, bounds).min(axis=1).astype(np.float64)
        if self.nearest == "absolute":
            votes /= np.take_along_axis(bounds, squared.argmin(axis=1), axis=1) ** 2
        if self.vote == "majority":
            return np.sort(votes, axis=0)[len(votes) // 2]
        return sum(votes[1:], votes[0]) / len(votes)  # In one order, whatever the batch's size.


@storable("occ_regions", "medoids weights bounds matrix")
class Regions(NamedTuple):
    """Each array but the last is indexed by (voter, cluster)."""

    medoids: Encoded
    weights: Floats  # Each cluster's have length 1.
    bounds: Floats
    matrix: Floats | None = None  # A full W, which then takes the place of the weights.

    def squared_distances(self, space: FeatureSpace, states: Encoded) -> NDArray[np.float32]:
        """`d^2` by (voter, cluster, state)."""
        medoids = self.medoids.reshape(self.bounds.size, -1)
        if self.matrix is None:
            weights = self.weights.reshape(self.bounds.size, -1)
            squared = space.squared_dissimilarity(medoids, states, weights)
        else:
            gaps = np.sqrt(space.squared_by_feature(medoids, states))
            squared = np.zeros_like(gaps[0])
            for row in self.matrix.astype(np.float32):  # BLAS would round by the batch's shape.
                squared += sum(w * gap for w, gap in zip(row, gaps, strict=True)) ** 2
        return squared.reshape(*self.bounds.shape, len(states))


def membership(reach: Floats) -> Floats:
    """The Gaussian membership: 1 at a medoid and 0.5 on its bound."""
    return np.exp2(-np.minimum(reach, 1000))  # Never quite 0.


def fitness_of(reach: Floats, judged: Labelled, fitness: Fitness) -> float:
    """How well squared reaches tell the classes apart, from 0 to 1."""
    if fitness == "brier":
        return float(1 - judged.shares @ (membership(reach) - judged.is_fault) ** 2)
    return float(judged.shares @ ((reach < 1) == judged.is_fault))
