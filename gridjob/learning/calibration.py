"""Calibrators: from a model's log-odds, or any score that rises with risk, to a probability."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from gridjob.arrays import Floats
from gridjob.learning.blas import one_blas_thread
from gridjob.learning.columns import DataError
from gridjob.learning.newton import fit_bounded
from gridjob.learning.storage import storable

# Log-odds per standard deviation of the score: too little to matter, enough to keep the order.
LEAST_SLOPE = 1e-4
# Past these log-odds (3 in 10 million) the scale is compressed, so that floats can tell them apart.
FAR_LOG_ODDS = 15.0
# The largest log-odds whose probability is still below 1 as a float.
LAST_LOG_ODDS = 36.0
_FITTED = "n_features_in_ feature_names_in_ classes_ holds_probabilities_ blend_"


def probabilities(log_odds: Floats) -> Floats:
    """Columns for no fault and fault, strictly inside (0, 1) and in the order of the log-odds."""
    size = np.abs(log_odds)
    size = np.minimum(size, FAR_LOG_ODDS) + np.log1p(np.maximum(size - FAR_LOG_ODDS, 0))
    log_odds = np.copysign(np.minimum(size, LAST_LOG_ODDS), log_odds)
    return np.column_stack([expit(-log_odds), expit(log_odds)])


def softplus(log_odds: Floats) -> Floats:
    """-ln(1 - p), without overflow. It is several times faster than `np.logaddexp`."""
    return np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))


def two_classes(labels: NDArray[Any]) -> NDArray[Any]:
    """The label of normal states, then that of faults."""
    classes = np.unique(labels)
    if len(classes) != 2:
        raise DataError(
            "Only binary classification is supported: both faults and normal states are needed, "
            f"but y has {len(classes)} class(es)."
        )
    return classes


class LogOddsClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of two classes whose `decision_function` is the log-odds of the second."""

    def predict_proba(self, X: ArrayLike) -> Floats:
        return probabilities(self.decision_function(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likely = self.decision_function(X) > 0
        return self.classes_[likely.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Calibrator(LogOddsClassifier):
    """What the calibrators share.

    `X` has shape (n_samples, n_scores); several columns are blended into one. `y` and
    `sample_weight` have shape (n_samples,), and `predict_proba` gives (n_samples, 2).

    Parameters
    ----------
    scores : "auto" takes a column that lies within 0 to 1 for probabilities, and turns it into
        log-odds, since a curve fitted to probabilities overstates small risks severalfold.
        "log_odds" takes every column as it is.
    """

    def __init__(self, scores: Literal["auto", "log_odds"] = "auto") -> None:
        self.scores = scores

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight 3 counts as three rows. Labels that are all 0, or all 1, are allowed."""
        if self.scores not in ("auto", "log_odds"):
            raise DataError(f"scores must be 'auto' or 'log_odds', not {self.scores!r}.")
        columns, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        weights = np.ones(len(labels)) if sample_weight is None else _as_weights(sample_weight)
        check_consistent_length(labels, weights)
        is_zero_one = set(np.unique(labels)) <= {0, 1}
        self.classes_ = np.array([0, 1], labels.dtype) if is_zero_one else two_classes(labels)

        columns, labels, weights = (part[weights > 0] for part in (columns, labels, weights))
        faulted = labels == self.classes_[1]
        self.holds_probabilities_ = _are_probabilities(columns) & (self.scores == "auto")
        columns = self._as_log_odds(columns)
        self.blend_ = _blend(columns, faulted, weights)
        self._fit((columns * self.blend_).sum(axis=1), faulted, weights)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Calibrated log-odds of a fault."""
        check_is_fitted(self)
        columns = self._as_log_odds(validate_data(self, X, dtype=np.float64, reset=False))
        return self._log_odds((columns * self.blend_).sum(axis=1))

    def _as_log_odds(self, columns: Floats) -> Floats:
        if not _are_probabilities(columns)[self.holds_probabilities_].all():
            raise DataError(
                "The calibrator was fitted on probabilities, but these scores are not from 0 to 1. "
                "If all of them are log-odds, fit with scores='log_odds'."
            )
        log_odds = np.clip(logit(columns), -LAST_LOG_ODDS, LAST_LOG_ODDS)
        return np.ascontiguousarray(np.where(self.holds_probabilities_, log_odds, columns))

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        raise NotImplementedError

    def _log_odds(self, scores: Floats) -> Floats:
        raise NotImplementedError


@storable("platt_calibrator", "scores", fitted=f"{_FITTED} slope_ intercept_")
class PlattCalibrator(Calibrator):
    """Log-odds of `slope_ * score + intercept_`. The slope is positive, so order is kept."""

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        slopes, self.intercept_ = fit_rising_sigmoid(scores[None], faulted, weights)
        self.slope_ = float(slopes[0])

    def _log_odds(self, scores: Floats) -> Floats:
        return self.slope_ * scores + self.intercept_


@storable("beta_calibrator", "scores", fitted=f"{_FITTED} slopes_ intercept_")
class BetaCalibrator(Calibrator):
    """Platt with one slope for negative log-odds and one for positive. Order is kept."""

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        self.slopes_, self.intercept_ = fit_rising_sigmoid(_halves(scores), faulted, weights)

    def _log_odds(self, scores: Floats) -> Floats:
        low, high = _halves(scores)
        return self.slopes_[0] * low + self.slopes_[1] * high + self.intercept_


@storable("isotonic_calibrator", "scores", fitted=f"{_FITTED} scores_ rates_")
class IsotonicCalibrator(Calibrator):
    """The best curve that never falls. It has flat steps, and needs many faults."""

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        # Half a fault at the bottom and half a quiet row at the top keep the ends off 0 and 1.
        curve = IsotonicRegression().fit(
            np.r_[scores, scores.min(), scores.max()],
            np.r_[faulted, 1.0, 0.0],
            np.r_[weights, 0.5, 0.5],
        )
        self.scores_, self.rates_ = curve.X_thresholds_, curve.y_thresholds_

    def _log_odds(self, scores: Floats) -> Floats:
        return logit(np.interp(scores, self.scores_, self.rates_))


def _are_probabilities(columns: Floats) -> NDArray[np.bool_]:
    return (columns.min(axis=0) >= 0) & (columns.max(axis=0) <= 1)


def _blend(columns: Floats, faulted: NDArray[np.bool_], weights: Floats) -> Floats:
    """The weight of each column in their linear discriminant. A lone column stays as it is."""
    if columns.shape[1] == 1:
        return np.ones(1)
    scaler = StandardScaler().fit(columns, sample_weight=weights)
    direction = Ridge().fit(scaler.transform(columns), faulted, weights).coef_
    return direction / scaler.scale_ / (np.abs(direction / scaler.scale_).sum() or 1.0)


def _as_weights(sample_weight: ArrayLike) -> Floats:
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.ndim != 1 or weights.min() < 0 or weights.max() == 0:
        raise DataError("sample_weight needs one weight per row, none negative and not all zero.")
    return weights


def _halves(log_odds: Floats) -> Floats:
    """ln(p) and -ln(1 - p), which add up to the log-odds."""
    return np.array([-softplus(-log_odds), softplus(log_odds)])


@one_blas_thread()
def fit_rising_sigmoid(
    terms: Floats, faulted: NDArray[np.bool_], weights: Floats
) -> tuple[Floats, float]:
    """Positive slopes, one for each row of `terms`, and the intercept of a logistic fit."""
    faults, quiet = weights[faulted].sum(), weights[~faulted].sum()
    # Platt's softened targets keep the slope finite when the classes separate.
    target = np.where(faulted, (faults + 1) / (faults + 2), 1 / (quiet + 2))
    total = faults + quiet
    share = weights / total
    centre = (terms * share).sum(axis=1)
    centred = terms - centre[:, None]
    varies = np.ptp(terms, axis=1).any()
    spread = np.sqrt((centred.sum(axis=0) ** 2 * share).sum()) if varies else 1.0
    standard = centred / spread

    design = np.vstack([standard, np.ones(len(target))])
    # A slope that the data cannot settle, as for positive log-odds when faults are rare, follows
    # the other one.
    tie = np.zeros((len(design), len(design)))
    tie[:-1, :-1] = (np.eye(len(terms)) - 1 / len(terms)) / total
    tie += 1e-12 * np.eye(len(design))  # keeps a term that never varies solvable
    least = np.r_[np.full(len(terms), LEAST_SLOPE), -1000]
    start = np.r_[least[:-1], logit(target @ share)]

    def likelihood(log_odds: Floats) -> float:
        return float((target * log_odds - softplus(log_odds)) @ share)

    def derivatives(log_odds: Floats) -> tuple[Floats, Floats]:
        p = expit(log_odds)
        return design @ ((target - p) * share), (design * (p * (1 - p) * share)) @ design.T

    best = fit_bounded(design.T, likelihood, derivatives, (start, tie), least, 1e-12)
    slopes = best[:-1] / spread
    return slopes, float(best[-1] - (slopes * centre).sum())
