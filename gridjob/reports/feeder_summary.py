"""One feeder's forecast in words, as `gridjob explain` and the report's sheet both show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from gridjob import wording
from gridjob.reports import labels

_LEAST_SHARE = 0.005  # of a cause; a smaller one would show as 0%


@dataclass(frozen=True)
class FeederSummary:
    """None where there is nothing to say."""

    likely: str
    saidi: str | None
    saifi: str | None
    loss_unknown: str | None
    since: str | None
    per_km: str | None
    causes: str
    pattern: str | None


def summarise(
    row: Any, change: Any, per_km: Any, pattern: Any, causes: Sequence[Any], zone: ZoneInfo
) -> FeederSummary:
    """From its rows of current_priority, risk_change, feeder_per_km, feeder_pattern and
    feeder_cause. The middle three may be None.
    """
    shares = [
        f"{cause.cause_group} {cause.share:.0%}" for cause in causes if cause.share >= _LEAST_SHARE
    ]
    return FeederSummary(
        likely=labels.likely(row),
        saidi=wording.chance(row.saidi_share) if row.saidi_share else None,
        saifi=wording.chance(row.saifi_share) if row.saifi_share else None,
        loss_unknown=(why := row.loss_unknown_because) and f"Unknown: {why}.",
        since=_since(row, change, zone) if change and change.previous_rank else None,
        per_km=per_km and _per_km(per_km, row.length_km),
        causes=wording.sentence(", ".join(shares)),
        pattern=pattern and pattern.name,
    )


def _since(row: Any, change: Any, zone: ZoneInfo) -> str:
    day = wording.day(change.previous_as_of, zone)
    then = (
        f"{wording.chance(change.previous_probability)} and rank {change.previous_rank} on {day}."
    )
    if abs(change.change_from_model or 0) >= wording.LEAST_CHANGE:
        data, model = 100 * change.change_from_data, 100 * change.change_from_model
        return f"{then} New data moved it {data:+.1f} points, and a new model {model:+.1f}."
    if abs(row.probability - change.previous_probability) >= wording.LEAST_CHANGE:
        return f"{then} The change comes from {labels.DRIVERS[change.driver]}."
    return then


def _per_km(rates: Any, length_km: float) -> str:
    rate = wording.amount(rates.faults_per_100km_year)
    own = f"in the long run it is forecast to have {rate} faults per 100 km a year"
    if rates.peers_per_100km_year is not None:
        peers = wording.amount(rates.peers_per_100km_year)
        own += f", against {peers} for feeders of about {length_km:.3g} km"
    return f"{wording.sentence(rates.verdict)}: {own}."
