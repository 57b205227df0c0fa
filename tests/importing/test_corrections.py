"""Exports that come again, corrected."""

from datetime import UTC, datetime, timedelta

import pytest

from gridjob.settings import Settings
from gridjob.store.inputs.records import read_records
from gridjob.store.inputs.withdrawn import next_withdrawal, with_withdrawn

START = datetime(2024, 3, 1, 8, 0, 17, tzinfo=UTC)
HOUR = timedelta(hours=1)
FAULTS = "SELECT feeder_id, occurred_at, restored_at FROM grid.fault ORDER BY 2, 1"


def outages(n=12, prefix="K"):
    return [[f"T{i}", f"{prefix}{i % 3}", START + timedelta(days=i), HOUR] for i in range(n)]


def corrected():
    rows = outages()
    rows[3][2] += 1.5 * HOUR
    rows[5][1] = "K0"
    del rows[7]
    return rows


@pytest.fixture
def export(write):
    def export(rows, keys=False, clock="%F %T", name="faults.csv"):
        lines = [["event_id", "feeder_id", "occurred_at", "restored_at"]]
        lines += [[key, id, f"{at:{clock}}", f"{at + long:{clock}}"] for key, id, at, long in rows]
        return write(name, "\n".join(",".join(line[not keys :]) for line in lines))

    return export


@pytest.mark.parametrize("keys", [False, True])
def test_rows_saved_without_seconds_change_nothing(load, export, keys):
    rows = outages()
    rows[2][3], rows[4][3] = timedelta(seconds=50), timedelta(seconds=320)
    load(export(rows, keys), split=True)
    before = load.rows(FAULTS), load.rows("TABLE grid.alarm_event")
    load(export(rows, keys, "%F %H:%M"), split=True)
    assert (load.rows(FAULTS), load.rows("TABLE grid.alarm_event")) == before
    assert load.rows("TABLE gridjob.replaced_input") == []


@pytest.mark.parametrize("keys", [False, True])
def test_a_corrected_export_asks_and_then_replaces(load, export, keys):
    load(export(outages(), keys))
    before, later = load.rows(FAULTS), export(corrected(), keys)
    message = load.refused(later)
    assert all(part in message for part in ("--replace", "--add", "'K1' at 2024-03-08 08:00:17"))
    assert f"lacks or moves {1 if keys else 3} " in message
    assert load.rows(FAULTS) == before

    for _ in range(2):
        load(later, replace=True)
        assert [row[0] for row in load.rows(FAULTS)] == [row[1] for row in corrected()]
        kept = load.rows("SELECT is_withdrawn FROM gridjob.replaced_input ORDER BY event_at")
        assert kept == [(False,), (False,), (True,)]


def test_add_keeps_what_a_file_lacks_and_keys_are_still_followed(load, export):
    load(export(outages(), keys=True))
    changes = load(export(corrected(), keys=True), add=True).changes["fault"]
    assert (changes.added, changes.updated, changes.unchanged) == (0, 2, 9)
    assert len(load.rows(FAULTS)) == 12


def test_two_exports_in_one_import_are_taken_in_turn(load, export):
    files = export(outages(), name="a.csv"), export(corrected(), name="b.csv")
    assert "b.csv repeats 9 rows" in load.refused(*files, table="faults")
    for _ in range(2):
        load(*files, table="faults", replace=True)
        assert len(load.rows(FAULTS)) == 11
    assert load.rows("TABLE gridjob.replaced_input") == []


def test_windows_districts_and_carried_over_rows_need_no_answer(load, export):
    north, south = outages(30), outages(10, "S")
    for rows in (north[:20], south, north[15:], north, south):
        load(export(rows))
    load(export([north[0], *north[18:]]), replace=True)
    assert len(load.rows(FAULTS)) == 40


def test_ids_that_are_used_again_are_a_question(load, export):
    load(export(outages(), keys=True))
    next_year = export([[k, id, at + timedelta(365), n] for k, id, at, n in outages()], keys=True)
    assert "used again" in load.refused(next_year)
    load(next_year, add=True)
    load(next_year)
    assert len(load.rows(FAULTS)) == 24


