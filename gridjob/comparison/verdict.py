"""What a comparison shows, in words."""

import math
from typing import Any

import polars as pl

from gridjob.comparison.results import Comparison

_NEAR_CHANCE = 0.6  # an AUC


def verdict(comparison: Comparison) -> list[str]:
    """The conclusion, and then the sentences that it rests on."""
    table = comparison.section("table", calibration="none")
    ranked = table.filter(metric="auc").sort("mean", descending=True, maintain_order=True)
    leaders: dict[str, dict[str, Any]] = {}
    for row in ranked.to_dicts():
        leaders.setdefault(row["model"][:3].upper(), row)
    accuracy = dict(table.filter(metric="accuracy")["model", "mean"].rows())
    figures = [
        f"The best {family}, {row['model']}, ranks a fault state above a normal one "
        f"{row['mean']:.1%} of the time (AUC), and classifies {accuracy[row['model']]:.1%} of "
        "states correctly."
        for family, row in leaders.items()
    ]
    return [_conclusion(leaders), *figures, "Guessing gives an AUC of 50%.", *_twins(table)]


def _conclusion(leaders: dict[str, dict[str, Any]]) -> str:
    (family, best), *others = leaders.items()
    if best["mean"] < _NEAR_CHANCE:
        return "No model tells fault states from normal ones much better than guessing."
    if not others:
        return f"Only the {family} was run, so there is no other kind of model to compare it with."
    other, second = others[0]
    if best["deviation"] is None:
        return "One run cannot say whether the OCC or the GMM is better."
    # The runs share their states, so more of them do not narrow this as a standard error would.
    if best["mean"] - second["mean"] <= math.hypot(best["deviation"], second["deviation"]):
        return "Neither the OCC nor the GMM is clearly better: the gap is within the runs' spread."
    return f"The {family} tells fault states from normal ones better than the {other} does."


def _twins(table: pl.DataFrame) -> list[str]:
    components = table.filter(pl.col("metric").is_in(["k_fault", "k_normal"]))
    most = dict(components.group_by("model").agg(pl.max("highest")).rows())
    return [
        f"{model} and {twin} both chose one component a class, which leaves nothing to share."
        for model in sorted(most)
        if (twin := model.replace("shared", "separate")) != model
        and most[model] == most.get(twin) == 1
    ]
