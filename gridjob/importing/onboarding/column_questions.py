"""Which columns say where, when and how large. The values settle it, or the user is asked."""

import polars as pl

from gridjob.importing.onboarding.questions import Choice
from gridjob.importing.onboarding.sample import MOSTLY, Sample, fraction, median
from gridjob.importing.onboarding.vocabulary import is_about
from gridjob.importing.outage_log import DURATIONS
from gridjob.inputs import FAULT, WEATHER_FEEDS

LENGTHS = {"restored_at", *DURATIONS}
_MOST_CHOICES = 6
_NEARLY_ALL = 0.95


def account_for_columns(sample: Sample) -> None:
    if not len(next(iter(sample.cells.values()))):
        return
    if sample.table is FAULT:
        # A report's totals have no date, and would hide that a column has few values.
        is_dated = sample.cells[sample.columns["occurred_at"][0]].is_not_null()
        if is_dated.any():
            sample.cells = {label: cells.filter(is_dated) for label, cells in sample.cells.items()}
    if len(sample.columns.get("feeder_id", ())) == 1:
        _feeder(sample)
    if sample.table is FAULT:
        _start(sample)
        _end(sample)
        _customers(sample)
    elif sample.table.clock:
        _time_of_day(sample, sample.table.clock)
    for feed in WEATHER_FEEDS:
        if sample.table is feed and "date_alone" not in sample.keys:
            _period_end(sample, str(feed.period_end))


def _choose(sample: Sample, ours: str, text: str, options: list[tuple[str, ...]]) -> None:
    shown = list(dict.fromkeys(options))
    choices = [
        Choice(f"columns.{ours}", labels, sample.examples(*labels) if labels else "none does")
        for labels in shown[:-1][:_MOST_CHOICES] + shown[-1:]
    ]
    sample.settle(ours, text, choices)


def _feeder(sample: Sample) -> None:
    own = sample.columns["feeder_id"]
    ids = sample.text(*own)
    n_ids = ids.drop_nulls().n_unique()
    are_short = fraction(ids.str.contains(r"^\D{0,10}\d\d?$")) >= MOSTLY
    found = {}
    for label in (*sample.columns.get("substation", ()), *sample.unused("text", "number")):
        rows = pl.DataFrame({"id": ids, "place": sample.text(label)}).drop_nulls()
        pairs = rows.unique()
        n_shared = pairs.filter(pl.col("id").is_duplicated())["id"].n_unique()
        if is_about(label, "substation"):
            is_likely = n_shared > 0.02 * n_ids
        else:
            # Under any header: each place has some of the same few numbers, again and again.
            n_places = rows["place"].n_unique()
            by_chance = rows.with_columns(pl.col("place").shuffle(0)).n_unique()
            is_likely = (
                are_short
                and sample.table is FAULT
                and sample.shapes[label] == "text"
                and n_shared > 0.3 * n_ids
                and 2 * n_places <= len(pairs) <= MOSTLY * len(rows)
                and (len(pairs) < 0.85 * by_chance or n_places > n_ids)
            )
        if is_likely:
            found[label] = f"{n_shared:,} occur under several of {label!r}, making {len(pairs):,}"
    if found:
        text = f"Of the {n_ids:,} ids in {own[0]!r}, {'; '.join(found.values())}. "
        options = [*((label, *own) for label in found), own]
        _choose(sample, "feeder_id", text + "Which columns name one feeder?", options)


def _free_times(sample: Sample) -> list[tuple[str, ...]]:
    """Unused moments, and unused clocks with the date that stands before each."""
    labels = list(sample.shapes)
    dates = [label for label in labels if sample.shapes[label] == "date"]
    found: list[tuple[str, ...]] = [(label,) for label in sample.unused("moment")]
    for clock in sample.unused("clock") if dates else ():
        before = [date for date in dates if labels.index(date) < labels.index(clock)]
        found.append(((before or dates[:1])[-1], clock))
    return found


def _time_of_day(sample: Sample, ours: str) -> None:
    date, *clock = sample.columns[ours]
    if not clock and sample.shapes[date] == "date" and (clocks := sample.unused("clock")):
        text = f"{date!r} has no time of day. Which columns give a row's time?"
        _choose(sample, ours, text, [*((date, clock) for clock in clocks), (date,)])


def _start(sample: Sample) -> None:
    start, free = sample.columns["occurred_at"], _free_times(sample)
    if "occurred_at" in sample.given and not (len(start) == 1 and sample.unused("clock")):
        return
    if len(start) == 1 and sample.shapes[start[0]] == "date":
        clocks: list[tuple[str, ...]] = [(*start, clock) for clock in sample.unused("clock")]
        if free == clocks and len(free) == 2 and not LENGTHS & sample.columns.keys():
            # A length written like a clock would mostly lie hours from the start, or before it.
            is_later = fraction(sample.times(free[1]) >= sample.times(free[0])) >= MOSTLY
            if is_later and median(sample.minutes_until(free[1], free[0])) < 240:
                sample.columns |= {"occurred_at": free[0], "restored_at": free[1]}
                return
        same_day = [
            n for n in free if fraction(sample.minutes_until(n).is_between(0, 1440)) > MOSTLY
        ]
        if options := [*clocks, *same_day]:
            text = f"{start[0]!r} has no time of day. Which columns say when an outage began?"
            _choose(sample, "occurred_at", text, [*options, start])
    elif earlier := [
        labels
        for labels in free
        if fraction((gap := sample.minutes_until(labels)) < 0) > 0.5 and median(gap) > -7 * 1440
    ]:
        text = f"{earlier[0][-1]!r} is mostly before {start[-1]!r}. When did an outage begin?"
        _choose(sample, "occurred_at", text, [*earlier, start])


