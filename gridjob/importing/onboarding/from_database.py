"""Proposing [sources], from the names and types of a database's tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.cells.times import says_utc
from gridjob.importing.checking.values import of_outcomes
from gridjob.importing.onboarding import vocabulary
from gridjob.importing.onboarding.column_questions import account_for_columns
from gridjob.importing.onboarding.proposal import Proposal, SettingsEntry
from gridjob.importing.onboarding.questions import Ask, Choice
from gridjob.importing.onboarding.row_questions import find_planned
from gridjob.importing.onboarding.sample import Sample, shape_of
from gridjob.importing.onboarding.vocabulary import Columns, Shape
from gridjob.importing.summary import Outages
from gridjob.inputs import ALARM, ALL_TABLES, FAULT, INSPECTION, MOMENTARY_SECONDS, Feed, InputTable
from gridjob.local_times import local_clock
from gridjob.settings import Settings
from gridjob.store.database import Connection, Database, has_no_encoding
from gridjob.store.inputs import catalogue
from gridjob.store.inputs.catalogue import Relation
from gridjob.store.inputs.profile import first_rows
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import Rows, open_inputs

_SAMPLE = 20_000
_SHAPES: Mapping[str, Shape] = {
    "timestamptz": "moment",
    "timestamp": "moment",
    "date": "date",
    "time": "clock",
    **dict.fromkeys(("int2", "int4", "int8", "float4", "float8", "numeric"), "number"),
}


def propose_sources(
    database: Database,
    schema: str | None,
    url_variable: str | None,
    timezone: str | None,
    ask: Ask | None = None,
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
                _add_source(connection, proposal, table, relation, columns, ask)
                if others:
                    names = ", ".join(relation.sql_name for relation, _ in others[:5])
                    proposal.open_points.append(f"sources.{table.name} could also be {names}.")
    if not proposal.sections:
        names = ", ".join(relation.sql_name for relation in relations[:30]) or "none"
        raise InputError(
            f"No table looks like an outage log or a list of feeders. This role can read: {names}. "
            "docs/reference/sources.md says how to write [sources] by hand."
        )
    # A table of alarms takes the place of the log's momentary outages.
    by_title = {section.title: section for section in proposal.sections}
    proposal.sections = list(by_title.values())
    for section in proposal.sections if url_variable else ():
        section.keys["url_variable"] = url_variable
    return proposal


def proposed_outages(database: Database, settings: Settings) -> Outages:
    """Of the [sources] that init wrote, whose `where` leaves out planned and momentary rows."""
    log, alarms = settings.sources.fault, settings.sources.alarm_event
    if log is None:
        return Outages(pl.DataFrame(), 0, 0)

    def read(where: str | None) -> pl.DataFrame:
        source = log.model_dump() | {"where": where}
        with (
            database.snapshot() as connection,
            _source_rows(connection, FAULT, source, settings.timezone) as rows,
        ):
            return read_rows(rows.only([*FAULT.columns]))

    faults = read(log.where)
    is_split = alarms and (alarms.table, alarms.query) == (log.table, log.query)
    n_momentary = len(read(alarms.where)) if alarms and is_split else 0
    return Outages(faults, len(read(None)) - len(faults) - n_momentary, n_momentary)


@contextmanager
def _source_rows(
    connection: Connection, table: InputTable, source: dict[str, Any], zone: str
) -> Iterator[Rows]:
    # Their database has no schema grid to take the feeder list from.
    sources = {"feeder": {"query": "SELECT '' AS feeder_id"}, table.name: source}
    settings = Settings.model_validate({"timezone": zone, "sources": sources})
    with open_inputs(connection, settings) as inputs:
        yield inputs.rows(table)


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
    ask: Ask | None,
) -> None:
    keys: dict[str, Any] = {}
    if any(map(says_utc, columns.get(table.clock or "", ()))):
        keys["timezone"] = "UTC"
    if has_no_encoding(connection):
        keys["encoding"] = "WIN1252"
    zone = proposal.timezone or "UTC"

    def read(source: dict[str, Any]) -> pl.DataFrame:
        with _source_rows(connection, table, keys | source, zone) as rows:
            return first_rows(rows, _SAMPLE)

    firsts = {ours: theirs[0] for ours, theirs in columns.items()}
    first_look = read({"table": relation.sql_name, "columns": firsts})
    cells = {
        label: local_clock(column, zone) if column.dtype == pl.Datetime else column
        for column in first_look
        if (label := firsts.get(column.name, column.name)) in relation.types
    }
    shapes = {label: _shape(relation.types[label], label, cells[label]) for label in cells}
    sample = Sample(relation.sql_name, table, cells, shapes, columns, {}, zone, ask)
    sample.given = {ours for ours, theirs in columns.items() if theirs == (ours,)}
    account_for_columns(sample)
    if table is FAULT:
        find_planned(sample)

    query = _Query(relation, sample)
    questions = [replace(q, choices=list(map(query.choice, q.choices))) for q in sample.questions]
    named = query.names()
    mapped: dict[str, object] = {o: t for o, t in named.items() if t.lower() != o}
    rows = proposal.samples[table.name] = read(query.place | {"columns": mapped})
    section = SettingsEntry(f"[sources.{table.name}]", query.place | keys, mapped, {}, questions)
    proposal.sections.append(section)
    proposal.found.append(sample.account())
    if table is INSPECTION:
        proposal.open_points += [finding.message for finding in of_outcomes(rows)]
    if table is FAULT:
        _split(proposal, section, sample, relation, named)


def _shape(type: str, label: str, cells: pl.Series) -> Shape:
    """By its type, unless it is text that holds clocks, or a timestamp that holds dates."""
    shape, shown = _SHAPES.get(type, "text"), shape_of(label, cells)
    is_hidden = (shape, shown) == ("text", "clock") or (type, shown) == ("timestamp", "date")
    return shown if is_hidden or (shown, shape) == ("empty", "text") else shape


class _Query:
    """What a file's settings can say by themselves takes a column of a query in a source."""

    def __init__(self, relation: Relation, sample: Sample) -> None:
        self._relation, self._sample = relation, sample
        self._added: dict[str, str] = {}
        self._parts: set[str] = set()

    @property
    def place(self) -> dict[str, Any]:
        if not self._added:
            return {"table": self._relation.sql_name}
        parts = () if self._sample.questions else self._parts
        return {"query": catalogue.with_columns(self._relation, self._added, parts)}

    def names(self) -> dict[str, str]:
        columns = self._sample.columns.items()
        named = {ours: self._name(ours, labels) for ours, labels in columns if labels}
        if answer := self._sample.keys.get("date_alone"):
            choice = self.choice(Choice("date_alone", answer))
            named[choice.key.removeprefix("columns.")] = choice.value
        return named

    def choice(self, choice: Choice) -> Choice:
        table = self._sample.table
        if choice.key == "date_alone" and isinstance(table, Feed):
            (date,) = self._sample.columns[str(table.period_end)]
            is_whole_day = choice.value == "whole day"
            name = f"{'end' if is_whole_day else 'start'} of {date}"
            self._added[name] = catalogue.midnight(date, days_later=int(is_whole_day))
            return Choice(f"columns.{table.period_end}", name, choice.note)
        if (ours := choice.key.partition(".")[2]) and choice.value:
            return replace(choice, value=self._name(ours, choice.value))
        return choice

    def _name(self, ours: str, labels: tuple[str, ...]) -> str:
        if len(labels) == 1:
            return labels[0]
        name = " ".join(labels)
        self._parts |= {*labels} - {*self._sample.columns.get("substation", ())}
        if self._sample.table.columns[ours] == "text":
            self._added[name] = catalogue.joined_id(labels)
        else:
            date, *start = self._sample.columns.get("occurred_at", ("",))
            after = start[0] if ours == "restored_at" and start and date == labels[0] else None
            self._added[name] = catalogue.joined_time(labels[0], labels[1], after)
        return name


