"""SQL between local times and moments, by the rules of gridjob.zones and not the server's."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache

from psycopg import sql

from gridjob.zones import Change, changes, offsets

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# From when on each change's new offset is used.
_EDGES: dict[str, Callable[[Change], int]] = {
    "reading": lambda change: change.at + change.after,
    "highest": lambda change: change.at,
    "lowest": lambda change: change.at + change.after - change.before,
}


@cache
def _look_up(zone: str, edge: str) -> sql.SQL:
    """A template for the offset at a timestamp."""
    edges = (_EPOCH + timedelta(seconds=_EDGES[edge](change)) for change in changes(zone))
    listed = ",".join(f"{at:%Y-%m-%d %H:%M:%S}" for at in edges)
    ahead = ",".join(f"{offset}s" for offset in offsets(zone))
    return sql.SQL(
        f"('{{{{{ahead}}}}}'::interval[])[1 + width_bucket({{}}, '{{{{{listed}}}}}'::timestamp[])]"
    )


def moment_of(reading: sql.Composable, zone: str) -> sql.Composable:
    """A repeated reading is the later moment. A skipped one has the offset before the change."""
    clock = sql.SQL("{}::timestamp").format(reading)
    return sql.SQL("({} - {})::timestamptz").format(clock, _look_up(zone, "reading").format(clock))


def reading_bound(moment: object, zone: str, *, upper: bool) -> sql.Composable:
    """No reading whose moment_of is up to the moment is higher, or none from it on is lower."""
    utc = sql.SQL("(({}) AT TIME ZONE 'UTC')").format(moment)
    offset = _look_up(zone, "highest" if upper else "lowest").format(utc)
    return sql.SQL("({} + {})").format(utc, offset)
