"""The paper's one-class classifier as a member."""

import numpy as np
import polars as pl

from gridjob.forecasting.members.base import StateRows
from gridjob.forecasting.members.view import StateClassifier
from gridjob.learning.occ import FORECAST_SETTINGS, OCCClassifier
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Mask

_SHARE_KEPT, _FEWEST_KEPT = 0.25, 60


@storable("occ_member", "view classifier")
class OCCMember(StateClassifier):
    @staticmethod
    def fitted(
        space: FeatureSpace, states: pl.DataFrame, faulted: Mask, risk: Floats, seed: int
    ) -> OCCClassifier:
        """From the riskiest fault states, since the score falls on every side of a cluster.

        Around the middle of them all, the worst feeders would look safer than middling ones.
        """
        ranked = np.sort(risk[faulted])[::-1]
        least = ranked[: max(int(_SHARE_KEPT * len(ranked)), _FEWEST_KEPT)][-1]
        kept = ~faulted | (risk >= least)
        settings = FORECAST_SETTINGS | {"n_clusters": 1}
        occ = OCCClassifier(space, **settings, fit_novelty=False, random_state=seed)
        return occ.fit(states.filter(kept), faulted[kept])

    def encode(self, rows: StateRows) -> Encoded:
        return self.classifier.space_.encode(self.view.frame(rows))
