import json
import tracemalloc

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.rivals.states import make_states
from benchmarks.spaces import SPACE
from gridjob import GMMClassifier
from gridjob.learning.gmm import paper_settings
from gridjob.learning.storage import from_plain, to_plain

SMALL = {"n_dimensions": (6, 20), "n_components": (1, 8), "n_init": 2, "n_folds": 2}


@pytest.fixture(scope="module")
def states():
    return make_states(300, 400)


@pytest.fixture(scope="module")
def unseen():
    return make_states(seed=1)


@pytest.fixture(scope="module", params=["shared", "separate"])
def model(request, states):
    return GMMClassifier(SPACE, covariance=request.param, **SMALL).fit(*states)


def clusters(seed):
    """Two clusters of normal states and four of faults."""
    centres = [(0, 0), (20, 20), (0, 10), (10, 0), (10, 20), (20, 10)]
    X, cluster = make_blobs(600, centers=centres, random_state=seed)
    return X, (cluster >= 2).astype(int)


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_the_default_is_close_to_the_best_possible_accuracy(unseen, covariance):
    fitted = GMMClassifier(SPACE, covariance=covariance).fit(*make_states(seed=2))
    assert fitted.score(*unseen) > 0.965
    assert len(fitted.search_results_["brier"]) < 100


def test_the_prototype_embedding_classifies_too(states, unseen):
    assert GMMClassifier(SPACE, 40, 8, embedding="prototype").fit(*states).score(*unseen) > 0.88


@pytest.mark.parametrize(("covariance", "kind"), [("shared", "tied"), ("separate", "full")])
def test_the_papers_settings_are_bayes_rule_on_scikit_learns_mixtures(covariance, kind):
    X, y = clusters(0)
    settings = paper_settings(covariance)
    fitted = GMMClassifier(None, 2, range(1, 6), selection="bic", **settings).fit(X, y)
    assert fitted.n_components_ == [2, 4]
    points = fitted.embedding_.transform(X)
    normal, fault = (
        GaussianMixture(k, covariance_type=kind, reg_covar=settings["ridge"], random_state=0)
        .fit(points[y == label])
        .score_samples(points)
        for label, k in enumerate([2, 4])
    )
    expected = fault - normal + np.log(y.mean() / (1 - y.mean()))
    np.testing.assert_allclose(fitted.decision_function(X), expected, rtol=1e-4)


def test_bic_counts_each_classs_clusters_and_aic_no_fewer():
    bic, aic = (
        GMMClassifier(None, 2, selection=name, pooling=0, ridge=0.001).fit(*clusters(0))
        for name in ("bic", "aic")
    )
    assert bic.n_components_ == [2, 4]
    assert (np.array(aic.n_components_) >= [2, 4]).all()


def test_an_exhaustive_search_keeps_the_cell_that_is_most_accurate_on_validation(states, unseen):
    settings = paper_settings("shared") | {"n_landmarks": 60, "n_init": 2}
    validation = unseen[0][:300], unseen[1][:300]
    fitted = GMMClassifier(SPACE, (2, 8, 20), (1, 3), **settings).fit(*states, validation)
    accuracies = fitted.search_results_["accuracy"]
    assert len(accuracies) == 6
    assert fitted.score(*validation) == pytest.approx(accuracies.max())


def test_the_validation_sets_fault_rate_is_not_learned():
    rng = np.random.default_rng(0)

    def draw(rate):
        y = rng.random(4000) < rate
        return rng.normal(y)[:, None], y

    X, y = draw(0.05)
    fitted = GMMClassifier(n_components=1).fit(X, y, draw(0.5))
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


def test_overlapping_classes_get_close_to_the_true_odds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 8))
    truth = expit(0.7 * X[:, 0] + 0.3 * X[:, 1])
    y = rng.random(6000) < truth
    p = GMMClassifier(n_components=(1, 2, 5)).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert log_loss(y[1000:], p) < log_loss(y[1000:], truth[1000:]) + 0.01


def test_a_score_does_not_depend_on_the_batch(model, unseen):
    X = unseen[0]
    scores = model.decision_function(X)
    np.testing.assert_array_equal(model.decision_function(X[::-1]), scores[::-1])
    for rows in (slice(5, 6), slice(1500, 1507), slice(0)):
        np.testing.assert_array_equal(model.decision_function(X[rows]), scores[rows])


@pytest.mark.parametrize("n_threads", [1, 3])
def test_any_number_of_threads_gives_the_same_model(model, states, unseen, n_threads, monkeypatch):
    expected = model.decision_function(unseen[0])
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
    with threadpool_limits(n_threads):
        scores = clone(model).fit(*states).decision_function(unseen[0])
    np.testing.assert_array_equal(scores, expected)


