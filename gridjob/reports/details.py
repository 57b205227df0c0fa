"""The words on a feeder's own sheet."""

from collections.abc import Iterator, Sequence
from typing import Any

from gridjob import wording
from gridjob.reports.contents import Contents
from gridjob.reports.feeder_summary import summarise
from gridjob.reports.horizons import HorizonSummary

Table = Iterator[tuple[str, dict[str, Any]]]  # feeder_id, and a row about that feeder


def detail_tables(contents: Contents, summaries: Sequence[HorizonSummary]) -> dict[str, Table]:
    zone, rows = contents.slot.settings.zone, contents.feeders
    # One job often has several rows in a day.
    jobs = dict.fromkeys(
        (r.feeder_id, wording.day(r.performed_at, zone), r.kind) for r in rows["work"]
    )
    return {
        "figures": (row for summary in summaries for row in _figures(contents, summary)),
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


def _figures(contents: Contents, summary: HorizonSummary) -> Table:
    rows, zone = contents.feeders, contents.slot.settings.zone
    patterns = {row.feeder_id: row for row in rows["pattern"]}
    typical = {row.horizon_days: row.typical_faults for row in rows["reasons"]}
    shared = {"horizon_days": summary.days, "typical": wording.amount(typical.get(summary.days))}
    causes: dict[str, list[Any]] = {feeder_id: [] for feeder_id in contents.detailed}
    for row in rows["causes"]:
        causes[row.feeder_id].append(row)
    for row in summary.ranking:
        if (feeder_id := row.feeder_id) in causes:
            change, per_km = summary.changes.get(feeder_id), summary.per_km.get(feeder_id)
            said = summarise(row, change, per_km, patterns.get(feeder_id), causes[feeder_id], zone)
            yield feeder_id, shared | vars(said)


def _reasons(rows: Sequence[Any]) -> Table:
    for row in rows:
        factor = wording.times(row.factor)
        way = "" if factor == wording.times(1) else "▲ " if row.factor > 1 else "▼ "
        record = {"reason": wording.sentence(row.reason), "factor": way + factor}
        yield row.feeder_id, {"horizon_days": row.horizon_days} | record


def _faults(contents: Contents) -> Table:
    rows, zone = contents.feeders, contents.slot.settings.zone
    said = {(r.feeder_id, r.occurred_at, r.horizon_days): r for r in rows["said_before"]}
    for days in contents.slot.horizons:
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
