"""Frames to and from PostgreSQL, as COPY's CSV."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import polars as pl
import sqlalchemy as sa
from psycopg import sql

from gridjob.store.database import Connection

TIME = pl.Datetime("us", "UTC")
COLUMN_TYPES = {"text": pl.String, "number": pl.Float64, "time": TIME}
_FRAME_TYPES = {
    sa.Text: pl.String,
    sa.SmallInteger: pl.Int32,
    sa.Integer: pl.Int32,
    sa.BigInteger: pl.Int64,
    sa.REAL: pl.Float32,
    sa.Double: pl.Float64,
    sa.DateTime: TIME,
}
_ROWS_PER_READ = 50_000
# About what a socket holds, so that the server loads one part while the next is spelled.
_ROWS_PER_WRITE = 3_000
_TEXTS, _OR_NULL = pl.List(pl.String), pl.element().fill_null("NULL")


def read_frame(
    connection: Connection,
    query: str | sql.Composable,
    schema: Mapping[str, Any],
    parameters: Any = None,
) -> pl.DataFrame:
    """The query's rows. `schema` names its columns in order; a timestamptz is a TIME."""
    # Quoted, so that an empty text is not taken for a null.
    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)").format(
        sql.SQL(query) if isinstance(query, str) else query
    )
    parts = [pl.DataFrame(schema=dict(schema))]
    with connection.cursor().copy(statement, parameters) as copy:
        rows = iter(copy)  # the server sends one row to a message
        while text := b"".join(islice(rows, _ROWS_PER_READ)):
            parts.append(_parsed(text, parts[0].schema))
    return pl.concat(parts, rechunk=True)


def select_frame(connection: Connection, query: sa.Select[Any]) -> pl.DataFrame:
    """Like read_frame, with the names and types that the tables declare."""
    schema = {name: _FRAME_TYPES[type(c.type)] for name, c in query.selected_columns.items()}
    compiled = query.compile(connection.core)
    return read_frame(connection, str(compiled), schema, compiled.params)


def _parsed(text: bytes, schema: pl.Schema) -> pl.DataFrame:
    spelled = {f"c{n}": k if k.is_numeric() else pl.String for n, k in enumerate(schema.dtypes())}
    # A header keeps a first row that is one null, and so a blank line, from being skipped.
    frame = pl.read_csv(",".join(spelled).encode() + b"\n" + text, schema=spelled)
    return pl.DataFrame(dict(zip(schema, map(_typed, frame, schema.dtypes()), strict=True)))


def _typed(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if kind == TIME:  # every transaction's time zone is UTC
        return column.str.to_datetime("%F %T%.f+00", time_unit="us", time_zone="UTC")
    if kind == pl.Date:
        return column.str.to_date("%F")
    return column == "t" if kind == pl.Boolean else column.cast(kind)


def write_frame(
    connection: Connection, table: sa.Table | sql.Identifier, frame: pl.DataFrame
) -> None:
    """Append the rows to the table's columns of the same names."""
    _copy(connection, table, frame, _spelled(frame))


def write_frames(connection: Connection, frames: Mapping[str, pl.DataFrame]) -> None:
    """The same for several tables in gridjob_store, by name.

    Spelling all of them first is quicker than taking turns with the server.
    """
    parts = [list(_spelled(frame)) for frame in frames.values()]
    for (table, frame), own in zip(frames.items(), parts, strict=True):
        _copy(connection, sql.Identifier("gridjob_store", table), frame, own)


def _copy(
    connection: Connection,
    table: sa.Table | sql.Identifier,
    frame: pl.DataFrame,
    parts: Iterable[str],
) -> None:
    if frame.is_empty():
        return
    if isinstance(table, sa.Table):
        table = sql.Identifier(str(table.schema), table.name)
    columns = sql.SQL(", ").join(map(sql.Identifier, frame.columns))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(table, columns)
    with connection.cursor().copy(statement) as copy:
        for part in parts:
            copy.write(part)


def _spelled(frame: pl.DataFrame) -> Iterator[str]:
    # Times are quicker to spell with no zone to look up.
    if times := [column.name for column in frame if getattr(column.dtype, "time_zone", None)]:
        frame = frame.with_columns(
            pl.col(times).dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        )
    for part in with_array_literals(frame).iter_slices(_ROWS_PER_WRITE):
        # Quoted, so that no text can pass for a null or for COPY's end marker.
        yield part.write_csv(
            include_header=False, quote_style="non_numeric", datetime_format="%F %T%.fZ"
        )


def with_array_literals(frame: pl.DataFrame) -> pl.DataFrame:
    """Its lists of numbers or plain words, spelled as PostgreSQL arrays."""
    literals = [
        ("{" + pl.nth(place).cast(_TEXTS).list.eval(_OR_NULL).list.join(",") + "}").alias(name)
        for place, (name, kind) in enumerate(zip(frame.columns, frame.dtypes, strict=True))
        if isinstance(kind, pl.List)
    ]
    return frame.with_columns(literals) if literals else frame
