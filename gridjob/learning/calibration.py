"""Calibrators: from a model's log-odds, or any score that rises with risk, to a probability."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.isotonic import IsotonicRegression
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from gridjob.learning.columns import DataError
from gridjob.learning.storage import storable

Floats = NDArray[np.float64]

# Log-odds per standard deviation of the score: too little to matter, enough to keep the order.
LEAST_SLOPE = 1e-4
# Past these log-odds (3 in 10 million) the scale is compressed, so that floats can tell them apart.
FAR_LOG_ODDS = 15.0
# The largest log-odds whose probability is still below 1 as a float.
LAST_LOG_ODDS = 36.0


def probabilities(log_odds: Floats) -> Floats:
    """Columns for no fault and fault, strictly inside (0, 1) and in the order of the log-odds."""
    size = np.abs(log_odds)
    size = np.minimum(size, FAR_LOG_ODDS) + np.log1p(np.maximum(size - FAR_LOG_ODDS, 0))
    log_odds = np.copysign(np.minimum(size, LAST_LOG_ODDS), log_odds)
    return np.column_stack([expit(-log_odds), expit(log_odds)])


def softplus(log_odds: Floats) -> Floats:
    """-ln(1 - p), without overflow. It is several times faster than `np.logaddexp`."""
    return np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))


class Calibrator(ClassifierMixin, BaseEstimator):
    """What the calibrators share. `X` is one score per row, as a vector or a single column."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A row of weight 3 counts as three rows. Labels that are all 0, or all 1, are allowed."""
        scores = _as_scores(X)
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        weights = np.ones(len(labels)) if sample_weight is None else _as_weights(sample_weight)
        check_consistent_length(scores, labels, weights)

        self.classes_ = np.unique(labels)
        if set(self.classes_) <= {0, 1}:
            self.classes_ = np.array([0, 1], dtype=labels.dtype)
        if len(self.classes_) != 2:
            raise DataError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es)."
            )
        counted = weights > 0
        self._fit(scores[counted], labels[counted] == self.classes_[1], weights[counted])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Calibrated log-odds of a fault."""
        check_is_fitted(self)
        return self._log_odds(_as_scores(X))

    def predict_proba(self, X: ArrayLike) -> Floats:
        return probabilities(self.decision_function(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likely = self.decision_function(X) > 0
        return self.classes_[likely.astype(int)]

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        raise NotImplementedError

    def _log_odds(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.one_d_array = True
        return tags


@storable("platt_calibrator")
class PlattCalibrator(Calibrator):
    """Log-odds of `slope_ * score + intercept_`. The slope is positive, so order is kept."""

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        slopes, self.intercept_ = fit_rising_sigmoid(scores[None], faulted, weights)
        self.slope_ = float(slopes[0])

    def _log_odds(self, scores: Floats) -> Floats:
        return self.slope_ * scores + self.intercept_


@storable("beta_calibrator")
class BetaCalibrator(Calibrator):
    """Platt with one slope for negative log-odds and one for positive. Order is kept."""

    def _fit(self, scores: Floats, faulted: NDArray[np.bool_], weights: Floats) -> None:
        self.slopes_, self.intercept_ = fit_rising_sigmoid(_halves(scores), faulted, weights)

    def _log_odds(self, scores: Floats) -> Floats:
        low, high = _halves(scores)
        return self.slopes_[0] * low + self.slopes_[1] * high + self.intercept_


@storable("isotonic_calibrator")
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


def _as_scores(X: ArrayLike) -> Floats:
    scores = check_array(X, ensure_2d=False, dtype=np.float64, input_name="X")
    if scores.ndim == 2 and scores.shape[1] != 1:
        raise DataError(f"A calibrator takes one score per row, not {scores.shape[1]} features.")
    return scores.ravel()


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

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, intercept = parameters[:-1], parameters[-1]
        log_odds = (slopes[:, None] * standard).sum(axis=0) + intercept
        error = (expit(log_odds) - target) * share
        # A slope that the data cannot settle, as for positive log-odds when faults are rare,
        # follows the other one.
        apart = slopes - slopes.mean()
        value = ((softplus(log_odds) - target * log_odds) * share).sum()
        return (
            value + 0.5 * (apart**2).sum() / total,
            np.append((standard * error).sum(axis=1) + apart / total, error.sum()),
        )

    best = minimize(
        loss,
        np.r_[np.full(len(terms), LEAST_SLOPE), logit((target * share).sum())],
        jac=True,
        method="L-BFGS-B",
        bounds=[(LEAST_SLOPE, None)] * len(terms) + [(None, None)],
        options={"ftol": 1e-14, "gtol": 1e-10},
    ).x
    slopes = best[:-1] / spread
    return slopes, float(best[-1] - (slopes * centre).sum())
