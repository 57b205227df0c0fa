import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.rivals.states import INFORMATIVE, make_states
from benchmarks.spaces import SPACE
from gridjob import FeatureSpace, OCCClassifier
from gridjob.learning.columns import DataError
from gridjob.learning.occ import FORECAST_SETTINGS, PAPER_SETTINGS
from tests.learning.mixed_states import mixed_space, mixed_states

QUICK = {"n_clusters": 4, "max_generations": 2, "population_size": 6, "random_state": 0}
QUICK["stall_generations"] = None  # so few generations are no failure to converge
VARIANTS = {
    "default": {},
    "diagonal": {"weights": "diagonal", "fitness": "brier"},
    "full": {"weights": "full"},
    "paper": PAPER_SETTINGS,
}
X, Y = mixed_states()
X_NEW, Y_NEW = mixed_states(seed=1)


def quick(space=None, **options):
    return OCCClassifier(space, **QUICK | options)


def variant(name, **options):
    return OCCClassifier(mixed_space(), **VARIANTS[name] | QUICK | options)


@pytest.fixture(scope="module", params=VARIANTS)
def fitted(request):
    return variant(request.param, max_generations=25, population_size=30).fit(X, Y)


@parametrize_with_checks([quick(), quick(weights="diagonal", vote="majority", max_generations=8)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_default_nears_the_best_possible_at_the_papers_size():
    model = OCCClassifier(SPACE, random_state=0).fit(*make_states(seed=0))
    assert model.score(*make_states(seed=1)) > 0.97
    importances = dict(zip(model.feature_names_, model.feature_importances_, strict=True))
    useless = [name for name in SPACE.numeric + SPACE.nominal if name not in INFORMATIVE]
    assert max(map(importances.get, useless)) < min(importances.get(n, 1) for n in INFORMATIVE[:10])


def test_every_variant_learns(fitted):
    assert fitted.score(X_NEW, Y_NEW) > 0.85
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert len(fitted.fitness_history_) == fitted.n_generations_ + 1


def test_a_state_scores_the_same_alone_in_a_batch_or_reordered(fitted):
    scores = fitted.decision_function(X_NEW)
    rows = np.random.default_rng(0).integers(len(X_NEW), size=9000)  # More than one chunk.
    np.testing.assert_array_equal(fitted.decision_function(X_NEW.iloc[rows]), scores[rows])
    alone = [fitted.decision_function(X_NEW.iloc[[row]])[0] for row in range(8)]
    np.testing.assert_array_equal(alone, scores[:8])
    assert fitted.predict_proba(X_NEW.iloc[:0]).shape == (0, 2)


def test_the_described_clusters_are_the_whole_model(fitted):
    """Score from `clusters_` alone, by the formulas in the manual."""
    space, matrix = fitted.space_, fitted.regions_.matrix
    medoids = space.encode(pd.DataFrame(cluster.medoid for cluster in fitted.clusters_))
    gaps = np.sqrt(space.squared_by_feature(medoids, space.encode(X_NEW)), dtype=float)
    votes = []
    for voter in range(fitted.n_voters):
        own = [(i, c) for i, c in enumerate(fitted.clusters_) if c.voter == voter]
        distances = []
        for i, cluster in own:
            diagonal = np.diag([cluster.weights[name] for name in fitted.feature_names_])
            weights = diagonal if matrix is None else matrix
            distances.append(np.linalg.norm(weights @ gaps[:, i], axis=0))
        reaches = (np.array(distances) / [[cluster.bound] for _, cluster in own]) ** 2
        nearest = np.argmin(reaches if fitted.nearest == "relative" else distances, axis=0)
        votes.append(reaches[nearest, np.arange(len(X_NEW))])
    reach = np.mean(votes, axis=0) if fitted.vote == "mean" else np.median(votes, axis=0)
    np.testing.assert_allclose(fitted.predict_proba(X_NEW)[:, 1], 2**-reach, atol=1e-5)
    np.testing.assert_array_equal(fitted.predict(X_NEW), reach < 1)


def test_clusters_tell_the_ways_of_failing():
    model = quick(mixed_space(), n_clusters=2, n_voters=1).fit(X, Y)
    overload, burst = (model.clusters_[place] for place in model.nearest_cluster(X.iloc[:2]))
    assert set(list(overload.weights)[:2]) == {"load", "day"}
    assert overload.medoid["load"] > 150
    assert next(iter(burst.weights)).startswith("alarms")
    assert max(burst.medoid["alarms"]) < 5
    for cluster in (overload, burst):
        assert 55 <= cluster.n_faults <= 62
        assert cluster.n_normal <= 3


@pytest.mark.parametrize("name", VARIANTS)
def test_the_number_of_threads_changes_nothing(name, monkeypatch):
    scores = []
    for n_threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        scores.append(variant(name, population_size=30).fit(X, Y).decision_function(X_NEW))
    np.testing.assert_array_equal(*scores)


def test_units_and_the_kind_of_frame_change_nothing():
    def in_other_units(states):
        minutes = pl.col("alarms").list.eval(pl.element() * 1440)
        return pl.DataFrame(states.to_dict("list")).with_columns(
            pl.col("load") * -1e6 + 32, minutes
        )

    expected = variant("default").fit(X, Y).predict_proba(X_NEW)
    found = variant("default").fit(in_other_units(X), pl.Series(Y))
    np.testing.assert_allclose(found.predict_proba(in_other_units(X_NEW)), expected, atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", VARIANTS)
def test_gaps_constants_copies_and_unseen_values_give_finite_scores(name):
    holes = X.assign(noise=X["load"] * 2, flat=7.0, void=np.nan, no_alarms=[[]] * len(X))
    holes = holes.mask(np.random.default_rng(0).random(holes.shape) < 0.1)
    holes.loc[:3, "load"] = [np.inf, -np.inf, 1e300, -1e300]
    model = variant(name).set_params(
        space__numeric=["load", "noise", "flat", "void"], space__sequence=["alarms", "no_alarms"]
    )
    strange = holes.assign(material="gold", flat=1e308, void=3.0, no_alarms=[[-1e300]] * len(X))
    for states in (holes, strange):
        probabilities = model.fit(holes, Y).predict_proba(states)[:, 1]
        assert ((probabilities > 0) & (probabilities <= 1)).all()
        assert np.isfinite(model.feature_importances_).all()
    assert model.score(holes, Y) > (0.9 if name == "default" else 0.6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(("n_distinct", "n_copies"), [(1, 1), (1, 40), (3, 1), (3, 20)])
def test_fewer_distinct_faults_than_clusters(name, n_distinct, n_copies):
    rows = np.r_[np.repeat(np.flatnonzero(Y)[:n_distinct], n_copies), np.flatnonzero(Y == 0)]
    model = variant(name, n_clusters=30).fit(X.iloc[rows], Y[rows])
    assert model.n_clusters_ == n_distinct
    assert model.predict(X.iloc[rows[: n_distinct * n_copies]]).all()
    assert model.predict(X[Y == 0]).mean() < 0.2
    assert (model.predict_proba(X_NEW)[:, 1] > 0).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", VARIANTS)
def test_states_that_are_all_alike_score_alike(name):
    model = variant(name).fit(X.iloc[[0] * 30], np.arange(30) % 2)
    assert 0 < model.predict_proba(X.iloc[:1])[0, 1] <= 1
    assert np.isfinite(model.decision_function(X_NEW)).all()


def test_the_search_over_k_follows_the_data():
    random = np.random.default_rng(0)
    board = random.uniform(0, 3, (900, 2))
    is_dark = board.astype(int).sum(axis=1) % 2 == 0
    model = quick(n_clusters=(1, 15)).fit(board, is_dark)
    assert model.n_clusters_ == 15
    assert model.validation_scores_[15] > model.validation_scores_[1]


def test_with_overlapping_classes_the_score_rises_with_risk_to_the_very_top():
    random = np.random.default_rng(0)
    states = random.normal(size=(5600, 8))
    log_odds = states[:, :2] @ [0.7, 0.3]
    faulted = random.random(len(states)) < expit(log_odds)
    model = OCCClassifier(**FORECAST_SETTINGS, random_state=0).fit(states[:1600], faulted[:1600])
    scores, truth = model.predict_proba(states[1600:])[:, 1], log_odds[1600:]
    assert len(np.unique(scores)) > 0.99 * len(scores)
    assert spearmanr(scores, truth).statistic > 0.9
    assert np.median(scores[truth > np.quantile(truth, 0.99)]) > np.quantile(scores, 0.95)


def test_rare_faults_are_found():
    states, labels = mixed_states(4000)
    kept = (labels == 0) | (np.arange(4000) < 40)
    model = variant("default").fit(states[kept], labels[kept])
    assert balanced_accuracy_score(Y_NEW, model.predict(X_NEW)) > 0.93


def test_as_in_the_paper_normal_states_may_be_in_the_validation_set_alone():
    model = variant("default").fit(X[Y == 1], Y[Y == 1], validation=(X_NEW, Y_NEW))
    assert model.score(*mixed_states(seed=2)) > 0.95


def test_a_state_unlike_any_seen_is_novel():
    model = variant("default").fit(X, Y)
    assert (model.novelty(X_NEW) > model.novelty_threshold_).mean() < 0.05
    assert (model.novelty(X_NEW.assign(noise=500.0)) > model.novelty_threshold_).all()


def test_grid_search_reaches_the_space_through_a_pipeline():
    grid = {"occclassifier__space__numeric": [["noise"], ["load"]]}
    pipeline = make_pipeline(quick(FeatureSpace(sequence=["alarms"])))
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise").fit(X, Y)
    assert search.best_params_ == {"occclassifier__space__numeric": ["load"]}


def test_a_real_data_set():
    states, benign = load_breast_cancer(return_X_y=True)
    assert cross_val_score(quick(n_clusters=10), states, 1 - benign, cv=3).mean() > 0.94


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "n_clusters takes whole numbers"),
        ({"n_clusters": []}, "n_clusters takes whole numbers"),
        ({"stall_generations": "never"}, "stall_generations takes whole numbers"),
        ({"weights": "learned"}, "weights must be one of"),
        ({"vote": "majority"}, "set weights to 'diagonal' or 'full'"),
        ({"validation_fraction": 1}, "between 0 and 1"),
        ({"weights": "full"}, "at most 100 features, not 101"),
        ({"weights": "diagonal", "subsample": False}, "Set subsample=True"),
    ],
)
def test_bad_settings_are_refused(options, message):
    states = np.random.default_rng(0).random((6000 if "subsample" in options else 20, 101))
    with pytest.raises(DataError, match=message):
        quick(**options).fit(states, np.arange(len(states)) % 2)


@pytest.mark.parametrize("labels", [("normal", "fault"), ("OK", "Failed")])
def test_labels_that_would_swap_the_classes_are_refused(labels):
    with pytest.raises(DataError, match=f"Pass y == '{labels[1]}'"):
        OCCClassifier().fit(np.arange(20.0)[:, None], list(labels) * 10)


def test_a_sequences_features_are_found_whatever_other_columns_are_called():
    X = pl.DataFrame({"a_timing": [1.0, 2.0], "a": [[1.0], [2.0, 3.0]]})
    space = FeatureSpace(numeric=["a_timing"], sequence=["a"]).fit(X)
    (places,) = space.sequence_places()
    assert [space.feature_names_[place] for place in places] == ["a", "a_timing_2"]
    assert space.set_params(count_events=False).fit(X).sequence_places() == []


def test_a_single_number_of_clusters_need_not_be_validated():
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 0] > 0.8
    model = OCCClassifier(**FORECAST_SETTINGS, always_validate=False, random_state=0)
    assert np.isfinite([*model.fit(X, y).validation_scores_.values()]).all()  # two to choose from
    assert np.isnan(model.set_params(n_clusters=1).fit(X, y).validation_scores_[1])
    assert model.score(X, y) > 0.85
