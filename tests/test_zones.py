"""One set of time zone rules, the tzdata package's, wherever a local time is worked out.

Vancouver has kept its summer offset since 2026, which older rules do not know.
"""

import random
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from psycopg import sql

from gridjob.importing.cells.times import moments, read_times
from gridjob.inputs import FAULT
from gridjob.settings import Settings
from gridjob.slots import latest_due, slots_between
from gridjob.states.clock import day_number, local_days
from gridjob.store import ledger
from gridjob.store.database import value
from gridjob.store.inputs.records import read_rows
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.ledger import is_ready
from tests.conftest import query

VANCOUVER = Settings(timezone="America/Vancouver")
MIDNIGHT = datetime(2026, 12, 16, 7, tzinfo=UTC)
ZONES = [
    *("America/Vancouver", "America/Havana", "America/Coyhaique", "Australia/Lord_Howe"),
    *("Africa/Casablanca", "Pacific/Apia", "Europe/Dublin", "CET", "UTC"),
]


def rules(name):
    with (files("tzdata.zoneinfo") / name).open("rb") as file:
        return ZoneInfo.from_file(file)


def readings(zone):
    """Local times at random, and every half hour around some of the zone's changes."""
    days = [datetime(2011, 1, 1) + timedelta(days=n) for n in range(6500)]  # noqa: DTZ001
    changed = [d for d in days if zone.utcoffset(d) != zone.utcoffset(d + timedelta(days=1))]
    near = [
        d + timedelta(minutes=30 * n) for d in changed[:4] + changed[-3:] for n in range(-4, 60)
    ]
    draw = random.Random(0).randrange
    return near + [days[0] + timedelta(seconds=draw(-(10**9), 10**9)) for _ in range(200)]


def both_moments(clock, zone):
    return [clock.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)]


def test_the_system_rules_do_not_decide_slots():
    assert latest_due(MIDNIGHT + timedelta(hours=12), VANCOUVER) == MIDNIGHT


@pytest.mark.parametrize("name", ZONES)
def test_imported_times_and_local_days_agree_with_zoneinfo(name):
    zone = rules(name)
    clocks = readings(zone)
    earliest, latest = moments(read_times(pl.Series(clocks), None), name)
    for clock, *found in zip(clocks, earliest, latest, strict=True):
        first, second = wanted = both_moments(clock, zone)
        if first > second:  # skipped
            wanted = [None if clock.hour or clock.minute else first] * 2
        assert found == wanted, clock
    known = pl.concat([earliest, latest]).drop_nulls()
    days = [day_number(moment.astimezone(zone).date()) for moment in known]
    assert local_days(known, Settings(timezone=name)).tolist() == days


def test_the_names_that_a_zone_has_given_up_are_still_read():
    cells = pl.Series(["2025-12-15 23:00 PST", "2026-12-16 00:00 MST"])
    found, _ = moments(read_times(cells, None, VANCOUVER.timezone), VANCOUVER.timezone)
    assert found.to_list() == [MIDNIGHT.replace(year=2025), MIDNIGHT]


@pytest.mark.parametrize("name", ZONES)
def test_a_source_without_zones_agrees_with_zoneinfo(migrated, name):
    zone = rules(name)
    clocks = readings(zone)
    listed = ",".join(map(str, clocks))
    source = {"query": f"SELECT 1 feeder_id, unnest('{{{listed}}}'::timestamp[]) occurred_at"}
    wanted = sorted(max(both_moments(clock, zone)) for clock in clocks)
    settings = Settings(timezone=name, sources={"fault": source})
    with migrated.snapshot() as connection, open_inputs(connection, settings) as inputs:
        rows = inputs.rows(FAULT)
        assert read_rows(rows)["occurred_at"].sort().to_list() == wanted
        for edge in [max(both_moments(clock, zone)) for clock in clocks[2:13] + clocks[66:77]]:
            assert len(read_rows(rows.before(edge))) == sum(at < edge for at in wanted)
            assert len(read_rows(rows.since(edge))) == sum(at >= edge for at in wanted)


@pytest.mark.parametrize("name", ["America/Vancouver", "Asia/Kathmandu", "America/St_Johns"])
def test_a_readiness_query_sees_the_slot_at_midnight(migrated, name):
    ready = "SELECT :as_of::timestamp = '2026-12-16'"
    settings = Settings(timezone=name, operations={"ready_when": ready})
    with migrated.snapshot() as connection:
        assert is_ready(connection, datetime(2026, 12, 16, tzinfo=rules(name)), settings)


@pytest.mark.parametrize("period", ["hour", "day", "month"])
def test_health_misses_the_slots_that_a_run_owes(database, period):
    settings = Settings(timezone="America/Vancouver", schedule={"score_every": period})
    first = datetime.combine(date(2026, 12, 1), MIDNIGHT.timetz())
    query(database, "INSERT INTO gridjob_store.feeder (feeder_id) VALUES ('1')")
    with database.transaction() as connection:
        ledger.go_live(connection, first, settings)
    missed = "SELECT happened_at, n, now() FROM gridjob.health WHERE item = 'missed_slots'"
    ((oldest, n, now),) = query(database, missed)
    owed = slots_between(first, latest_due(now - timedelta(hours=1), settings), settings)
    assert (oldest, n) == (first if owed else None, len(owed))


def test_the_planner_sees_how_many_local_times_pass_a_filter(database):
    """Expecting few, it would scan a large feed where its index serves."""
    times = "generate_series(timestamp '2020-01-01', '2022-09-26', '1 day')"
    query(database, f"CREATE TABLE log AS SELECT 1 feeder_id, {times} occurred_at; ANALYZE log")
    settings = Settings(timezone="Europe/Rome", sources={"fault": {"table": "log"}})
    with database.snapshot() as connection, open_inputs(connection, settings) as inputs:
        rows = inputs.rows(FAULT, MIDNIGHT)
        (plan,) = value(connection, sql.SQL("EXPLAIN (FORMAT json) ") + rows.query)
    assert plan["Plan"]["Plan Rows"] > 500
