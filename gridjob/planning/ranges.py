"""The range in which a number of faults will fall at least nine times in ten.

Counts are negative binomial. A feeder's spread is the one that its published probability implies.
Feeders also fail together, so an area adds what the record shows of that, and the uncertainty of
the whole fleet's level.
"""

from functools import cache

import numpy as np
from scipy.stats import nbinom

from gridjob.arrays import Floats, Ints
from gridjob.planning.past import FaultRecord
from gridjob.priors import PRIOR_PAIRS

_TAIL = 0.05
_LONGEST_WINDOW = 28  # days; longer spells are part of the fleet's level
_RECORD_DAYS = 3 * 365


def clumping(expected: Floats, probability: Floats) -> Floats:
    """Variance over mean, of the count that has this mean and this chance of not being 0."""
    ratios = 1 + np.geomspace(50, 1e-4, 400)
    # The probability stops just short of 1, which says nothing about the spread of a large count.
    evenness = np.where(probability < 0.9999, -np.log1p(-probability) / expected, np.nan)
    implied = np.interp(evenness, np.log(ratios) / (ratios - 1), ratios)
    return np.where(np.isnan(implied), 1 + 0.15 * expected, implied)


def fault_range(mean: Floats, variance: Floats) -> tuple[Ints, Ints]:
    """The 5th and 95th percentiles."""
    size, chance = _negative_binomial(mean, variance)
    low, high = np.zeros((2, *mean.shape), np.int64)
    for end, share in ((low, _TAIL), (high, 1 - _TAIL)):
        above = chance**size < share  # most ends are 0, and the quantile is slow
        end[above] = nbinom.ppf(share, size[above], chance[above])
    return low, high


def range_chance(mean: Floats, variance: Floats, low: Ints, high: Ints) -> Floats:
    """The chance of a count from `low` to `high`."""
    size, chance = _negative_binomial(mean.clip(1e-12), variance)
    return nbinom.cdf(high, size, chance) - nbinom.cdf(low - 1, size, chance)


def _negative_binomial(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    chance = np.minimum(mean / np.maximum(variance, 1e-300), 1 - 1e-6).clip(1e-6)
    return mean * chance / (1 - chance), chance


class AreaRanges:
    def __init__(self, past: FaultRecord, shares: Floats) -> None:
        self._past = past
        self._shares = np.column_stack([np.ones(len(shares)), shares]).T
        self._together = cache(self._measure_together)

    def moments(
        self, kind: str, days: int, expected: Floats, clumping: Floats, level_variance: float
    ) -> tuple[Floats, Floats]:
        """Mean and variance. A row for each area; columns for all faults, then each cause group."""
        areas, means, variances = self._past.areas[kind], [], []
        window = min(days, _LONGEST_WINDOW)
        for group, share in enumerate(self._shares):
            own = expected * share
            mean = areas.total(own)
            excess = {k: v * window / days for k, v in self._together(group, window).items()}
            # The level's variance and the grid's excess measure the same swings, so one counts.
            shared = excess[kind] + max(level_variance - excess["grid"], 0)
            variance = areas.total(own * (1 + share * (clumping - 1)))
            variance += shared * (mean**2 - areas.total(own**2))
            if group:
                seen = np.count_nonzero(self._past.cause == group - 1) * mean / (mean.sum() or 1)
                variance += mean**2 / (seen + PRIOR_PAIRS)  # the share itself is an estimate
            means.append(mean)
            variances.append(variance)
        return np.column_stack(means), np.column_stack(variances)

    def _measure_together(self, group: int, days: int) -> dict[str, float]:
        """How much more often than by chance two feeders of an area fault in the same window."""
        past = self._past
        n_windows = int(min(past.age_days.max(initial=0), _RECORD_DAYS) // days)
        window = (past.age_days // days).astype(np.int64)
        chosen = (window < n_windows) & ((past.cause == group - 1) | (group == 0))
        if n_windows < 3 or not chosen.any():
            return dict.fromkeys(past.areas, 0.0)
        feeder, window = past.feeder[chosen], window[chosen]
        totals = np.bincount(window, minlength=n_windows)
        # A storm too rare to reach the range's end must not widen it.
        capped = np.minimum(totals, max(np.quantile(totals, 1 - _TAIL / 2, method="higher"), 1))
        weight = capped[window] / totals[window]
        # Neighbouring windows share a season but not their luck.
        by_chance = capped[1:] @ capped[:-1] / capped.sum() ** 2 * n_windows / (n_windows - 1)
        by_chance = max(by_chance, 1 / n_windows)

        def pairs(owner: Ints) -> Floats:
            """Within one window, and at any time."""
            cell = np.unique(owner * n_windows + window, return_inverse=True)[1]
            return np.array([(np.bincount(key, weight) ** 2).sum() for key in (cell, owner)])

        own, excess = pairs(feeder), {}
        for kind, areas in past.areas.items():
            together, ever = pairs(areas.of_feeder[feeder]) - own
            excess[kind] = max(together - ever * by_chance, 0) / (ever * by_chance + PRIOR_PAIRS)
        return excess
