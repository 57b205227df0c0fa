"""A source's columns: which of them is which of ours, and the SQL that gives each our type."""

from collections.abc import Mapping
from dataclasses import dataclass

from psycopg import sql

from gridjob.errors import InputError
from gridjob.inputs import ColumnType, InputTable
from gridjob.settings.sources import Source
from gridjob.store.inputs.local_times import moment_of, reading_bound

# Anything outside is a stand-in for "none", and may be more than Python's datetime can hold.
FIRST_TIME = sql.SQL("timestamptz '0100-01-01 00:00Z'")
LAST_TIME = sql.SQL("timestamptz '9000-01-01 00:00Z'")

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
_TEXTS = ("text", "varchar", "bpchar", "citext")
# Clients of different ages fill one table, so text that is UTF-8 already is left alone.
_DECODED = """CASE WHEN {0} ~ {1} THEN {0}
    ELSE convert_from(convert(convert_to({0}, 'SQL_ASCII'), {2}, 'UTF8'), 'SQL_ASCII') END"""
_UTF8 = (
    r"^(?:[\x01-\x7f]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})*$"
)


@dataclass(frozen=True)
class Column:
    kind: ColumnType
    theirs: str | None = None  # None: the source lacks it
    type: str = ""  # PostgreSQL's name for it
    zone: str = "UTC"  # of times that have none
    has_stand_ins: bool = False  # whether a time such as infinity or 9999-12-31 means none
    encoding: str | None = None  # of text that is not UTF-8, in a database that has no encoding
    spellings: str | None = None  # a JSON object: each text in lower case, and how to spell it

    @property
    def raw(self) -> sql.Composable:
        if self.theirs is None:
            return sql.SQL(f"NULL::{_SQL_TYPES[self.kind]}")
        return sql.Identifier("source", self.theirs)

    @property
    def value(self) -> sql.Composable:
        """As text, float8 or timestamptz. Empty text, NaN and infinite numbers are null."""
        if self.theirs is None:
            return self.raw
        if self.kind == "time":
            return self._moment
        if self.kind == "text":
            return self._text
        # NaN sorts above infinity, so it fails this test too.
        return sql.SQL("CASE WHEN abs({0}) < 'Infinity' THEN {0} END").format(self.number)

    @property
    def number(self) -> sql.Composable:
        """As float8, NaN and all."""
        template = _AS_FLOAT.get("text" if self.type in _TEXTS else self.type, "{0}::float8")
        return sql.SQL(template).format(self.raw)

    @property
    def _moment(self) -> sql.Composable:
        moment = self.raw if self.type == "timestamptz" else moment_of(self.raw, self.zone)
        if not self.has_stand_ins:
            return moment
        return sql.SQL("CASE WHEN {} BETWEEN {} AND {} THEN {} END").format(
            self.raw, FIRST_TIME, LAST_TIME, moment
        )

    @property
    def _text(self) -> sql.Composable:
        # An id stored as numeric(8, 2) must still match the same id stored as an integer.
        cast = "trim_scale({})::text" if self.type == "numeric" else "{}::text"
        text = sql.SQL(f"nullif({cast}, '')").format(self.raw)
        if self.encoding:
            text = sql.SQL(_DECODED).format(text, _UTF8, self.encoding)
        if self.spellings:
            text = sql.SQL("coalesce({0}::jsonb ->> lower({1}), {1})").format(self.spellings, text)
        return text

    def compared(self, operator: str, moment: object) -> sql.Composable:
        """A time against a moment, in a form that an index on the source's column can serve."""
        exact = sql.SQL(f"{{}} {operator} {{}}").format(self.value, moment)
        is_upper = operator.startswith("<")
        bare = sql.SQL("{} <= {} AND " if is_upper else "{} >= {} AND ")
        if self.type not in ("timestamp", "date"):
            return bare.format(self.raw, moment) + exact if self.has_stand_ins else exact
        if not self.has_stand_ins:
            # No offset reaches a day. This spares most rows the look-up, and lets the planner see
            # that they pass.
            clear = (
                "({} < {} - interval '24h' OR {})"
                if is_upper
                else "({} > {} + interval '24h' OR {})"
            )
            exact = sql.SQL(clear).format(self.raw, moment, exact)
        return bare.format(self.raw, reading_bound(moment, self.zone, upper=is_upper)) + exact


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
        columns[ours] = Column(
            kind,
            chosen[ours],
            found,
            source.timezone or zone,
            has_stand_ins=ours == "recorded_at",
            encoding=source.encoding,
        )
    if problems:
        lines = [f"sources.{table.name}: {problem}" for problem in sorted(problems)]
        raise InputError("\n".join([*lines, f"Its columns are: {', '.join(types)}."]))
    return columns