def _end(sample: Sample) -> None:
    end = sample.columns.get("restored_at", ())
    is_date = len(end) == 1 and sample.shapes[end[0]] == "date"
    is_given = "restored_at" in sample.given and not (is_date and sample.unused("clock"))
    # An end that has no time of day would win over the length.
    if is_given or (DURATIONS.keys() & sample.columns.keys() and not is_date):
        return
    later = [
        labels
        for labels in _free_times(sample)
        if fraction(sample.minutes_until(labels) >= 0) >= MOSTLY
    ]
    if is_date:
        later = [*((*end, clock) for clock in sample.unused("clock")), *later]
    elif end:
        later = [labels for labels in later if fraction(sample.minutes_until(labels, end) != 0)]
        named = [labels for labels in later if is_about(labels[-1], "end")]
        # Once the guess is in doubt, the right column may have any name.
        later = named and [*named, *later]
    if later:
        text = "Which columns say when the last customer was back on?"
        _choose(sample, "restored_at", text, [*later, end])


def _amounts(sample: Sample, labels: list[str]) -> dict[str, pl.Series]:
    """Those that vary as the sizes of outages do, unlike serial numbers, years and codes."""
    found = {}
    for label in labels:
        known = (numbers := sample.numbers(label)).drop_nulls()
        is_serial = len(known) > 5 and fraction(known.diff() >= 0) > 0.9 and known.n_unique() > 5
        is_skewed = float(known.quantile(1) or 0) > max(2.2 * median(known), 10)
        if is_skewed and not is_serial and (known >= 0).all():
            found[label] = numbers
    return found


def _customers(sample: Sample) -> None:
    if "customers_out" in sample.given:
        return
    guessed = sample.columns.pop("customers_out", ())
    numbers = {label: sample.numbers(label) for label in sample.unused("number")}
    whole = [label for label, column in numbers.items() if fraction(column % 1 == 0) >= _NEARLY_ALL]
    minutes = sample.minutes()
    products = [
        (count, product)
        for count in whole
        for product in numbers
        if count != product and _is_product(numbers[count], minutes, numbers[product])
    ]
    # Kilowatts times hours give a product too, so one of the two must be named for customers.
    proven = {pair[0] for pair in products if any(is_about(n, "customers") for n in pair)}
    if len(proven) == 1:
        sample.columns["customers_out"] = (proven.pop(),)
        return
    free = [
        label
        for label in whole
        if label not in (*guessed, *(product for _, product in products))
        if fraction(numbers[label] == minutes) < MOSTLY
        if not is_about(label, "length")
    ]
    others = list(_amounts(sample, free))
    if guessed and guessed[0] in numbers:
        # A part of the customers, such as the critical ones, is often none and never the larger.
        own = numbers[guessed[0]]
        is_part = fraction(own == 0) >= 0.2 or median(own) < 5
        others = [n for n in others if is_part and fraction(numbers[n] >= own) >= _NEARLY_ALL]
    others += [label for label in free if is_about(label, "customers")]
    if others := [count for count, _ in products if count in (*proven, *others)] + others:
        options = [(label,) for label in (*guessed, *others)]
        _choose(sample, "customers_out", "Which column counts the customers out?", [*options, ()])
    elif guessed:
        sample.columns["customers_out"] = guessed


def _is_product(count: pl.Series, minutes: pl.Series, product: pl.Series) -> bool:
    """In minutes or in hours. Outages that were restored in steps fall short of it."""
    rows = pl.DataFrame({"n": count, "minutes": minutes, "product": product})
    rows = rows.filter(pl.col("n") > 1, pl.col("minutes") > 5, pl.col("product") > 0)
    ratio = rows["product"] / rows["n"] / rows["minutes"]
    fits = (fraction((ratio * unit).is_between(0.95, 1.05)) >= 0.5 for unit in (1, 60))
    return len(rows) >= 3 and any(fits)


def find_duration(sample: Sample) -> None:
    if any(sample.columns.get(name) for name in LENGTHS) or LENGTHS & sample.given:
        return
    numbers = sample.unused("number")
    named = [n for n in numbers if is_about(n, "length")]
    labels = named or list(_amounts(sample, numbers))
    choices = [
        Choice(f"columns.{name}", (label,), sample.examples(label))
        for label in labels[:3]
        for name in ("duration_min", "duration_h", "duration_s")
    ]
    choices += [
        Choice("columns.duration_min", (label,), sample.examples(label))
        for label in sample.unused("clock")
    ]
    if choices and all(question.name != "restored_at" for question in sample.questions):
        text = "Which column is an outage's length, and in which unit? Brief ones are no faults."
        sample.settle("duration", text, [*choices, Choice("columns.duration_min", (), "none is")])


def _period_end(sample: Sample, ours: str) -> None:
    labels = sample.columns[ours]
    if len(labels) == 1 and sample.shapes[labels[0]] == "date":
        # A midnight that is written out under our own name is meant as one.
        is_written = sample.has_written_clocks and sample.text(*labels).str.contains(":").any()
        if ours in sample.given and is_written:
            return
        text = f"{labels[0]!r} has no time of day, {sample.examples(*labels)}. What is a row about?"
        choices = [
            Choice("date_alone", "whole day", "the day with that date"),
            Choice("date_alone", "midnight", "the day before, which ends as that date begins"),
        ]
        sample.settle("date_alone", text, choices)
