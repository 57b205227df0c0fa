"""Which rows of an outage log are planned work, and which are about one outage."""

from math import sqrt

import polars as pl

from gridjob.importing.onboarding import vocabulary
from gridjob.importing.onboarding.questions import Choice
from gridjob.importing.onboarding.sample import Sample, fraction, median
from gridjob.importing.outage_log import WORKING_HOURS, in_working_hours
from gridjob.inputs import MOMENTARY_SECONDS

_MOST_CLASSES = 200
_FEW_CLASSES = 4
_MOST_COLUMNS = 3
_BEYOND_CHANCE = 4  # standard errors, as many values are tried


def classes(sample: Sample) -> dict[str, list[str]]:
    """The values of each column that sorts the outages into classes."""
    labels = (*sample.columns.get("cause", ()), *sample.unused("text", "number"))
    values = {n: sample.text(n).drop_nulls().unique().sort() for n in labels if n in sample.cells}
    return {n: own.to_list() for n, own in values.items() if len(own) <= _MOST_CLASSES}


def find_planned(sample: Sample, is_own_form: bool = False) -> None:
    """Plain words settle it. Else planned work shows by its daytime starts, or by its length."""
    cause = sample.columns.get("cause", ())
    values = {n: own for n, own in classes(sample).items() if not (is_own_form and n in cause)}
    rule = {
        label: marks
        for label, own in values.items()
        if (marks := vocabulary.planned_values(label, own, is_cause=label in cause))
    }
    if rule:
        sample.keys["planned"] = rule
    start = sample.times(sample.columns["occurred_at"])
    rows = (
        pl.DataFrame(
            {
                "feeder": sample.text(*sample.columns["feeder_id"]),
                "start": start,
                "minutes": sample.minutes(),
            }
        )
        .with_row_index()
        .with_columns(by_day=in_working_hours(pl.col("start")))
    )
    for label, own in rule.items():
        rows = rows.filter(~sample.text(label)[rows["index"]].is_in(own).fill_null(False))
    # While the unit is an open question, lengths can only be compared with each other.
    has_unit = all(question.name != "duration" for question in sample.questions)
    rows = rows.with_columns(in_unit=pl.when(has_unit).then("minutes"))
    rows = rows.filter(pl.col("in_unit").fill_null(60) * 60 > MOMENTARY_SECONDS)
    rows = rows.drop_nulls("start").unique(["feeder", "start"], keep="last")
    # A rule that only a cause gives, for a few rows, may not be the log's own mark.
    is_marked = bool(rule.keys() - set(cause))
    found = []
    for label in values:
        if sample.shapes[label] == "text" or label in cause or len(values[label]) <= _FEW_CLASSES:
            own_rows = rows.with_columns(value=sample.text(label)[rows["index"]])
            weight, choices = _suspects(
                label, own_rows, rule, label in cause, is_marked, is_own_form
            )
            found += [(weight, label, choices)] if choices else []
    if found := sorted(found, key=lambda column: -column[0])[:_MOST_COLUMNS]:
        none = Choice("planned", rule or {found[0][1]: []}, "no others" if rule else "none is")
        text = "Which rows are planned work, and so no faults? A line may list further values."
        sample.settle("planned", text, [*(c for *_, choices in found for c in choices), none])


def _suspects(
    label: str,
    rows: pl.DataFrame,
    rule: dict[str, list[str]],
    is_cause: bool,
    is_marked: bool,
    is_own_form: bool,
) -> tuple[float, list[Choice]]:
    """How strongly a column suggests planned work, and the rules that it would give."""
    groups = rows.drop_nulls("value").partition_by("value", as_dict=True)
    n_values = len(groups) + rows["value"].has_nulls()
    is_few = 1 < n_values <= _FEW_CLASSES and n_values < len(rows) and not is_marked
    is_type = is_few and not is_cause
    lead, by_day, is_odd = {}, [], False
    for (value,), own in groups.items():
        rest = rows.filter(pl.col("value").ne_missing(value))
        if len(own) < (0.05 if is_marked else 0.01) * len(rows) or rest.is_empty():
            continue
        daytime, usual = fraction(own["by_day"]), fraction(rows["by_day"])
        lead[value] = daytime - fraction(rest["by_day"])
        error = sqrt(usual * (1 - usual) * (1 / len(own) + 1 / len(rest)))
        is_plain = is_few and len(own) > 1 + 2 * is_cause and lead[value] >= 0.5 + 0.25 * is_cause
        if daytime >= 0.75 and (is_plain or lead[value] > max(0.15, _BEYOND_CHANCE * error)):
            by_day.append(value)
        lengths, others = own["minutes"].drop_nulls(), rest["minutes"].drop_nulls()
        if min(len(lengths), len(others)) >= 3:
            is_longer = fraction(lengths > median(others)) > 0.5 + 1 / sqrt(len(lengths))
            is_odd |= is_longer and median(lengths) >= 2 * median(others)
    # With no hours to go by, any mark of two or three values may be the one.
    is_blind = not rows["by_day"].any() and n_values <= 3
    # So may any of two values, unless it describes the feeder, as a district does.
    varies = rows.n_unique(["feeder", "value"]) > 1.05 * rows["feeder"].n_unique()
    is_flag = n_values == 2 and varies and not (rule or is_own_form)
    is_named = vocabulary.is_about(label, "class")
    options = [sorted(by_day)] if by_day else []
    if is_type and (by_day or is_odd or is_named or is_blind or is_flag):
        options += [[v] for v in sorted(lead, key=lambda v: (-lead[v], v)) if [v] not in options]
    elif len(by_day) > 1:
        options += [[v] for v in sorted(by_day, key=lambda v: (-len(groups[v,]), v))[:3]]
    elif is_cause and not (rule or rows["by_day"].any()) and all(v.isdigit() for v in lead):
        # Neither words nor hours tell what the codes mean. Planned work is often the longest.
        longest = sorted(lead, key=lambda v: (-median(groups[v,]["minutes"]), v))
        options += [[v] for v in longest[:5]] if len(longest) > _FEW_CLASSES else []
    choices = []
    for marks in options:
        own = rows.filter(pl.col("value").is_in(marks))
        note = f"{len(own):,} of {len(rows):,} rows"
        if rows["by_day"].any():
            note += f", {fraction(own['by_day']):.0%} begin {WORKING_HOURS}"
        if own["in_unit"].count():
            note += f", usually {median(own['minutes']):,.0f} minutes"
        choices.append(Choice("planned", rule | {label: [*rule.get(label, ()), *marks]}, note))
    return max(lead.values(), default=0) + bool(by_day) + is_named * is_few, choices


