"""Each model's scores and outcomes, kept for the AUC of the whole record.

Exact scores are by model and forecast: a probability's bits, which rise with its value, and then
a bit for its outcome. Those of a long record are only counted, by model, outcome and step.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from gridjob.arrays import Floats, Mask
from gridjob.evaluation.auc import auc_of_counts
from gridjob.learning.kernels import kernel

Scores = NDArray[np.uint32]

_STEPS, _REACH = 64, 16  # steps of 1/64 in log-odds, up to 16 from even
_ONE = int(np.float32(1).view(np.uint32))  # NaN's bits are higher


def empty(n_models: int, *, exact: bool) -> Scores:
    return np.zeros((n_models, 0) if exact else (n_models, 2, 2 * _REACH * _STEPS + 1), np.uint32)


def added(scores: Scores, probabilities: Floats, faulted: Mask) -> Scores:
    given = np.abs(probabilities).astype(np.float32)
    if scores.ndim == 2:
        return np.hstack([scores, given.view(np.uint32) << 1 | faulted])
    model, forecast = np.nonzero(~np.isnan(given))
    step = (logit(given[model, forecast]).clip(-_REACH, _REACH) + _REACH) * _STEPS
    place = np.ravel_multi_index((model, faulted[forecast], step.astype(int)), scores.shape)
    counts = np.bincount(place, minlength=scores.size)
    return scores + counts.reshape(scores.shape).astype(np.uint32)


def aucs(parts: Sequence[Scores]) -> list[float]:
    """By model, over all the parts."""
    if parts[0].ndim == 2:
        return [_auc_in_order(np.sort(np.concatenate(own))) for own in zip(*parts, strict=True)]
    quiet, faults = sum(parts[1:], parts[0]).astype(np.int64).swapaxes(0, 1)
    return list(auc_of_counts(quiet + faults, faults))


@kernel
def _auc_in_order(scores: Scores) -> float:
    quiet = lower = faults = doubled_wins = np.int64(0)
    previous = np.int64(-1)
    for bits in scores:
        score, faulted = np.int64(bits) >> 1, np.int64(bits) & 1
        if score > _ONE:
            break
        lower = quiet if score != previous else lower
        doubled_wins += faulted * (lower + quiet)  # ties with no fault come first, and count half
        quiet, faults, previous = quiet + 1 - faulted, faults + faulted, score
    return float(doubled_wins / (2.0 * faults * quiet))
