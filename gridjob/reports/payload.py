"""The data that the page's scripts show. Figures go as text, worded as in the rest of the page."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from types import NoneType
from typing import Any

from markupsafe import Markup

from gridjob import wording
from gridjob.forecasting.flags import MEANINGS
from gridjob.reports import crews, labels
from gridjob.reports.contents import Contents
from gridjob.reports.details import detail_tables
from gridjob.reports.horizons import HorizonSummary
from gridjob.reports.newest_slot import USUAL_DAYS
from gridjob.reports.timeline import RiskChart

Record = dict[str, Any]


def feeder_record(row: Any) -> Record:
    return {
        "feeder_id": row.feeder_id,
        "name": row.name,
        "substation": row.substation,
        "district": row.district,
        # To about ten metres.
        "latitude": _known(round, row.latitude, 4),
        "longitude": _known(round, row.longitude, 4),
    }


def _feeder_records(contents: Contents, fleet: Sequence[Any]) -> Iterable[Record]:
    """Each with its place on the work list, if the slot has one."""
    work = {row.feeder_id: row for row in contents.work_list}
    listed = {row.feeder_id for row in contents.visits}
    in_full, zone = listed | set(contents.detailed), contents.slot.settings.zone
    for row in fleet:
        record = feeder_record(row)
        if visit := work.get(row.feeder_id):
            record["listed"] = int(row.feeder_id in listed)
            record |= crews.visit_record(visit, zone, in_full=row.feeder_id in in_full)
        yield record


def forecast_record(summary: HorizonSummary, row: Any) -> Record:
    change, per_km = summary.changes.get(row.feeder_id), summary.per_km.get(row.feeder_id)
    own_flags = [flag for flag in row.flags if flag not in summary.shared_flags]
    return {
        "rank": row.rank,
        "chance": wording.chance(row.probability),
        "bar": round(100 * row.probability / summary.ranking[0].probability),
        "change": change and _known(wording.points, change.change),
        "faults": wording.amount(row.expected_faults),
        "minutes": _known(wording.amount, row.expected_customer_minutes),
        "cost": _known(wording.amount, row.expected_cost),
        "length_verdict": per_km and per_km.verdict,
        "times_peers": per_km and _known(wording.times, per_km.times_peers),
        "reason": _known(wording.sentence, row.top_reason),
        "flags": ", ".join(map(labels.flag, own_flags)) or None,
    }


def _known(word: Callable[..., Any], value: Any, *more: Any) -> Any:
    return None if value is None else word(value, *more)


def districts(contents: Contents) -> list[str]:
    return sorted({row.district for row in contents.ranking if row.district})


def payload(contents: Contents, summaries: Sequence[HorizonSummary]) -> Markup:
    """JSON that is safe inside a script element."""
    fleet = summaries[0].ranking
    places = {row.feeder_id: place for place, row in enumerate(fleet)}
    forecasts = (
        {"feeder": places[row.feeder_id], "horizon_days": summary.days}
        | forecast_record(summary, row)
        for summary in summaries
        for row in summary.ranking
    )
    timeline = RiskChart(contents)
    details = detail_tables(contents, summaries) | timeline.tables()
    flags = sorted({flag for summary in summaries for flag in summary.flags})
    data = {
        "main_horizon": contents.slot.nearest_horizon(USUAL_DAYS),
        "stale_at": contents.slot.stale_at.isoformat(),
        "districts": districts(contents),
        "flags": [
            {
                "label": labels.flag(flag),
                "meaning": MEANINGS.get(flag),
                "shared_in": [
                    summary.days for summary in summaries if flag in summary.shared_flags
                ],
            }
            for flag in flags
        ],
        "feeders": _packed(_feeder_records(contents, fleet)),
        "forecasts": _packed(forecasts),
        "timeline": timeline.frame(),
        "details": {
            name: _packed({"feeder": places[feeder_id]} | record for feeder_id, record in rows)
            for name, rows in details.items()
        },
    }
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _packed(records: Iterable[Record]) -> Record:
    """By column, and with repeated texts held once."""
    rows = list(records)
    names = dict.fromkeys(chain.from_iterable(rows))
    return {name: _coded([row.get(name) for row in rows]) for name in names}


def _coded(values: list[Any]) -> Any:
    if set(map(type, values)) <= {str, NoneType}:
        codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
        if len(codes) < 0.9 * len(values):
            return {"values": list(codes), "codes": [codes[value] for value in values]}
    return values
