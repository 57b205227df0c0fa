"""The paper's dissimilarity in NumPy and dtaidistance's C code, and its split of the states."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from dtaidistance import dtw
from sklearn.model_selection import train_test_split

from benchmarks.rivals.states import CIRCULAR, LOCATION, NOMINAL, NUMERIC, SEQUENCE, WINDOW_DAYS

FEATURES = [*NUMERIC, *NOMINAL, *CIRCULAR, "location", SEQUENCE]
# Evens out the spreads: unscaled, one nominal mismatch outweighs every numeric column.
_SCALE = {**dict.fromkeys(NOMINAL, 0.25), **dict.fromkeys(CIRCULAR, 0.4), SEQUENCE: 0.5}
SCALE = np.array([_SCALE.get(name, 1.0) for name in FEATURES])
Seqs = Sequence[Sequence[float]]


def split(y: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stratified 70/15/15 row positions: training, validation, test."""
    rows = np.arange(len(y))
    train, rest = train_test_split(rows, test_size=0.3, stratify=y, random_state=seed)
    val, test = train_test_split(rest, test_size=0.5, stratify=y[rest], random_state=seed)
    return train, val, test


def dtw_matrix(seqs: Seqs, others: Seqs | None = None) -> np.ndarray:
    """DTW (root of summed squares); an empty list is one event at the window's edge."""
    both = [*seqs] if others is None else [*seqs, *others]
    series = [np.array(s if len(s) else [WINDOW_DAYS], dtype=float) for s in both]
    options = {"use_c": True, "parallel": True}  # On OMP_NUM_THREADS threads.
    if others is None:
        return dtw.distance_matrix(series, **options)
    n = len(seqs)
    block = ((0, n), (n, len(series)))
    flat = dtw.distance_matrix(series, block=block, compact=True, **options)
    return np.asarray(flat).reshape(n, -1)


def squared_gaps(a: pd.DataFrame, b: pd.DataFrame) -> np.ndarray:
    """Squared dissimilarities, (feature, row of a, row of b); b sets the scales."""

    def gap(name: str) -> np.ndarray:
        return np.abs(a[name].to_numpy(float)[:, None] - b[name].to_numpy(float))

    out = np.empty((len(FEATURES), len(a), len(b)), dtype=np.float32)
    for i, name in enumerate(FEATURES):
        if name in NUMERIC:
            out[i] = (gap(name) / np.ptp(b[name].to_numpy())) ** 2
        elif name in NOMINAL:
            codes = pd.factorize(pd.concat([a[name], b[name]]))[0]
            out[i] = codes[: len(a), None] != codes[len(a) :]
        elif name in CIRCULAR:
            turn = gap(name) / CIRCULAR[name]
            out[i] = (2 * np.minimum(turn, 1 - turn)) ** 2
        elif name == SEQUENCE:
            warped = dtw_matrix(list(a[name]), None if a is b else list(b[name]))
            out[i] = np.minimum(warped / WINDOW_DAYS, 1) ** 2
        else:
            span = sum(np.ptp(b[c].to_numpy()) ** 2 for c in LOCATION)
            out[i] = sum(gap(c) ** 2 for c in LOCATION) / span
    return out
