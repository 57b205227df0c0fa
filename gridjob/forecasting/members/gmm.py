"""The paper's Gaussian mixtures as a member."""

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
        gmm = GMMClassifier(
            space,
            (4, 8, 12),
            (1, 2, 3),
            n_init=1,
            n_landmarks=96,
            n_folds=2,
            random_state=seed,
        )
        return gmm.fit(states, faulted)
