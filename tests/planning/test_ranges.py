import numpy as np
import pytest
from scipy.stats import nbinom, poisson

from gridjob.planning.ranges import AreaRanges, clumping, fault_range
from tests.planning.grid import NOW, fault, known


def test_the_spread_is_the_one_that_gives_the_published_probability():
    mean, ratio = np.meshgrid([0.001, 0.1, 1, 5], [1.01, 1.5, 4])
    probability = nbinom.sf(0, mean / (ratio - 1), 1 / ratio)
    np.testing.assert_allclose(clumping(mean, probability), ratio, rtol=0.01)


def test_ranges_are_the_fifth_and_ninety_fifth_percentiles():
    means = np.array([0, 1e-9, 0.04, 0.06, 2, 40, 3000])
    low, high = fault_range(means, means)
    np.testing.assert_array_equal([low, high], poisson.ppf([[0.05], [0.95]], means))
    random = np.random.default_rng(0)
    counts = random.poisson(random.gamma(10, 4, 200_000))
    (low,), (high,) = fault_range(np.array([40.0]), np.array([200.0]))
    assert [low, high] == np.quantile(counts, [0.05, 0.95], method="inverted_cdf").tolist()


@pytest.mark.parametrize("shared", [0.0, 0.5])
def test_a_districts_variance_includes_how_its_feeders_fail_together(shared):
    random, rate = np.random.default_rng(1), 0.2
    luck = random.gamma(1 / shared, shared, (NOW // 7, 6)) if shared else np.ones((NOW // 7, 6))
    counts = random.poisson(rate * luck.repeat(25, axis=1))
    faults = [
        fault(f"{feeder:03}", NOW - 7 * week - 0.5 * n - 0.1)
        for (week, feeder), count in np.ndenumerate(counts)
        for n in range(count)
    ]
    feeders = [{"feeder_id": f"{n:03}", "district": str(n // 25)} for n in range(150)]
    ranges = AreaRanges(known(feeders, faults)[2], np.ones((150, 1)))
    own = np.full(150, 1 + shared * rate)
    mean, variance = ranges.moments("district", 7, np.full(150, rate), own, 0.0)
    np.testing.assert_allclose(mean[:, 0], 5)
    np.testing.assert_allclose(variance[:, 0], 5 + shared * 25, rtol=0.2)


def test_ranges_match_the_negative_binomials_quantiles_at_any_size():
    random = np.random.default_rng(0)
    mean, ratio = 10 ** random.uniform(-3, 5, 500), 1 + 10 ** random.uniform(-4, 3, 500)
    expected = nbinom.ppf([[0.05], [0.95]], mean / (ratio - 1), 1 / ratio)
    np.testing.assert_array_equal(fault_range(mean, mean * ratio), expected)
