import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from gridjob.forecasting.conditions import GMMConditions, OCCConditions
from gridjob.learning.storage import from_plain, to_plain

pytestmark = pytest.mark.parametrize("kind", [OCCConditions, GMMConditions])


def days(n_days, seed, usual=10.0, wind_effect=1.0):
    """Conditions, faults, usual faults and the true factor. The first column is the wind."""
    random = np.random.default_rng(seed)
    weather = random.normal(size=(n_days + 1, 3))
    turn = np.arange(n_days) * 2 * np.pi / 365.25
    factor = np.exp(wind_effect * np.maximum(weather[1:, 0] - 0.5, 0))
    factor /= factor.mean()
    faults = random.poisson(usual * factor * random.gamma(10, 0.1, n_days)).astype(float)
    conditions = np.c_[weather[1:], weather[:-1], np.sin(turn), np.cos(turn)]
    return conditions, faults, np.full(n_days, usual), factor


@pytest.mark.parametrize(("n_days", "usual"), [(1000, 10.0), (4000, 0.2)])
def test_new_days_get_a_calibrated_rate_that_follows_the_wind(kind, n_days, usual):
    model = kind.fit(*days(n_days, 0, usual)[:3], seed=0)
    conditions, _, _, truth = days(3000, 1)
    factor = np.exp(model.log_factor(conditions))
    assert factor.mean() == pytest.approx(1, abs=0.1)
    flat = mean_poisson_deviance(truth, np.ones(len(truth)))
    assert mean_poisson_deviance(truth, factor) < 0.6 * flat


def test_weather_that_says_nothing_moves_nothing(kind):
    model = kind.fit(*days(1000, 2, wind_effect=0)[:3], seed=0)
    assert np.abs(model.log_factor(days(1000, 3)[0])).max() < 0.15


def test_wind_beyond_all_records_scores_high_and_bounded(kind):
    model = kind.fit(*days(1000, 0)[:3], seed=0)
    conditions = np.zeros((3, 8))
    conditions[:, 0], conditions[:, -1] = [0, 10, 1e6], 1
    calm, record, absurd = model.log_factor(conditions)
    assert calm + np.log(2) < record == absurd < np.log(20)


def test_too_few_days_or_faults_give_no_model(kind):
    assert kind.fit(*days(25, 0)[:3], seed=0) is None
    conditions, faults, usual, _ = days(1000, 0)
    assert kind.fit(conditions, 0 * faults, usual, seed=0) is None


def test_a_constant_column_and_days_without_feeders_do_no_harm(kind):
    conditions, faults, usual, truth = days(1000, 0)
    conditions[:, [1, 4]], faults[:50], usual[:50] = 0, 0, 0
    factor = np.exp(kind.fit(conditions, faults, usual, seed=0).log_factor(conditions))
    assert np.corrcoef(factor, truth)[0, 1] > 0.6


def test_a_stored_model_scores_alike(kind):
    conditions, faults, usual, _ = days(400, 0)
    model = kind.fit(conditions, faults, usual, seed=0)
    stored = from_plain(*to_plain(model))
    assert np.array_equal(stored.log_factor(conditions), model.log_factor(conditions))
