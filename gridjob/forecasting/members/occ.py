"""The paper's one-class classifier as a member."""

import polars as pl

from gridjob.arrays import Mask
from gridjob.forecasting.members.base import StateRows
from gridjob.forecasting.members.view import StateClassifier
from gridjob.learning.occ import FORECAST_SETTINGS, OCCClassifier
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable


@storable("occ_member", "view classifier")
class OCCMember(StateClassifier):
    share_kept = 0.25

    @staticmethod
    def fitted(
        space: FeatureSpace, states: pl.DataFrame, faulted: Mask, seed: int
    ) -> OCCClassifier:
        occ = OCCClassifier(space, **FORECAST_SETTINGS, fit_novelty=False, random_state=seed)
        return occ.set_params(n_clusters=1, always_validate=False).fit(states, faulted)

    def encode(self, rows: StateRows) -> Encoded:
        return self.classifier.space_.encode(self.view.frame(rows))
