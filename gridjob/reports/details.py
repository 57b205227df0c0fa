"""The words on a feeder's own sheet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gridjob import wording
from gridjob.reports import labels
from gridjob.reports.contents import Contents
from gridjob.reports.horizons import HorizonSummary

Table = Iterator[tuple[str, dict[str, Any]]]  # feeder_id, and a row about that feeder


def detail_tables(contents: Contents, summaries: Sequence[HorizonSummary]) -> dict[str, Table]:
    zone, rows = contents.slot.settings.zone, contents.feeders
    # One job often has several rows in a day.
    jobs = dict.fromkeys(
        (r.feeder_id, wording.day(r.performed_at, zone), r.kind) for r in rows["work"]
    )
    return {
        "figures": _figures(contents, summaries),
        "reasons": _reasons(rows["reasons"]),
        "faults": _faults(contents),
        "work": ((feeder_id, {"day": day, "kind": kind}) for feeder_id, day, kind in jobs),
        "similar": (
            (
                row.feeder_id,
                {
                    "feeder_id": row.similar_feeder_id,
                    "day": wording.day(row.occurred_at, zone),
                    "cause": row.cause,
                },
            )
            for row in rows["similar"]
        ),
    }


def _figures(contents: Contents, summaries: Sequence[HorizonSummary]) -> Table:
    rows, detailed = contents.feeders, set(contents.detailed)
    patterns = {r.feeder_id: f"Pattern {r.pattern_id}: {r.description}" for r in rows["pattern"]}
    typical = {row.horizon_days: row.typical_faults for row in rows["reasons"]}
    causes = defaultdict(list)
    for row in rows["causes"]:
        causes[row.feeder_id].append(f"{labels.cause_group(row.cause_group)} {row.share:.0%}")
    for summary in summaries:
        for row in summary.ranking:
            if row.feeder_id not in detailed:
                continue
            yield (
                row.feeder_id,
                {
                    "horizon_days": summary.days,
                    "likely": labels.likely(row),
                    "typical": wording.amount(typical.get(summary.days)),
                    "saidi": row.saidi_share and wording.chance(row.saidi_share),
                    "saifi": row.saifi_share and wording.chance(row.saifi_share),
                    "loss_unknown": (why := row.loss_unknown_because) and f"Unknown: {why}.",
                    "since": _since(summary.changes.get(row.feeder_id), contents),
                    "per_km": _per_km(summary.per_km.get(row.feeder_id)),
                    "causes": wording.sentence(", ".join(causes[row.feeder_id])),
                    "pattern": patterns.get(row.feeder_id),
                },
            )


def _since(change: Any, contents: Contents) -> str | None:
    if change is None or change.previous_rank is None:
        return None
    day = wording.day(change.previous_as_of, contents.slot.settings.zone)
    then = (
        f"{wording.chance(change.previous_probability)} and rank {change.previous_rank} on {day}."
    )
    if abs(change.change_from_model or 0) >= wording.LEAST_CHANGE:
        data, model = 100 * change.change_from_data, 100 * change.change_from_model
        return f"{then} New data moved it {data:+.1f} points, and a new model {model:+.1f}."
    if abs(change.change) >= wording.LEAST_CHANGE:
        return f"{then} The change comes from {labels.DRIVERS[change.driver]}."
    return then


def _per_km(row: Any) -> str | None:
    if row is None:
        return None
    own = f"{wording.amount(row.faults_per_100km_year)} faults per 100 km a year"
    if row.peers_per_100km_year is not None:
        peers = wording.amount(row.peers_per_100km_year)
        own += f", against {peers} for feeders of about {row.length_km:.3g} km"
    return f"{wording.sentence(row.verdict)}: {own}."


def _reasons(rows: Sequence[Any]) -> Table:
    for row in rows:
        factor = wording.times(row.factor)
        way = "" if factor == wording.times(1) else "▲ " if row.factor > 1 else "▼ "
        record = {"reason": wording.sentence(row.reason), "factor": way + factor}
        yield row.feeder_id, {"horizon_days": row.horizon_days} | record


def _faults(contents: Contents) -> Table:
    rows, zone = contents.feeders, contents.slot.settings.zone
    said = {(r.feeder_id, r.occurred_at, r.horizon_days): r for r in rows["said_before"]}
    for days in contents.horizons:
        for fault in rows["faults"]:
            before = said.get((fault.feeder_id, fault.occurred_at, days))
            yield (
                fault.feeder_id,
                {
                    "horizon_days": days,
                    "day": wording.day(fault.occurred_at, zone),
                    "cause": fault.cause,
                    "chance": wording.chance(before.probability) if before else "no forecast",
                    "rank": before and before.rank,
                    "replayed": "replayed" if before and not before.was_published_before else None,
                },
            )
