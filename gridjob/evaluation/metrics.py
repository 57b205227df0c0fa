"""Metrics from sums, with 95% intervals from leaving out one block of time after another.

Feeders share storms and neighbouring slots share faults, so only blocks of time are independent.
"""

import numpy as np
from scipy.special import stdtrit

from gridjob.arrays import Floats, Ints, Mask
from gridjob.evaluation import sums
from gridjob.evaluation.jackknife import jackknife_spread, leave_out_blocks

MOST_BLOCKS = 16
_STUDENTS_T = stdtrit(np.arange(MOST_BLOCKS + 1) - 1, 0.975)  # by the number of blocks
_RANGES = {
    "brier": (0, 1),
    "log_loss": (0, np.inf),
    "skill": (-np.inf, 1),
    "skill_vs_history": (-np.inf, 1),
    "auc": (0, 1),
    "observed_expected": (0, np.inf),
    "calibration_slope": (-np.inf, np.inf),
    "calibration_intercept": (-np.inf, np.inf),
    "capture_10": (0, 1),
    "capture_20": (0, 1),
}


def block_counts(periods: Ints, horizons: Floats) -> Ints:
    """How many blocks to make of records so many horizons long: each two long, if they can."""
    whole = horizons.astype(np.int64)
    return np.minimum(periods, np.maximum(whole // 2, np.minimum(whole, 4))).clip(1, MOST_BLOCKS)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def measure(running: Floats, sources: Ints, edges: Ints, exact_auc: Floats) -> dict[str, Floats]:
    """Columns of the report, in which NaN stands for undefined.

    `running` holds the totals before each period. A row of the report draws on one of its rows,
    in blocks that lie between its `edges`. `exact_auc`, unless NaN, replaces the AUC of the cells.
    """
    # Along axis 1 from here on: the whole record, then the record without each block.
    kept = leave_out_blocks(running, sources, edges)
    totals, n, faults = kept.totals, kept.n, kept.faults
    used = n[:, 1:] < n[:, :1]
    base_loss = -faults * np.log(faults / n) - (n - faults) * np.log1p(-faults / n)
    captured = totals[..., sums.CAPTURED :] / faults[..., None]
    top = dict(zip(sums.TOP_SHARES, np.moveaxis(captured, -1, 0), strict=True))
    correction = exact_auc - kept.auc[:, 0]
    metrics = {
        "brier": totals[..., sums.SQUARED_ERROR] / n,
        "log_loss": totals[..., sums.LOSS] / n,
        "skill": 1 - totals[..., sums.LOSS] / base_loss,
        "skill_vs_history": 1 - totals[..., sums.PAIRED_LOSS] / totals[..., sums.HISTORY_LOSS],
        "auc": kept.auc + np.where(np.isnan(correction), 0, correction)[:, None],
        "observed_expected": faults / totals[..., sums.PROBABILITY],
        "calibration_slope": kept.slope,
        "calibration_intercept": kept.intercept,
        "capture_10": top[0.1],
        "capture_20": top[0.2],
    }
    values = np.stack(list(metrics.values()), axis=-1)
    # With one outcome, blocks that all agree would claim a certainty that is not there.
    margin = np.where(np.isnan(base_loss[:, :1]), np.nan, _margin(values, n[..., None]))
    least, most = np.array([_RANGES[name] for name in metrics]).T
    whole = values[:, 0]
    ends = {"": whole, "_low": (whole - margin).clip(least, most)}
    ends["_high"] = (whole + margin).clip(least, most)

    columns = {"n_forecasts": n[:, 0], "n_faults": faults[:, 0], "n_blocks": used.sum(axis=1)}
    for end, own in ends.items():
        columns |= {
            name + end: column for name, column in zip(metrics, _finite(own).T, strict=True)
        }
    lists = _bins(used, kept.bin_n, kept.bin_faults, kept.bin_expected)
    lists["capture_curve"] = captured[:, 0]
    return columns | {name: _finite(own) for name, own in lists.items()}


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _margin(values: Floats, n: Floats) -> Floats:
    """Half the width of the jackknife interval. NaN with one block, or if any is indispensable."""
    blocks, spread = jackknife_spread(values, n)
    return _STUDENTS_T[blocks] * np.sqrt(spread * (blocks - 1) / blocks)


def _bins(used: Mask, n: Floats, faults: Floats, expected: Floats) -> dict[str, Floats]:
    """Reliability bins, with Wilson intervals widened to what the blocks' spread shows."""
    rates = faults / n
    margin = _margin(rates, n)
    n, faults, rate = n[:, 0], faults[:, 0], rates[:, 0]
    width = np.fmax(1.96**2 / n, np.square(margin) / (rate * (1 - rate)))
    width = np.where((used.sum(axis=1) > 1)[:, None], width, np.nan)
    half = np.sqrt(width * rate * (1 - rate) + np.square(width) / 4)
    return {
        "bin_forecasts": n,
        "bin_faults": faults,
        "bin_probability": expected / n,
        "bin_rate_low": np.clip((rate + width / 2 - half) / (1 + width), 0, rate),
        "bin_rate_high": np.clip((rate + width / 2 + half) / (1 + width), rate, 1),
    }
