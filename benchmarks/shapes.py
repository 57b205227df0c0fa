"""Labelled states of other shapes than the paper's. All are simulated but scikit-learn's three."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import datasets

from benchmarks.rivals.states import NUMERIC, make_states
from benchmarks.spaces import SPACE
from gridjob import FeatureSpace

Shape = tuple[FeatureSpace, Any, np.ndarray]


def numbers_only(seed: int) -> Shape:
    X, y = make_states(seed=seed)
    return FeatureSpace(), X[NUMERIC].to_numpy(), y


def tilted_clusters(seed: int) -> Shape:
    """Correlated numbers, whose clusters do not lie along the axes."""
    X, y = datasets.make_classification(
        2651, 20, n_informative=6, n_clusters_per_class=3, random_state=seed
    )
    return FeatureSpace(), X, y


def mostly_categories(seed: int) -> Shape:
    """Sixteen categories and two numbers. Each of six ways of failing fixes three categories."""
    random = np.random.default_rng(seed)
    n_levels = random.integers(3, 13, 16)
    y = random.random(2651) < 0.44
    codes = random.integers(n_levels, size=(len(y), 16))
    ways = np.where(y ^ (random.random(len(y)) < 0.015), random.integers(6, size=len(y)), -1)
    for way in range(6):
        fixed = random.permutation(10)[:3]
        codes[np.ix_(ways == way, fixed)] = random.integers(n_levels[fixed])
    X = pd.DataFrame(codes.astype(str)).add_prefix("kind_")
    space = FeatureSpace(["load", "age"], list(X))
    return space, X.assign(load=random.normal(size=len(y)), age=random.normal(y)), y.astype(int)


def long_sequences(seed: int) -> Shape:
    """Hundreds of alarms a state. Before a fault, a fifth of them fall in one of two bursts."""
    random = np.random.default_rng(seed)
    y = (random.random(2651) < 0.44).astype(int)
    alarms = []
    for is_fault in y:
        ages = random.uniform(0, 90, random.integers(200, 1000))
        if is_fault:
            burst = len(ages) // 5
            ages[:burst] = np.abs(random.normal(random.choice([3, 30]), 2, burst))
        alarms.append(np.sort(ages))
    X = pd.DataFrame({"alarms": alarms, "load": random.normal(size=len(y))})
    return FeatureSpace(["load"], sequence=["alarms"]), X, y


def rare_faults(seed: int) -> Shape:
    return SPACE, *make_states(120, 11_880, seed)


def overlapping(seed: int) -> Shape:
    """As in a forecast: risk rises smoothly with a few numbers, and most of the outcome is luck."""
    random = np.random.default_rng(seed)
    numbers = 0.6 * random.normal(size=(5000, 1)) + 0.8 * random.normal(size=(5000, 7))
    X = pd.DataFrame(numbers).add_prefix("rate_")
    space = FeatureSpace(list(X), ["material"], {"day": 365})
    X["material"], X["day"] = random.integers(4, size=len(X)), random.uniform(0, 365, len(X))
    log_odds = numbers[:, :3] @ [0.6, 0.25, 0.15] + 0.4 * (X["material"] == 0) - 0.1
    log_odds += 0.2 * np.cos(X["day"] * 2 * np.pi / 365)
    return space, X, (random.random(len(X)) < expit(log_odds.to_numpy())).astype(int)


def _bundled(load: Callable[..., Any], faults: list[int]) -> Callable[[int], Shape]:
    X, labels = load(return_X_y=True)
    return lambda _seed: (FeatureSpace(), X, np.isin(labels, faults).astype(int))


SHAPES: dict[str, Callable[[int], Shape]] = {
    "numbers only": numbers_only,
    "tilted clusters": tilted_clusters,
    "mostly categories": mostly_categories,
    "long sequences": long_sequences,
    "1% faults": rare_faults,
    "overlapping classes": overlapping,
    "breast cancer (malignant)": _bundled(datasets.load_breast_cancer, [0]),
    "digits (odd)": _bundled(datasets.load_digits, [1, 3, 5, 7, 9]),
    "wine (second grower)": _bundled(datasets.load_wine, [1]),
}
