"""A slot's rows for the planning tables, which store/planning describes."""

from typing import Any

import numpy as np
import polars as pl

from gridjob.arrays import Floats
from gridjob.forecasting.precedents import Likeness
from gridjob.forecasting.prediction import Prediction
from gridjob.planning.evidence import EvidenceFinder
from gridjob.planning.impact import Impact, usual_impact
from gridjob.planning.lists import lists
from gridjob.planning.outlook import day_outlook
from gridjob.planning.past import FaultRecord
from gridjob.planning.ranges import AreaRanges, clumping, fault_range
from gridjob.planning.reasons import reasons
from gridjob.planning.shrinkage import cause_shares
from gridjob.planning.work import work_list
from gridjob.settings import Settings
from gridjob.states.records import Records

_FOLLOW_UP_DAYS = 90  # after maintenance
_MOST_SMALLINT = np.iinfo(np.int16).max


def explanations(
    prediction: Prediction, records: Records, settings: Settings
) -> dict[str, pl.DataFrame]:
    """Rows by table, without their slot_id. Those of feeder_outlook are in the state's order."""
    state = prediction.state
    if not len(state.places):
        return {}
    past, horizons = FaultRecord.of(records, state, settings), list(prediction.horizons)
    expected, probability = (
        np.array([horizon.numbers[name] for horizon in prediction.horizons.values()])
        for name in ("expected_faults", "probability")
    )
    spread = clumping(expected, probability)
    impact, shares = usual_impact(past), cause_shares(past)
    finder = EvidenceFinder(records, state, past)
    why = reasons(prediction.contributions, state, finder, prediction.days_ahead)
    # Pairs must be alike over the whole follow-up, or a passing spell would pass for a cure.
    follow_up = min(_FOLLOW_UP_DAYS, horizons[-1])
    weights = [np.interp(follow_up, [0, *horizons], [0, *one]) for one in np.eye(len(horizons))]
    nearest = horizons[np.argmax(weights)]

    ends = np.stack(fault_range(expected.T, (expected * spread).T), axis=2)
    # Rounding the running total keeps the shares' sum exact.
    parts = np.diff(np.round(10_000 * shares.cumsum(axis=1)), prepend=0)
    feeders = {
        "feeder_id": state.feeder_ids,
        **why.feeders.to_dict(),
        "customers_per_fault": pl.Series(impact.customers.astype(np.float32), nan_to_null=True),
        "minutes_per_fault": pl.Series(impact.minutes.astype(np.float32), nan_to_null=True),
        "loss_gap": pl.Series(impact.gap, nan_to_null=True).cast(pl.Int16),
        "like_feeder_id": state.feeder_ids.gather(_partners(np.array(weights) @ expected)),
        "cause_shares": lists(parts.astype(np.int16)),
        "ranges": lists(ends.clip(max=_MOST_SMALLINT)),
        "lasting_rate": prediction.lasting_rate.astype(np.float32),
    }
    by_horizon = {
        "place": range(len(horizons)),
        "horizon_days": horizons,
        "n_groups": [len(past.groups)] * len(horizons),
        "follow_up_days": [follow_up if days == nearest else None for days in horizons],
        **_totals(past, impact, expected),
    }
    ranges, dispersion = AreaRanges(past, shares), (spread[0] - 1) / expected[0]
    totals = dict(zip(horizons, expected, strict=True))
    return {
        "slot_horizon": pl.DataFrame(by_horizon),
        "slot_cause": pl.DataFrame({"cause_group": past.groups}).with_row_index("place", offset=1),
        "slot_phrase": why.phrases,
        **_with_precedents(feeders, prediction.likeness()),
        "work_item": work_list(prediction, records, past, impact, shares, settings),
        "area_outlook": _areas(prediction, past, ranges, spread),
        "day_outlook": day_outlook(
            past, ranges, dispersion, prediction.daily, totals, state, settings
        ),
    }


def _with_precedents(feeders: dict[str, Any], like: Likeness | None) -> dict[str, pl.DataFrame]:
    """feeder_outlook with its patterns and similar faults, and the faults named."""
    if not like:
        return {"feeder_outlook": pl.DataFrame(feeders)}
    is_found = np.isfinite(like.dissimilarity)
    pairs = np.stack(
        [like.nearest, np.where(is_found, 1000 * like.dissimilarity, 0).round()], axis=2
    )
    similar = lists(pairs.clip(max=_MOST_SMALLINT).astype(np.int16), is_found[:, :, None])
    columns = {"pattern_id": like.pattern_ids, "similar_faults": similar}
    return {
        "feeder_outlook": pl.DataFrame(feeders | columns),
        "slot_precedent": like.faults.with_row_index("place"),
    }


def _areas(
    prediction: Prediction, past: FaultRecord, ranges: AreaRanges, spread: Floats
) -> pl.DataFrame:
    """Each list runs over the horizons, and within those over all faults and each cause group."""
    by_horizon = [
        [
            ranges.moments(kind, days, numbers["expected_faults"], own, level.log_variance)
            for kind in past.areas
        ]
        for own, (days, (level, _, _, numbers)) in zip(
            spread, prediction.horizons.items(), strict=True
        )
    ]
    mean, variance = np.concatenate([np.hstack(kinds) for kinds in by_horizon], axis=2)
    low, high = fault_range(mean, variance)
    sizes = [np.bincount(areas.of_feeder) for areas in past.areas.values()]
    return pl.DataFrame(
        {
            **past.named(past.areas),
            "n_feeders": np.concatenate(sizes),
            "expected": lists(mean.astype(np.float32)),
            "low": lists(low),
            "high": lists(high),
        }
    )


def _totals(past: FaultRecord, impact: Impact, expected: Floats) -> dict[str, Any]:
    """By horizon."""

    def total(per_fault: Floats) -> pl.Series:
        amounts = np.nansum(expected * per_fault, axis=1)
        return pl.Series([None] * len(amounts) if np.isnan(per_fault).all() else amounts)

    served = past.feeders["customers"]
    return {
        "n_feeders": [expected.shape[1]] * len(expected),
        "typical_faults": expected.mean(axis=1),
        "customers_out": total(impact.customers),
        "customer_minutes": total(impact.minutes),
        "customers": [None if served.null_count() else served.sum()] * len(expected),
    }


def _partners(expected: Floats) -> pl.Series:
    """Feeders ranked 1 and 2 are a pair, then 3 and 4. So neither side is riskier on the whole."""
    order = np.argsort(-expected, kind="stable")
    partner = np.argsort(order) ^ 1
    return pl.Series(np.append(order, np.nan)[partner], nan_to_null=True).cast(pl.Int64)
