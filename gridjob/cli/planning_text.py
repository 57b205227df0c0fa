"""What `top`, `explain` and `plan` print for people."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gridjob.cli.tables import print_table
from gridjob.wording import counted

if TYPE_CHECKING:
    from gridjob.planning.plan import WorkPlan
    from gridjob.runtime.job import Job

_WORDS = {
    "probability": "probability",
    "expected_faults": "expected faults",
    "expected_customer_minutes": "expected customer-minutes",
    "expected_cost": "expected cost",
}


def print_top(job: "Job", slot: Any, rows: list[Any], by: str) -> None:
    _print_filled(
        f"First by {_WORDS[by]}, {_period(job, slot, rows[0].horizon_days)}",
        [
            {
                "#": place,
                "feeder": row.feeder_id,
                "district": row.district,
                "chance": _percent(row.probability),
                "faults": _amount(row.expected_faults),
                "customer-min": _amount(row.expected_customer_minutes),
                row.currency or "cost": _amount(row.expected_cost),
                "why": row.top_reason,
                "flags": ", ".join(row.flags),
            }
            for place, row in enumerate(rows, start=1)
        ],
    )


def print_explanation(job: "Job", slot: Any, row: Any, answers: dict[str, list[Any]]) -> None:
    title = " ".join(filter(None, ["Feeder", row.feeder_id, row.name and f"({row.name})"]))
    print_table(
        f"{title}, {_period(job, slot, row.horizon_days)}",
        ["question", "answer"],
        _summary(job, row, answers),
    )
    reasons = answers["reasons"]
    print()
    print_table(
        "Why",
        ["reason", "times", "expected faults"],
        [
            ("the average feeder", None, _amount(reasons[0].typical_faults)),
            *((reason.reason, f"{reason.factor:.2f}", None) for reason in reasons),
            ("this feeder", None, _amount(row.expected_faults)),
        ],
    )
    similar = [
        {
            "feeder": fault.similar_feeder_id,
            "when": job.local(fault.occurred_at)[:16],
            "cause": fault.cause,
            "dissimilarity": f"{fault.dissimilarity:.2f}",
        }
        for fault in answers["similar_faults"]
    ]
    latest = [
        {
            "when": job.local(fault.occurred_at)[:16],
            "cause": fault.cause,
            "chance before": _percent(fault.probability),
            "rank": fault.rank,
            "note": "computed afterwards" if fault.was_published_before is False else None,
        }
        for fault in answers["latest_faults"]
    ]
    for heading, faults in (
        ("Past faults that looked like this", similar),
        ("Its latest faults", latest),
    ):
        if faults:
            print()
            _print_filled(heading, faults)


def _summary(job: "Job", row: Any, answers: dict[str, list[Any]]) -> Iterator[tuple[str, str]]:
    yield "chance of a fault", f"{_percent(row.probability)}, rank {row.rank:,}"
    for flag in answers["flags"]:
        yield "trust it less", flag.meaning or flag.flag
    likely = f"{row.faults_low} to {row.faults_high}" if row.faults_high else "none"
    yield "expected faults", f"{_amount(row.expected_faults)}; at least 9 times in 10, {likely}"
    causes = [cause for cause in answers["causes"] if cause.share > 0.005]
    yield "causes", ", ".join(f"{cause.cause_group} {cause.share:.0%}" for cause in causes)
    for name, amount, share, index in (
        ("customers out", row.expected_customers_out, row.saifi_share, "SAIFI"),
        ("customer-minutes", row.expected_customer_minutes, row.saidi_share, "SAIDI"),
    ):
        known = f"{_amount(amount)}, {_percent(share or 0)} of the grid's expected {index}"
        yield name, f"unknown: {row.loss_unknown_because}" if amount is None else known
    if row.expected_cost is not None:
        yield "expected cost", f"{_amount(row.expected_cost)} {row.currency}"
    for km in answers["per_km"]:
        own, peers = _amount(km.faults_per_100km_year), _amount(km.peers_per_100km_year)
        rates = f"{own} faults per 100 km and year; feeders of about {row.length_km:g} km, {peers}"
        yield "bad, or only long?", f"{km.verdict}: {rates}"
    for then in answers["change"]:
        text = f"{_percent(then.previous_probability)}, rank {then.previous_rank:,}"
        if then.change_from_model:
            text += f"; data moved it {100 * then.change_from_data:+.1f} points, "
            text += f"a new model {100 * then.change_from_model:+.1f}"
        else:
            text += f"; changed by {then.driver}"
        yield f"on {job.local(then.previous_as_of)[:16]}", text
    for pattern in answers["pattern"]:
        yield (
            f"nearest pattern ({pattern.pattern_id})",
            f"past faults with, on average: {pattern.description}",
        )


def print_plan(job: "Job", slot: Any, days: int, plan: "WorkPlan") -> None:
    currency = job.settings.planning.currency
    if plan.visits:
        _print_filled(
            f"The work that removes the most {_WORDS[plan.by]}, {_period(job, slot, days)}",
            [
                {
                    "feeder": visit.feeder_id,
                    "district": visit.district,
                    "remedy": visit.remedy,
                    "costs": _amount(visit.cost),
                    "faults removed": _amount(visit.faults_removed),
                    "customer-min removed": _amount(visit.customer_minutes_removed),
                    f"{currency or 'cost'} removed": _amount(visit.cost_removed),
                    "flags": ", ".join(visit.flags),
                }
                for visit in plan.visits
            ],
        )
        print()
    share = _percent(plan.removed / (plan.at_stake or 1))
    totals = [
        ("work", counted(len(plan.visits), "visit")),
        ("costs", "unknown" if plan.cost is None else f"{_amount(plan.cost)} {currency}"),
        (
            "removes",
            f"{_amount(plan.removed)} of {_amount(plan.at_stake)} {_WORDS[plan.by]} ({share})",
        ),
        ("best possible", f"at most {_amount(plan.at_most)}"),
    ]
    if plan.by == "expected_cost" and plan.removed < (plan.cost or 0):
        totals.append(("note", "It costs more than it removes within this horizon."))
    print_table("In all", ["item", "amount"], totals)
    print()
    print_table("This rests on your settings", ["assumption"], [[a] for a in plan.assumptions])


def _print_filled(title: str, rows: list[dict[str, Any]]) -> None:
    """Without the columns that are empty throughout."""
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    print_table(title, header, [[row[name] for name in header] for row in rows])


def _period(job: "Job", slot: Any, days: int) -> str:
    marks = [("simulated", job.settings.simulated), ("STALE", slot.is_stale)]
    notes = "".join(f" ({mark})" for mark, applies in marks if applies)
    return f"{counted(days, 'day')} from {job.local(slot.as_of)}{notes}"


def _amount(number: float | None) -> str | None:
    """Whole from 100, and below that at least two significant digits."""
    if number is None:
        return None
    decimals = 0 if number >= 100 or not number else 1 if number >= 10 else 2
    while 0 < number < 10 ** (1 - decimals) and decimals < 6:
        decimals += 1
    return f"{number:,.{decimals}f}"


def _percent(share: float | None) -> str | None:
    if share is None:
        return None
    return f"{min(100 * share, 99.9):.1f}%" if 0.01 <= share < 1 else f"{_amount(100 * share)}%"
