"""Calibrating each member and weighing them, on records that none of them has seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.forecasting.link import Link
from gridjob.forecasting.members import PER_HORIZON
from gridjob.forecasting.poisson import Counts, fit_coefficients
from gridjob.learning.storage import storable

PUBLISHED = "published"
_LEAST_SLOPE, _NEAREST = 0.01, 0.02


def usual_weights(n_faults: float) -> dict[str, float]:
    """The weights before any check. The fewer the faults to learn from, the more history gets."""
    history = priors.FAULTS_FOR_HALF_WEIGHT / (priors.FAULTS_FOR_HALF_WEIGHT + n_faults)
    return {"history": history, "boosted": 1 - history}


@storable("curve", "slopes centre spread", defaults={"is_distance": False})
@dataclass(frozen=True)
class Curve:
    """A rising curve from a member's score to its log-risk."""

    slopes: Floats
    centre: float = 0.0
    spread: float | None = None  # None for a score that is a log-risk already
    is_distance: bool = False  # the score is the OCC's `1 - (d / B)^2`

    @classmethod
    def of_log_risk(cls, scores: Floats, counts: Counts) -> Self:
        precision = np.eye(1) / priors.WEIGHT_SUM_SD**2
        slopes = fit_coefficients(scores[:, None], counts, np.ones(1), precision, least=0.1)
        return cls(slopes)

    @classmethod
    def of_score(
        cls,
        scores: Floats,
        counts: Counts,
        *,
        is_distance: bool = False,
        usual_slope: float = priors.CURVE_SLOPE,
    ) -> Self:
        values = _closeness(scores) if is_distance else scores
        low, centre, high = np.quantile(
            values, [0.16, 0.5, 0.84], weights=counts.weight, method="inverted_cdf"
        )
        spread = float((high - low) / 2 or values.std() or 1)
        terms = cls(np.zeros(3), float(centre), spread, is_distance)._terms(scores)
        covariance = priors.CURVE_COMMON_SD**2 + priors.CURVE_OWN_SD**2 * np.eye(3)
        mean, precision = np.full(3, max(usual_slope, _LEAST_SLOPE)), np.linalg.inv(covariance)
        slopes = fit_coefficients(
            terms, counts, mean, precision.astype(np.float64), least=_LEAST_SLOPE
        )
        return cls(slopes, float(centre), spread, is_distance)

    def log_risk(self, scores: Floats) -> Floats:
        return (self._terms(scores) * self.slopes).sum(axis=1)

    def _terms(self, scores: Floats) -> Floats:
        if self.spread is None:
            return scores[:, None]
        if self.is_distance:
            scores = _closeness(scores)
        # Far from the training states a score can be huge, and means little more for it.
        z = np.arcsinh((scores - self.centre) / self.spread)
        z = 4 * z / np.hypot(4, z)
        return np.column_stack([np.minimum(z, 0), np.clip(z, 0, 1), np.maximum(z - 1, 0)])


def _closeness(scores: Floats) -> Floats:
    """The squared distance is flat near a cluster's centre, where risks differ most."""
    return -np.log(1 + _NEAREST - scores)


@storable("combination", "curves weights links")
@dataclass(frozen=True)
class Combination:
    curves: dict[str, Curve]
    weights: dict[str, float]
    links: dict[str, Link]  # for each member, and for the published forecast

    @classmethod
    def of_history(cls) -> Self:
        links = dict.fromkeys(("history", PUBLISHED), Link())
        return cls({"history": Curve(np.ones(1))}, {"history": 1.0}, links)

    @classmethod
    def fit(
        cls,
        scores: dict[str, Floats],
        usual: dict[str, float] | None,
        counts: Counts,
        faults: Counts,
        faulted: Mask,
        link: Link,
    ) -> Self:
        """`counts` plays storms down and `faults` does not. Without `usual`, history gets all."""
        curves = {
            name: Curve.of_log_risk(score, counts)
            if name in PER_HORIZON
            else Curve.of_score(score, counts, is_distance=name == "occ")
            for name, score in scores.items()
        }
        weights = np.array([name == "history" for name in scores], dtype=float)
        if usual:
            terms = np.column_stack([curves[name].log_risk(scores[name]) for name in scores])
            start = np.array([usual.get(name, 0) / curves[name].slopes[0] for name in scores])
            precision = np.eye(len(start)) / priors.WEIGHT_SD**2 + 1 / priors.WEIGHT_SUM_SD**2
            weights = np.maximum(fit_coefficients(terms, counts, start, precision, least=0), 0)
        unlinked = cls(curves, dict(zip(scores, weights.tolist(), strict=True)), {})
        links = {
            name: link.fitted(log_risk, faults, faulted, burst_sd=priors.HELD_OUT_BURST_SD)
            for name, log_risk in unlinked.log_risks(scores).items()
        }
        return cls(curves, unlinked.weights, links)

    def log_risks(self, scores: dict[str, Floats]) -> dict[str, Floats]:
        """Each member's, and the published one: their weighted sum."""
        members = {name: curve.log_risk(scores[name]) for name, curve in self.curves.items()}
        published = np.sum([self.weights[name] * members[name] for name in members], axis=0)
        return {**members, PUBLISHED: published}
