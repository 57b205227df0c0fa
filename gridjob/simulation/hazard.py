"""Each feeder's daily rate of first faults, by source. Both the events and the truth use it."""

import numpy as np

from gridjob.arrays import Floats
from gridjob.simulation.days import YEAR, date_of, summer
from gridjob.simulation.fleet import SimulatedFleet
from gridjob.simulation.mechanisms import Mechanisms
from gridjob.simulation.weather import CHAINS, normal_temperature

_AGEING_YEARS = 18  # the risk of old cable grows e-fold in this time
_HEAT_DEGREES = 5  # and that of heat, in this many degrees
_BRITTLENESS = {"paper": 2.0, "EPR": 1.2, "XLPE": 1.0}


class Hazard:
    def __init__(self, fleet: SimulatedFleet, mechanisms: Mechanisms, first_day: int) -> None:
        self.fleet, self.mechanisms, self._first_day = fleet, mechanisms, first_day
        length = fleet.column("length_km") ** mechanisms.length
        self.reach: Floats = length / length.mean()  # the risk that comes with length
        self._rates = {
            source: mechanisms.daily_rate(source) * self._spread(proneness)
            for source, proneness in _proneness(fleet, mechanisms, date_of(first_day).year).items()
        }
        year = range(365)
        self._mean_season = np.mean([self._season(day) for day in year])
        self._mean_stress = {
            name: np.mean([self._stress(name, day) @ chain.long_run for day in year])
            for name, chain in CHAINS.items()
        }

    def steady(self, day: int) -> dict[str, Floats]:
        """The sources that do not depend on luck with the weather."""
        ageing = np.exp((day - self._first_day) / YEAR / _AGEING_YEARS)
        years_since_work = self.fleet.days_since_work(day) / YEAR
        exposed = self._exposed(day)
        return {
            "background": self._rates["background"] * exposed,
            "ageing": self._rates["ageing"] * exposed * ageing * self.fleet.old_share(day),
            "wear": self._rates["wear"] * exposed * years_since_work,
        }

    def under_weather(self, chain: str, day: int) -> tuple[Floats, Floats]:
        """Two factors of the rate: one for each feeder, and one for each level of the chain."""
        by_level = self._stress(chain, day) / self._mean_stress[chain]
        return self._rates[chain] * self.fleet.in_service(day), by_level

    def announced(self, day: int) -> Floats:
        """The rate at which defects appear that will end in a fault."""
        return self._rates["alarms"] * self._exposed(day) * self.fleet.old_share(day)

    def _spread(self, proneness: Floats) -> Floats:
        risk = proneness * self.reach * self.fleet.frailty
        return risk / risk.mean()

    def _exposed(self, day: int) -> Floats:
        return np.where(self.fleet.in_service(day), self._season(day) / self._mean_season, 0)

    def _season(self, day: int) -> Floats:
        return np.exp(self.mechanisms.seasonality * summer(day))

    def _stress(self, chain: str, day: int) -> Floats:
        levels = CHAINS[chain].levels
        if chain == "heat":
            levels = np.exp((normal_temperature(day) + levels) / _HEAT_DEGREES)
        return levels * self._season(day)


def _proneness(fleet: SimulatedFleet, mechanisms: Mechanisms, year: int) -> dict[str, Floats]:
    overhead = fleet.column("overhead_share")
    age = year - fleet.column("install_year")
    brittleness = fleet.register["insulation"].replace_strict(_BRITTLENESS).to_numpy()
    alike = np.ones(len(fleet))
    ageing = (1.05 - overhead) * brittleness * np.exp(age / _AGEING_YEARS)
    among_trees = (2 * fleet.column("tree_cover")) ** mechanisms.trees if mechanisms.trees else 1
    return {
        "background": alike,
        "ageing": ageing,
        "wear": alike,
        "heat": fleet.loading**4 * ageing**mechanisms.old_cable,
        "rain": overhead**2 + 0.01,
        "storms": overhead * among_trees + 0.03,
        "alarms": alike,
    }
