"""How strongly each mechanism acts on a simulated grid."""

import math
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from gridjob.errors import InputError

_SOURCES = ("background", "ageing", "wear", "heat", "rain", "storms", "alarms")


@dataclass(frozen=True)
class Mechanisms:
    faults_per_year: float = 1.0  # counted faults on the average feeder

    # Where first faults come from. Only the proportions matter; 0 turns a source off.
    background: float = 0.12
    ageing: float = 0.14
    wear: float = 0.10  # builds up until maintenance clears it
    heat: float = 0.15
    rain: float = 0.12
    storms: float = 0.10
    alarms: float = 0.27  # defects that a train of alarms announces

    repeat: float = 0.15  # further faults that each fault brings on, below 1
    repeat_days: float = 14.0  # their mean delay
    length: float = 0.7  # risk grows as length to this power
    hidden: float = 0.5  # spread of the log of the risk that no column shows
    trees: float = 0.0  # storms' harm grows as tree cover to this power
    old_cable: float = 0.0  # and that of heat, as the risk from ageing to this power
    quiet_share: float = 0.0  # of feeders, which almost never fault
    seasonality: float = 0.2  # summer's rate is exp(2 * this) times winter's, apart from heat

    false_trains_per_year: float = 0.6
    stray_alarms_per_year: float = 65.0
    noisy_share: float = 0.0  # of feeders, which raise many alarms that mean nothing
    silent_share: float = 0.0  # of defects, which raise no alarm

    missed_share: float = 0.25  # of defects, which a patrol overlooks at any one stage
    patrols_per_year: float = 0.0  # routine ones, on each feeder
    tests_per_year: float = 0.0
    renewals_per_year: float = 0.0  # no feeder has more than one

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not math.isfinite(value) or value < 0:
                raise InputError(f"The mechanism {name} is {value}. It must be 0 or more.")
        if self.repeat >= 1 or self.quiet_share >= 1 or self.repeat_days < 1:
            raise InputError("repeat and quiet_share must be below 1, and repeat_days at least 1.")
        if max(self.noisy_share, self.silent_share, self.missed_share) > 1:
            raise InputError("noisy_share, silent_share and missed_share must be at most 1.")
        if not any(getattr(self, source) for source in _SOURCES):
            raise InputError(f"At least one of {', '.join(_SOURCES)} must be above 0.")

    def daily_rate(self, source: str) -> float:
        """First faults from this source, per feeder and day."""
        share = getattr(self, source) / sum(getattr(self, name) for name in _SOURCES)
        return self.faults_per_year / 365.25 * (1 - self.repeat) * share

    @classmethod
    def random(cls, seed: int) -> Self:
        """Plausible strengths that nobody has tuned a model on."""
        rng = np.random.default_rng(seed)
        shares = rng.dirichlet(np.ones(len(_SOURCES)))
        return cls(
            faults_per_year=math.exp(rng.uniform(math.log(0.4), math.log(4))),
            **dict(zip(_SOURCES, shares.tolist(), strict=True)),
            repeat=rng.uniform(0, 0.35),
            repeat_days=rng.uniform(3, 45),
            length=rng.uniform(0.2, 1),
            hidden=rng.uniform(0.1, 1),
            quiet_share=max(0, rng.uniform(-0.5, 0.5)),
            seasonality=rng.exponential(0.5),
            false_trains_per_year=rng.uniform(0, 3),
            stray_alarms_per_year=rng.uniform(5, 120),
        )


PRESETS = {
    "default": Mechanisms(),
    "seasonal": Mechanisms(seasonality=3.0),
    "mostly_quiet": Mechanisms(faults_per_year=0.3, quiet_share=0.8),
    "frequent": Mechanisms(faults_per_year=15.0, hidden=1.1, repeat=0.3, repeat_days=5.0),
    "stormy": Mechanisms(storms=0.3, heat=0.3, trees=1.5, old_cable=0.5),
    "maintained": Mechanisms(
        alarms=0.6,
        noisy_share=0.08,
        silent_share=0.2,
        patrols_per_year=0.5,
        tests_per_year=0.5,
        renewals_per_year=0.03,
    ),
}
