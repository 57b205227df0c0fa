"""What `top` and `explain` print for people, and the phrases that other commands share."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from gridjob.cli.output import print_rows, print_table
from gridjob.reports.feeder_summary import summarise
from gridjob.reports.labels import MEASURES
from gridjob.reports.newest_slot import NewestSlot
from gridjob.wording import amount, chance, counted, day_and_time, tagged, times


def print_top(slot: NewestSlot, rows: list[Any], by: str) -> None:
    print_rows(
        f"First by {MEASURES[by]}, {_period(slot, rows[0].horizon_days)}",
        [
            {
                "#": place,
                "feeder": row.feeder_id,
                "district": row.district,
                "chance": chance(row.probability),
                "faults": amount(row.expected_faults),
                "customer-min": amount(row.expected_customer_minutes),
                row.currency or "cost": amount(row.expected_cost),
                "why": row.top_reason,
                "flags": ", ".join(row.flags),
            }
            for place, row in enumerate(rows, start=1)
        ],
    )


def print_explanation(slot: NewestSlot, row: Any, answers: dict[str, list[Any]]) -> None:
    title = " ".join(filter(None, ["Feeder", row.feeder_id, row.name and f"({row.name})"]))
    print_table(
        f"{title}, {_period(slot, row.horizon_days)}",
        ["question", "answer"],
        [(question, answer) for question, answer in _summary(slot, row, answers) if answer],
    )
    print()
    print_reasons([reason._asdict() for reason in answers["reasons"]], row.expected_faults)
    similar = [
        {
            "feeder": fault.similar_feeder_id,
            "when": day_and_time(fault.occurred_at, slot.settings.zone),
            "cause": fault.cause,
            "dissimilarity": f"{fault.dissimilarity:.2f}",
        }
        for fault in answers["similar_faults"]
    ]
    latest = [
        {
            "when": day_and_time(fault.occurred_at, slot.settings.zone),
            "cause": fault.cause,
            "chance before": fault.probability and chance(fault.probability),
            "rank": fault.rank,
            "note": "replayed" if fault.was_published_before is False else None,
        }
        for fault in answers["latest_faults"]
    ]
    for heading, faults in (
        ("Past faults that looked like this", similar),
        ("Its latest faults", latest),
    ):
        if faults:
            print()
            print_rows(heading, faults)


def print_reasons(reasons: list[dict[str, Any]], expected_faults: float) -> None:
    print_table(
        "Why",
        ["reason", "times", "expected faults"],
        [
            ("the average feeder", None, amount(reasons[0]["typical_faults"])),
            *((reason["reason"], times(reason["factor"]), None) for reason in reasons),
            ("this feeder", None, amount(expected_faults)),
        ],
    )


def _summary(
    slot: NewestSlot, row: Any, answers: dict[str, list[Any]]
) -> Iterator[tuple[str, Any]]:
    change, per_km, pattern = (
        next(iter(answers[n]), None) for n in ("change", "per_km", "pattern")
    )
    said = summarise(row, change, per_km, pattern, answers["causes"], slot.settings.zone)
    yield "chance of a fault", standing(row.probability, row.rank)
    for flag in answers["flags"]:
        yield "trust it less", flag.meaning or flag.flag
    yield "expected faults", f"{amount(row.expected_faults)}; at least 9 times in 10, {said.likely}"
    yield "likely causes", said.causes
    for name, loss, part, index in (
        ("customers out", row.expected_customers_out, said.saifi, "SAIFI"),
        ("customer-minutes", row.expected_customer_minutes, said.saidi, "SAIDI"),
    ):
        known = f"{amount(loss)}, {part or '0%'} of the grid's expected {index}"
        yield name, said.loss_unknown if loss is None else known
    if row.expected_cost is not None:
        yield "expected cost", f"{amount(row.expected_cost)} {row.currency}"
    yield "bad, or only long?", said.per_km
    yield "last time", said.since
    yield "nearest pattern", said.pattern


def standing(probability: float, rank: int) -> str:
    return f"{chance(probability)}, rank {rank:,}"


def as_of(slot: NewestSlot) -> str:
    return tagged(f"as of {day_and_time(slot.as_of, slot.settings.zone)}", slot.tags)


def days_from(days: int, start: datetime, zone: ZoneInfo) -> str:
    return f"{counted(days, 'day')} from {day_and_time(start, zone)}"


def _period(slot: NewestSlot, days: int) -> str:
    return tagged(days_from(days, slot.as_of, slot.settings.zone), slot.tags)
