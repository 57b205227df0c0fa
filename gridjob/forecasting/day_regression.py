"""A Poisson regression of each area's daily faults on that day's weather and the day before's."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.ndimage import gaussian_filter1d

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.season import waves
from gridjob.learning.newton import fit_bounded
from gridjob.learning.storage import storable

_DRIFT_DAYS = 60
_N_CALENDAR = 7
_PASSES = 3


class AreaDays(NamedTuple):
    """A row for each day in each weather area."""

    area: Ints
    day: Ints
    weather: Floats
    before: Floats
    faults: Floats
    usual: Floats  # at the area's long-run rate

    def take(self, rows: Mask) -> "AreaDays":
        return AreaDays._make(part[rows] for part in self)

    @property
    def recency(self) -> Floats:
        return np.exp2((self.day - self.day.max()) / priors.HALF_LIFE_DAYS)

    def drift(self, expected: Floats) -> Floats:
        """The fleet's faults over these expected ones, in the months around each row."""
        day = self.day - self.day.min()
        seen, due = (
            gaussian_filter1d(np.bincount(day, part), _DRIFT_DAYS, mode="constant") + 0.1
            for part in (np.minimum(self.faults, 3 * expected + 3), expected)
        )
        return (seen / due)[day]


@storable("day_regression", "slopes weekdays")
@dataclass(frozen=True)
class DayRegression:
    """No slope is negative, so no extreme of the weather can pass for a safe one."""

    slopes: Floats  # by term and series
    weekdays: Floats  # factors with a mean of 1, from Thursday as the days since 1970 are

    @classmethod
    def fit(cls, rows: AreaDays) -> tuple[Self, Floats, float]:
        """Also each row's expected faults apart from the weather, and the counts' dispersion."""
        hinges = np.stack(_hinges(rows.weather, rows.before), axis=1)
        weekday = np.arange(7)[:, None] == [2, 3]
        calendar = np.column_stack([waves(rows.day), weekday[rows.day % 7]])
        centred = (hinges - hinges.mean(axis=0)).reshape(len(hinges), -1)
        terms, usual = np.hstack([calendar, centred]), rows.usual
        least = np.r_[np.full(_N_CALENDAR, -50.0), np.zeros(centred.shape[1])]
        variances, dispersion = np.full(hinges.shape[2], priors.HINGE_SD**2), 2.0
        for _ in range(_PASSES):
            sds = np.r_[priors.CALENDAR_SDS, np.tile(np.sqrt(variances), hinges.shape[1])]
            weight = rows.recency / dispersion
            best, curvature = fit_poisson(terms, rows.faults, usual, weight, 0 * sds, sds, least)
            expected = usual * np.exp(terms @ best)
            dispersion = _dispersion(rows, expected)
            # Few series matter, and those much: each one's prior follows its own slopes.
            inverse = cho_solve((cholesky(curvature + np.diag(sds**-2)), False), np.eye(len(sds)))
            slopes, learned = (
                part[_N_CALENDAR:].reshape(hinges.shape[1:])
                for part in (best, (1 - np.diag(inverse) / sds**2) * (best > 1e-9))
            )
            variances = ((slopes**2).sum(axis=0) + priors.HINGE_DEGREES * priors.HINGE_SD**2) / (
                learned.sum(axis=0) + priors.HINGE_DEGREES
            )
            usual = usual * rows.drift(expected)
        weekdays = np.exp(weekday @ best[_N_CALENDAR - 2 : _N_CALENDAR])
        model = cls(slopes, weekdays / weekdays.mean())
        return (
            model,
            expected / np.exp(model.parts(rows.weather, rows.before).sum(axis=1)),
            dispersion,
        )

    def parts(self, weather: Floats, before: Floats) -> Floats:
        """Each series' part in the log of the hazard."""
        hinges = zip(self.slopes, _hinges(weather, before), strict=True)
        return sum((slopes * hinge for slopes, hinge in hinges), np.zeros(weather.shape))


def fit_poisson(
    terms: Floats,
    faults: Floats,
    usual: Floats,
    weight: Floats,
    mean: Floats,
    sds: Floats,
    least: Floats,
) -> tuple[Floats, Floats]:
    """The most probable coefficients under normal priors, and the likelihood's curvature there."""

    def likelihood(scores: Floats) -> float:
        return float(weight @ (faults * scores - usual * np.exp(np.minimum(scores, 50))))

    def derivatives(scores: Floats) -> tuple[Floats, Floats]:
        expected = usual * np.exp(scores)
        scaled = terms * np.sqrt(weight * expected)[:, None]
        return (weight * (faults - expected)) @ terms, scaled.T @ scaled

    best = fit_bounded(terms, likelihood, derivatives, (mean, np.diag(sds**-2)), least, 0.05)
    return best, derivatives(terms @ best)[1]


def _dispersion(rows: AreaDays, expected: Floats) -> float:
    """Pearson's, of the fleet's daily counts, since areas share their luck."""
    seen, due = (np.bincount(rows.day - rows.day.min(), part) for part in (rows.faults, expected))
    squares = (seen - due)[due > 0] ** 2 / due[due > 0]
    return max(float(np.minimum(squares, 50).mean()), 1)


def _hinges(weather: Floats, before: Floats) -> list[Floats]:
    bends = [
        *(weather - knot for knot in (-1, 0, 1, 2, 3)),
        *(-weather - knot for knot in (-1, 0, 1, 2)),
        *(before - 1, -before - 1, weather - before, before - weather),
    ]
    return [np.clip(bend, 0, 6) for bend in bends]
