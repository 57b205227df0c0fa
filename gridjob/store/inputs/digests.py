"""Digests of an input's rows, which the database works out without sending them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from psycopg import sql

from gridjob.inputs import InputTable
from gridjob.store.inputs.sources import InputReader, Rows
from gridjob.store.inputs.summaries import first_to_know

# A subquery, so that it is looked up once.
_ENCODING = "(SELECT current_setting('server_encoding')::name)"
# The sum of 48 bits of each row's hash. OFFSET 0 has the hash worked out once, not once a byte.
_BY_PART = f"""
    SELECT part, count(*),
           sum({" + ".join(f"get_byte(hash, {n}) * {256**n}::int8" for n in range(6))})
    FROM (SELECT sha256(convert_to(ROW({{}})::text, {_ENCODING})) AS hash,
                 {{}} AS part {{}} OFFSET 0) AS hashes
    GROUP BY part
"""


@dataclass(frozen=True)
class Digest:
    """Changes when a row is added, removed or edited, whatever the rows' order."""

    n_rows: int
    total: Decimal | None
    columns: Mapping[str, str]

    def __str__(self) -> str:
        """Stored models are found by this spelling."""
        return repr((self.n_rows, self.total, *self.columns.items()))


def digest(rows: Rows) -> Digest:
    return _running(rows, sql.Literal(0), 1)[0]


def digests_at(inputs: InputReader, table: InputTable, times: Sequence[datetime]) -> list[Digest]:
    """Of the rows known at each of the rising times."""
    rows = inputs.rows(table, times[-1])
    if rows.hidden_times:  # so a row does not read the same at each
        return [digest(inputs.rows(table, as_of)) for as_of in times]
    return _running(rows, first_to_know(rows, times, inputs.settings), len(times))


def _running(rows: Rows, part: sql.Composable, n_parts: int) -> list[Digest]:
    """Of part 0, of parts 0 and 1, and so on."""
    query = sql.SQL(_BY_PART).format(rows.select, part, rows.source)
    parts, digests = rows.connection.execute(query).fetchall(), []
    for last in range(n_parts):
        own = [(count, total) for number, count, total in parts if number <= last]
        total = sum((total for _, total in own), Decimal()) if own else None
        digests.append(Digest(sum(count for count, _ in own), total, rows.columns))
    return digests
