"""Defects that announce themselves: alarms quicken through three stages, then the feeder faults.

A defect may heal at any stage. It has no memory beyond its stage, so the chance that it ends in
a fault is known exactly.
"""

from dataclasses import dataclass

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.simulation.days import time_of_day
from gridjob.simulation.hazard import Hazard

STAGE_DAYS = np.array([12.0, 7.0, 3.0])  # mean
ALARMS_PER_DAY = np.array([0.7, 1.5, 3.5])
_WORSENS = np.array([0.75, 0.85, 0.9])  # else it heals


@dataclass(frozen=True)
class Stages:
    """One entry for each stage that a defect went through."""

    feeder: Ints
    stage: Ints
    begins: Ints
    ends: Floats  # the end of a day, or the moment of the fault
    faults: Ints  # the entries that end in a fault
    defect: Ints  # numbered from 0

    def cut_short(self, mended: Floats) -> "Stages":
        """With each entry's defect ended by the moment given for it."""
        kept = self.begins <= mended
        faults = np.isin(np.arange(len(kept)), self.faults) & (self.ends <= mended)
        return Stages(
            self.feeder[kept],
            self.stage[kept],
            self.begins[kept],
            np.minimum(self.ends, mended)[kept],
            np.flatnonzero(faults[kept]),
            self.defect[kept],
        )


def onset_rate(hazard: Hazard, day: int) -> Floats:
    return hazard.announced(day) / _WORSENS.prod()


def chance_of_fault(days: int) -> Floats:
    """Row n: the chance of a fault within n days, for each stage at the start of the first."""
    moves = 1 / STAGE_DAYS
    chance = np.zeros((days + 1, len(STAGE_DAYS)))
    for day in range(days):
        if_worse = np.append(chance[day, 1:], 1)
        chance[day + 1] = (1 - moves) * chance[day] + moves * _WORSENS * if_worse
    return chance


def draw_stages(hazard: Hazard, days: range, rng: np.random.Generator) -> Stages:
    everyone = np.arange(len(hazard.fleet))
    onsets = [everyone.repeat(rng.poisson(onset_rate(hazard, day))) for day in days]
    feeder = np.concatenate(onsets)
    begins = np.repeat(days, [len(feeders) for feeders in onsets])
    defect, passed = np.arange(len(feeder)), []
    for stage, (mean_days, worsens) in enumerate(zip(STAGE_DAYS, _WORSENS, strict=True)):
        ends = begins + rng.geometric(1 / mean_days, len(feeder))
        worse = rng.random(len(feeder)) < worsens
        passed.append((feeder, np.full(len(feeder), stage), begins, ends, worse, defect))
        feeder, begins, defect = feeder[worse], ends[worse], defect[worse]
    feeder, stages, begins, ends, worse, defect = map(np.concatenate, zip(*passed, strict=True))
    faults = np.flatnonzero(worse & (stages == len(STAGE_DAYS) - 1))
    moments = ends.astype(np.float64)
    moments[faults] += time_of_day(rng, len(faults)) - 1
    return Stages(feeder, stages, begins, moments, faults, defect)
