import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture

from gridjob.learning.gmm_grid import descend
from gridjob.learning.mixture import Mixture

KINDS = pytest.mark.parametrize(("shared", "kind"), [(True, "tied"), (False, "full")])


def blobs(spread):
    points, labels = make_blobs(400, 4, centers=3, cluster_std=spread, random_state=1)
    return points @ np.random.default_rng(0).normal(size=(4, 4)), labels


@KINDS
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_follows_scikit_learns_step_for_step(shared, kind):
    points, labels = blobs(4)
    start, prior = np.eye(3)[labels].T, 0.01 * np.eye(4)
    first = Mixture(3, shared=shared, max_iter=1).fit_from(start, points, prior)
    precisions = first.whiteners_ @ first.whiteners_.transpose(0, 2, 1)
    oracle = GaussianMixture(
        3,
        covariance_type=kind,
        reg_covar=0.01,
        max_iter=9,
        tol=0,
        weights_init=first.weights_,
        means_init=first.means_ + first.centre_,
        precisions_init=precisions[0] if shared else precisions,
    ).fit(points)
    ours = Mixture(3, shared=shared, max_iter=10, tol=0).fit_from(start, points, prior)
    np.testing.assert_allclose(ours.score_samples(points), oracle.score_samples(points), rtol=1e-6)
    np.testing.assert_allclose(ours.memberships(points).T, oracle.predict_proba(points), atol=1e-5)
    assert ours.information("bic") == pytest.approx(oracle.bic(points))
    assert ours.information("aic") == pytest.approx(oracle.aic(points))


@KINDS
def test_its_own_starts_reach_scikit_learns_likelihood(shared, kind):
    points, _ = blobs(1.5)
    ours = Mixture(3, shared=shared, n_init=3).fit(points, 1e-6 * np.eye(4))
    oracle = GaussianMixture(3, covariance_type=kind, n_init=3, random_state=0).fit(points)
    assert ours.score_samples(points).mean() >= oracle.score(points) - 1e-3


@pytest.mark.parametrize("shared", [True, False])
def test_a_far_origin_changes_nothing(shared):
    points, _ = blobs(1.5)
    near, far = (
        Mixture(3, shared=shared).fit(moved, 1e-6 * np.eye(4)).score_samples(moved)
        for moved in (points, points + 1e8)
    )
    np.testing.assert_allclose(far, near, atol=1e-4)


@pytest.mark.parametrize("shared", [True, False])
def test_few_distinct_points_give_fewer_components(shared):
    points = np.tile(np.eye(3), (10, 1))
    mixture = Mixture(8, shared=shared).fit(points, 1e-6 * np.eye(3))
    assert mixture.weights_ == pytest.approx([1 / 3] * 3)
    assert np.isfinite(mixture.score_samples(1e6 * points)).all()


@pytest.mark.parametrize("lowest", range(1, 21))
def test_descent_finds_the_bottom_of_a_valley(lowest):
    assert descend(list(range(1, 21)), lambda k: abs(k - lowest)) == lowest
