"""The range in which a number of faults will fall at least nine times in ten.

Counts are negative binomial. A feeder's spread is the one that its published probability implies.
Feeders also fail together, so an area adds what the record shows of that, and the uncertainty of
the whole fleet's level.
"""

import numpy as np
from scipy.stats import nbinom

from gridjob.arrays import Floats, Ints
from gridjob.learning.kernels import kernel
from gridjob.planning.past import Areas, FaultRecord
from gridjob.priors import PRIOR_PAIRS

_TAIL = 0.05
_LONGEST_WINDOW = 28  # days; longer spells are part of the fleet's level
_RECORD_DAYS = 3 * 365
_RATIOS = 1 + np.geomspace(50, 1e-4, 400)  # of variance to mean


def clumping(expected: Floats, probability: Floats) -> Floats:
    """Variance over mean, of the count that has this mean and this chance of not being 0."""
    # The probability stops just short of 1, which says nothing about the spread of a large count.
    evenness = np.where(probability < 0.9999, -np.log1p(-probability) / expected, np.nan)
    implied = np.interp(evenness, np.log(_RATIOS) / (_RATIOS - 1), _RATIOS)
    return np.where(np.isnan(implied), 1 + 0.15 * expected, implied)


def fault_range(mean: Floats, variance: Floats) -> tuple[Ints, Ints]:
    """The 5th and 95th percentiles."""
    size, chance = _negative_binomial(mean, variance)
    ends = np.zeros((2, size.size), np.int64)
    _fill_ends(ends, size.ravel(), chance.ravel())
    return ends[0].reshape(size.shape), ends[1].reshape(size.shape)


@kernel
def _fill_ends(ends: Ints, sizes: Floats, chances: Floats) -> None:
    """Adds up the chances of 0, 1, 2 and so on. For small counts that is quicker than a search."""
    for row in range(len(sizes)):
        size, chance = sizes[row], chances[row]
        # The sums are in units of exp(log_unit), since the chance of 0 may be too small to hold.
        log_unit, count, term, total = size * np.log(chance), 0, 1.0, 1.0
        unit = np.exp(log_unit)
        for end, share in enumerate((_TAIL, 1 - _TAIL)):
            while total * unit < share:
                term *= (size + count) * (1 - chance) / (count + 1)
                count, total = count + 1, total + term
                if total > 1e100:
                    log_unit, term, total = log_unit + np.log(total), term / total, 1.0
                    unit = np.exp(log_unit)
            ends[end, row] = count


def range_chance(mean: Floats, variance: Floats, low: Ints, high: Ints) -> Floats:
    """The chance of a count from `low` to `high`."""
    size, chance = _negative_binomial(mean.clip(1e-12), variance)
    below, up_to = nbinom.cdf([low - 1, high], size, chance)
    return up_to - below


