import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from gridjob.learning.calibration import (
    LEAST_SLOPE,
    BetaCalibrator,
    IsotonicCalibrator,
    PlattCalibrator,
    fit_rising_sigmoid,
)

SMOOTH = [PlattCalibrator, BetaCalibrator]
ALL = [*SMOOTH, IsotonicCalibrator]


def forecasts(n=20_000, mean=-4.5, spread=1.0, seed=0):
    """True log-odds, and outcomes drawn from them."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(mean, spread, n)
    return log_odds[:, None], (rng.random(n) < expit(log_odds)).astype(int)


def test_platt_is_logistic_regression():
    log_odds, y = forecasts(mean=-1)
    scores = 300 * log_odds + 5000
    platt = PlattCalibrator().fit(scores, y)
    oracle = LogisticRegression(C=1e9, tol=1e-9).fit(log_odds, y)
    np.testing.assert_allclose(
        platt.predict_proba(scores), oracle.predict_proba(log_odds), atol=1e-3
    )


def test_beta_is_logistic_regression_on_the_logs_of_both_probabilities():
    log_odds, y = forecasts(mean=0, spread=2)
    scores = np.where(log_odds > 0, 2 * log_odds, log_odds)
    logs = np.log(np.column_stack([expit(scores), expit(-scores)]))
    oracle = LogisticRegression(C=1e9, tol=1e-9).fit(logs, y)
    beta = BetaCalibrator().fit(scores, y)
    np.testing.assert_allclose(beta.predict_proba(scores), oracle.predict_proba(logs), atol=3e-3)


def test_isotonic_is_scikit_learns_away_from_the_ends():
    scores, y = forecasts(mean=0)
    middle = np.linspace(-1.5, 1.5, 50)[:, None]
    np.testing.assert_allclose(
        IsotonicCalibrator().fit(scores, y).predict_proba(middle)[:, 1],
        IsotonicRegression().fit(scores, y).predict(middle),
    )


@pytest.mark.parametrize("calibrator", SMOOTH)
def test_calibrated_rare_forecasts_come_out_nearly_unchanged(calibrator):
    fitted = calibrator().fit(*forecasts(100_000))
    log_odds, y = forecasts(100_000, seed=1)
    p = fitted.predict_proba(log_odds)[:, 1]
    assert np.quantile(np.abs(p / expit(log_odds[:, 0]) - 1), 0.99) < 0.2
    assert log_loss(y, p) < 1.003 * log_loss(y, expit(log_odds))


@pytest.mark.parametrize("calibrator", SMOOTH)
@pytest.mark.parametrize("outcome", ["true", "reversed", "separated", "none", "all"])
def test_order_is_kept_without_ties(calibrator, outcome):
    scores, y = forecasts(2000, mean=0)
    y = {
        "true": y,
        "reversed": 1 - y,
        "separated": scores[:, 0] > 0,
        "none": 0 * y,
        "all": 0 * y + 1,
    }
    wide = np.geomspace(1e-3, 1e4, 500)
    p = calibrator().fit(scores, y[outcome]).predict_proba(np.r_[-wide[::-1], wide][:, None])[:, 1]
    assert (np.diff(p) > 0).all()


@pytest.mark.parametrize("calibrator", ALL)
@pytest.mark.parametrize(
    ("scores", "y"),
    [([1, 2, 3, 4], [0, 0, 1, 1]), ([0.1] * 3, [0, 1, 0]), ([1, 2], [0, 0]), ([5], [1])],
)
def test_probabilities_stay_strictly_inside_zero_and_one(calibrator, scores, y):
    p = (
        calibrator("log_odds")
        .fit(np.c_[scores], y)
        .predict_proba(np.c_[[-1e200, -50, 0, 50, 1e200]])
    )
    assert ((p > 0) & (p < 1)).all()


@pytest.mark.parametrize("calibrator", ALL)
def test_a_weight_counts_as_that_many_rows(calibrator):
    scores, y = forecasts(500, mean=-1)
    counts = np.random.default_rng(0).integers(4, size=500)
    weighted = calibrator().fit(scores, y, sample_weight=counts)
    repeated = calibrator().fit(scores.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(
        weighted.predict_proba(scores), repeated.predict_proba(scores), atol=1e-6
    )


@pytest.mark.parametrize("calibrator", SMOOTH)
def test_probabilities_are_calibrated_as_their_log_odds(calibrator):
    log_odds, y = forecasts()
    expected = calibrator().fit(log_odds, y).predict_proba(log_odds)
    p = expit(log_odds)
    np.testing.assert_allclose(calibrator().fit(p, y).predict_proba(p), expected, rtol=1e-6)
    both = np.c_[1 - p, p]
    np.testing.assert_allclose(calibrator().fit(both, y).predict_proba(both), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="fitted on probabilities"):
        calibrator().fit(p, y).predict_proba(log_odds)


def test_several_scores_are_blended():
    log_odds, y = forecasts(mean=-1)
    noise = np.random.default_rng(1).normal(size=log_odds.shape)
    scores = np.c_[log_odds + noise, 1000 * noise]
    p = PlattCalibrator().fit(scores, y).predict_proba(scores)
    assert log_loss(y, p) < 1.003 * log_loss(y, expit(log_odds))


@pytest.mark.parametrize("seed", range(20))
def test_the_fit_is_the_best_that_keeps_the_order(seed):
    rng = np.random.default_rng(seed)
    terms = rng.standard_cauchy((1, 60))
    faulted = rng.random(60) < expit(rng.normal() * terms[0])
    target = np.where(faulted, 1 - 1 / (faulted.sum() + 2), 1 / ((~faulted).sum() + 2))

    def loss(slope, intercept):
        log_odds = slope * terms[0] + intercept
        return np.mean(np.logaddexp(0, log_odds) - target * log_odds)

    (slope,), intercept = fit_rising_sigmoid(terms, faulted, np.ones(60))
    bounds = [(LEAST_SLOPE / terms.std(), None), (None, None)]
    assert slope > 0
    assert loss(slope, intercept) <= minimize(lambda p: loss(*p), [1, 0], bounds=bounds).fun + 1e-9
