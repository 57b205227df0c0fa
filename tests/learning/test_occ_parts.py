"""The OCC's steps, each against a plain version of itself."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gridjob import FeatureSpace
from gridjob.learning import genetic
from gridjob.learning.medoids import k_medoids
from gridjob.learning.reclustering import recluster
from gridjob.learning.regions import Regions, VotingRule, labelled
from gridjob.learning.tuning import ClusterRegression


def plain_k_medoids(distances, medoids):
    while True:
        labels = distances[medoids].argmin(axis=0)
        groups = [np.flatnonzero(labels == cluster) for cluster in range(len(medoids))]
        moved = [group[distances[np.ix_(group, group)].sum(axis=1).argmin()] for group in groups]
        if moved == medoids:
            return dict(zip(medoids, groups, strict=True))
        medoids = moved


@pytest.mark.parametrize("k", [1, 4, 25])
def test_k_medoids_equals_the_plain_algorithm(k):
    random = np.random.default_rng(k)
    points = random.normal(size=(70, 3))
    distances = cdist(points, points).astype(np.float32)
    starts = np.array([random.permutation(70)[:k] for _ in range(3)])
    for start, medoids, radii in zip(starts, *k_medoids(distances, starts), strict=True):
        groups = plain_k_medoids(distances.astype(float), start.tolist())
        assert list(medoids) == sorted(groups, key=lambda m: (-len(groups[m]), m))
        means = [distances[m, groups[m]].sum() / max(len(groups[m]) - 1, 1) for m in medoids]
        np.testing.assert_allclose(radii, means, rtol=1e-5)


def test_stochastic_uniform_selection_gives_each_rank_its_share_to_within_one():
    shares = np.arange(1, 51) ** -0.5
    for seed in range(20):
        counts = np.bincount(genetic.select(50, 86, np.random.default_rng(seed)), minlength=50)
        assert np.abs(counts - 86 * shares / shares.sum()).max() < 1


def test_four_fifths_of_the_children_are_scattered_crosses_and_the_rest_mutants():
    ranked = np.repeat(np.linspace(0.4, 0.6, 50)[:, None], 400, axis=1)
    children = genetic.breed(ranked, 0.05, np.random.default_rng(0))
    crossed, mutants = np.split(children, [38])
    assert len(mutants) == 10
    assert np.isin(crossed, ranked).all()
    assert max(len(set(child)) for child in crossed) == 2
    assert 0.4 < (np.diff(crossed) != 0).mean() < 0.55
    np.testing.assert_allclose(mutants.std(axis=1), 0.05, rtol=0.15)


def test_evolution_keeps_its_best_and_finds_the_peak():
    random = np.random.default_rng(0)
    best, history = genetic.evolve(
        lambda genes: -((genes - 0.3) ** 2).sum(axis=1), random.random((50, 6)), 250, None, random
    )
    assert len(history) == 251
    assert (np.diff(history) >= 0).all()
    np.testing.assert_allclose(best, 0.3, atol=0.01)


def test_evolution_stops_on_a_stall():
    random = np.random.default_rng(0)
    _, history = genetic.evolve(
        lambda genes: 0 * genes[:, 0], random.random((9, 2)), 250, 7, random
    )
    assert len(history) == 1 + 7


@pytest.mark.parametrize("n_voters", [1, 2, 3, 4])
def test_the_papers_ballot_is_a_majority_of_nearest_clusters(n_voters):
    random = np.random.default_rng(0)
    distances, bounds = random.random((n_voters, 3, 200)), 0.5 * random.random((n_voters, 3))
    votes = sum(
        d.min(axis=0) < bound[d.argmin(axis=0)] for d, bound in zip(distances, bounds, strict=True)
    )
    inside = VotingRule("absolute", "majority").reach(distances**2, bounds) < 1
    np.testing.assert_array_equal(inside, votes > n_voters / 2)


@pytest.fixture(scope="module")
def two_ways():
    """Faults are tight in the first feature or in the second."""
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 5))
    X[:100, 0], X[100:200, 1] = random.normal(2.5, 0.2, (2, 100))
    space = FeatureSpace().fit(X)
    data = labelled(space.encode(X), np.arange(400) < 200, balanced=True)
    regions = Regions(data.states[[[0, 100]] * 2], np.ones((2, 2, 5)), np.ones((2, 2)))
    return space, data, recluster(regions, space, data, random)


def test_each_cluster_finds_the_feature_in_which_it_is_tight(two_ways):
    _, _, clusters = two_ways
    looseness = clusters.to_members / clusters.to_normal
    assert looseness.argmin(axis=2).tolist() == [[0, 1], [0, 1]]
    assert looseness.min(axis=2).max() < 0.1
    assert len(np.unique(clusters.medoids.reshape(4, -1), axis=0)) == 4


def test_the_tuning_gradient_equals_finite_differences(two_ways):
    space, data, clusters = two_ways
    regression = ClusterRegression(clusters, space, data)
    random = np.random.default_rng(0)
    coefficients, direction = random.random((2, 2, 2, 5))

    def loss(step):
        costs, _ = regression.soft_costs(coefficients + step * direction)
        return data.shares @ regression.losses(3 - costs)

    costs, responsibilities = regression.soft_costs(coefficients)
    gradient = -regression.gradient(responsibilities, data.shares * regression.slopes(3 - costs))
    expected = (loss(1e-3) - loss(-1e-3)) / 2e-3
    assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-2)
