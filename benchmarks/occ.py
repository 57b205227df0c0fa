"""DTW and the OCC against their rivals, on simulated states of the paper's size.

    python -m benchmarks.occ [--full] [--shapes]

Both sides use every core. For one thread, set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks.rivals import dissimilarity
from benchmarks.rivals.occ import fit_occ
from benchmarks.rivals.states import SEQUENCE, make_states
from benchmarks.shapes import SHAPES
from benchmarks.spaces import SPACE
from benchmarks.timing import Timed, print_race, print_table, timed
from gridjob import OCCClassifier, dtw_matrix

N_SEEDS = 5
GENERATIONS = 250
RIVAL_GENERATIONS = 20
N_SCORED = 50_000
RIVAL_SCORED = 5_000

_FIRST_USE = """
import time
start = time.process_time()
from gridjob import OCCClassifier
imported = time.process_time()
import polars, gridjob
X = polars.DataFrame({"ages": [[1.0], [2.0, 3.0]] * 2})
OCCClassifier(gridjob.FeatureSpace(sequence=["ages"]), 1, 0).fit(X, [0, 1] * 2)
print(imported - start, time.process_time() - imported)
"""


class Trial:
    """One seed's states, split as the rival splits them."""

    def __init__(self, seed: int, scale: int = 1) -> None:
        self.seed = seed
        self.X, y = make_states(1162 * scale, 1489 * scale, seed)
        self.training, self.validation, self.test = (
            (self.X.iloc[rows], y[rows]) for rows in dissimilarity.split(y, seed)
        )

    def ours(self, **options: Any) -> OCCClassifier:
        model = OCCClassifier(SPACE, 30, GENERATIONS, random_state=self.seed)
        return model.set_params(**options).fit(*self.training, self.validation)

    def rival(self, generations: int) -> Any:
        return fit_occ(*self.training, *self.validation, generations, seed=self.seed)

    def accuracy(self, model: Any) -> float:
        X, y = self.test
        return float(np.mean((model.predict_proba(X)[:, 1] >= 0.5) == y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="run the rival in full on every seed")
    parser.add_argument("--shapes", action="store_true", help="try other shapes of data instead")
    options = parser.parse_args()
    trials = [Trial(seed) for seed in range(N_SEEDS)]
    trials[0].ours(max_generations=0)  # Compiles.
    if options.shapes:
        other_shapes()
        return
    race(trials, options.full)
    growth(trials[0])
    first_use()


def race(trials: list[Trial], full: bool) -> None:
    first = trials[0]
    # gridjob warps all empty sequences at once, which would flatter its DTW.
    sequences = [ages for ages in first.X[SEQUENCE] if len(ages)]
    warped = timed(lambda: dtw_matrix(sequences), 5)
    rival_warped = timed(lambda: dissimilarity.dtw_matrix(sequences), 2)

    fits = [timed(trial.ours) for trial in trials]
    if full:
        rivals = [timed(partial(trial.rival, GENERATIONS)) for trial in trials]
        rival_fit = _mean(rivals)
    else:
        start, part = (timed(partial(first.rival, n)) for n in (1, RIVAL_GENERATIONS))
        factor = (GENERATIONS - 1) / (RIVAL_GENERATIONS - 1)
        rivals = [part]
        rival_fit = Timed(*(a + (b - a) * factor for a, b in zip(start[:2], part[:2], strict=True)))
    unstalled = timed(lambda: first.ours(stall_generations=None))

    many = pd.concat([first.X] * (1 + N_SCORED // len(first.X)))[:N_SCORED]
    scored = timed(lambda: fits[0].result.predict_proba(many), 3)
    rival_scored = timed(lambda: rivals[0].result.predict_proba(many[:RIVAL_SCORED]))

    note = "" if full else " (rival extrapolated)"
    print_race(
        "Speed",
        [
            (f"DTW matrix, {len(sequences):,} non-empty sequences", warped, rival_warped),
            (f"fit, {GENERATIONS} generations each{note}", unstalled, rival_fit),
            (f"default fit, which stops early unlike the rival{note}", _mean(fits), rival_fit),
            (
                f"predict_proba, {N_SCORED:,} states (rival extrapolated)",
                scored,
                rival_scored.times(N_SCORED / RIVAL_SCORED),
            ),
        ],
    )
    print(f"Largest DTW difference: {np.abs(warped.result - rival_warped.result).max():.1g}")
    rival_name = "rival" if full else f"rival, cut short at {RIVAL_GENERATIONS} generations"
    rows = []
    for name, runs in {"gridjob": fits, rival_name: rivals}.items():
        scores = [trial.accuracy(run.result) for trial, run in zip(trials, runs, strict=False)]
        rows.append((name, np.mean(scores), " ".join(f"{score:.3f}" for score in scores)))
    print_table("Test accuracy", ["model", "mean", "by seed"], rows)


def growth(small: Trial) -> None:
    rows = []
    for trial in (small, Trial(small.seed, scale=10)):
        fit = timed(trial.ours)
        peaks = map(_peak_mb, (trial.ours, partial(fit.result.predict_proba, trial.X)))
        rows.append((f"{len(trial.X):,}", fit.seconds, fit.cpu, trial.accuracy(fit.result), *peaks))
    header = ["states", "fit (s)", "CPU (s)", "accuracy", "fit peak (MB)", "predict peak (MB)"]
    print_table("Growth", header, rows)


def first_use() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first after installing: compiles", "later"):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            output = subprocess.check_output([sys.executable, "-c", _FIRST_USE], env=environment)
            rows.append((name, *map(float, output.split())))
    print_table(
        "Starting, not counted above", ["process", "import (CPU s)", "tiny fit (CPU s)"], rows
    )


def other_shapes() -> None:
    """The rival OCC knows only its own columns, so a random forest stands in for it."""
    rows = []
    for name, make in SHAPES.items():
        runs = []
        for seed in range(3):
            space, X, y = make(seed)
            training, *others = dissimilarity.split(y, seed)
            test, by_row = np.concatenate(others), getattr(X, "iloc", X)
            forest = RandomForestClassifier(class_weight="balanced", random_state=seed)
            runs.append([])
            for model in (
                OCCClassifier(space, random_state=seed),
                make_pipeline(clone(space), forest),
            ):
                fit = timed(partial(model.fit, by_row[training], y[training]))
                scores = model.predict_proba(by_row[test])[:, 1]
                balanced = balanced_accuracy_score(y[test], scores > 0.5)
                runs[-1] += [balanced, roc_auc_score(y[test], scores), fit.cpu]
        rows.append((name, *np.mean(runs, axis=0)))
    measures = ("balanced accuracy", "AUC", "CPU (s)")
    header = [f"{model} {measure}" for model in ("OCC", "forest") for measure in measures]
    print_table("Other shapes, mean of three seeds", ["data", *header], rows)


def _mean(runs: list[Timed]) -> Timed:
    return Timed(*np.mean([run[:2] for run in runs], axis=0))


def _peak_mb(work: Callable[[], Any]) -> float:
    """What Python and NumPy hold at most, besides the input and the loaded libraries."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    main()
