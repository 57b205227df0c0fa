"""Frames to and from PostgreSQL, with COPY."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from psycopg import sql

from gridjob.store.database import Connection

TIME = pl.Datetime("us", "UTC")
_ROWS_PER_WRITE = 100_000


def read_frame(
    connection: Connection,
    query: str | sql.Composable,
    schema: Mapping[str, Any],
    parameters: Any = None,
) -> pl.DataFrame:
    """The query's rows. `schema` names its columns in order; a timestamptz is a TIME."""
    select = sql.SQL(query) if isinstance(query, str) else query
    text = bytearray()
    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(select)
    with connection.cursor().copy(statement, parameters) as copy:
        for row in copy:
            text += row
    if not text:
        return pl.DataFrame(schema=dict(schema))
    times = [name for name, kind in schema.items() if kind == TIME]
    spelled = {name: pl.String if name in times else kind for name, kind in schema.items()}
    frame = pl.read_csv(bytes(text), has_header=False, schema=spelled)
    return frame.with_columns(
        frame[name].str.to_datetime("%Y-%m-%d %H:%M:%S%.f+00", time_unit="us", time_zone="UTC")
        for name in times
    )


def write_frame(connection: Connection, table: sql.Identifier, frame: pl.DataFrame) -> None:
    """Append the rows to the table's columns of the same names."""
    columns = sql.SQL(", ").join(map(sql.Identifier, frame.columns))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(table, columns)
    with connection.cursor().copy(statement) as copy:
        for part in frame.iter_slices(_ROWS_PER_WRITE):
            # Quoted, so that no text can pass for a null or for COPY's end marker.
            copy.write(part.write_csv(include_header=False, quote_style="non_numeric"))


def array_literal(column: str) -> pl.Expr:
    """A list of numbers or plain words, as write_frame needs it for an array column."""
    items = pl.col(column).cast(pl.List(pl.String)).list.eval(pl.element().fill_null("NULL"))
    return pl.concat_str(pl.lit("{"), items.list.join(","), pl.lit("}")).alias(column)
