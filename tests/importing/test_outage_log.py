"""One outage log, split by rule, with no list of feeders."""

from datetime import UTC, datetime

HEADER = "feeder_id,occurred_at,restored_at,type\n"
CLASSES = """
    SELECT feeder_id, 'fault' FROM grid.fault UNION ALL SELECT feeder_id, kind FROM grid.alarm_event
    UNION ALL SELECT feeder_id, kind FROM grid.maintenance ORDER BY 1
"""


def test_five_minutes_or_less_is_momentary(write, load):
    log = HEADER + (
        "A,2024-01-01 10:00,2024-01-01 10:05:00,\n"
        "B,2024-01-01 10:00,2024-01-01 10:05:01,\n"
        "C,2024-01-01 10:00,,\n"
        "D,2024-01-01 10:00,2024-01-01 10:01,PLANNED\n"
        "E,2024-01-01,2024-01-01,\n"
        "F,2024-01-01 10:00,,Reclose\n"
    )
    rules = {"planned": {"Type": "Planned"}, "momentary": {"type": ["reclose"]}}
    load(write("faults.csv", log), split=True, **rules)
    kinds = ["momentary", "fault", "fault", "planned", "fault", "momentary"]
    assert load.rows(CLASSES) == list(zip("ABCDEF", kinds, strict=True))
    assert load.rows("SELECT duration_s FROM grid.alarm_event ORDER BY 1") == [(300,), (None,)]


def test_a_duration_rounded_to_nothing_does_not_hide_a_fault(write, load):
    log = "feeder_id,occurred_at,restored_at,duration_h\nA,2024-01-01 10:00,2024-01-01 10:20,0"
    load(write("faults.csv", log), split=True)
    assert load.rows(CLASSES) == [("A", "fault")]


def test_an_open_outage_that_proves_momentary_moves(write, load):
    load(write("faults.csv", HEADER + "A,2024-01-01 10:00,,"), split=True)
    closed = write("faults.csv", HEADER + "A,2024-01-01 10:00,2024-01-01 10:02,")
    assert load(closed, split=True).changes["fault"].moved == 1
    assert load.rows(CLASSES) == [("A", "momentary")]
    assert load.rows("SELECT input_table FROM gridjob.replaced_input") == [("fault",)]


def test_the_later_of_two_exports_decides_an_outages_class(write, load):
    still_open = write("1.csv", HEADER + "A,2024-01-01 10:00,,")
    closed = write("2.csv", HEADER + "A,2024-01-01 10:00,2024-01-01 10:02,")
    for _ in range(2):
        load(still_open, closed, table="faults", split=True)
        assert load.rows(CLASSES) == [("A", "momentary")]
    assert load.rows("TABLE gridjob.replaced_input") == []


def test_a_feeder_is_not_listed_before_it_could_be_known(write, load):
    log = "feeder_id,occurred_at,recorded_at\nA,2024-01-01T10:00Z,\nB,2024-01-01,2024-03-01T00:00Z"
    assert load(write("faults.csv", log)).inferred_feeders == 2
    starts = "SELECT in_service_from FROM grid.feeder ORDER BY feeder_id"
    known = [(datetime(2024, 1, 1, 10, 0, 1, tzinfo=UTC),), (datetime(2024, 3, 1, tzinfo=UTC),)]
    assert load.rows(starts) == known

    load(write("feeders.csv", "feeder_id\nA"))
    assert load.rows(starts) == [(None,), known[1]]
    newcomer = write("faults.csv", "feeder_id,occurred_at\nC,2024-05-01")
    assert "not a known feeder" in load.refused(newcomer)
    assert load(newcomer, add_feeders=True).inferred_feeders == 1


def test_an_export_that_lost_its_leading_zeros_does_not_double_the_feeders(write, load):
    load(write("faults.csv", "feeder_id,occurred_at\n060,2024-01-01\n1-12,2024-01-01"))
    resaved = write("faults.csv", "feeder_id,occurred_at\n60,2024-01-01\n11-2,2024-01-01")
    first, last = load.refused(resaved).splitlines()
    assert "'60' is not a known feeder, though one differs" in first
    assert "Bad rows: 1." in last
    assert load(resaved, add_feeders=True).inferred_feeders == 2
