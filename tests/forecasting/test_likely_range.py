import numpy as np
import pytest

from gridjob.forecasting.link import Link, likely_range


@pytest.mark.parametrize("expected", [0.05, 1.0, 3.0])
def test_the_range_holds_the_true_probability_nine_times_in_ten(expected):
    variance = 0.6
    rates = np.random.default_rng(0).gamma(1 / variance, expected * variance, 50_000)
    ends = likely_range(Link(1, variance), np.array([expected]), np.array([variance]), 0, 0)
    truth = -np.expm1(-rates)
    assert [np.mean(truth < end) for end in ends] == pytest.approx([0.05, 0.95], abs=0.015)
