"""The fleet's level: how many faults the average feeder can expect, from the fleet's own record.

The log of the daily rate on ordinary days is a Gaussian process: a season, a slow drift, spells of
a few weeks and noise. Training shortlists mixes of their strengths. Each state weighs those afresh,
so the rate keeps up between retrains. Major event days are added back at their usual share.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dposv, dtrtri
from scipy.special import softmax

from gridjob import priors
from gridjob.arrays import Floats
from gridjob.learning.storage import storable
from gridjob.states.clock import YEAR_DAYS
from gridjob.states.state import FleetRecord

_HARMONICS = np.array([0.6, 0.25, 0.1, 0.05])  # shares of the season's variance
# Weeks at first, then fortnights, for five years.
_BIN_EDGES = np.concatenate([np.arange(0, 56, 7), np.arange(56, 1830.0, 14)])
_KEPT = 6


class Level(NamedTuple):
    """Faults per feeder within a horizon."""

    total: float
    ordinary: float
    log_variance: float
    estimation_variance: float  # the part of that which is not noise in the coming weeks

    def scaled(self, factor: float) -> "Level":
        return self._replace(total=self.total * factor, ordinary=self.ordinary * factor)


class _Bins(NamedTuple):
    ages: Floats  # days before the state
    faults: Floats
    exposure: Floats


@storable("fleet_level", "strengths log_priors")
@dataclass(frozen=True)
class FleetLevel:
    strengths: Floats  # a row for each mix of season, drift, spell and noise
    log_priors: Floats

    @classmethod
    def fit(cls, record: FleetRecord) -> Self:
        bins = _binned(record)
        if bins.faults.sum() < priors.FEWEST_FOR_LEVEL:
            return cls(np.array([[0.12, 0.2, 0.15, 0.3]]), np.zeros(1))
        choices = priors.SEASON_SDS, priors.DRIFT_SDS, priors.SPELL_SDS, priors.NOISE_SDS
        mixes = np.array(list(product(*(sds.items() for sds in choices))))
        strengths, log_priors = mixes[:, :, 0], np.log(mixes[:, :, 1]).sum(axis=1)
        evidence = log_priors.copy()
        parts, mode = _covariances(bins.ages, bins.ages), np.zeros(len(bins.ages))
        for index, mix in enumerate(strengths):
            posterior = _Laplace(bins, _mixed(parts, mix), mode)
            evidence[index] += posterior.evidence
            mode = posterior.mode
        ranked = np.argsort(-evidence, kind="stable")
        # However steady the past, one mix with the strongest of each part waits for a change.
        spare = [ranked[strengths[ranked, part].argmax()] for part in range(3)]
        kept = list(dict.fromkeys([*ranked[:_KEPT], *spare]))
        return cls(strengths[kept], log_priors[kept])

    def given(self, record: FleetRecord) -> "LevelPosterior":
        return LevelPosterior(self, record)


class LevelPosterior:
    """The mixes, each fitted to one record and weighed by it."""

    def __init__(self, level: FleetLevel, record: FleetRecord) -> None:
        self._record, self._bins, self._strengths = record, _binned(record), level.strengths
        self._fits: list[_Laplace] = []
        if self._bins.faults.sum() >= priors.FEWEST_FOR_LEVEL:
            ages = self._bins.ages
            covariances = _mixed(_covariances(ages, ages), level.strengths)
            self._fits = [_Laplace(self._bins, own, np.zeros(len(ages))) for own in covariances]
            self._weights = softmax(level.log_priors + [fit.evidence for fit in self._fits])
            ordinary_share = record.exposure[record.major == 0].sum() / record.exposure.sum()
            self._factors = ordinary_share * np.array([1 + _major_ratio(record), 1])

    def levels(self, horizons: list[int]) -> dict[int, Level]:
        if not self._fits:
            faults = self._record.n_faults + 0.5
            rate, variance = faults / max(self._record.days_in_service, 1), 1 / faults
            return {days: Level(rate * days, rate * days, variance, variance) for days in horizons}

        # Weeks ahead, cut at each horizon.
        edges = np.union1d(np.arange(0, max(horizons), 7), horizons)
        ahead = -(edges[1:] + edges[:-1]) / 2
        within = np.diff(edges) * (edges[1:] <= np.array(horizons)[:, None])
        across, future = (
            _mixed(_covariances(ages, ahead), self._strengths) for ages in (self._bins.ages, ahead)
        )
        rates, covariances = map(
            np.array, zip(*map(_Laplace.predict, self._fits, across, future), strict=True)
        )
        # By mix and horizon.
        totals = rates @ within.T
        shares = within * rates[:, None] / totals[:, :, None]
        variances = ((shares @ covariances) * shares).sum(axis=2)
        noise = self._strengths[:, -1:] ** 2 * (shares**2).sum(axis=2)
        total, ordinary = self._factors[:, None] * (self._weights @ totals)
        columns = np.array([total, ordinary, *(self._weights @ [variances, variances - noise])])
        return {days: Level(*row) for days, row in zip(horizons, columns.T.tolist(), strict=True)}


def _binned(record: FleetRecord) -> _Bins:
    """The ordinary days, back from the last on which the fault feed was delivering."""
    exposure = np.where(record.major > 0, 0, record.exposure)[::-1]
    ages = np.arange(len(exposure), dtype=float)
    edges = _BIN_EDGES + np.argmax(exposure > 0)
    place = edges.searchsorted(ages, side="right")
    faults, days, aged = (
        np.bincount(place, amounts)[1 : len(edges)].astype(np.float64)
        for amounts in (record.ordinary[::-1] * (exposure > 0), exposure, ages * exposure)
    )
    return _Bins(aged[days > 0] / days[days > 0] - 0.5, faults[days > 0], days[days > 0])


def _major_ratio(record: FleetRecord) -> float:
    """Faults on major event days per ordinary one. The worst event counts as the second worst."""
    days = np.flatnonzero(record.major)
    if not len(days):
        return 0.0
    event = np.cumsum(np.diff(days, prepend=days[0]) > 7)
    sizes = np.sort(np.bincount(event, record.major[days]))
    least = (record.major * record.weight).max()
    sizes[-1] = min(sizes[-1], sizes[-2] if len(sizes) > 1 else least)
    return float(sizes.sum() / record.ordinary.sum())


def _covariances(a: Floats, b: Floats) -> Floats:
    """Of the season, the drift, spells and noise."""
    apart = np.abs(a[:, None] - b)
    season = (_waves(a) * np.tile(_HARMONICS, 2)) @ _waves(b).T
    return np.array(
        [season, np.exp(-apart / priors.DRIFT_DAYS), np.exp(-apart / priors.SPELL_DAYS), apart == 0]
    )


def _waves(ages: Floats) -> Floats:
    turns = 2 * np.pi / YEAR_DAYS * np.outer(ages, np.arange(1, len(_HARMONICS) + 1))
    return np.hstack([np.cos(turns), np.sin(turns)])


def _mixed(parts: Floats, strengths: Floats) -> Floats:
    """The 4 leaves the long-run mean free."""
    return 4 + np.tensordot(strengths**2, parts, 1)


class _Laplace:
    """Laplace's approximation for Poisson counts whose log-rate is a Gaussian process."""

    def __init__(self, bins: _Bins, covariance: Floats, start: Floats) -> None:
        self._bins, mode = bins, start
        usual = bins.exposure * (bins.faults.sum() / bins.exposure.sum())
        for _ in range(50):
            noise = np.exp(-mode) / usual
            working = mode + bins.faults * noise - 1
            self._factor, self._dual, _ = dposv(covariance + np.diag(noise), working, lower=True)
            step = covariance @ self._dual - mode
            mode = mode + step.clip(-1, 1)
            if np.abs(step).max() < 0.01:
                break
        fit = bins.faults @ mode - usual @ np.exp(mode) - self._dual @ mode / 2
        self.evidence = fit - np.log(self._factor.diagonal() / np.sqrt(noise)).sum()
        self.mode, self._noise = mode, noise

    def predict(self, across: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Mean rates at new times, and the covariance of their logs."""
        explained = self._whitening @ across
        covariance = own - explained.T @ explained
        return self._scale * np.exp(self._dual @ across + covariance.diagonal() / 2), covariance

    @cached_property
    def _whitening(self) -> Floats:
        return np.tril(dtrtri(self._factor, lower=True)[0])

    @cached_property
    def _scale(self) -> float:
        """The approximation runs high where counts are low, so hold it to the faults on record."""
        variances = self._noise - self._noise**2 * (self._whitening**2).sum(axis=0)
        return float(
            self._bins.faults.sum() / (np.exp(self.mode + variances / 2) @ self._bins.exposure)
        )
