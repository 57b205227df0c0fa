"""How much more than its neighbours a feeder feels each kind of weather.

A sensitivity is a slope on one weather column's part in the log of the day's hazard. The feeder's
own columns and load suggest it, and its own faults correct it. Both come from one scoring step of
a Poisson likelihood in which each area's daily total is given.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Ints
from gridjob.forecasting.day_regression import AreaDays
from gridjob.learning.storage import storable
from gridjob.states.columns import places
from gridjob.states.fleet import Values
from gridjob.states.state import State

_MOST_TRAITS = 40


class FeederFaults(NamedTuple):
    """Which feeders of a state the faults of some AreaDays were on."""

    feeder: Ints  # of each fault
    row: Ints
    area: Ints  # of each feeder
    first_day: Ints
    rate: Floats


@storable("sensitivity", "traits slopes feeder_ids own")
@dataclass(frozen=True)
class Sensitivity:
    traits: Ints  # columns of the design matrix
    slopes: Floats  # by weather column and trait; the feeder's fault rate is the last
    feeder_ids: list[str]
    own: Floats  # by feeder and weather column

    @classmethod
    def fit(
        cls,
        now: State,
        matrix: Values,
        traits: Ints,
        rows: AreaDays,
        parts: Floats,
        on: FeederFaults,
    ) -> Self:
        counts = np.bincount(on.row, minlength=len(parts))
        # Faults of one storm are not independent witnesses.
        worth = np.minimum(
            1,
            np.quantile(counts[counts > 0], priors.SENSITIVITY_CAP_QUANTILE)
            / np.maximum(counts, 1),
        )
        share = worth * counts / rows.usual
        score = np.zeros((len(on.area), parts.shape[1]))
        information = np.zeros((*score.shape, parts.shape[1]))
        np.add.at(score, on.feeder, worth[on.row, None] * parts[on.row])
        seen = np.bincount(on.feeder, worth[on.row], len(score))
        for area in np.unique(rows.area):
            days, feeders = rows.area == area, on.area == area
            first = rows.day[days].searchsorted(on.first_day[feeders])
            part, weight = parts[days], share[days]
            total, mean, square = (
                _from_each(moment)[first]
                for moment in (
                    weight,
                    weight[:, None] * part,
                    np.einsum("d,di,dj->dij", weight, part, part),
                )
            )
            total = np.maximum(total, 1e-9)
            mean /= total[:, None]
            score[feeders] -= seen[feeders, None] * mean
            covariance = square / total[:, None, None] - mean[:, :, None] * mean[:, None]
            due = (seen[feeders] + on.rate[feeders] * total) / 2
            information[feeders] = due[:, None, None] * covariance

        traits = traits[:_MOST_TRAITS]
        x, n = _traits(now, matrix, traits), parts.shape[1]
        kept = np.linalg.inv(np.eye(n) + priors.OWN_SENSITIVITY_SD**2 * information)
        gradient = np.einsum("fij,fj->if", kept, score) @ x
        curvature = np.block([[(x.T * one) @ x for one in row] for row in (kept @ information).T])
        curvature += np.eye(len(curvature)) / priors.TRAIT_SENSITIVITY_SD**2
        slopes = np.linalg.solve(curvature, gradient.ravel()).reshape(n, -1)
        left = score - np.einsum("fij,fj->fi", information, x @ slopes.T)
        own = priors.OWN_SENSITIVITY_SD**2 * np.einsum("fij,fj->fi", kept, left)
        return cls(traits, slopes, now.feeder_ids.to_list(), own)

    def of(self, state: State, matrix: Values) -> Floats:
        """By feeder and weather column."""
        place = places(state.feeder_ids, self.feeder_ids)
        own = np.where(place[:, None] >= 0, self.own[place], 0)
        return np.clip(_traits(state, matrix, self.traits) @ self.slopes.T + own, -1, 1)


def _traits(state: State, matrix: Values, traits: Ints) -> Floats:
    record = np.log((state.faults_seen + 1) / (state.faults_expected + 1))
    return np.column_stack([np.ones(len(record)), matrix[:, traits].clip(-3, 3), record])


def _from_each(values: Floats) -> Floats:
    """The sums from each row to the last, and then of no rows."""
    return np.concatenate([np.cumsum(values[::-1], axis=0)[::-1], np.zeros_like(values[:1])])
