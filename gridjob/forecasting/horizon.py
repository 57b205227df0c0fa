"""What is learned for one horizon, and each feeder's risk relative to the fleet that follows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridjob import priors
from gridjob.forecasting.attribution import by_feature, traced
from gridjob.forecasting.boosted import Boosted, with_history
from gridjob.forecasting.combination import Combination
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.weather_effect import WeatherEffect
from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Ints, Mask
from gridjob.states.fleet import Values


class Reading(NamedTuple):
    """A state as the members see it."""

    inputs: Covariates
    matrix: Values
    recognised: dict[str, Floats]  # the OCC's and the GMM's scores


@storable("horizon_model")
@dataclass(frozen=True)
class HorizonModel:
    boosted: Boosted
    combination: Combination
    weather: WeatherEffect | None
    passed_check: bool

    def risks(self, reading: Reading) -> dict[str, Floats]:
        """Each member's and the published one."""
        scores = self.boosted.scores(reading.inputs, reading.matrix) | reading.recognised
        return relative(self.combination.log_risks(scores))

    def lasting_risks(self, reading: Reading, is_lasting: Mask) -> dict[str, Floats]:
        """Risks beyond the horizon, when today's alarm train or heat wave no longer counts."""
        flat = {name: np.zeros(len(reading.matrix)) for name in reading.recognised}
        lasting = self.risks(Reading(reading.inputs, reading.matrix * is_lasting, flat))
        own = {
            name: self.combination.curves[name].log_risk(reading.recognised[name]) for name in flat
        }
        return lasting | {
            m: 1 + priors.LASTING_SHARE * (risk - 1) for m, risk in relative(own).items()
        }

    def excitation_share(self, reading: Reading) -> Floats:
        matrix = with_history(self.boosted.history, reading.inputs, reading.matrix)
        return self.boosted.regression.excitation_share(reading.inputs, matrix)

    def contributions(self, reading: Reading, viewed: Ints) -> Floats:
        """Each feature's part in the published log-risk. The OCC and GMM read `viewed` columns."""
        inputs, matrix, recognised = reading
        weights, curves = self.combination.weights, self.combination.curves
        members = {"history": self.boosted.history.contributions(inputs)}
        members["boosted"] = self.boosted.contributions(inputs, matrix)
        parts = np.sum([weights[m] * curves[m].slopes[0] * members[m] for m in members], axis=0)
        if recognised:
            score = np.sum([weights[m] * curves[m].log_risk(s) for m, s in recognised.items()], 0)
            columns = with_history(self.boosted.history, inputs, matrix)[:, viewed]
            sources = self.boosted.regression.roles.sources[viewed]
            parts += by_feature(traced(score, columns), sources, parts.shape[1])
        return parts


def relative(log_risks: dict[str, Floats]) -> dict[str, Floats]:
    """Risks whose mean over the fleet is 1, so that expected faults add up to the fleet's level."""
    risks = {name: np.exp(np.maximum(s - s.max(), -30)) for name, s in log_risks.items()}
    return {name: risk / risk.mean() for name, risk in risks.items()}
