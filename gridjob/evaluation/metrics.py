"""Metrics from sums, with 95% intervals from leaving out one block of time after another.

Feeders share storms and neighbouring slots share faults, so only blocks of time are independent.
"""

import numpy as np
from scipy.special import stdtrit

from gridjob.arrays import Floats, Mask
from gridjob.evaluation import sums
from gridjob.evaluation.auc import auc_of_counts

MOST_BLOCKS = 16
_BIN_CELLS = sums.CELL_STARTS.searchsorted(sums.BIN_EDGES[:-1])
_NEWTON_STEPS = 50


def block_count(periods: int, horizons: float) -> int:
    """How many blocks to make of a record so many horizons long: each two long, if it can."""
    return max(1, min(MOST_BLOCKS, periods, max(int(horizons / 2), min(int(horizons), 4))))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def measure(blocks: Floats, exact_auc: Floats) -> dict[str, Floats]:
    """Columns of the report, from sums by row, block and place. NaN stands for undefined.

    Unused blocks are zero. `exact_auc`, where it is not NaN, replaces the AUC of the cells.
    """
    total = blocks.sum(axis=1, keepdims=True)
    # Along axis 1 from here on: the whole record, then the record without each block.
    totals = np.concatenate([total, total - blocks], axis=1)
    used = blocks[..., sums.FORECASTS].sum(axis=-1) > 0
    cells = totals[..., sums.FORECASTS], totals[..., sums.FAULTS], totals[..., sums.EXPECTED]
    n, faults, expected = (cell.sum(axis=-1) for cell in cells)
    base_loss = -faults * np.log(faults / n) - (n - faults) * np.log1p(-faults / n)
    intercept, slope = _calibration_line(*cells)
    captured = totals[..., sums.CAPTURED] / faults[..., None]
    top = dict(zip(sums.TOP_SHARES, np.moveaxis(captured, -1, 0), strict=True))
    ranking = auc_of_counts(*cells[:2])
    ranking += np.nan_to_num(exact_auc - ranking[:, 0])[:, None]

    columns = {"n_forecasts": n[:, 0], "n_faults": faults[:, 0], "n_blocks": used.sum(axis=1)}
    for name, values, least, most in (
        ("brier", totals[..., sums.SQUARED_ERROR] / n, 0, 1),
        ("log_loss", totals[..., sums.LOSS] / n, 0, None),
        ("skill", 1 - totals[..., sums.LOSS] / base_loss, None, 1),
        (
            "skill_vs_history",
            1 - totals[..., sums.PAIRED_LOSS] / totals[..., sums.HISTORY_LOSS],
            None,
            1,
        ),
        ("auc", ranking, 0, 1),
        ("observed_expected", faults / expected, 0, None),
        ("calibration_slope", slope, None, None),
        ("calibration_intercept", intercept, None, None),
        ("capture_10", top[0.1], 0, 1),
        ("capture_20", top[0.2], 0, 1),
    ):
        # With one outcome, blocks that all agree would claim a certainty that is not there.
        margin = np.where(np.isnan(base_loss[:, 0]), np.nan, _margin(values, used))
        columns[name] = values[:, 0]
        columns[f"{name}_low"] = np.clip(values[:, 0] - margin, least, most)
        columns[f"{name}_high"] = np.clip(values[:, 0] + margin, least, most)
    columns["capture_curve"] = captured[:, 0]
    columns |= _bins(used, *(np.add.reduceat(cell, _BIN_CELLS, axis=-1) for cell in cells))
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in columns.items()}


def _margin(values: Floats, used: Mask) -> Floats:
    """Half the width of the jackknife interval. NaN with one block, or if any is indispensable."""
    blocks = used.sum(axis=1)
    without = np.where(used, values[:, 1:], 0)
    mean = without.sum(axis=1) / blocks
    spread = np.where(used, np.square(without - mean[:, None]), 0).sum(axis=1)
    return stdtrit(blocks - 1, 0.975) * np.sqrt(spread * (blocks - 1) / blocks)


def _bins(used: Mask, n: Floats, faults: Floats, expected: Floats) -> dict[str, Floats]:
    """Reliability bins, with Wilson intervals widened to what the blocks' spread shows."""
    rates = faults / n
    margin = _margin(rates, used[..., None] & (n[:, 1:] < n[:, :1]))
    n, faults, expected, rate = n[:, 0], faults[:, 0], expected[:, 0], rates[:, 0]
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


def _calibration_line(n: Floats, faults: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Intercept and slope of the logistic regression of outcomes on the forecasts' log-odds."""
    mean = np.clip(np.nan_to_num(expected[:, :1] / n[:, :1], nan=0.5), sums.TINY, 1 - sums.TINY)
    x = np.log(mean / (1 - mean))

    def step(line: Floats, n: Floats, faults: Floats) -> Floats:
        p = 1 / (1 + np.exp(-line[0][..., None] - line[1][..., None] * x))
        residual, weight = faults - n * p, n * (p * (1 - p))
        g0, g1 = residual.sum(axis=-1), (residual * x).sum(axis=-1)
        h0, h1, h2 = ((weight * power).sum(axis=-1) for power in (1, x, x * x))
        return np.array([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]) / (h0 * h2 - h1 * h1)

    def reach(counts: Floats) -> tuple[Floats, Floats]:
        seen = counts[:, :1] > 0
        return np.where(seen, x, np.inf).min(axis=-1), np.where(seen, x, -np.inf).max(axis=-1)

    # The line exists only where forecasts with and without a fault overlap.
    (low, high), (quiet_low, quiet_high) = reach(faults), reach(n - faults)
    exists = (low < quiet_high) & (quiet_low < high)
    base = np.log(faults[:, :1].sum(axis=-1) / (n - faults)[:, :1].sum(axis=-1))
    line = np.where(exists, np.array([base, np.zeros_like(base)]), np.nan)
    for _ in range(_NEWTON_STEPS):
        change = step(line, n[:, :1], faults[:, :1])
        size = np.abs(change).max(axis=0)
        line += change / np.maximum(np.abs(change[1]), 1)  # a steep step can overshoot
        if not (size > 1e-9).any():
            break
    # One more step from there fits the record without a block closely enough.
    intercept, slope = np.where(size > 1e-6, np.nan, line + step(line, n, faults))
    return intercept, slope
