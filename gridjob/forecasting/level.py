"""The fleet's level: how many faults the average feeder can expect, from the fleet's own record.

The log of the daily rate on ordinary days is a Gaussian process: a season, a slow drift, spells of
a few weeks and noise. Training shortlists mixes of their strengths. Each state weighs those afresh,
so the rate keeps up between retrains. Major event days are added back at their usual share.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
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
            posterior = _Posterior(bins, _mixed(parts, mix), mode)
            evidence[index] += posterior.evidence
            mode = posterior.mode
        ranked = np.argsort(-evidence, kind="stable")
        # However steady the past, one mix with the strongest of each part waits for a change.
        spare = [ranked[strengths[ranked, part].argmax()] for part in range(3)]
        kept = list(dict.fromkeys([*ranked[:_KEPT], *spare]))
        return cls(strengths[kept], log_priors[kept])

    def levels(self, record: FleetRecord, horizons: list[int]) -> dict[int, Level]:
        bins = _binned(record)
        if bins.faults.sum() < priors.FEWEST_FOR_LEVEL:
            rate = (record.n_faults + 0.5) / max(record.days_in_service, 1)
            variance = 1 / (record.n_faults + 0.5)
            return {days: Level(rate * days, rate * days, variance, variance) for days in horizons}

        # Weeks ahead, cut at each horizon.
        edges = np.union1d(np.arange(0, max(horizons), 7), horizons)
        ahead = -(edges[1:] + edges[:-1]) / 2
        within = np.diff(edges) * (edges[1:] <= np.array(horizons)[:, None])
        past, across, future = (
            _covariances(a, b) for a, b in ((bins.ages,) * 2, (bins.ages, ahead), (ahead,) * 2)
        )
        totals, variances, noise = np.zeros((3, len(self.strengths), len(horizons)))
        evidence = self.log_priors.copy()
        for index, mix in enumerate(self.strengths):
            posterior = _Posterior(bins, _mixed(past, mix), np.zeros(len(bins.ages)))
            rates, covariance = posterior.predict(_mixed(across, mix), _mixed(future, mix))
            evidence[index] += posterior.evidence
            totals[index] = within @ rates
            shares = within * rates / totals[index, :, None]
            variances[index] = ((shares @ covariance) * shares).sum(axis=1)
            noise[index] = mix[-1] ** 2 * (shares**2).sum(axis=1)

        weights = softmax(evidence)
        ordinary_share = record.exposure[record.major == 0].sum() / record.exposure.sum()
        ordinary = weights @ totals * ordinary_share
        total = ordinary * (1 + _major_ratio(record))
        columns = np.array([total, ordinary, weights @ variances, weights @ (variances - noise)])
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
    apart = np.abs(a[:, None] - b)
    turns = 2 * np.pi / YEAR_DAYS * apart[..., None] * np.arange(1, len(_HARMONICS) + 1)
    season = np.cos(turns) @ _HARMONICS
    return np.array(
        [season, np.exp(-apart / priors.DRIFT_DAYS), np.exp(-apart / priors.SPELL_DAYS), apart == 0]
    )


def _mixed(parts: Floats, strengths: Floats) -> Floats:
    """The 4 leaves the long-run mean free."""
    return 4 + np.tensordot(strengths**2, parts, 1)


class _Posterior:
    """Laplace's approximation for Poisson counts whose log-rate is a Gaussian process."""

    def __init__(self, bins: _Bins, covariance: Floats, start: Floats) -> None:
        self.bins, self.covariance, mode = bins, covariance, start
        self.rate = bins.faults.sum() / bins.exposure.sum()
        for _ in range(50):
            expected = self.rate * bins.exposure * np.exp(mode)
            self.factor = cholesky(covariance + np.diag(1 / expected), True, check_finite=False)
            working = mode + bins.faults / expected - 1
            self.dual = cho_solve((self.factor, True), working, check_finite=False)
            step = covariance @ self.dual - mode
            mode = mode + np.clip(step, -1, 1)
            if np.abs(step).max() < 0.01:
                break
        fit = bins.faults @ mode - self.rate * bins.exposure @ np.exp(mode) - self.dual @ mode / 2
        self.evidence = fit - np.log(np.diag(self.factor) * np.sqrt(expected)).sum()
        self.mode = mode

    def predict(self, across: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Mean rates at new times, and the covariance of their logs."""
        rates, covariance = self._at(across, own)
        # The approximation runs high where counts are low, so hold it to the faults on record.
        fitted, _ = self._at(self.covariance, self.covariance)
        return rates * self.bins.faults.sum() / (fitted @ self.bins.exposure), covariance

    def _at(self, across: Floats, own: Floats) -> tuple[Floats, Floats]:
        explained = solve_triangular(self.factor, across, lower=True)
        covariance = own - explained.T @ explained
        return np.exp(self.dual @ across + np.diag(covariance) / 2), covariance