def find_repeats(sample: Sample) -> None:
    """Status updates restate an outage, and the steps of its restoration add up to it."""
    start, customers = sample.columns["occurred_at"], sample.columns.get("customers_out")
    rows = pl.DataFrame(
        {
            "feeder": sample.text(*sample.columns["feeder_id"]),
            "start": sample.times(start),
            "minutes": sample.minutes(),
            "customers": sample.text(*customers) if customers else None,
            "whole": pl.DataFrame(list(sample.cells.values())).hash_rows(),
        }
    ).with_row_index()
    rows = rows.drop_nulls(["feeder", "start"]).unique("whole", maintain_order=True)
    outage = pl.struct("feeder", "start")
    repeated = rows.filter(outage.is_duplicated())
    if "event_id" not in sample.columns:
        _ask_of_tickets(sample, rows)
    if repeated.is_empty():
        return
    n_outages = rows.n_unique(["feeder", "start"])
    tickets = []
    for label in (*sample.columns.get("event_id", ()), *sample.unused("text", "number")):
        own = rows.with_columns(ticket=sample.text(label)[rows["index"]])
        is_key = own["ticket"].n_unique() == own.n_unique(["ticket", "feeder"]) >= 0.9 * n_outages
        is_shared = own.n_unique(["feeder", "start", "ticket"]) - n_outages < len(repeated) / 4
        if is_key and is_shared and not own["ticket"].has_nulls():
            tickets.append(label)
    each = repeated.group_by("feeder", "start").agg(
        is_restated=pl.col("customers").n_unique() == 1,
        was_open=pl.col("minutes").has_nulls() & (pl.col("minutes").count() > 0),
        is_stepped=pl.col("minutes").drop_nulls().n_unique() > 1,
    )
    if tickets and fraction(each["was_open"]) > 0.5 and not each["is_stepped"].any():
        sample.columns.setdefault("event_id", (tickets[0],))
        sample.keys["repeats"] = "last"
        return
    has_clock = len(start) > 1 or sample.shapes[start[0]] != "date"
    is_restated = bool(customers) and fraction(each["is_restated"]) > 0.2
    if has_clock and not (tickets or is_restated or fraction(each["was_open"]) > 0.2):
        sample.keys["repeats"] = "combine"
        return
    feeder, time = repeated.select("feeder", "start").row(0)
    text = (
        f"{len(repeated):,} rows share their feeder and start with another, such as {feeder} at "
        f"{time:%F %R}. What are they?"
    )
    choices = [
        Choice("repeats", "combine", "parts of one outage: add up the customers"),
        Choice("repeats", "last", "updates of one outage: the last row is right"),
        Choice("repeats", "refuse", "mistakes: list them"),
    ]
    sample.settle("repeats", text, choices)


def _ask_of_tickets(sample: Sample, rows: pl.DataFrame) -> None:
    """A value that returns only on one feeder within a day is a ticket whose start was revised."""
    choices = []
    for label in sample.unused("text", "number"):
        own = rows.with_columns(ticket=sample.text(label)[rows["index"]]).drop_nulls("ticket")
        each = own.group_by("ticket").agg(
            hours=(pl.max("start") - pl.min("start")).dt.total_seconds() / 3600,
            n_feeders=pl.n_unique("feeder"),
        )
        moved = each.filter(pl.col("hours") > 0)
        is_key = len(own) == len(rows) and len(each) > 1 and (each["n_feeders"] == 1).all()
        if is_key and fraction(moved["hours"] < 24) >= 0.9:
            note = f"{len(moved):,} of {len(each):,} values do, such as {moved['ticket'].min()!s}"
            choices.append(Choice("columns.event_id", (label,), note))
    if choices:
        text = "Some rows share a key, but not their start. Are they updates of one ticket?"
        none = Choice("columns.event_id", (), "no, each is an outage of its own")
        sample.settle("event_id", text, [*choices[:_MOST_COLUMNS], none])
