"""The work list in words, for the command and the report alike."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

from gridjob import wording


def worth_a_visit(work_list: Sequence[Any], most: int, *, is_flat: bool) -> list[Any]:
    """Rows of work_list that head the grid's list or a district's, in order.

    Where every feeder has the same chance, risk alone is no reason to choose one.
    """
    seen: Counter[str | None] = Counter()
    listed = []
    for row in work_list:
        if row.basis != "held" and not (is_flat and row.basis == "risk"):
            seen[row.district] += 1
            if seen[row.district] <= most:
                listed.append(row)
    return listed


def visit_record(row: Any, zone: ZoneInfo, *, in_full: bool) -> dict[str, Any]:
    """A row of work_list as the page shows it. Few feeders need the long texts."""
    more = {
        "why": wording.sentence(row.reason),
        "avoidable": wording.amount(row.avoidable_faults),
        "avoidable_cost": wording.amount(row.avoidable_cost),
        "last_visit": wording.day(row.last_visit_at, zone) if row.last_visit_at else "none",
    }
    return {"place": row.rank, "action": row.action} | (more if in_full else dict.fromkeys(more))


def found(rates: Sequence[Any]) -> str:
    """For the rows of find_rate."""
    said = {
        r.visits: f"{r.n_found:,} of {r.n_visits:,} ({wording.share(r.find_rate)})" for r in rates
    }
    listed, other = (said.get(name, "none made") for name in ("from the list", "other"))
    return f"Visits that found a defect. From the list: {listed}. Others: {other}."
