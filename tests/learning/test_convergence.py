import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from gridjob import GMMClassifier, OCCClassifier
from gridjob.learning.mixture import Mixture
from gridjob.learning.occ import FORECAST_SETTINGS
from gridjob.learning.storage import from_plain, to_plain

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X[:, 0] > 0


@pytest.mark.parametrize(
    "model",
    [
        OCCClassifier(n_clusters=(2, 3), max_generations=2, random_state=0),
        GMMClassifier(None, 3, 4, max_iter=2),
        GMMClassifier(None, 3, 4, max_iter=2, search="exhaustive", n_init=2),
    ],
)
def test_a_fit_that_is_cut_short_warns_once_at_the_callers_line(model):
    with pytest.warns(ConvergenceWarning, match="Raise max_") as caught:
        model.fit(X, Y)
    assert [warning.filename for warning in caught] == [__file__]
    assert from_plain(*to_plain(model)).converged_ is False


@pytest.mark.parametrize(
    ("model", "converged"),
    [
        (OCCClassifier(n_clusters=2, random_state=0), True),
        (GMMClassifier(None, 3, 2, max_iter=500), True),
        (OCCClassifier(**FORECAST_SETTINGS, random_state=0), False),
        (GMMClassifier(None, 3, 8, "separate", pooling=0, ridge=1e-3), False),
    ],
)
def test_convergence_and_a_fixed_budget_are_silent(model, converged):
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        assert model.fit(X, Y).converged_ is converged


def test_convergence_is_that_of_the_start_that_is_kept(monkeypatch):
    points = np.repeat([-5.0, 5.0], 100)[:, None] + X[:, :1]
    stuck = np.full((2, 200), 0.5)  # a saddle point: it converges at once, to a poor fit
    rough = np.eye(2)[(points[:, 0] > 4.5).astype(int)].T
    starts = iter([stuck, rough, stuck])
    monkeypatch.setattr("gridjob.learning.mixture._k_means", lambda *_: next(starts))
    mixture, prior = Mixture(2, n_init=3, max_iter=2), np.zeros((1, 1))
    assert not mixture.fit(points, prior).converged_
    assert mixture.fit_from(stuck, points, prior).converged_
