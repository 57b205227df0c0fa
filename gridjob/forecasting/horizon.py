"""What is learned for one horizon, and each feeder's risk relative to the fleet that follows."""

from dataclasses import dataclass

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.forecasting.combination import Combination
from gridjob.forecasting.link import HIGHEST
from gridjob.forecasting.members.base import Member, StateRows
from gridjob.forecasting.members.boosted import Boosted
from gridjob.forecasting.members.regression import Regression
from gridjob.forecasting.weather_effect import WeatherEffect
from gridjob.learning.storage import storable
from gridjob.priors import LEAST_LATER_RISK


@storable("horizon_model", "members combination weather passed_check")
@dataclass(frozen=True)
class HorizonModel:
    """`shared` is always the shared members' scores for the same rows."""

    members: dict[str, Member]
    combination: Combination
    weather: WeatherEffect | None  # only in a model of 0.1.0
    passed_check: bool

    @property
    def regression(self) -> Regression:
        """The boosted member's, which also says how uncertain each feeder's risk is."""
        boosted = self.members["boosted"]
        assert isinstance(boosted, Boosted)
        return boosted.regression

    def log_risks(self, rows: StateRows, shared: dict[str, Floats]) -> dict[str, Floats]:
        """Each member's, calibrated, and the published one."""
        return self.combination.log_risks(scored(self.members, rows) | shared)

    def lasting_risks(
        self, lasting_log_risks: dict[str, Floats], shared: dict[str, Floats]
    ) -> dict[str, Floats]:
        """Risks beyond the horizon, when today's alarm train or heat wave no longer counts."""
        own = {name: self.combination.curves[name].log_risk(shared[name]) for name in shared}
        faded = {m: 1 + priors.LASTING_SHARE * (risk - 1) for m, risk in relative(own).items()}
        return relative(lasting_log_risks) | faded

    def lasting_log_risks(self, rows: StateRows, is_lasting: Mask) -> dict[str, Floats]:
        """From the lasting features, with the shared members flat."""
        flat = {name: np.zeros(len(rows.matrix)) for name in self.combination.curves}
        calm = rows._replace(matrix=rows.matrix * is_lasting[rows.sources])
        return self.combination.log_risks(flat | scored(self.members, calm))


def scored(members: dict[str, Member], rows: StateRows) -> dict[str, Floats]:
    return {name: member.log_risk(rows) for name, member in members.items()}


def relative(log_risks: dict[str, Floats]) -> dict[str, Floats]:
    """Risks whose mean over the fleet is 1, so that expected faults add up to the fleet's level."""
    risks = {name: np.exp(np.maximum(s - s.max(), -30)) for name, s in log_risks.items()}
    return {name: risk / risk.mean() for name, risk in risks.items()}


def beyond(
    shorter: dict[str, Floats], longer: dict[str, Floats], level_before: float, level: float
) -> dict[str, Floats]:
    """A longer horizon's numbers, raised to hold a shorter one's and some risk in the days after.

    Each horizon has its own model, and the shorter one may make more of an alarm train.
    """
    added_share = LEAST_LATER_RISK * max(1 - level_before / level, 0)
    numbers = {}
    for name, own in longer.items():
        added, before = added_share * np.minimum(own, level), shorter[name]
        if name.startswith("expected"):
            numbers[name] = np.maximum(own, before + added)
        else:
            numbers[name] = np.maximum(own, np.minimum(1 - (1 - before) * np.exp(-added), HIGHEST))
    return numbers