def _split(
    proposal: Proposal,
    faults: SettingsEntry,
    sample: Sample,
    relation: Relation,
    named: dict[str, str],
) -> None:
    """Keeps planned work and momentary outages out of the faults. The latter become alarms."""
    asked = faults.questions

    def choose_rows(entry: SettingsEntry, lengths: list[str], why: str) -> None:
        def where(planned: Mapping[str, list[str]]) -> str:
            is_bytes = "encoding" in faults.keys
            unplanned = (catalogue.is_none_of(n, v, is_bytes) for n, v in planned.items() if v)
            return " AND ".join([*lengths, *unplanned])

        if condition := where(sample.keys.get("planned", {})):
            entry.keys["where"], entry.why["where"] = condition, why
        entry.questions = [
            replace(
                q, choices=[Choice("where", where(c.value) or "true", c.note) for c in q.choices]
            )
            if q.name == "planned"
            else q
            for q in asked
            if entry is faults or q.name in ("planned", *ALARM.columns)
        ]

    rows = proposal.samples[FAULT.name]
    seconds = (rows["restored_at"] - rows["occurred_at"]).dt.total_seconds()
    times = [named.get(name, "") for name in ("occurred_at", "restored_at")]
    sustained = []
    has_dates = "date" in map(relation.types.get, times) or sample.shapes.get(times[1]) == "date"
    if not has_dates and (seconds <= MOMENTARY_SECONDS).any():
        brief = catalogue.lasts_up_to(times[0], times[1], MOMENTARY_SECONDS)
        sustained = [f"({brief}) IS NOT TRUE"]
        columns = {ours: theirs for ours, theirs in faults.columns.items() if ours in ALARM.columns}
        keys = faults.keys | {"other_columns": False}
        proposal.sections.append(SettingsEntry(f"[sources.{ALARM.name}]", keys, columns))
        choose_rows(proposal.sections[-1], [brief], "momentary outages")
        if any(question.name in ("occurred_at", "restored_at") for question in asked):
            proposal.open_points.append(
                f"Each `where` takes an outage to last from {times[0]!r} to {times[1]!r}. "
                "If you choose other columns, name them there too."
            )
    choose_rows(faults, sustained, "sustained and unplanned")