def test_status_updates_are_one_fault_but_a_shared_id_is_refused(load, write):
    header = "event_id,feeder_id,occurred_at,restored_at,customers_out\n"
    updates = """\
T1,K2,2024-03-13 08:05,,600
T1,K1,2024-03-13 08:00,2024-03-13 10:00,500
T2,K1,2024-03-13 08:00,2024-03-13 11:00,80
T2,K1,2024-03-13 08:00,,70
"""
    for _ in range(2):
        load(write("faults.csv", header + updates))
        stored = load.rows("SELECT event_id, feeder_id, customers_out FROM grid.fault ORDER BY 1")
        assert stored == [("T1", "K1", 500), ("T2", "K1", 80)]
    storm = "S,K1,2024-04-01 08:00,2024-04-01 09:00,5\nS,K2,2024-04-01 08:00,2024-04-01 09:00,7"
    assert "is also on another feeder" in load.refused(write("faults.csv", header + storm))


def test_a_ticket_that_proves_momentary_is_no_fault(load, write):
    log = """
        event_id,feeder_id,occurred_at,restored_at
        T1,K1,2024-03-13 08:00,
        T1,K1,2024-03-13 08:00,2024-03-13 08:02
        T2,K1,2024-03-14 08:00,2024-03-14 09:00
    """
    load(write("faults.csv", log), split=True)
    assert load.rows("SELECT event_id FROM grid.fault") == [("T2",)]


def test_feeders_missing_from_a_later_list_are_a_question(load, write):
    def listing(*ids):
        return write("feeders.csv", "feeder_id,district\n" + "\n".join(f"{i},{i[0]}" for i in ids))

    retired = "SELECT feeder_id FROM grid.feeder WHERE in_service_to IS NOT NULL"
    load(listing("N1", "N2", "N3", "S1"))
    load(listing("N1", "N2", "N3"))
    assert "lacks 1 in service: 'N3'" in load.refused(listing("N1", "N2"))
    load(listing("N1", "N2"), add=True)
    assert load.rows(retired) == []
    load(listing("N1", "N2"), replace=True)
    assert load.rows(retired) == [("N3",)]
    load(listing("N1", "N2", "N3"))
    assert load.rows(retired) == []


def test_readings_are_replaced_only_when_asked(load, write):
    def readings(*days):
        rows = "\n".join(f"K1,2024-03-0{day} 08:00,1" for day in days)
        return write("grid_states.csv", f"feeder_id,observed_at,amps\n{rows}")

    load(readings(1, 2, 3, 4, 5))
    assert load(readings(1, 2, 4)).changes["grid_state"].removed == 0
    assert load(readings(1, 2, 4), replace=True).changes["grid_state"].removed == 1


def test_a_slot_sees_a_withdrawn_fault_from_its_import_to_its_withdrawal(load, export, database):
    def n_seen(as_of):
        with database.snapshot() as connection:
            overlay = next_withdrawal(connection, as_of, settings) and with_withdrawn(as_of)
            return len(read_records(connection, as_of, settings, overlay=overlay).tables["fault"])

    settings = Settings()
    load(export(outages()))
    between = datetime.now(UTC)
    load(export(corrected()), replace=True)
    moments = between - timedelta(days=9), between, datetime.now(UTC)
    assert [n_seen(moment) for moment in moments] == [11, 12, 11]


@pytest.mark.parametrize("moved", [range(12), [0], [11]], ids=["all", "first", "last"])
def test_moved_faults_are_noticed_beyond_the_files_period(load, export, moved):
    rows = outages()
    load(export(rows))
    for place in moved:
        rows[place][2] += 2 * HOUR if 0 in moved else -2 * HOUR
    assert f"lacks or moves {len(moved)} " in load.refused(export(rows))
    load(export(rows), replace=True)
    assert len(load.rows(FAULTS)) == 12
