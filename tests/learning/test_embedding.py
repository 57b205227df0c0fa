import numpy as np
import pytest
from scipy.spatial.distance import pdist

from benchmarks.rivals.states import make_states
from benchmarks.spaces import SPACE
from gridjob import PrototypeEmbedding, PseudoEuclideanEmbedding


@pytest.fixture(scope="module")
def states():
    return make_states(30, 90)


def squares(embedding, a, b):
    space = embedding.space_
    return space.squared_dissimilarity(space.encode(a), space.encode(b)).astype(float)


def test_training_states_land_where_classical_scaling_puts_them(states):
    X, _ = states
    embedding = PseudoEuclideanEmbedding(SPACE, 30, n_landmarks=None).fit(X)
    centring = np.eye(len(X)) - 1 / len(X)
    values, vectors = np.linalg.eigh(-0.5 * centring @ squares(embedding, X, X) @ centring)
    top = np.argsort(-np.abs(values))[:30]
    expected = vectors[:, top] * np.sqrt(np.abs(values[top]))
    points = embedding.transform(X)
    assert (values[top] < 0).any()
    np.testing.assert_allclose(embedding.eigenvalues_, values[top], rtol=1e-5)
    np.testing.assert_allclose(points * np.sign((points * expected).sum(0)), expected, atol=1e-3)


def test_signed_distances_give_back_the_dissimilarities(states):
    X = states[0][:40]
    embedding = PseudoEuclideanEmbedding(SPACE, 40).fit(X)
    points = embedding.transform(X)
    signed = (points[:, None] - points) ** 2 @ np.sign(embedding.eigenvalues_)
    np.testing.assert_allclose(signed, squares(embedding, X, X), atol=0.01)


def test_a_few_landmarks_place_new_numeric_states_exactly():
    known, new = np.random.default_rng(0).normal(size=(2, 200, 5))
    embedding = PseudoEuclideanEmbedding(n_landmarks=12).fit(known)
    assert embedding.n_dimensions_ == 5
    expected = pdist(embedding.space_.transform(new))
    np.testing.assert_allclose(pdist(embedding.transform(new)), expected, atol=1e-3)


def test_prototype_coordinates_are_dissimilarities_to_training_states(states):
    X, _ = states
    embedding = PrototypeEmbedding(SPACE, 8).fit(X)
    points, distances = embedding.transform(X), np.sqrt(squares(embedding, X, X))
    prototypes = points.argmin(axis=0)
    assert len(set(prototypes)) == 8
    assert prototypes[0] == distances.sum(axis=1).argmin()
    np.testing.assert_allclose(points, distances[:, prototypes], rtol=1e-5)


def test_rare_faults_get_half_of_the_landmarks():
    y = np.arange(1000) < 20
    embedding = PseudoEuclideanEmbedding(n_landmarks=30).fit(np.c_[y], y)
    assert np.unique(embedding.landmarks_, return_counts=True)[1].tolist() == [15, 15]


def test_a_feature_of_weight_zero_has_no_say():
    X = np.random.default_rng(0).normal(size=(50, 3))
    embedding = PseudoEuclideanEmbedding(feature_weights={"x2": 0}).fit(X)
    np.testing.assert_array_equal(embedding.transform(X), embedding.transform(X * [1, 1, -5]))


def test_too_many_landmarks_are_refused():
    with pytest.raises(ValueError, match="at most 6,000"):
        PseudoEuclideanEmbedding(n_landmarks=None).fit(np.arange(6001.0)[:, None])
