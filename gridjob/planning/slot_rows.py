"""A slot's rows for the planning tables, which store/planning describes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats
from gridjob.forecasting.prediction import Prediction
from gridjob.planning.evidence import EvidenceFinder
from gridjob.planning.impact import Impact, usual_impact
from gridjob.planning.outlook import day_outlook
from gridjob.planning.past import FaultRecord
from gridjob.planning.ranges import AreaRanges, clumping, fault_range
from gridjob.planning.reasons import reasons
from gridjob.planning.shrinkage import cause_shares
from gridjob.planning.work import work_list
from gridjob.settings import Settings
from gridjob.states.records import Records

_FOLLOW_UP_DAYS = 90  # after maintenance


def explanations(
    prediction: Prediction, records: Records, settings: Settings
) -> dict[str, pl.DataFrame]:
    """Rows by table, without their slot_id. Those of feeder_outlook are in the state's order."""
    state, groups = prediction.state, settings.planning.groups
    if not len(state.places):
        return {}
    past, horizons = FaultRecord.of(records, state, settings), list(prediction.horizons)
    expected, probability = (
        np.array([horizon.numbers[name] for horizon in prediction.horizons.values()])
        for name in ("expected_faults", "probability")
    )
    spread = clumping(expected, probability)
    impact, shares = usual_impact(past), cause_shares(past, len(groups))
    finder = EvidenceFinder(records, state, past, settings)
    why = reasons(prediction.contributions, state, finder, prediction.days_ahead)
    # Pairs must be alike over the whole follow-up, or a passing spell would pass for a cure.
    follow_up = min(_FOLLOW_UP_DAYS, horizons[-1])
    weights = [np.interp(follow_up, [0, *horizons], [0, *one]) for one in np.eye(len(horizons))]
    nearest = int(np.argmax(weights))

    ends = np.stack(fault_range(expected.T, (expected * spread).T), axis=2)
    # Rounding the running total keeps the shares' sum exact.
    parts = np.diff(np.round(10_000 * shares.cumsum(axis=1)), prepend=0)
    feeders = why.feeders.with_columns(
        feeder_id=state.feeder_ids,
        customers_per_fault=pl.Series(impact.customers, dtype=pl.Float32, nan_to_null=True),
        minutes_per_fault=pl.Series(impact.minutes, dtype=pl.Float32, nan_to_null=True),
        loss_gap=pl.Series(impact.gap, nan_to_null=True).cast(pl.Int16),
        like_feeder_id=state.feeder_ids.gather(_partners(np.array(weights) @ expected)),
        cause_shares=_lists(parts.astype(np.int16)),
        ranges=_lists(ends.clip(max=np.iinfo(np.int16).max)),
        lasting_rate=prediction.lasting_rate.astype(np.float32),
    )
    dispersion = (spread[0] - 1) / expected[0]
    totals = dict(zip(horizons, expected, strict=True))
    ranges, areas = AreaRanges(past, shares), []
    for kind, members in past.areas.items():
        moments = [
            ranges.moments(kind, days, expected[place], spread[place], own.level.log_variance)
            for place, (days, own) in enumerate(prediction.horizons.items())
        ]
        mean, variance = (np.hstack(part) for part in zip(*moments, strict=True))
        low, high = fault_range(mean, variance)
        areas.append(
            members.names.to_frame("area").with_columns(
                area_kind=pl.lit(kind),
                n_feeders=np.bincount(members.of_feeder),
                expected=_lists(mean.astype(np.float32)),
                low=_lists(low),
                high=_lists(high),
            )
        )
    return {
        "slot_horizon": _totals(past, impact, expected).with_columns(
            horizon_days=pl.Series(horizons),
            n_groups=len(groups),
            follow_up_days=pl.when(pl.col("place") == nearest).then(follow_up),
        ),
        "slot_cause": pl.DataFrame({"cause_group": groups}).with_row_index("place", offset=1),
        "slot_phrase": why.phrases,
        **with_precedents(feeders, prediction.patterns(), prediction.similar_faults()),
        "work_item": work_list(prediction, records, past, settings),
        "area_outlook": pl.concat(areas),
        "day_outlook": day_outlook(
            past, ranges, dispersion, prediction.daily, totals, state, settings
        ),
    }


def with_precedents(
    feeders: pl.DataFrame, patterns: pl.DataFrame, similar: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """feeder_outlook with its patterns and similar faults, and the faults named."""
    fault = ("similar_feeder_id", "occurred_at", "pattern_id")
    named = similar.select(fault).unique().sort(fault).with_row_index("place")
    pairs = (
        similar.join(named, fault, nulls_equal=True)
        .sort("feeder_id", "rank")
        .select("feeder_id", pair=pl.concat_list("place", (1000 * pl.col("dissimilarity")).round()))
        .explode("pair")
        .group_by("feeder_id")
        .agg(similar_faults=pl.col("pair").cast(pl.Int16))
    )
    for columns in (patterns.select("feeder_id", "pattern_id"), pairs):
        feeders = feeders.join(columns, "feeder_id", "left", maintain_order="left")
    return {"feeder_outlook": feeders, "slot_precedent": named}


def _totals(past: FaultRecord, impact: Impact, expected: Floats) -> pl.DataFrame:
    def total(per_fault: Floats) -> pl.Series:
        amounts = np.nansum(expected * per_fault, axis=1)
        return pl.Series([None] * len(amounts) if np.isnan(per_fault).all() else amounts)

    served = past.feeders["customers"]
    return pl.DataFrame(
        {
            "n_feeders": expected.shape[1],
            "typical_faults": expected.mean(axis=1),
            "customers_out": total(impact.customers),
            "customer_minutes": total(impact.minutes),
            "customers": None if served.null_count() else served.sum(),
        }
    ).with_row_index("place")


def _partners(expected: Floats) -> pl.Series:
    """Feeders ranked 1 and 2 are a pair, then 3 and 4. So neither side is riskier on the whole."""
    order = np.argsort(-expected, kind="stable")
    partner = np.argsort(order) ^ 1
    return pl.Series(np.append(order, np.nan)[partner], nan_to_null=True).cast(pl.Int64)


def _lists(values: NDArray[np.number]) -> pl.Series:
    return pl.Series(values.reshape(len(values), -1)).arr.to_list()
