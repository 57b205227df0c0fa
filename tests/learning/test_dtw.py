import numpy as np
import polars as pl
import pytest
from dtaidistance import dtw
from hypothesis import given
from hypothesis import strategies as st

from gridjob import dtw_matrix
from gridjob.learning.columns import DataError
from gridjob.learning.dtw import LANES


def oracle(a, b):
    distances = [
        dtw.distance_fast(np.array(x, float), np.array(y, float), use_pruning=False)
        for x in a
        for y in b
    ]
    return np.reshape(distances, (len(a), len(b)))


def sequences(n, longest=12, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(0, 30, random.integers(1, longest + 1)) for _ in range(n)]


@pytest.mark.parametrize("n", [1, LANES - 1, LANES, LANES + 1, 3 * LANES + 5])
def test_a_square_matrix_equals_dtaidistance(n):
    a = sequences(n)
    found = dtw_matrix(a)
    np.testing.assert_allclose(found, oracle(a, a), rtol=1e-12)
    np.testing.assert_array_equal(found, found.T)


@pytest.mark.parametrize(("n_a", "n_b"), [(3, 40), (40, 3), (150, 140), (0, 4), (4, 0), (0, 0)])
def test_a_rectangular_matrix_equals_dtaidistance(n_a, n_b):
    a, b = sequences(n_a), sequences(n_b, seed=1)
    np.testing.assert_allclose(dtw_matrix(a, b), oracle(a, b), rtol=1e-12)


def test_long_sequences_are_cut_into_tasks_without_a_seam():
    a = sequences(40, longest=500)
    np.testing.assert_allclose(dtw_matrix(a), dtw.distance_matrix(a, use_c=True), rtol=1e-12)


@given(st.lists(st.lists(st.integers(-3, 3), max_size=4), max_size=20))
def test_repeated_and_empty_sequences(a):
    filled = [s or [2] for s in a]
    np.testing.assert_allclose(dtw_matrix(a, empty=2), oracle(filled, filled), rtol=1e-12)


def test_large_values_keep_their_small_differences():
    assert dtw_matrix([[1.7e9, 1.7e9 + 1]], [[1.7e9, 1.7e9 + 4]])[0, 0] == 3


@pytest.mark.parametrize("container", [list, np.array, pl.Series, iter])
def test_any_container_will_do(container):
    np.testing.assert_array_equal(dtw_matrix(container([[0, 1], [0, 4]])), [[0, 3], [3, 0]])


@pytest.mark.parametrize("bad", [[[1.0, np.nan]], [[np.inf]], [1.0, 2.0], [["a"]], [None], ["12"]])
def test_what_is_not_a_sequence_of_numbers_is_refused(bad):
    with pytest.raises(DataError, match="sequence"):
        dtw_matrix(bad)
