"""What `explain --now` and `whatif` print for people."""

from typing import Any

from gridjob.cli.output import print_rows, print_table
from gridjob.cli.planning_text import days_from, print_reasons, standing
from gridjob.reports.newest_slot import NewestSlot
from gridjob.wording import (
    UNKNOWN,
    amount,
    chance,
    counted,
    day_and_time,
    listed,
    period,
    points,
    rate,
    rough,
    tagged,
    times,
)

_MOST_EVENTS = 20
_LEAST_MOVE = 0.005  # of a feeder's own chance


def print_now(slot: NewestSlot, answer: dict[str, Any]) -> None:
    zone, days, published = slot.settings.zone, answer["horizon_days"], answer["published"]
    slot_time = day_and_time(slot.as_of, zone)
    lines = [
        ("chance of a fault now", _standing(answer)),
        (f"published for {slot_time}", _standing(published) if published else "none"),
        ("the average feeder now", chance(answer["average_probability"])),
        *(("trust it less", flag["meaning"] or flag["flag"]) for flag in answer["flags"]),
        ("alarms since the slot", len(answer["alarms_since_slot"])),
        ("faults since the slot", len(answer["faults_since_slot"])),
        *_burst(answer["burst"], days),
    ]
    if answer["records_have_ended"]:
        lines.insert(0, ("note", "The records end long ago, so their end stands for now."))
    title = f"Feeder {answer['feeder_id']}, {_period(slot, answer)}"
    print_table(title, ["question", "answer"], lines)
    print()
    print_reasons(answer["reasons"], answer["expected_faults"])
    for noun, detail in (("alarm", "kind"), ("fault", "cause")):
        if events := answer[f"{noun}s_since_slot"]:
            latest = f"The last {_MOST_EVENTS}" if len(events) > _MOST_EVENTS else "Its"
            print()
            print_rows(
                f"{latest} {noun}s since {slot_time}",
                [
                    {"when": day_and_time(event["occurred_at"], zone), detail: event[detail]}
                    for event in events[-_MOST_EVENTS:]
                ],
            )


def _standing(forecast: dict[str, Any]) -> str:
    return standing(forecast["probability"], forecast["rank"])


def _burst(burst: dict[str, Any] | None, days: int) -> list[tuple[str, str]]:
    if burst is None:
        return [("this burst", "none: no alarm in the last 7 days")]
    size = f"{counted(burst['n_alarms'], 'alarm')} within {period(burst['within_days'])}"
    size += ", and a fault" if burst["with_fault"] else ", and no fault"
    ended = f"{burst['n_followed_by_fault']:,} of {burst['n_like']:,} on this grid "
    ended += f"had a fault within {period(days)}"
    if not burst["n_like"]:
        ended = f"none on this grid has {period(days)} on record after it"
    elif burst["share_followed"] is None:
        ended += ": too few to tell"
    else:
        ended += f" ({rate(burst['share_followed'])})"
    if (wait := burst["median_days_to_fault"]) is not None:
        ended += f"; half of those faults came within {rough(wait)} days"
    return [("this burst", size), ("earlier bursts like it", ended)]


def print_what_if(slot: NewestSlot, answer: dict[str, Any], limit: int) -> None:
    if answer["records_have_ended"]:
        print("The records end long ago, so the newest slot stands for now.\n")
    areas = [(row["district"] or "no district", row) for row in answer["districts"]]
    _print_totals(
        f"Expected faults, {_period(slot, answer)}", "where", [("the grid", answer["grid"]), *areas]
    )
    if any(None in (row["probability"], row["whatif_probability"]) for row in answer["feeders"]):
        print("The total follows the grid's record: adding or retiring a feeder hardly moves it.")
    print()
    zone = slot.settings.zone
    days = [(day_and_time(row["starts_at"], zone), row) for row in answer["days"]]
    _print_totals("Expected faults on the days ahead", "24 hours from", days)
    print()
    moved = [
        f for f in answer["feeders"] if abs(f["change"]) > _LEAST_MOVE * (f["probability"] or 0)
    ]
    if moved:
        print_rows(
            "The feeders that move most",
            [
                {
                    "feeder": row["feeder_id"],
                    "district": row["district"],
                    "real chance": chance(row["probability"]),
                    "what if": chance(row["whatif_probability"]),
                    "points": points(row["change"]),
                    "real rank": row["rank"],
                    "rank if": row["whatif_rank"],
                }
                for row in moved[:limit]
            ],
        )
    else:
        print("No feeder's chance moves noticeably.")
    if flags := answer["new_flags"]:
        print()
        rows = [(f"{flag['n_feeders']:,}", flag["meaning"] or flag["flag"]) for flag in flags]
        print_table("Trust the what-if less", ["feeders", "why"], rows)
    for title, name in (("Rows redated", "redated_rows"), ("Rows with no effect", "unused_rows")):
        if notes := answer[name]:
            print()
            lines = [(note["file"], listed(note["rows"], 8), note["why"]) for note in notes]
            print_table(title, ["file", "row numbers", "why"], lines)


def _print_totals(title: str, heading: str, rows: list[tuple[str, dict[str, Any]]]) -> None:
    pairs = ((name, row["expected_faults"], row["whatif_expected_faults"]) for name, row in rows)
    print_table(
        title,
        [heading, "real", "what if", "times"],
        [(name, amount(a), amount(b), times(b / a) if a else UNKNOWN) for name, a, b in pairs],
    )


def _period(slot: NewestSlot, answer: dict[str, Any]) -> str:
    """It starts now, so it is not stale even if the slot is."""
    days = days_from(answer["horizon_days"], answer["as_of"], slot.settings.zone)
    return tagged(days, (tag for tag in slot.tags if tag != "stale"))
