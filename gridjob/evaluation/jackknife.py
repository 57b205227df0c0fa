"""What the cells of a record come to: for all of it, and without each block of time in turn."""

from typing import NamedTuple

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.evaluation.sums import BIN_EDGES, CELL_STARTS, EXPECTED, FAULTS, FORECASTS, TINY
from gridjob.learning.kernels import kernel

_BINS = BIN_EDGES[:-1].searchsorted(CELL_STARTS, "right") - 1  # of each cell
_NEWTON_STEPS = 50


class Samples(NamedTuple):
    """By row, and then for the whole record and for the record without each block."""

    totals: Floats  # the sums that have no cells
    n: Floats
    faults: Floats
    auc: Floats
    intercept: Floats  # of the logistic regression of outcomes on the forecasts' log-odds
    slope: Floats
    bin_n: Floats
    bin_faults: Floats
    bin_expected: Floats  # for the whole record only


def leave_out_blocks(running: Floats, sources: Ints, edges: Ints) -> Samples:
    """A row's blocks are the differences of `running[:, source]` between its edges."""
    n_bins, n_cells = len(BIN_EDGES) - 1, len(CELL_STARTS)
    n, faults, auc, intercept, slope = np.zeros((5, *edges.shape))
    bin_n, bin_faults = np.zeros((2, *edges.shape, n_bins))
    totals, bin_expected = np.zeros((*edges.shape, FORECASTS)), np.zeros((len(edges), n_bins))
    samples = Samples(totals, n, faults, auc, intercept, slope, bin_n, bin_faults, bin_expected)
    _fill(running, sources, edges, np.zeros(n_cells, np.int64), np.zeros((4, n_cells)), *samples)
    return samples


def jackknife_spread(values: Floats, n: Floats) -> tuple[Ints, Floats]:
    """How many blocks held forecasts, and the squared deviations of the values without each.

    Both arrays are by row, sample and quantity. All quantities may share one `n`.
    """
    blocks, spread = np.zeros(values[:, 0].shape, np.int64), np.zeros(values[:, 0].shape)
    _add_deviations(values, n, blocks, spread)
    return blocks, spread


@kernel
def _add_deviations(values: Floats, n: Floats, blocks: Ints, spread: Floats) -> None:
    for row in range(len(values)):
        for i in range(values.shape[2]):
            own, total = min(i, n.shape[2] - 1), 0.0
            if not n[row, 0, own]:
                continue
            for block in range(1, values.shape[1]):
                if n[row, block, own] < n[row, 0, own]:
                    blocks[row, i] += 1
                    total += values[row, block, i]
            mean = total / blocks[row, i]
            for block in range(1, values.shape[1]):
                if n[row, block, own] < n[row, 0, own]:
                    spread[row, i] += (values[row, block, i] - mean) ** 2


@kernel
def _fill(
    running: Floats,
    sources: Ints,
    edges: Ints,
    cells: Ints,
    scratch: Floats,
    totals: Floats,
    all_n: Floats,
    all_faults: Floats,
    auc: Floats,
    intercept: Floats,
    slope: Floats,
    bin_n: Floats,
    bin_faults: Floats,
    bin_expected: Floats,
) -> None:
    for row in range(len(sources)):
        first, last = running[edges[row, 0], sources[row]], running[edges[row, -1], sources[row]]
        size = 0
        for cell in range(len(cells)):  # most are empty
            count = last[FORECASTS + cell] - first[FORECASTS + cell]
            if count:
                expected = last[EXPECTED + cell] - first[EXPECTED + cell]
                bin_expected[row, _BINS[cell]] += expected
                mean = min(max(expected / count, TINY), 1 - TINY)
                cells[size], scratch[0, size] = cell, np.log(mean / (1 - mean))
                size += 1
        x, p, n, faults = scratch[0, :size], scratch[1, :size], scratch[2, :size], scratch[3, :size]
        a = b = np.nan
        for block in range(edges.shape[1]):
            start = running[edges[row, max(block - 1, 0)], sources[row]]
            end = running[edges[row, block], sources[row]]
            for i in range(FORECASTS):
                totals[row, block, i] = (last[i] - first[i]) - (end[i] - start[i])
            quiet = faulted = wins = 0.0
            for k in range(size):
                i, j = FORECASTS + cells[k], FAULTS + cells[k]
                n[k] = (last[i] - first[i]) - (end[i] - start[i])
                faults[k] = (last[j] - first[j]) - (end[j] - start[j])
                wins += faults[k] * (quiet + (n[k] - faults[k]) / 2)
                quiet, faulted = quiet + (n[k] - faults[k]), faulted + faults[k]
                bin_n[row, block, _BINS[cells[k]]] += n[k]
                bin_faults[row, block, _BINS[cells[k]]] += faults[k]
            all_n[row, block], all_faults[row, block] = quiet + faulted, faulted
            auc[row, block] = wins / (faulted * quiet)
            if not block:
                a, b = _fit_line(x, p, n, faults, np.log(faulted / quiet))
            # One step from the whole record's line fits the record without a block closely enough.
            step_a, step_b = _newton_step(x, p, n, faults)
            intercept[row, block], slope[row, block] = a + step_a, b + step_b


@kernel
def _fit_line(x: Floats, p: Floats, n: Floats, faults: Floats, base: float) -> tuple[float, float]:
    """Intercept and slope, or NaN. It leaves the line's probabilities in `p`."""
    # The line exists only where forecasts with and without a fault overlap.
    has_fault = has_quiet = quiet_above = fault_above = False
    for k in range(len(x)):
        quiet_above |= has_fault and n[k] > faults[k]
        fault_above |= has_quiet and faults[k] > 0
        has_fault, has_quiet = has_fault or faults[k] > 0, has_quiet or n[k] > faults[k]
    if not (quiet_above and fault_above):
        return np.nan, np.nan
    a, b, change = base, 0.0, np.inf
    for _ in range(_NEWTON_STEPS):
        for k in range(len(x)):
            p[k] = 1 / (1 + np.exp(-a - b * x[k]))
        step_a, step_b = _newton_step(x, p, n, faults)
        change = abs(step_a) + abs(step_b)
        if not change > 1e-9:
            return a, b
        damping = max(abs(step_b), 1.0)  # a steep step can overshoot
        a, b = a + step_a / damping, b + step_b / damping
    return (a, b) if change < 1e-6 else (np.nan, np.nan)


@kernel
def _newton_step(x: Floats, p: Floats, n: Floats, faults: Floats) -> tuple[float, float]:
    g0 = g1 = h0 = h1 = h2 = 0.0
    for k in range(len(x)):
        residual, weight = faults[k] - n[k] * p[k], n[k] * (p[k] * (1 - p[k]))
        g0, g1 = g0 + residual, g1 + residual * x[k]
        h0, h1, h2 = h0 + weight, h1 + weight * x[k], h2 + weight * (x[k] * x[k])
    determinant = h0 * h2 - h1 * h1
    return (h2 * g0 - h1 * g1) / determinant, (h0 * g1 - h1 * g0) / determinant
