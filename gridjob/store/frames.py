"""Frames to and from PostgreSQL."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from psycopg import ClientCursor, sql
from psycopg.rows import tuple_row

from gridjob.store.database import Connection

TIME = pl.Datetime("us", "UTC")
COLUMN_TYPES = {"text": pl.String, "number": pl.Float64, "time": TIME}
_ROWS_AT_ONCE = 100_000
# About what a socket holds, so that the server loads one part while the next is spelled.
_ROWS_PER_WRITE = 3_000
# How to send a value, and what to put between two. No text can hold a zero byte.
_PACKED: dict[Any, str] = {
    pl.String: "textsend({}::text), decode('00', 'hex')",
    pl.Float64: "float8send({}::float8), ''",
    pl.Int64: "int8send({}::int8), ''",
    pl.Boolean: "int8send({}::int), ''",
    pl.Date: "int8send({}::date - date '1970-01-01'), ''",
    TIME: "timestamptz_send({}), ''",
}
_YEAR_2000 = 946_684_800_000_000  # where PostgreSQL's microseconds start


def read_frame(
    connection: Connection,
    query: str | sql.Composable,
    schema: Mapping[str, Any],
    parameters: Any = None,
) -> pl.DataFrame:
    """The query's rows. `schema` names its columns in order; a timestamptz is a TIME.

    COPY would cost Python a call for each row. Instead the server packs each column of many rows
    into one binary value, and the places of its nulls into another.
    """
    select = sql.SQL(query) if isinstance(query, str) else query
    if parameters is not None:
        select = sql.SQL(ClientCursor(connection).mogrify(select, parameters))  # type: ignore[arg-type]
    sent = [_sent_as(kind) for kind in schema.values()]
    packed = ", ".join(
        f"string_agg({_PACKED[kind].format(f'c{place}')}), "
        f"string_agg(int8send(n), '') FILTER (WHERE c{place} IS NULL)"
        for place, kind in enumerate(sent)
    )
    names = ", ".join(f"c{place}" for place in range(len(sent)))
    statement = sql.SQL(
        f"""
        SELECT min(n), count(*), {packed}
        FROM (SELECT {names}, row_number() OVER () AS n FROM ({{}}) AS q ({names})) AS q
        GROUP BY n / {_ROWS_AT_ONCE}
        """
    ).format(select)
    parts = {0: pl.DataFrame(schema=dict(schema))}
    with connection.cursor(binary=True, row_factory=tuple_row) as cursor:
        for first, size, *values in cursor.stream(statement):
            columns = [
                _with_nulls(_unpacked(data, kind), np.frombuffer(nulls or b"", ">i8") - first, size)
                for kind, data, nulls in zip(sent, values[::2], values[1::2], strict=True)
            ]
            parts[first] = pl.DataFrame(dict(zip(schema, columns, strict=True))).cast(
                parts[0].schema
            )
    return pl.concat(parts[first] for first in sorted(parts))


def _sent_as(kind: Any) -> Any:
    if kind.is_float():
        return pl.Float64
    if kind.is_integer():
        return pl.Int64
    return kind if kind in (TIME, pl.Date, pl.Boolean) else pl.String


def _unpacked(data: bytes | None, kind: Any) -> pl.Series:
    if data is None:
        return pl.Series(dtype=kind)
    if kind == pl.String:
        return pl.Series([data.decode()]).str.split("\0")[0]
    if kind == pl.Float64:
        return pl.Series(np.frombuffer(data, ">f8").astype(np.float64))
    return pl.Series(np.frombuffer(data, ">i8") + (_YEAR_2000 if kind == TIME else 0)).cast(kind)


def _with_nulls(values: pl.Series, nulls: NDArray[np.int64], size: int) -> pl.Series:
    if not len(nulls):
        return values
    if not len(values):
        return values.clear(size)  # takes no memory
    is_filled = np.ones(size, dtype=bool)
    is_filled[nulls] = False
    return values.gather(pl.Series(is_filled.cumsum() - 1).scatter(nulls, None))


def write_frame(connection: Connection, table: sql.Identifier, frame: pl.DataFrame) -> None:
    """Append the rows to the table's columns of the same names."""
    columns = sql.SQL(", ").join(map(sql.Identifier, frame.columns))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(table, columns)
    # Times are quicker to spell with no zone to look up.
    times = pl.selectors.datetime(time_zone="*")
    frame = frame.with_columns(times.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
    with connection.cursor().copy(statement) as copy:
        for part in frame.iter_slices(_ROWS_PER_WRITE):
            # Quoted, so that no text can pass for a null or for COPY's end marker.
            copy.write(
                part.write_csv(
                    include_header=False, quote_style="non_numeric", datetime_format="%F %T%.fZ"
                )
            )


def with_array_literals(frame: pl.DataFrame) -> pl.DataFrame:
    """Its lists of numbers or plain words, as write_frame needs them for array columns."""
    lists = [name for name, kind in frame.schema.items() if isinstance(kind, pl.List)]
    return frame.with_columns(map(_array_literal, lists))


def _array_literal(column: str) -> pl.Expr:
    items = pl.col(column).cast(pl.List(pl.String)).list.eval(pl.element().fill_null("NULL"))
    return pl.concat_str(pl.lit("{"), items.list.join(","), pl.lit("}")).alias(column)
