"""A source's columns: which of them is which of ours, and the SQL that gives each our type."""

from collections.abc import Mapping
from dataclasses import dataclass

from psycopg import sql

from gridjob.errors import InputError
from gridjob.inputs import ColumnType, InputTable
from gridjob.settings.sources import Source

_FLOATS = ("float4", "float8", "numeric")
_NUMBERS = ("int2", "int4", "int8", *_FLOATS, "bool", "interval", "money")
_TIMES = ("timestamptz", "timestamp", "date")
_SQL_TYPES = {"text": "text", "number": "float8", "time": "timestamptz"}
_AS_FLOAT = {
    "bool": "{0}::int::float8",
    "interval": "date_part('epoch', {0})",
    "money": "{0}::numeric::float8",
    "text": "nullif(btrim({0}), '')::float8",
}
_TEXTS = ("text", "varchar", "bpchar")


@dataclass(frozen=True)
class Column:
    kind: ColumnType
    theirs: str | None = None  # None: the source lacks it
    type: str = ""  # PostgreSQL's name for it
    zone: str = "UTC"  # of times that have none

    @property
    def raw(self) -> sql.Composable:
        if self.theirs is None:
            return sql.SQL(f"NULL::{_SQL_TYPES[self.kind]}")
        return sql.Identifier("source", self.theirs)

    @property
    def value(self) -> sql.Composable:
        """As text, float8 or timestamptz. Empty text, NaN and infinite numbers are null."""
        if self.theirs is None or (self.kind, self.type) == ("time", "timestamptz"):
            return self.raw
        if self.kind == "time":
            return sql.SQL("({}::timestamp AT TIME ZONE {})").format(self.raw, self._zone)
        if self.kind == "text":
            # An id stored as numeric(8, 2) must still match the same id stored as an integer.
            text = "trim_scale({})::text" if self.type == "numeric" else "{}::text"
            return sql.SQL(f"nullif({text}, '')").format(self.raw)
        # NaN sorts above infinity, so it fails this test too.
        return sql.SQL("CASE WHEN abs({0}) < 'Infinity' THEN {0} END").format(self.number)

    @property
    def number(self) -> sql.Composable:
        """As float8, NaN and all."""
        template = _AS_FLOAT.get("text" if self.type in _TEXTS else self.type, "{0}::float8")
        return sql.SQL(template).format(self.raw)

    @property
    def _zone(self) -> str:
        # Without the colon, PostgreSQL takes CET for an abbreviation, which has no summer time.
        return f":{self.zone}"

    def compared(self, operator: str, moment: object) -> sql.Composable:
        """A time against a moment, in a form that an index on the source's column can serve."""
        exact = sql.SQL(f"{{}} {operator} {{}}").format(self.value, moment)
        if self.type not in ("timestamp", "date"):
            return exact
        # Near a clock change, either of the two offsets may apply.
        edge = "<= greatest" if operator.startswith("<") else ">= least"
        local = sql.SQL(
            f"{{0}} {edge}(timezone({{2}}, {{1}} - interval '3h') + interval '3h', "
            "timezone({2}, {1} + interval '3h') - interval '3h') AND "
        )
        return local.format(self.raw, moment, self._zone) + exact


def match_columns(
    table: InputTable, source: Source, types: Mapping[str, str], zone: str
) -> dict[str, Column]:
    """All of the table's known columns, then the user's own by name."""
    problems = []

    def find(name: str) -> str | None:
        alike = [theirs for theirs in types if theirs.lower() == name.lower()]
        return name if name in types else alike[0] if len(alike) == 1 else None

    chosen = {ours: find(theirs) for ours, theirs in source.columns.items()}
    for ours, theirs in source.columns.items():
        if chosen[ours] is None:
            problems.append(f'columns.{ours} = "{theirs}", but there is no such column.')
    for ours in table.columns.keys() - chosen.keys():
        chosen[ours] = None if find(ours) in chosen.values() else find(ours)
        if chosen[ours] is None and ours in table.required:
            problems.append(f'{ours} is needed. Name its column: columns.{ours} = "..."')
    if source.other_columns:
        chosen |= {name: name for name in types.keys() - {*chosen, *chosen.values()}}

    columns = {}
    for ours in (*table.columns, *sorted(chosen.keys() - table.columns.keys())):
        found = types.get(chosen[ours] or "", "")
        natural: ColumnType = (
            "number" if found in _NUMBERS else "time" if found in _TIMES else "text"
        )
        kind = table.columns.get(ours, natural)
        if found and kind not in (natural, "text") and not (kind == "number" and found in _TEXTS):
            problems.append(
                f'{ours} must be a {kind}, but column "{chosen[ours]}" is of type {found}. '
                "Convert it in a query."
            )
        columns[ours] = Column(kind, chosen[ours], found, source.timezone or zone)
    if problems:
        lines = [f"sources.{table.name}: {problem}" for problem in sorted(problems)]
        raise InputError("\n".join([*lines, f"Its columns are: {', '.join(types)}."]))
    return columns
