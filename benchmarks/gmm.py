"""The GMM against scikit-learn's mixtures on simulated states: `python -m benchmarks.gmm [PART]`.

The rival's whole search takes over ten minutes a seed. Its time is extrapolated from cells spread
evenly over the grid, and its accuracy is that of a search over the cells where it does best.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks.rivals.dissimilarity import split
from benchmarks.rivals.gmm import fit_gmm
from benchmarks.rivals.states import make_states
from benchmarks.shapes import SHAPES
from benchmarks.spaces import SPACE
from benchmarks.timing import Timed, print_race, print_table, timed
from gridjob import GMMClassifier

COVARIANCES = {"shared": "tied", "separate": "full"}
SPREAD_CELLS = ((9, 25, 42), (4, 10, 17))
BEST_CELLS = {"shared": ((30, 35), (9, 14)), "separate": ((35, 50), (9, 14))}
FIRST_FIT = """
from benchmarks.gmm import *
X, y = make_states(50, 50)
fit = partial(GMMClassifier(SPACE, 2, 1).fit, X, y)
print(timed(fit).cpu - timed(fit).cpu)
"""


def _parts(seed: int, scale: int = 1) -> list[tuple[pd.DataFrame, np.ndarray]]:
    """Training, validation and test states."""
    X, y = make_states(1162 * scale, 1489 * scale, seed)
    return [(X.iloc[rows], y[rows]) for rows in split(y, seed)]


def _ours(covariance: str, seed: int, parts: list) -> GMMClassifier:
    return GMMClassifier(SPACE, covariance=covariance, random_state=seed).fit(*parts[0], parts[1])


def _rival(covariance: str, seed: int, parts: list, cells: tuple):
    return fit_gmm(*parts[0], *parts[1], *cells, COVARIANCES[covariance], seed=seed)


def _peak_megabytes(work) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def speed() -> None:
    parts, tenfold = _parts(0), _parts(0, 10)
    many = pd.concat([X for X, _ in tenfold] * 2)[:50_000]
    races, growth = [], []
    for covariance in COVARIANCES:
        ours = timed(partial(_ours, covariance, 0, parts), repeats=2)
        embedding = timed(partial(_rival, covariance, 0, parts, ((50,), ())))
        rival = timed(partial(_rival, covariance, 0, parts, SPREAD_CELLS))
        whole = Timed(*(e + (r - e) * 1000 / 9 for e, r in zip(embedding[:2], rival, strict=False)))
        races.append((f"fit, {covariance} (rival from 9 of 1,000 cells)", ours, whole))
        races.append(
            (
                f"predict 50,000, {covariance} (rival from 2,000)",
                timed(partial(ours.result.predict_proba, many)),
                timed(partial(rival.result.predict_proba, many[:2000])).times(25),
            )
        )
        large = partial(_ours, covariance, 0, tenfold)
        growth.append(
            (
                covariance,
                timed(large).cpu / ours.cpu,
                _peak_megabytes(large),
                _peak_megabytes(partial(ours.result.predict_proba, many)),
            )
        )
    print_race("GMM speed, with the rival extrapolated", races)
    header = ["covariance", "CPU time of fit, times", "fit (MB)", "predict 50,000 (MB)"]
    print_table("Ten times the states, and peak allocations", header, growth)
    with tempfile.TemporaryDirectory() as cache:
        cold = os.environ | {"NUMBA_CACHE_DIR": cache}
        seconds = float(subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=cold))
    print(f"Compiling, once for each install: {seconds:.1f} s")


def accuracy() -> None:
    fresh = make_states(seed=99)
    seeds = [_parts(seed) for seed in range(5)]
    rows = []
    for covariance in COVARIANCES:
        rival = partial(_rival, cells=BEST_CELLS[covariance])
        for name, fit in {"gridjob": _ours, "rival (4 cells)": rival}.items():
            scores = []
            for seed, parts in enumerate(seeds):
                model = fit(covariance, seed, parts)
                scores.append(
                    [np.mean(model.predict_proba(X).argmax(1) == y) for X, y in (parts[2], fresh)]
                )
            rows.append((covariance, name, *(f"{mean:.4f}" for mean in np.mean(scores, axis=0))))
    header = ["covariance", "model", "398 test states", "2,651 fresh states"]
    print_table("GMM accuracy, mean of five seeds", header, rows)


def shapes() -> None:
    rows = []
    for name, shape in SHAPES.items():
        space, X, y = shape(0)
        train, *rest = split(y)
        test = np.concatenate(rest)
        known, unseen = (X.iloc[r] if isinstance(X, pd.DataFrame) else X[r] for r in (train, test))
        models = [GMMClassifier(space, covariance=covariance) for covariance in COVARIANCES]
        models.append(make_pipeline(space, RandomForestClassifier(random_state=0)))
        row = [name]
        for model in models:
            seconds = timed(partial(model.fit, known, y[train])).cpu
            p = model.predict_proba(unseen)[:, 1]
            hits, auc = np.mean((p > 0.5) == y[test]), roc_auc_score(y[test], p)
            row.append(f"{hits:.3f}, {auc:.3f}, {seconds:.1f} s")
        rows.append(row)
    header = ["states", *COVARIANCES, "random forest"]
    print_table("Other shapes: accuracy, AUC and CPU time of fit, one seed", header, rows)


def main(parts: list[str] | None = None) -> None:
    GMMClassifier(SPACE, 2, 1).fit(*make_states(50, 50))  # Compiles, or loads the kernels.
    for part in (speed, accuracy, shapes):
        if part.__name__ in (parts or ("speed", "accuracy")):
            part()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="speed|accuracy|shapes")
    main(parser.parse_args().parts)
