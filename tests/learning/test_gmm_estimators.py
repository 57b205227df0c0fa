"""The GMM, the embeddings and the calibrators as scikit-learn estimators."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gridjob import (
    BetaCalibrator,
    GMMClassifier,
    IsotonicCalibrator,
    PlattCalibrator,
    PrototypeEmbedding,
    PseudoEuclideanEmbedding,
)

SMALL = {"n_dimensions": 4, "n_components": (1, 2), "ridge": 0.01, "pooling": 0, "n_init": 1}


@parametrize_with_checks(
    [
        GMMClassifier(**SMALL, n_folds=2),
        PseudoEuclideanEmbedding(),
        PrototypeEmbedding(),
        PlattCalibrator(),
        BetaCalibrator(),
        IsotonicCalibrator(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_classifier_works_in_a_pipeline_and_a_grid_search():
    X, y = load_breast_cancer(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), GMMClassifier(**SMALL))
    search = GridSearchCV(pipeline, {"gmmclassifier__n_dimensions": [1, 12]}, cv=2).fit(X, y)
    assert search.best_params_ == {"gmmclassifier__n_dimensions": 12}
    assert search.best_score_ > 0.93


@pytest.mark.parametrize("embedding", [PseudoEuclideanEmbedding, PrototypeEmbedding])
def test_an_embedding_feeds_any_classifier(embedding):
    X, y = load_breast_cancer(return_X_y=True)
    X[::7, 3] = np.nan
    pipeline = make_pipeline(embedding(n_dimensions=20), LogisticRegression(max_iter=1000))
    assert cross_val_score(pipeline, X, y, cv=2).mean() > 0.94
