"""True risk, worked out from the state at the start of a day and never from what follows it.

Until a feeder next faults, its sources act independently. So the chances that each spares it
multiply, and their negative logarithms, called risks here, add up.
"""

from dataclasses import dataclass

import numpy as np

from gridjob.arrays import Floats
from gridjob.simulation.faults import FaultEvents
from gridjob.simulation.hazard import Hazard
from gridjob.simulation.trains import Stages, chance_of_fault, onset_rate
from gridjob.simulation.weather import CHAINS, Weather

_TINY = 1e-300


@dataclass(frozen=True)
class World:
    """Everything that happened, including what no table shows."""

    hazard: Hazard
    weather: Weather
    stages: Stages
    faults: FaultEvents

    def risks(self, horizon: range) -> dict[str, Floats]:
        return self._standing(horizon) | self._passing(horizon)

    def excess_risks(self, horizon: range) -> dict[str, Floats]:
        """How far each mechanism lifts a feeder's risk above the fleet's mean; never below 0.

        Hidden frailty and length multiply every standing risk. They are taken out in that order,
        and what is left is compared with the other feeders.
        """
        fleet, reach = self.hazard.fleet, self.hazard.reach
        standing = self._standing(horizon)
        total = np.sum(list(standing.values()), axis=0)
        own = {name: risk / (fleet.frailty * reach) for name, risk in standing.items()}
        del own["background"]  # the same for all
        serving = fleet.in_service(horizon.start)
        excess = {
            name: risk - risk.sum(where=serving) / max(serving.sum(), 1)
            for name, risk in (own | self._passing(horizon)).items()
        }
        excess["length"] = total / fleet.frailty * (1 - 1 / reach)
        excess["hidden"] = total * (1 - 1 / fleet.frailty)
        return {name: risk.clip(0) for name, risk in excess.items()}

    def _standing(self, horizon: range) -> dict[str, Floats]:
        """Risks that come with the feeder itself, averaged over weather and defects to come."""
        risks = {chain: self._weather_risk(chain, horizon) for chain in CHAINS}
        first_stage = chance_of_fault(len(horizon))[:, 0]
        last_chance = np.minimum(self.hazard.fleet.leaves, horizon.stop)
        for day in horizon:
            rates = self.hazard.steady(day)
            # A defect that has yet to appear is nothing a planner could know about.
            days_left = (last_chance - day).clip(0)
            rates["background"] += onset_rate(self.hazard, day) * first_stage[days_left]
            for source, rate in rates.items():
                risks[source] = risks.get(source, 0) + rate
        return risks

    def _weather_risk(self, chain: str, horizon: range) -> Floats:
        fleet, steps = self.hazard.fleet, self.weather.transitions(horizon.start, chain)
        yesterday = self.weather.on(horizon.start - 1, chain)[fleet.area]
        # For each feeder and level: the chance of being at that level with no fault so far.
        spared = np.eye(len(CHAINS[chain].levels))[yesterday]
        for day, step in zip(horizon, steps, strict=False):
            by_feeder, by_level = self.hazard.under_weather(chain, day)
            own = fleet.area if len(step) > 1 else 0
            spared = (spared @ step)[own, np.arange(len(fleet))]
            spared *= np.exp(np.outer(-by_feeder, by_level))
        return -np.log(spared.sum(axis=1).clip(_TINY, 1))

    def _passing(self, horizon: range) -> dict[str, Floats]:
        """Risks from defects under way and from recent faults."""
        fleet, mechanisms, today = self.hazard.fleet, self.hazard.mechanisms, horizon.start
        days_left = (fleet.leaves - today).clip(0, len(horizon))

        # A stage that begins today was settled overnight, but a new defect appears during the day.
        stages = self.stages
        begun = (stages.begins < today) | ((stages.begins == today) & (stages.stage > 0))
        unfinished = stages.ends > today
        unfinished[stages.faults] = stages.ends[stages.faults] >= today
        feeder, stage = stages.feeder[begun & unfinished], stages.stage[begun & unfinished]
        chance = chance_of_fault(len(horizon))[days_left[feeder], stage]
        alarms = np.bincount(feeder, -np.log1p(-chance), len(fleet))

        past = self.faults.time < today
        lingers = 1 - 1 / mechanisms.repeat_days
        days_since = today - 1 - np.floor(self.faults.time[past])
        owed = mechanisms.repeat * lingers**days_since
        repeat = np.bincount(self.faults.feeder[past], owed, len(fleet)) * (1 - lingers**days_left)
        return {"alarms": alarms.astype(np.float64), "repeat": repeat}
