"""From pairs of mixtures to the log-odds of a fault."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridjob.arrays import Floats
from gridjob.learning.mixture import Mixture
from gridjob.learning.storage import storable

# Log density ratios count in full up to about this size, and logarithmically beyond.
KNEE = 4.0


def compress_tails(evidence: Floats) -> Floats:
    """Gaussian tails are too thin: far from the data they give odds that nothing supports."""
    return KNEE * np.arcsinh(evidence / KNEE)


@storable("gmm_scale", "slope intercept")
class Scale(NamedTuple):
    """How far a voter's compressed evidence held up on validation."""

    slope: float
    intercept: float


@storable("gmm_voter", "normal fault scale")
class Voter(NamedTuple):
    normal: Mixture
    fault: Mixture
    scale: Scale | None

    def evidence(self, points: Floats) -> Floats:
        """The log of how much likelier each point is as a fault."""
        own = points[:, : len(self.fault.centre_)]
        ratio = self.fault.score_samples(own) - self.normal.score_samples(own)
        return (
            ratio
            if self.scale is None
            else self.scale.slope * compress_tails(ratio) + self.scale.intercept
        )


def vote(voters: Sequence[Voter], points: Floats) -> Floats:
    """The voters' mean evidence."""
    return sum((voter.evidence(points) for voter in voters), np.zeros(len(points))) / len(voters)
