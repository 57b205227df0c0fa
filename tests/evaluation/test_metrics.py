import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from gridjob.evaluation import metrics, sums
from gridjob.evaluation.auc import auc

SCORED = st.tuples(st.floats(0, 1, width=32), st.booleans())


@given(st.lists(SCORED, max_size=60))
def test_the_auc_is_exact(scored):
    scores, faulted = np.array([*scored, (0.5, True), (0.25, False), (np.nan, True)]).T
    assert auc(scores, faulted > 0) == pytest.approx(roc_auc_score(faulted[:-1], scores[:-1]))


def summed(p, faulted):
    totals = np.zeros((1, sums.WIDTH))
    sums.add_forecasts(totals, p, p, faulted, np.zeros((len(p), 1), dtype=np.int64))
    return totals[0]


def test_tied_feeders_share_the_top_places():
    totals = summed(np.full(100, 0.1), np.arange(100) < 10)
    assert totals[sums.CAPTURED : sums.FORECASTS] == pytest.approx(10 * sums.TOP_SHARES)


def test_intervals_cover_the_truth_when_feeders_share_their_weather():
    random = np.random.default_rng(0)
    p = random.lognormal(-3.3, 0.7, 400).clip(0, 0.5)
    blocks = np.zeros((300, metrics.MOST_BLOCKS, sums.WIDTH))
    for record in blocks:
        for block in record[:8]:
            block += summed(p, random.random(len(p)) < p * random.uniform(0.2, 1.8))
    running = np.pad(blocks.swapaxes(0, 1).cumsum(axis=0), [(1, 0), (0, 0), (0, 0)]).copy()
    rows, edges = np.arange(len(blocks)), np.tile(np.arange(len(running)), (len(blocks), 1))
    found = metrics.measure(running, rows, edges, np.full(len(blocks), np.nan))
    area = roc_auc_score(np.repeat([1, 0], len(p)), np.tile(p, 2), sample_weight=np.r_[p, 1 - p])
    capture = np.sort(p)[-80:].sum() / p.sum()
    truths = {"observed_expected": 1, "calibration_slope": 1, "auc": area, "capture_20": capture}
    for name, truth in truths.items():
        covered = (found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"])
        assert 0.91 <= covered.mean() <= 0.99, name
