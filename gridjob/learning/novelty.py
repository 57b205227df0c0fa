"""How unlike the training states a state is. A low score there is ignorance, not safety."""

from typing import NamedTuple, Self

import numpy as np

from gridjob.arrays import Floats
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable

_N_LANDMARKS = 256
_N_TRIALS = 2000
# About this share of states like the training states lies within the threshold.
_FAMILIAR_SHARE = 0.995


@storable("landmarks", "states weights threshold")
class Landmarks(NamedTuple):
    """A sample of the training states of both classes."""

    states: Encoded
    weights: Floats
    threshold: float

    @classmethod
    def learn(
        cls,
        space: FeatureSpace,
        states: Encoded,
        importances: Floats,
        random: np.random.Generator,
    ) -> Self:
        # Every feature counts: one that never mattered in training may matter far outside it.
        weights = np.sqrt((importances + 1 / len(importances)) / 2)
        sample = states[random.permutation(len(states))[:_N_TRIALS]]
        landmarks = sample[:_N_LANDMARKS]
        squared = space.squared_dissimilarity(landmarks, sample, weights)
        np.fill_diagonal(squared, np.inf)
        threshold = np.quantile(np.sqrt(squared.min(axis=0)), _FAMILIAR_SHARE, method="higher")
        return cls(landmarks, weights, float(threshold))

    def distance(self, space: FeatureSpace, states: Encoded) -> Floats:
        """The dissimilarity to the nearest landmark."""
        squared = space.squared_dissimilarity(self.states, states, self.weights)
        return np.sqrt(squared.min(axis=0), dtype=np.float64)
