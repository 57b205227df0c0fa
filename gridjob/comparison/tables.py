"""A comparison as tables of text, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from gridjob.comparison.results import N_BINS, Comparison

CALIBRATION_NAMES = {"none": "Before", "platt": "Platt", "beta": "Beta", "isotonic": "Isotonic"}
_SIZES = {"k_fault": "k", "k_normal": "k normal", "k_emb": "k_emb"}
_DECISIONS = {
    "accuracy": "Accuracy",
    "tpr": "TPR",
    "fpr": "FPR",
    "specificity": "Specificity",
    "precision": "Precision",
    "f_score": "F-score",
    "auc": "AUC",
    "informedness": "Informedness",
}
_LOSSES = {"brier": "Brier", "log_loss": "Log-loss"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    n_labels: int  # the first columns, which say what a row is about


def description(comparison: Comparison) -> list[str]:
    sample = comparison.sample
    counts = f"The sample has {sample.n_faults:,} fault states and {sample.n_normal:,} normal ones."
    simulated = ["The data are simulated."] if sample.is_simulated else []
    return [*simulated, sample.source, counts, comparison.plan.method]


def table_1(comparison: Comparison) -> Table:
    title = "Table 1: test states, mean (standard deviation) over the runs"
    rows = comparison.section("table", calibration="none")
    return _spread(title, rows, {"model": "Model"}, "metric", _SIZES | _DECISIONS | _LOSSES)


def by_dimension(comparison: Comparison) -> Table:
    title = f"Accuracy against embedding dimension: {comparison.plan.curve_model}"
    columns = {name: _DECISIONS[name] for name in ("accuracy", "informedness")}
    rows = comparison.section("dimension")
    return _spread(title, rows, {"n_dimensions": "k_emb"}, "metric", columns)


def by_calibration(comparison: Comparison) -> Table:
    rows = comparison.section("table").filter(pl.col("metric").is_in(list(_LOSSES)))
    return _spread(
        "Before and after calibration (lower is better)",
        rows.with_columns(pl.col("metric").replace(_LOSSES)),
        {"model": "Model", "metric": "Score"},
        "calibration",
        CALIBRATION_NAMES,
    )


def reliability(comparison: Comparison) -> Table:
    figures = comparison.section("reliability").pivot(
        "metric", index=["model", "calibration", "bin"], values="mean"
    )
    rows = []
    for (model, calibration), bins in figures.group_by("model", "calibration", maintain_order=True):
        seen = {
            number: f"{rate:.0%} of {count:.0f}"
            for number, rate, count in bins["bin", "observed_rate", "n_states"].rows()
        }
        cells = [seen.get(number + 1, "") for number in range(N_BINS)]
        rows.append([model, CALIBRATION_NAMES[calibration], *cells])
    bands = (f"{100 * n // N_BINS}-{100 * (n + 1) // N_BINS}%" for n in range(N_BINS))
    title = "Reliability: the share of faults among the test states given each probability"
    return Table(title, ["Model", "Calibration", *bands], rows, 2)


def _spread(
    title: str, figures: pl.DataFrame, keys: Mapping[str, str], on: str, columns: Mapping[str, str]
) -> Table:
    """A row for each value of `keys`, and a column for each of `on`. Both map to headings."""
    rows = []
    for key, group in figures.group_by(*keys, maintain_order=True):
        cells = {
            name: _figure(mean, deviation, 1 if name in _SIZES else 3)
            for name, mean, deviation in group[on, "mean", "deviation"].rows()
        }
        rows.append([*map(str, key), *(cells.get(name, "") for name in columns)])
    return Table(title, [*keys.values(), *columns.values()], rows, len(keys))


def _figure(mean: float | None, deviation: float | None, digits: int) -> str:
    if mean is None:
        return ""
    return f"{mean:.{digits}f}" + ("" if deviation is None else f" ({deviation:.{digits}f})")
