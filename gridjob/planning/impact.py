"""What one fault on a feeder usually costs its customers."""

from dataclasses import dataclass

import numpy as np

from gridjob.arrays import Floats, Mask
from gridjob.planning.past import FaultRecord
from gridjob.planning.shrinkage import shrunk_means
from gridjob.priors import FEWEST_FOR_IMPACT, IMPACT_CAP_QUANTILE

# Why a loss is unknown. The view current_priority puts these codes into words.
NO_CUSTOMERS_OUT, NO_SIZE, NO_DURATIONS = 1, 2, 3


@dataclass(frozen=True)
class Impact:
    """Per fault, for each feeder. NaN is unknown, and then `gap` holds the code for why."""

    customers: Floats
    minutes: Floats
    gap: Floats


def usual_impact(past: FaultRecord) -> Impact:
    size = past.feeders["customers"].to_numpy()
    measured = ~np.isnan(past.customers_out)
    n_measured, total_out = (
        np.bincount(past.feeder[measured], amounts, len(size))
        for amounts in (None, past.customers_out[measured])
    )
    # A count that the feeder's own outages contradict is no guide.
    is_sized = (size > 0) & (total_out <= 1.5 * size * n_measured)
    size = np.where(is_sized, size, np.nan)
    customers, minutes = (
        _per_fault(past, amounts, size, n_measured > 0)
        for amounts in (past.customers_out, past.customer_minutes)
    )
    gap = np.select(
        [np.full(len(size), np.isnan(customers).all()), np.isnan(customers), np.isnan(minutes)],
        [NO_CUSTOMERS_OUT, NO_SIZE, NO_DURATIONS],
        np.nan,
    )
    return Impact(customers, minutes, gap)


def _per_fault(past: FaultRecord, amounts: Floats, size: Floats, has_record: Mask) -> Floats:
    """Peers are compared per customer served, or as they stand where that count is missing."""
    usual = _scaled(past, amounts, size)
    if np.isnan(usual).any():
        unscaled = _scaled(past, amounts, np.ones(len(size)))
        usual = np.where(np.isnan(usual) & (has_record | (size > 0)), unscaled, usual)
    return usual


def _scaled(past: FaultRecord, amounts: Floats, size: Floats) -> Floats:
    ratios = amounts / size[past.feeder]
    is_known = ~np.isnan(ratios)
    feeder, ratios = past.feeder[is_known], ratios[is_known]
    if len(ratios) < FEWEST_FOR_IMPACT:
        return np.full(len(size), np.nan)
    ranked = np.sort(ratios)
    tamed = np.minimum(ratios, ranked[int(IMPACT_CAP_QUANTILE * (len(ranked) - 1))])
    counts = np.bincount(feeder, minlength=len(size))
    sums = np.bincount(feeder, tamed, len(size)).astype(np.float64)
    usual = shrunk_means(past, counts, sums[None], float(np.square(tamed).sum()))[0] * size
    # What was cut off is shared by all, but the very worst may be a typing error.
    total = (np.minimum(ratios, ranked[-2]) * size[feeder]).sum()
    return usual * total / (usual[feeder].sum() or 1)
