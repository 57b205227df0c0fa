"""Putting an import's checked rows into the input tables, in the caller's transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from gridjob.errors import JobError
from gridjob.importing.corrections import Corrector
from gridjob.importing.matching import unit_of
from gridjob.importing.problems import CheckedFile
from gridjob.importing.repeats import WithoutRepeats
from gridjob.importing.sheet import FILE
from gridjob.importing.spool import Spool
from gridjob.inputs import ALARM, ALL_TABLES, FEEDER, MOMENTARY_SECONDS, OUTAGE_KINDS, OUTAGE_TABLES
from gridjob.store.database import Connection
from gridjob.store.loading import feeders, identities
from gridjob.store.loading.columns import Columns, set_columns, stored_columns
from gridjob.store.loading.merging import Changes, merge
from gridjob.store.loading.outages import barely_sustained, remove_reclassified

_NO_OUTAGES = pl.DataFrame(schema=identities.SCHEMA).select("owner", "at")


def add_columns(connection: Connection, seen: Columns, new: Columns) -> None:
    """`seen` are those that were stored when the files were read."""
    now = stored_columns(connection)
    for table in ALL_TABLES:
        wanted, stored = new.get(table.name, {}), now[table.name]
        for name in stored:
            if stored[name] not in (wanted.get(name, stored[name]), seen[table.name].get(name)):
                raise JobError(f"Another import has just added {table.name}.{name}. Import again.")
        changed = {name: kind for name, kind in wanted.items() if stored.get(name) != kind}
        set_columns(connection, table, changed, stored)


def store_rows(
    connection: Connection,
    rows: Mapping[str, list[WithoutRepeats]],
    files: Sequence[CheckedFile],
    zone: str,
    scratch: Path,
) -> dict[str, Changes]:
    """Raises InputError if the user must first say what becomes of rows that the files lack."""
    corrector = Corrector(connection, files, zone, feeders.districts(connection))
    logs = [number for number, file in enumerate(files) if file.format.split]
    outages = _outages(connection, rows, logs, scratch) if logs else {}
    changes, delivered = {}, {}
    for table in (table for table in ALL_TABLES if table.name in rows):
        given = rows[table.name]
        if table is FEEDER:
            own = _store_feeders(connection, given, retired=corrector.missing_feeders(given))
            corrector.districts = feeders.districts(connection)
        else:
            others = [part for name, part in outages.items() if name != table.name]
            elsewhere = pl.concat([_NO_OUTAGES, *others]) if table.name in outages else _NO_OUTAGES
            corrected = corrector.correct(table, given, elsewhere)
            delivered[table.name] = corrected.deliveries
            own = merge(connection, table, corrected.deliveries, corrected.moved, corrected.removed)
            own.repeated += corrected.n_repeats
        own.repeated += sum(part.n_repeats for part in given)
        changes[table.name] = own
    corrector.refuse_questions()
    if logs:
        for name, moved in remove_reclassified(connection, delivered).items():
            changes[name].moved = moved
    return changes


def listed_ids(lists: Sequence[WithoutRepeats]) -> list[str]:
    return [id for rows in lists for batch in rows for id in batch["feeder_id"]]


def _store_feeders(
    connection: Connection, lists: list[WithoutRepeats], retired: list[str]
) -> Changes:
    ids = listed_ids(lists)
    if len(back := feeders.returns(connection, ids)):
        merge(connection, FEEDER, [[back]])
    feeders.mark_listed(connection, ids)
    changes = merge(connection, FEEDER, lists)
    if retired:
        ends = feeders.retirements(connection, retired)
        changes.removed = merge(connection, FEEDER, [[ends]]).updated
    return changes


def _outages(
    connection: Connection, rows: Mapping[str, list[WithoutRepeats]], logs: list[int], scratch: Path
) -> dict[str, pl.DataFrame]:
    """By table, the feeder and time of each outage that the split logs hold."""
    found: dict[str, list[pl.DataFrame]] = defaultdict(list)
    brief = barely_sustained(connection)
    for place, alarms in enumerate(rows.get(ALARM.name, ())):
        rows[ALARM.name][place], faults = _without_cut_faults(alarms, brief, scratch)
        found[ALARM.name].append(faults)
    for table in OUTAGE_TABLES:
        found[table.name] += [
            batch.filter(pl.col(FILE).is_in(logs)).select(owner="feeder_id", at=table.clock)
            for part in rows.get(table.name, ())
            for batch in part.rows
        ]
    return {name: pl.concat([_NO_OUTAGES, *parts]) for name, parts in found.items()}


def _without_cut_faults(
    alarms: WithoutRepeats, brief: pl.DataFrame, scratch: Path
) -> tuple[WithoutRepeats, pl.DataFrame]:
    """Saved without seconds, a fault of just over five minutes looks momentary.

    Returns the other alarms, and those of the stored `brief` faults.
    """
    if brief.is_empty() or not {"duration_s", "kind"} <= set(alarms.rows.columns):
        return alarms, brief.clear()
    cut = brief.with_columns(
        feeder_id="owner",
        occurred_at=pl.col("at").dt.truncate("1m"),
        duration_s=float(MOMENTARY_SECONDS),
        kind=pl.lit(OUTAGE_KINDS[ALARM.name]),
    )
    on = ["feeder_id", "occurred_at", "duration_s", "kind"]
    kept, found = Spool(scratch), [brief.clear()]
    for batch in alarms.rows:
        if unit_of(batch["occurred_at"]) == "1m":
            found.append(cut.join(batch, on=on, how="semi")[brief.columns])
            batch = batch.join(cut, on=on, how="anti")
        kept.append(batch)
    return WithoutRepeats(kept, alarms.n_repeats, alarms.superseded), pl.concat(found)