def test_units_and_the_frame_library_make_no_difference(model, states):
    X, y = states
    converted = X.assign(
        air_temp=1.8 * X["air_temp"] + 32,
        load=1e6 * X["load"],
        alarms=[[24 * age for age in ages] for ages in X["alarms"]],
    )
    frame = pl.DataFrame(converted.to_dict("list"))
    p = clone(model).fit(frame, y).predict_proba(frame)
    np.testing.assert_allclose(p, model.predict_proba(X), atol=1e-3)


def test_missing_values_and_unseen_categories_are_scored(model, unseen):
    X, y = unseen
    odd = X.assign(crew="contractor", sensor_0=np.nan, sensor_1=np.inf)
    assert model.score(odd, y) > model.score(X, y) - 0.02
    p = model.predict_proba(X[:3].assign(**dict.fromkeys(X, None)))
    assert ((p > 0) & (p < 1)).all()


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_broken_constant_and_collinear_columns_do_no_harm(covariance):
    X, y = clusters(0)
    X = np.c_[X, 3 * X[:, 0], np.ones(600), np.full(600, np.nan)]
    X[::20, 0], X[7::40, 1] = np.nan, np.inf
    fitted = GMMClassifier(n_components=(2, 6), covariance=covariance).fit(X, y)
    assert fitted.score(X, y) > 0.97
    p = fitted.predict_proba(np.full((1, 5), 1e300))
    assert ((p > 0) & (p < 1)).all()


@pytest.mark.parametrize("y", [[0, 1], [0] * 30 + [1], [0, 1] * 10])
@pytest.mark.parametrize("varies", [False, True])
def test_almost_no_information_still_gives_probabilities(y, varies):
    X = np.arange(len(y))[:, None] * varies
    p = GMMClassifier(n_components=(1, 20)).fit(X, y).predict_proba(X)
    assert ((p > 0) & (p < 1)).all()


def test_large_float32_values_give_what_float64_gives():
    X, y = clusters(0)
    single = (1e3 * X + 1e9).astype(np.float32)
    one, other = (
        GMMClassifier(n_components=4, covariance="separate").fit(X, y).predict_proba(X)
        for X in (single, single.astype(np.float64))
    )
    np.testing.assert_array_equal(one, other)
    assert roc_auc_score(y, one[:, 1]) == 1


def test_a_stored_model_scores_the_same(model, unseen):
    document, arrays = to_plain(model)
    restored = from_plain(json.loads(json.dumps(document, allow_nan=False)), arrays)
    np.testing.assert_array_equal(restored.predict_proba(unseen[0]), model.predict_proba(unseen[0]))


def test_a_voter_in_the_first_stored_format_scores_by_its_formula():
    def mixture(centre):
        names = {"centre_": centre, "means_": "zero", "weights_": "one", "whiteners_": "unit"}
        state = {field: {"array": name, "order": "C"} for field, name in names.items()}
        return {"class": "mixture", "state": state | {"shared": True}}

    scale = {"class": "gmm_scale", "state": {"slope": {"float": "0.5"}, "intercept": 1}}
    state = {"normal": mixture("one"), "fault": mixture("three"), "scale": scale}
    arrays = {"zero": [[0.0]], "one": [1.0], "three": [3.0], "unit": [[[1.0]]]}
    document = to_plain(None)[0] | {"model": {"class": "gmm_voter", "state": state}}
    x = np.linspace(-9, 9, 7)
    expected = 0.5 * 4 * np.arcsinh((norm.logpdf(x, 3) - norm.logpdf(x, 1)) / 4) + 1
    np.testing.assert_allclose(from_plain(document, arrays).evidence(x[:, None]), expected)


def test_scoring_needs_less_memory_than_the_distances_to_the_landmarks(model, unseen):
    X = pd.concat([unseen[0].assign(alarms=[[]] * len(unseen[0]))] * 20)
    tracemalloc.start()
    model.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * model.n_landmarks * 8


@pytest.mark.parametrize(
    "wrong",
    [
        {"covariance": "tied"},
        {"selection": "best"},
        {"n_dimensions": []},
        {"n_components": 0},
        {"n_voters": 0},
        {"ridge": 0},
        {"pooling": 2},
        {"feature_weights": [1]},
    ],
)
def test_a_bad_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        GMMClassifier(**wrong).fit(*clusters(0))


def test_a_validation_set_needs_both_classes():
    X, y = clusters(0)
    with pytest.raises(ValueError, match="both classes"):
        GMMClassifier().fit(X, y, (X, 0 * y))
