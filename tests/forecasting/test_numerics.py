"""The numerical parts, each against an independent oracle."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import nbinom
from sklearn.linear_model import PoissonRegressor

from gridjob.forecasting.attribution import against_the_fleet
from gridjob.forecasting.link import Link
from gridjob.forecasting.members import PER_HORIZON, SHARED
from gridjob.forecasting.members.trees import Trees
from gridjob.forecasting.poisson import Counts, fit_coefficients
from gridjob.forecasting.quantiles import quantiles
from gridjob.forecasting.risks import ScoredState
from gridjob.forecasting.sampling import _sample
from gridjob.members import MEMBERS


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_coefficients_equal_a_poisson_regression_with_an_intercept_for_each_time(random):
    time, terms, weight = np.arange(2000) // 400, random.normal(size=(2000, 3)), random.random(2000)
    faults = random.poisson(np.exp(terms @ [0.5, -0.3, 0] + time / 3)) * 1.0
    found = fit_coefficients(
        terms, Counts(time, faults, weight), np.zeros(3), 1e-9 * np.eye(3), least=-9
    )
    oracle = PoissonRegressor(alpha=0, fit_intercept=False, tol=1e-9, max_iter=500)
    oracle.fit(np.column_stack([terms, np.eye(5)[time]]), faults, weight)
    np.testing.assert_allclose(found, oracle.coef_[:3], atol=1e-3)


def test_the_gains_of_cuts_equal_those_of_the_cut_scores(random):
    counts = Counts(np.arange(600) // 200, random.poisson(0.3, 600) * 1.0, random.random(600))
    scores, cuts = random.normal(size=600), random.random(600) * (random.random(600) < 0.2)
    shares = np.array([0, 0.3, 0.99])
    gains = [counts.gain(scores + np.log(1 - s * cuts)) - counts.gain(scores) for s in shares]
    np.testing.assert_allclose(counts.gains_of_cuts(scores, cuts, shares), gains, atol=1e-9)


@pytest.mark.parametrize("size", [1, 2, 11, 500])
def test_quantiles_equal_numpys(random, size):
    values, shares = random.normal(size=size).round(1), [0, 0.05, 0.5, 0.7, 1]
    np.testing.assert_allclose(quantiles(values, shares), np.quantile(values, shares), atol=1e-12)


def test_the_regressions_jacobian_equals_finite_differences(simulated):
    regression = simulated.model.models[30].regression
    rows = ScoredState(simulated.model, simulated.state).rows
    inputs, matrix = rows.inputs, regression.history.appended_to(rows)
    given = regression._rows(inputs, matrix)
    jacobian = regression._jacobian(given, regression._pieces(given))
    for column, nudge in zip(jacobian.T, 1e-3 * np.eye(jacobian.shape[1]), strict=True):
        up, down = (
            replace(regression, parameters=regression.parameters + step).log_risk(inputs, matrix)
            for step in (nudge, -nudge)
        )
        np.testing.assert_allclose(column, (up - down) / 2e-3, atol=2e-3)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_members_parts_equal_its_score_with_nothing_left_over(simulated, name):
    member = (simulated.model.models[30].members | simulated.model.shared)[name]
    rows = ScoredState(simulated.model, simulated.state).rows
    log_risk = member.log_risk(rows)
    assert np.ptp(log_risk - member.contributions(rows, log_risk).sum(axis=1)) < 1e-4


def test_the_regressions_parts_add_up_before_any_rescaling(simulated):
    regression = simulated.model.models[30].regression
    rows = ScoredState(simulated.model, simulated.state).rows
    given = rows.inputs, regression.history.appended_to(rows)
    assert np.ptp(regression.log_risk(*given) - regression.contributions(*given).sum(axis=1)) < 1e-4


def test_every_listed_member_has_a_model():
    assert MEMBERS.keys() == {*PER_HORIZON, *SHARED}


@pytest.mark.parametrize("least_rows", [20, 400])  # with 400, no split is possible
def test_trees_as_arrays_predict_as_lightgbm_does(random, least_rows):
    matrix = random.normal(size=(500, 4)).astype(np.float32).round(1)
    settings = {"max_depth": 3, "min_data_in_leaf": least_rows, "num_threads": 1, "verbosity": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(matrix, matrix[:, 0] * matrix[:, 1]), 10)
    parts = Trees.of(model.dump_model()).contributions(matrix)
    assert np.ptp(model.predict(matrix) - parts.sum(axis=1)) < 1e-9


def test_baselines_add_up_to_the_log_of_the_mean_risk(random):
    parts = random.normal(size=(300, 4)) * [1, 0.5, 0.1, 0]
    shifted, total = against_the_fleet(parts), parts.sum(axis=1)
    np.testing.assert_allclose(shifted.sum(axis=1), total - logsumexp(total, b=1 / 300), atol=1e-6)
    assert not shifted[:, 3].any()


def test_the_link_is_negative_binomial_and_is_recovered_from_outcomes(random):
    expected = random.lognormal(-0.5, 1.2, 40_000)
    chance = nbinom.sf(0, 1 / 0.8, 1 / (1 + 0.8 * expected / 1.3))
    np.testing.assert_allclose(Link(1.3, 0.8).probability(expected), chance)
    bursts = random.negative_binomial(1 / 0.8, 1 / (1 + 0.8 * expected / 1.3))
    faults = Counts(
        np.zeros(len(bursts), int), bursts + random.poisson(0.3 * bursts), np.ones(len(bursts))
    )
    found = Link().fitted(np.log(expected), faults, bursts > 0, burst_sd=0.3)
    np.testing.assert_allclose(found.probability(expected), chance, rtol=0.05)


def test_sampled_rows_stand_for_all_rows(random):
    importance, value = random.lognormal(0, 1.5, 500), random.random(500)
    samples = [_sample(importance, 60, random) for _ in range(1000)]
    totals = [weight @ value[rows] for rows, weight in samples]
    assert np.mean(totals) == pytest.approx(value.sum(), rel=0.03)
