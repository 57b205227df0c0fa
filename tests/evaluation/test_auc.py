import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gridjob.evaluation.auc import auc


def test_weighted_auc_with_ties_equals_scikit_learns():
    random = np.random.default_rng(0)
    scores, weight = random.normal(size=500).round(1), random.random(500)
    faulted = scores + random.normal(size=500) > 1
    expected = roc_auc_score(faulted, scores, sample_weight=weight)
    assert auc(scores, faulted, weight) == pytest.approx(expected)
