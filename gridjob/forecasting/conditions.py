"""The paper's models in the paper's role: they learn the conditions in which faults happen."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.combination import Curve
from gridjob.forecasting.poisson import Counts
from gridjob.learning.gmm import GMMClassifier
from gridjob.learning.occ import FORECAST_SETTINGS, OCCClassifier
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable

# A storm's days, and its areas, must share a fold. So folds take turns by half months.
_N_FOLDS, _PARTS_OF_YEAR = 3, 24
_STATES_OF_EACH_CLASS, _FEWEST_BAD_DAYS = 600, 8
_CAP_QUANTILE, _TAIL = 0.995, 0.05
_SEASON = "season"


@dataclass(frozen=True)
class ConditionsClassifier:
    """A `DayScorer` that tells the conditions at the time of faults from those of all days.

    Each fold of days calibrates a classifier that learned from the other folds.
    """

    limits: Floats  # the lowest and the highest that each weather column counts for
    classifiers: list[Any]
    curves: list[Curve]
    intercepts: list[float]

    scores_distance: ClassVar[bool] = False

    @classmethod
    def fit(cls, conditions: Floats, faults: Floats, usual: Floats, seed: int) -> Self | None:
        conditions, faults, usual = (values[usual > 0] for values in (conditions, faults, usual))
        fold = _fold(conditions)
        if np.bincount(fold[faults > usual], minlength=_N_FOLDS).min() < _FEWEST_BAD_DAYS:
            return None
        # Else one hurricane would be most of the fault states.
        most = np.maximum(np.quantile(faults / usual, _CAP_QUANTILE) * usual, 2 + 3 * usual)
        faults = np.minimum(faults, most)
        # The usual faults happen in any weather, and would only blur the two classes.
        excess = np.maximum(faults - usual, 0)
        # Both models score low what lies far from all faults, but a record gale is not safe.
        limits = np.quantile(_weather(conditions)[_drawn(excess)], [_TAIL, 1 - _TAIL], axis=0)
        states = _states(conditions, limits)
        space = FeatureSpace(numeric=states.columns[:-1], circular={_SEASON: 1.0})
        classifiers, curves, intercepts = [], [], []
        for unseen in (fold == each for each in range(_N_FOLDS)):
            rows = np.r_[_drawn(usual * ~unseen), _drawn(excess * ~unseen)]
            faulted = np.arange(len(rows)) >= _STATES_OF_EACH_CLASS
            classifier = cls.fitted(space, states[rows], faulted, seed)
            scores = classifier.decision_function(states.filter(unseen))
            curve, intercept = cls._calibrated(scores, faults[unseen], usual[unseen])
            classifiers.append(classifier)
            curves.append(curve)
            intercepts.append(intercept)
        return cls(limits, classifiers, curves, intercepts)

    @staticmethod
    def fitted(space: FeatureSpace, states: pl.DataFrame, faulted: Mask, seed: int) -> Any:
        raise NotImplementedError

    def log_factor(self, conditions: Floats) -> Floats:
        return np.log(np.exp(self._by_classifier(conditions)).mean(axis=0))

    def held_out(self, conditions: Floats) -> Floats:
        return self._by_classifier(conditions)[_fold(conditions), np.arange(len(conditions))]

    def _by_classifier(self, conditions: Floats) -> Floats:
        states = _states(conditions, self.limits)
        return np.array(
            [
                intercept + curve.log_risk(classifier.decision_function(states))
                for classifier, curve, intercept in zip(
                    self.classifiers, self.curves, self.intercepts, strict=True
                )
            ]
        )

    @classmethod
    def _calibrated(cls, scores: Floats, faults: Floats, usual: Floats) -> tuple[Curve, float]:
        """A curve that is flat until the days show otherwise, and its intercept."""
        # Faults come in bursts, so a day says less than its count would.
        dispersion = max(float(np.mean((faults - usual) ** 2 / usual)), 1)
        counts = Counts(np.zeros(len(faults), np.int64), faults / usual, usual / dispersion)
        curve = Curve.of_score(scores, counts, is_distance=cls.scores_distance, usual_slope=0)
        return curve, float(np.log(faults.sum() / (usual @ np.exp(curve.log_risk(scores)))))


@storable("occ_conditions", "limits classifiers curves intercepts")
class OCCConditions(ConditionsClassifier):
    scores_distance = True

    @staticmethod
    def fitted(
        space: FeatureSpace, states: pl.DataFrame, faulted: Mask, seed: int
    ) -> OCCClassifier:
        occ = OCCClassifier(space, **FORECAST_SETTINGS, fit_novelty=False, random_state=seed)
        return occ.set_params(n_clusters=2, always_validate=False).fit(states, faulted)


@storable("gmm_conditions", "limits classifiers curves intercepts")
class GMMConditions(ConditionsClassifier):
    @staticmethod
    def fitted(
        space: FeatureSpace, states: pl.DataFrame, faulted: Mask, seed: int
    ) -> GMMClassifier:
        # No search: a bad day is drawn many times, so the largest mixture would always win it.
        settings: dict[str, Any] = {"pooling": 0.5, "ridge": 0.05, "n_landmarks": 64, "n_folds": 2}
        gmm = GMMClassifier(space, 8, 2, **settings, n_init=1, random_state=seed)
        return gmm.fit(states, faulted)


def _weather(conditions: Floats) -> Floats:
    """The day's, and how far it moved from the day before's."""
    today, before = np.hsplit(conditions[:, :-2], 2)
    return np.hstack([today, np.abs(today - before)])


def _season(conditions: Floats) -> Floats:
    """The share of the year that has gone."""
    return np.arctan2(conditions[:, -2], conditions[:, -1]) / (2 * np.pi) % 1


def _fold(conditions: Floats) -> Ints:
    return (_season(conditions) * _PARTS_OF_YEAR).astype(np.int64) % _N_FOLDS


def _states(conditions: Floats, limits: Floats) -> pl.DataFrame:
    weather = _weather(conditions).clip(*limits).T
    columns = {f"column_{place}": column for place, column in enumerate(weather)}
    return pl.DataFrame(columns | {_SEASON: _season(conditions)})


def _drawn(weights: Floats) -> Ints:
    """Rows in proportion to their weights, by systematic sampling."""
    running = np.cumsum(weights)
    steps = (np.arange(_STATES_OF_EACH_CLASS) + 0.5) / _STATES_OF_EACH_CLASS
    return running.searchsorted(steps * running[-1])
