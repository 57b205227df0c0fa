"""Proposing [sources], from the names and types of a database's tables."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.onboarding import vocabulary
from gridjob.importing.onboarding.proposal import Proposal, SettingsEntry
from gridjob.importing.onboarding.values import of_outcomes
from gridjob.importing.onboarding.vocabulary import Columns, Shape
from gridjob.importing.outage_log import MOMENTARY_SECONDS
from gridjob.importing.sheet import as_text
from gridjob.importing.times import says_utc
from gridjob.inputs import ALARM, ALL_TABLES, FAULT, INSPECTION, InputTable
from gridjob.settings import Settings
from gridjob.store.database import Connection, Database, has_no_encoding
from gridjob.store.inputs import catalogue
from gridjob.store.inputs.catalogue import Relation
from gridjob.store.inputs.profile import first_rows
from gridjob.store.inputs.sources import open_inputs

_SAMPLE = 20_000
_SHAPES: Mapping[str, Shape] = {
    "timestamptz": "moment",
    "timestamp": "moment",
    "date": "date",
    "time": "clock",
    **dict.fromkeys(("int2", "int4", "int8", "float4", "float8", "numeric"), "number"),
}


def propose_sources(
    database: Database, schema: str | None, url_variable: str | None, timezone: str | None
) -> Proposal:
    proposal = Proposal(timezone)
    with database.snapshot() as connection:
        relations = catalogue.readable_relations(connection, schema)
        if has_no_encoding(connection):
            proposal.open_points.append(
                "The database is SQL_ASCII. Text that is not UTF-8 is read as WIN1252, for Western "
                "European languages. For others, change `encoding` in each of the [sources]."
            )
        for table in ALL_TABLES:
            if candidates := _candidates(table, relations):
                (relation, columns), *others = candidates
                _add_source(connection, proposal, table, relation, columns)
                if others:
                    names = ", ".join(relation.sql_name for relation, _ in others[:5])
                    proposal.open_points.append(f"sources.{table.name} could also be {names}.")
    if not proposal.sections:
        names = ", ".join(relation.sql_name for relation in relations[:30]) or "none"
        raise InputError(
            f"No table looks like an outage log or a list of feeders. This role can read: {names}. "
            "docs/sources.md says how to write [sources] by hand."
        )
    # A table of alarms takes the place of the log's momentary outages.
    by_title = {section.title: section for section in proposal.sections}
    proposal.sections = list(by_title.values())
    for section in proposal.sections if url_variable else ():
        section.keys["url_variable"] = url_variable
    return proposal


def _candidates(table: InputTable, relations: list[Relation]) -> list[tuple[Relation, Columns]]:
    """The likeliest first: the most known columns, then the shortest name."""
    found = []
    for relation in relations:
        shapes = {name: _SHAPES.get(kind, "text") for name, kind in relation.types.items()}
        if vocabulary.guess_table(relation.name, shapes) is table:
            guessed = vocabulary.guess_columns(table, shapes)
            columns = {ours: theirs for ours, theirs in guessed.items() if ours in table.columns}
            if set(table.required) <= columns.keys():
                found.append((relation, columns))
    return sorted(found, key=lambda pair: (-len(pair[1]), len(pair[0].name)))


def _add_source(
    connection: Connection,
    proposal: Proposal,
    table: InputTable,
    relation: Relation,
    columns: Columns,
) -> None:
    keys: dict[str, Any] = {"table": relation.sql_name}
    if any(len(theirs) > 1 for theirs in columns.values()):
        keys = {"query": catalogue.with_times_joined(relation, columns)}
    if any(map(says_utc, columns.get(table.clock or "", ()))):
        keys["timezone"] = "UTC"
    if has_no_encoding(connection):
        keys["encoding"] = "WIN1252"
    named = {ours: theirs[0] if len(theirs) == 1 else ours for ours, theirs in columns.items()}
    mapped: dict[str, object] = {o: t for o, t in named.items() if t.lower() != o}
    # Their database has no schema grid to take the feeder list from.
    no_feeders = {"feeder": {"query": "SELECT '' AS feeder_id"}}
    sources = no_feeders | {table.name: keys | {"columns": mapped}}
    settings = Settings.model_validate({"sources": sources})
    with open_inputs(connection, settings) as inputs:
        sample = first_rows(inputs.rows(table), _SAMPLE)
    section = SettingsEntry(f"[sources.{table.name}]", keys, mapped)
    proposal.samples[table.name] = sample
    proposal.sections.append(section)
    proposal.found.append(f"{relation.sql_name}: {table.file}")
    if table is INSPECTION:
        proposal.open_points += [finding.message for finding in of_outcomes(sample)]
    if table is FAULT:
        proposal.sections += _split(section, relation, named, sample)


def _split(
    faults: SettingsEntry, relation: Relation, named: dict[str, str], sample: pl.DataFrame
) -> list[SettingsEntry]:
    """Keeps planned work and momentary outages out of the faults. Returns the latter as alarms."""
    unplanned = [
        catalogue.is_none_of(name, values, "encoding" in faults.keys)
        for name in sample.columns
        if relation.types.get(name) and name not in FAULT.columns
        if (
            values := vocabulary.planned_values(
                name, as_text(sample[name]).drop_nulls().unique().to_list(), is_cause=False
            )
        )
    ]
    seconds = (sample["restored_at"] - sample["occurred_at"]).dt.total_seconds()
    has_dates = "date" in (relation.types.get(named.get(n, "")) for n in FAULT.columns)
    alarms, sustained = [], []
    if not has_dates and (seconds <= MOMENTARY_SECONDS).any():
        brief = catalogue.lasts_up_to(named["occurred_at"], named["restored_at"], MOMENTARY_SECONDS)
        sustained = [f"({brief}) IS NOT TRUE"]
        keys = faults.keys | {"where": " AND ".join([brief, *unplanned]), "other_columns": False}
        columns = {ours: theirs for ours, theirs in faults.columns.items() if ours in ALARM.columns}
        alarms = [
            SettingsEntry(f"[sources.{ALARM.name}]", keys, columns, {"where": "momentary outages"})
        ]
    if sustained or unplanned:
        faults.keys["where"] = " AND ".join([*sustained, *unplanned])
        faults.why["where"] = "sustained and unplanned"
    return alarms
