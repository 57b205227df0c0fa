"""The paper's Gaussian mixtures as a member."""

from typing import Any

import polars as pl

from gridjob.arrays import Mask
from gridjob.forecasting.members.view import StateClassifier
from gridjob.learning.gmm import GMMClassifier
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable


@storable("gmm_member", "view classifier")
class GMMMember(StateClassifier):
    share_kept = 0.5

    @staticmethod
    def fitted(
        space: FeatureSpace, states: pl.DataFrame, faulted: Mask, seed: int
    ) -> GMMClassifier:
        # Fault states are few and mostly like normal ones, so the classes share a covariance.
        settings: dict[str, Any] = {"pooling": 1.0, "ridge": 0.1, "n_landmarks": 64, "n_folds": 2}
        gmm = GMMClassifier(space, 12, (1, 2), **settings, n_init=1, random_state=seed)
        return gmm.fit(states, faulted)
