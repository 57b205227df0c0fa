"""The experiment's figures: Table 1, accuracy by dimension, and reliability."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import log_loss

from gridjob.arrays import Floats, Mask
from gridjob.comparison.experiment import CALIBRATORS, Tested
from gridjob.comparison.plan import Plan
from gridjob.comparison.sample import Sample
from gridjob.evaluation.auc import auc

CALIBRATIONS = ("none", *CALIBRATORS)
N_BINS = 10
_KEYS = {
    "section": pl.String,
    "model": pl.String,
    "calibration": pl.String,
    "n_dimensions": pl.Int32,
    "bin": pl.Int32,
    "metric": pl.String,
}


@dataclass(frozen=True)
class Comparison:
    sample: Sample
    plan: Plan
    # _KEYS, then each figure's mean, deviation, lowest and highest over its n_runs runs.
    rows: pl.DataFrame

    def section(self, name: str, **keys: Any) -> pl.DataFrame:
        return self.rows.filter(section=name, **keys)


def summarise(sample: Sample, plan: Plan, results: Iterable[Tested]) -> Comparison:
    """The same rows, in whatever order the results came."""
    ordered = sorted(results, key=lambda t: (plan.models.index(t.model), t.run))
    figures = [
        *(figure for tested in ordered for figure in _of_run(tested)),
        *(figure for model in plan.models for figure in _reliability(model, ordered)),
    ]
    value = pl.col("value")
    rows = (
        pl.DataFrame(figures, {**_KEYS, "value": pl.Float64}, orient="row")
        .group_by(*_KEYS, maintain_order=True)
        .agg(
            mean=value.mean(),
            deviation=value.std(),
            lowest=value.min(),
            highest=value.max(),
            n_runs=value.count(),
        )
        # Pooled figures are one value each, drawn from all runs.
        .with_columns(
            n_runs=pl.when(section="reliability")
            .then(plan.n_runs)
            .otherwise("n_runs")
            .cast(pl.Int32)
        )
        .sort(pl.col("section") != "table", "section", "n_dimensions", maintain_order=True)
    )
    return Comparison(sample, plan, rows)


def metrics(faulted: Mask, probabilities: Floats, scores: Floats) -> dict[str, float | None]:
    """The paper's ten. Precision is undefined for a model that calls nothing a fault."""
    called = probabilities > 0.5
    tpr, fpr, hits = called[faulted].mean(), called[~faulted].mean(), (called & faulted).sum()
    return {
        "accuracy": (called == faulted).mean(),
        "tpr": tpr,
        "fpr": fpr,
        "specificity": 1 - fpr,
        "precision": hits / called.sum() if called.any() else None,
        "f_score": 2 * hits / (called.sum() + faulted.sum()),
        "auc": auc(scores, faulted),
        "informedness": tpr - fpr,
        "brier": ((probabilities - faulted) ** 2).mean(),
        "log_loss": log_loss(faulted, probabilities),
    }


def _of_run(tested: Tested) -> Iterator[tuple[Any, ...]]:
    section = "table" if tested.fixed_dimension is None else "dimension"
    for calibration, probabilities in tested.probabilities.items():
        is_raw = calibration == "none"
        figures = metrics(tested.faulted, probabilities, tested.scores if is_raw else probabilities)
        for metric, value in {**(tested.sizes if is_raw else {}), **figures}.items():
            yield section, tested.model, calibration, tested.fixed_dimension, None, metric, value


def _reliability(model: str, results: list[Tested]) -> Iterator[tuple[Any, ...]]:
    """The runs are pooled, as one run leaves most bins almost empty."""
    runs = [t for t in results if t.model == model and t.fixed_dimension is None]
    faulted = np.concatenate([run.faulted for run in runs])
    for calibration in CALIBRATIONS:
        probabilities = np.concatenate([run.probabilities[calibration] for run in runs])
        bins = np.minimum(probabilities * N_BINS, N_BINS - 1).astype(int) + 1
        for number in np.unique(bins).tolist():
            inside = bins == number
            figures = {
                "mean_probability": probabilities[inside].mean(),
                "observed_rate": faulted[inside].mean(),
                "n_states": inside.sum(),
            }
            for metric, value in figures.items():
                yield "reliability", model, calibration, None, number, metric, float(value)
