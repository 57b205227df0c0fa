"""The paper's one-class classifier as a member."""

import numpy as np
import polars as pl

from gridjob.forecasting.members.base import StateRows
from gridjob.forecasting.members.view import StateClassifier
from gridjob.learning.occ import FORECAST_SETTINGS, OCCClassifier
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable
from gridjob.states.clock import Ints, Mask

_FEWEST_TO_JUDGE = 30


@storable("occ_member", "view classifier")
class OCCMember(StateClassifier):
    @staticmethod
    def fitted(
        space: FeatureSpace, states: pl.DataFrame, faulted: Mask, feeder: Ints, seed: int
    ) -> OCCClassifier:
        occ = OCCClassifier(space, **FORECAST_SETTINGS, fit_novelty=False, random_state=seed)
        # A feeder's states are much alike, so judged on its own feeders, more clusters always win.
        apart = np.unique(feeder, return_inverse=True)[1] % 3 == 0
        if np.bincount(2 * apart + faulted, minlength=4).min() < _FEWEST_TO_JUDGE:
            return occ.set_params(n_clusters=1).fit(states, faulted)
        judged = states.filter(apart), faulted[apart]
        return occ.fit(states.filter(~apart), faulted[~apart], validation=judged)

    def encode(self, rows: StateRows) -> Encoded:
        return self.classifier.space_.encode(self.view.frame(rows))
