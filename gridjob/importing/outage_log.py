"""Splitting one log of outages into faults, alarms and maintenance."""

from collections.abc import Collection, Iterator

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.headers import own_name
from gridjob.importing.sheet import FILE, ROW, as_text
from gridjob.inputs import ALARM, FAULT, MAINTENANCE, InputTable

MOMENTARY_SECONDS = 300  # IEEE 1366
# The kind is part of a row's identity, so it must survive a correction of the cause.
KINDS = {ALARM.name: "momentary", MAINTENANCE.name: "planned"}
DURATIONS = {"duration_s": 1, "duration_min": 60}
_PLANNED = (("cause", "planned"), ("cause", "scheduled"))

Rules = tuple[tuple[str, str], ...]


def planned_rules(labels: dict[str, str], given: Rules, where: str) -> Rules:
    """The rules under our column names. Raises InputError if the log cannot be split."""
    if not {"restored_at", *DURATIONS} & set(labels):
        raise InputError(
            f"{where} cannot be split without each outage's length. Name its column, as in "
            "--column restored_at=HEADER, or duration_min or duration_s."
        )
    names = {own_name(label): name for name, label in labels.items()} | {n: n for n in labels}
    for column, _ in given:
        if own_name(column) not in names:
            raise InputError(f"--planned: {where} has no column {column}.")
    return tuple((names[own_name(column)], value) for column, value in given) or _PLANNED


def split(rows: pl.DataFrame, rules: Rules) -> Iterator[tuple[InputTable, pl.DataFrame]]:
    """An outage of unknown length is a fault."""
    planned = pl.repeat(False, len(rows), eager=True)
    for column, value in rules:
        if column in rows.columns:
            planned |= as_text(rows[column]).str.to_lowercase().eq_missing(value.lower())
    rows = rows.with_columns(_seconds(rows.columns).alias("GRIDJOB SECONDS"))
    seconds = rows.drop_in_place("GRIDJOB SECONDS")
    momentary = seconds.is_between(0, MOMENTARY_SECONDS).fill_null(False) & ~planned
    yield FAULT, rows.filter(~planned & ~momentary)

    kept = [FILE, ROW, "feeder_id", "occurred_at", "recorded_at"]
    events = rows.select(name for name in kept if name in rows.columns)
    alarms = events.with_columns(kind=pl.lit(KINDS[ALARM.name]), duration_s=seconds)
    yield ALARM, alarms.filter(momentary)
    work = events.rename({"occurred_at": "performed_at"})
    yield MAINTENANCE, work.with_columns(kind=pl.lit(KINDS[MAINTENANCE.name])).filter(planned)


def _seconds(columns: Collection[str]) -> pl.Expr:
    # A stated duration comes first: the times may be rounded to the minute or the day.
    lengths = [pl.col(name) * seconds for name, seconds in DURATIONS.items() if name in columns]
    if "restored_at" in columns:
        lengths.append(
            (pl.col("restored_at") - pl.col("occurred_at")).dt.total_microseconds() / 1e6
        )
    return pl.coalesce(*lengths, pl.lit(None, pl.Float64))
