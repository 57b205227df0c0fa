import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from gridjob.evaluation import metrics, tally
from gridjob.evaluation.ranking import ScoreCounts

SCORED = st.tuples(st.floats(0, 1, width=32), st.booleans())


@given(st.lists(SCORED, max_size=30), st.lists(SCORED, max_size=30))
def test_score_counts_add_up_to_the_exact_auc(first, second):
    parts = [np.array([*first, (0.5, True)]), np.array([*second, (0.25, False)])]
    one, other = (ScoreCounts.of(part.T[:1], part[:, 1] > 0, exact=True) for part in parts)
    scores, faulted = np.concatenate(parts).T
    assert (one + other).auc(0) == pytest.approx(roc_auc_score(faulted, scores))


def test_the_table_of_students_t():
    blocks = np.arange(2, metrics.MOST_BLOCKS + 1)
    assert metrics._T_BY_BLOCKS[2:] == pytest.approx(stats.t.ppf(0.975, blocks - 1), abs=1e-3)


def test_tied_feeders_share_the_top_places():
    faulted = np.arange(100) < 10
    sums = tally._sums(np.full(100, 0.1), np.full(100, 0.1), faulted)
    assert sums[tally.CAPTURED] == pytest.approx(10 * tally.TOP_SHARES)


def test_intervals_cover_the_truth_when_feeders_share_their_weather():
    random = np.random.default_rng(0)
    p = random.lognormal(-3.3, 0.7, 400).clip(0, 0.5)
    blocks = np.zeros((300, metrics.MOST_BLOCKS, tally.WIDTH))
    for record in blocks:
        for block in record[:8]:
            block += tally._sums(p, p, random.random(len(p)) < p * random.uniform(0.2, 1.8))
    found = metrics.measure(blocks, np.full(len(blocks), np.nan))
    auc = roc_auc_score(np.repeat([1, 0], len(p)), np.tile(p, 2), sample_weight=np.r_[p, 1 - p])
    capture = np.sort(p)[-80:].sum() / p.sum()
    truths = {"observed_expected": 1, "calibration_slope": 1, "auc": auc, "capture_20": capture}
    for name, truth in truths.items():
        covered = (found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"])
        assert 0.91 <= covered.mean() <= 0.99, name