def _negative_binomial(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    chance = np.minimum(mean / np.maximum(variance, 1e-300), 1 - 1e-6).clip(1e-6)
    return mean * chance / (1 - chance), chance


class AreaRanges:
    def __init__(self, past: FaultRecord, shares: Floats) -> None:
        """`shares` has a row for each feeder, and a column for each cause group that is wanted."""
        self._past = past
        self._shares = np.column_stack([np.ones(len(shares)), shares]).T
        self._together: dict[int, dict[str, Floats]] = {}

    def moments(
        self, kind: str, days: int, expected: Floats, clumping: Floats, level_variance: float
    ) -> tuple[Floats, Floats]:
        """Mean and variance. A row for each area; columns for all faults, then each cause group."""
        areas, shares = self._past.areas[kind], self._shares
        shared = self._shared_variance(kind, days, level_variance)[:, None]
        mean, variance = _summed(areas, expected * shares, 1 + shares * (clumping - 1), shared)
        # A cause's share is itself an estimate.
        seen = self._past.counts_by_cause.sum(axis=0)[: len(shares) - 1, None] * mean[1:]
        seen /= np.maximum(mean[1:].sum(axis=1, keepdims=True), 1e-300)
        variance[1:] += mean[1:] ** 2 / (seen + PRIOR_PAIRS)
        return mean.T, variance.T

    def by_day(
        self, kind: str, expected: Floats, clumping: Floats, level_variances: Floats
    ) -> tuple[Floats, Floats]:
        """Of all faults, by area and day. The arguments have a row for each day."""
        shared = self._shared_variance(kind, 1, level_variances[:, None])[:, :1]
        mean, variance = _summed(self._past.areas[kind], expected, clumping, shared)
        return mean.T, variance.T

    def _shared_variance(self, kind: str, days: int, of_level: Floats | float) -> Floats:
        window = min(days, _LONGEST_WINDOW)
        if window not in self._together:
            self._together[window] = _together(self._past, len(self._shares), window)
        own, grid = (self._together[window][name] * window / days for name in (kind, "grid"))
        # The level's variance and the grid's excess measure the same swings, so one counts.
        return own + np.maximum(of_level - grid, 0)


def _summed(
    areas: Areas, expected: Floats, clumping: Floats, shared: Floats
) -> tuple[Floats, Floats]:
    """The mean and variance of each area's count. `shared` is that of a factor on all feeders."""
    mean, own, squares = areas.total(np.array([expected, expected * clumping, expected**2]))
    return mean, own + shared * (mean**2 - squares)


def _together(past: FaultRecord, n_series: int, days: int) -> dict[str, Floats]:
    """How much more often than by chance two feeders of an area fault in the same window.

    By kind of area. The first series is of all faults, and the others are of the cause groups.
    """
    n_windows = int(min(past.age_days.max(initial=0), _RECORD_DAYS) // days)
    if n_windows < 3:
        return dict.fromkeys(past.areas, np.zeros(n_series))
    window = (past.age_days / days).astype(np.int64)
    rows = np.flatnonzero(window < n_windows)
    caused = rows[past.cause[rows] + 1 < n_series]
    series, rows = np.r_[0 * rows, past.cause[caused] + 1], np.r_[rows, caused]
    cell = series * n_windows + window[rows]
    order = cell.astype(np.min_scalar_type(n_series * n_windows)).argsort(kind="stable")
    series, feeder, cell = series[order], past.feeder[rows[order]], cell[order]
    totals = np.bincount(cell, minlength=n_series * n_windows).reshape(n_series, -1)
    # A storm too rare to reach the range's end must not widen it.
    most = np.quantile(totals, 1 - _TAIL / 2, axis=1, keepdims=True, method="higher")
    capped = np.minimum(totals, np.maximum(most, 1))
    weights = (capped / np.maximum(totals, 1)).ravel()
    # Neighbouring windows share a season but not their luck.
    by_chance = (capped[:, 1:] * capped[:, :-1]).sum(axis=1) / capped.sum(axis=1).clip(1) ** 2
    by_chance = np.maximum(by_chance * n_windows / (n_windows - 1), 1 / n_windows)
    size = past.feeders.height
    amounts = np.bincount(series * size + feeder, weights[cell], n_series * size).astype(np.float64)
    amounts = amounts.reshape(n_series, size)

    def within_windows(owner: Ints, n_owners: int) -> Floats:
        """By series, the pairs of faults that have the same owner and window."""
        pairs = np.zeros(len(weights))
        _count_pairs(pairs, cell, owner, *np.zeros((2, n_owners), np.int64))
        return (pairs * weights**2).reshape(n_series, -1).sum(axis=1)

    own, excess = within_windows(feeder, size), {}
    for kind, areas in past.areas.items():
        together = within_windows(areas.of_feeder[feeder], len(areas.names))
        due = by_chance * ((areas.total(amounts) ** 2).sum(axis=1) - (amounts**2).sum(axis=1))
        excess[kind] = np.maximum(together - own - due, 0) / (due + PRIOR_PAIRS)
    return excess


@kernel
def _count_pairs(pairs: Floats, cells: Ints, owners: Ints, counts: Ints, counted_in: Ints) -> None:
    """In each cell, the sum of the squares of its owners' counts. The cells come in order."""
    for row in range(len(cells)):
        cell, owner = cells[row], owners[row]
        before = counts[owner] * (counted_in[owner] == cell)
        pairs[cell] += 2 * before + 1
        counts[owner], counted_in[owner] = before + 1, cell
