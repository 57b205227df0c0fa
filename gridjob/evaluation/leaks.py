"""When a column is too good to be true: in the inputs, in training, and in the track record."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.evaluation.auc import auc
from gridjob.evaluation.verdict import FEWEST_FAULT_DAYS, Row
from gridjob.states.features import Feature
from gridjob.states.fleet import Values


def gives_away(scores: pl.Series, faults: pl.Series, honest: pl.Series | None = None) -> bool:
    """Whether scores alone all but name the rows' faults, and far better than `honest` ones do."""
    limits = (_separation, priors.LEAK_AUC), (_correlation, priors.LEAK_CORRELATION)
    for measure, limit in limits:
        to_beat = 0 if honest is None else min(measure(honest, faults) + priors.LEAK_LEAD, 0.999)
        if measure(scores, faults) > max(limit, to_beat):
            return True
    return False


def _separation(scores: pl.Series, faults: pl.Series) -> float:
    """The AUC in whichever direction is better. 0.5 where either outcome is too rare to tell."""
    faulted = faults.to_numpy() > 0
    if min(faulted.sum(), (~faulted).sum()) < priors.FEWEST_FOR_LEAK:
        return 0.5
    area = auc(scores.cast(pl.Float64).to_numpy(), faulted)
    return max(area, 1 - area)


def _correlation(scores: pl.Series, faults: pl.Series) -> float:
    if min(int((faults > 0).sum()), len(faults) // 2) < priors.FEWEST_FOR_LEAK:
        return 0
    both = pl.DataFrame({"a": scores.rank(), "b": faults.rank()})
    return abs(both.select(pl.corr("a", "b").fill_nan(0)).item())


def suspected_leaks(
    sources: list[Feature], matrix: Values, faulted: Mask, weight: Floats, flat: Floats
) -> list[str]:
    """Users' columns that alone foretell faults far better than history, the matrix's last.

    `flat` is the share of rows that faulted at each row's time.
    """
    seen, expected = weight * faulted, weight * flat
    loss = 1 - seen[faulted] @ np.log(flat[faulted])

    def skill(column: Values) -> float:
        """1 for a column whose bands part the faulted rows from all others."""
        band = (2 * np.clip(column, -4, 4) + 8).astype(np.intp)
        observed, by_chance = np.bincount(band, seen), np.bincount(band, expected)
        gain = observed @ np.log(np.maximum(observed, 1e-12) / np.maximum(by_chance, 1e-12))
        return float((gain - np.count_nonzero(by_chance)) / loss)

    history = max(skill(2 * matrix[:, -1] - 2 * np.median(matrix[:, -1])), 0)
    suspects = set()
    for feature, column in zip(sources, matrix.T[:-1], strict=True):
        lead = priors.SUSPECT_LEAD_OF_ALARMS if feature.measure == "surge" else priors.SUSPECT_LEAD
        if feature.column and feature.measure != "peers" and skill(column) > history + lead:
            suspects.add(f"{feature.table}.{feature.column}")
    return sorted(suspects)


def leak_warning(row: Row, suspects: Sequence[str]) -> str | None:
    """`suspects` are the columns that, in training, alone foretold faults almost perfectly."""
    limit = priors.LEAK_SKILL_WITH_SUSPECT if suspects else priors.LEAK_SKILL
    too_good = row["skill"] > limit and row["skill_vs_history"] > limit
    if not too_good or row["n_faults"] < FEWEST_FAULT_DAYS / 5:
        return None
    advice = "Look for a column that is filled in or changed after a fault."
    if suspects:
        advice = f"Check {', '.join(suspects)}; to leave a column out, list it in features.ignore."
    return (
        f"Skill this high suggests that a column leaks the outcome. {advice} "
        "Forecasts that used it stay in the record until a backfill with --restate replaces them."
    )
