"""Rows laid over an input while it is read. They travel with each query, so nothing is written."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from psycopg import sql

from gridjob.inputs import ColumnType, InputTable
from gridjob.store.frames import COLUMN_TYPES
from gridjob.store.inputs.columns import Column
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import Overlay, Rows

_TYPES = {"text": "text", "number": "float8", "time": "timestamptz"}
_KINDS: dict[Any, Any] = {dtype: kind for kind, dtype in COLUMN_TYPES.items()}


def laid_over(
    frames: Mapping[InputTable, pl.DataFrame], moved: Mapping[InputTable, pl.DataFrame]
) -> Overlay:
    """Each frame's rows are added. They hide stored rows of their identity, and moved ones."""

    def overlay(rows: Rows) -> Rows:
        if (table := rows.table) not in frames:
            return rows
        hidden = [part[table].select(table.identity) for part in (frames, moved) if table in part]
        return _with(rows, frames[table], pl.concat(hidden))

    return overlay


def stored_like(rows: Rows, frame: pl.DataFrame) -> pl.DataFrame:
    """The stored rows that have the identity of one of the frame's."""
    if clock := rows.table.clock:
        rows = rows.since(frame[clock].min()).where(rows.clock.compared("<=", frame[clock].max()))  # type: ignore[arg-type]
    return read_rows(rows.where(_is_among(rows, frame)))


def _with(rows: Rows, frame: pl.DataFrame, hidden: pl.DataFrame) -> Rows:
    table = rows.table
    kinds: dict[str, ColumnType] = {n: _KINDS[t] for n, t in frame.schema.items()} | rows.columns
    names = [*table.columns, *sorted(kinds.keys() - table.columns.keys())]
    fields = {name: rows.fields.get(name, Column(kinds[name])) for name in names}
    stored = sql.SQL(", ").join(
        field.value + sql.SQL(f" AS c{place}") for place, field in enumerate(fields.values())
    )
    relation = sql.SQL("(SELECT {} {} AND NOT {} UNION ALL SELECT * FROM {})").format(
        stored,
        rows.source,
        _is_among(rows, hidden),
        _unnested(rows, frame, {name: kinds[name] for name in names}),
    )
    plain = {
        name: Column(kinds[name], f"c{place}", _TYPES[kinds[name]])
        for place, name in enumerate(names)
    }
    return Rows(rows.connection, table, plain, relation, (sql.SQL("true"),))


def _is_among(rows: Rows, frame: pl.DataFrame) -> sql.Composable:
    table = rows.table
    same = sql.SQL(" AND ").join(
        sql.SQL(
            f"{{}} = given.k{place}"
            if name in table.required
            else f"coalesce({{}}, '') = coalesce(given.k{place}, '')"
        ).format(rows.fields[name].value)
        for place, name in enumerate(table.identity)
    )
    keys = _unnested(rows, frame, {name: table.columns[name] for name in table.identity})
    return sql.SQL("EXISTS (SELECT FROM {} WHERE {})").format(keys, same)


def _unnested(rows: Rows, frame: pl.DataFrame, kinds: Mapping[str, ColumnType]) -> sql.SQL:
    """As text, so that the values are spelled once and not for every query."""
    arrays = (
        sql.SQL(f"{{}}::{_TYPES[kind]}[]").format(frame[name].to_list())
        for name, kind in kinds.items()
    )
    names = ", ".join(f"k{place}" for place in range(len(kinds)))
    query = sql.SQL(f"unnest({{}}) AS given ({names})").format(sql.SQL(", ").join(arrays))
    return sql.SQL(query.as_string(rows.connection))
