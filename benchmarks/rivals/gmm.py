"""The paper's GMM search, from scikit-learn's mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from benchmarks.rivals.dissimilarity import SCALE, squared_gaps


def _posterior(mixtures: list[GaussianMixture], x: np.ndarray) -> np.ndarray:
    return softmax(np.column_stack([m.score_samples(x) for m in mixtures]), axis=1)


@dataclass
class GMM:
    train: pd.DataFrame
    w2: np.ndarray
    column_means: np.ndarray
    projection: np.ndarray
    mixtures: list[GaussianMixture]  # normal, fault

    def embed(self, states: pd.DataFrame) -> np.ndarray:
        d2 = np.tensordot(self.w2, squared_gaps(states, self.train), 1) - self.column_means
        return -0.5 * (d2 - d2.mean(1, keepdims=True)) @ self.projection

    def predict_proba(self, states: pd.DataFrame) -> np.ndarray:
        return _posterior(self.mixtures, self.embed(states))


def fit_gmm(
    train: pd.DataFrame,
    y_train: np.ndarray,
    val: pd.DataFrame,
    y_val: np.ndarray,
    k_embs: Sequence[int] = range(1, 51),
    ks: Sequence[int] = range(1, 21),
    covariance: str = "tied",
    weights: np.ndarray = SCALE,
    seed: int = 0,
) -> GMM:
    """One mixture per class on the pseudo-Euclidean embedding, chosen on validation."""
    w2 = (weights**2 / np.mean(weights**2)).astype(np.float32)
    d2 = np.tensordot(w2, squared_gaps(train, train), 1).astype(float)
    means = d2.mean(0)
    values, vectors = np.linalg.eigh(-0.5 * (d2 - means - means[:, None] + means.mean()))
    top = np.argsort(-np.abs(values))[: max(k_embs)]
    x = vectors[:, top] * np.sqrt(np.abs(values[top]))
    model = GMM(train, w2, means, x / values[top], [])
    x_val = model.embed(val)
    best, best_dim = -1.0, 0
    for dim, k in product(k_embs, ks):
        mixtures = [
            GaussianMixture(
                k,
                covariance_type=covariance,
                reg_covar=0.01 if covariance == "full" else 1e-6,
                n_init=10,
                random_state=seed,
            ).fit(x[y_train == label, :dim])
            for label in (0, 1)
        ]
        accuracy = np.mean(_posterior(mixtures, x_val[:, :dim]).argmax(1) == y_val)
        if accuracy > best:
            best, best_dim, model.mixtures = accuracy, dim, mixtures
    model.projection = model.projection[:, :best_dim]
    return model
