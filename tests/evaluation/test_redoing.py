"""When an evaluation is redone, and that nothing but its inputs decides what it says."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from polars.testing import assert_frame_equal

from gridjob.inputs import FAULT, FEEDER
from gridjob.pipeline import do_slots
from gridjob.settings import Settings
from gridjob.states.rewind import rewound
from gridjob.steps.evaluate import evaluate
from gridjob.store import evaluations
from gridjob.store.inputs.records import read_records
from tests.conftest import query
from tests.evaluation.grid import Grid
from tests.records import day

SLOTS = (0, 3, 10, 12, 20, 30, 40)
# Runs `evaluate` in a process of its own, which kills itself at the slot given, if any.
SCRIPT = """
import os, signal, sys
from gridjob.steps import evaluate as step
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.store.database import Database

def progress(slots, title, total):
    for slot in slots:
        if slot.isoformat() in sys.argv:
            os.kill(os.getpid(), signal.SIGKILL)
        yield slot

step._SLOTS_PER_TRANSACTION = 2
step.evaluate(Job(Database(sys.argv[1]), Settings(forecast={"horizons_days": [7]}), progress))
print(sorted({"sklearn", "matplotlib"} & set(sys.modules)))
"""


def new_grid(database):
    return Grid(database, feeders=40, days=60, rate=0.05, horizons=(7,))


@pytest.fixture(scope="module")
def reference(server, migrated):
    return new_grid(server.new_database(like=migrated)).evaluated(SLOTS)


def redone(grid):
    """The days whose evaluation is written anew. The result must equal one from scratch."""
    ((before,),) = query(grid.database, "SELECT max(run_id) FROM gridjob.run_log")
    evaluate(grid.job)
    rows = query(
        grid.database,
        "SELECT DISTINCT as_of FROM gridjob.calibration_report WHERE run_id > %s ORDER BY 1",
        [before],
    )
    kept = grid.results()
    grid.forget()
    evaluate(grid.job)
    assert grid.results() == kept
    return [(row.as_of - day(0)).days for row in rows]


def in_a_process(grid, *arguments):
    command = [sys.executable, "-c", SCRIPT, grid.database.address.url, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_with_nothing_changed_nothing_is_written_or_loaded(grid):
    grid.add_fault(0, 45)  # after the newest slot
    log = query(grid.database, "TABLE gridjob.run_log")
    assert in_a_process(grid).stdout == "[]\n"
    assert query(grid.database, "TABLE gridjob.run_log") == log


def test_a_late_fault_redoes_only_the_evaluations_that_judge_its_time(grid):
    before = grid.row(40).n_faults
    grid.add_fault(grid.rates.argmin(), 18)
    assert redone(grid) == [20, 30, 40]
    assert grid.row(40).n_faults == before + 1


def test_a_fault_recorded_late_reaches_only_later_evaluations(grid):
    grid.add_fault(grid.rates.argmin(), 18, recorded=35)
    assert redone(grid) == [40]
    for number in (30, 40):
        assert grid.row(number).n_faults == grid.judged(number)[1].sum()


def test_a_corrected_cause_takes_a_fault_out(grid):
    query(grid.database, "UPDATE grid.fault SET cause = 'Planned' WHERE feeder_id < '020'")
    assert redone(grid) == [10, 12, 20, 30, 40]
    assert grid.row(40).n_faults == grid.judged(40)[1].sum()


def test_rows_that_change_no_outcome_redo_nothing(grid):
    grid.add_fault(0, 18, cause="planned")
    grid.add_fault(0, 38)  # within no horizon that has closed
    query(grid.database, "INSERT INTO grid.feeder (feeder_id) VALUES ('new')")
    assert redone(grid) == []


def test_a_restated_slot_reaches_the_evaluations_that_judge_it(grid):
    grid.publish([20], seed=1)
    assert redone(grid) == [30, 40]


def test_a_new_slot_reads_only_the_forecasts_that_have_just_closed(grid, monkeypatch):
    read, forecasts = [], evaluations.read_forecasts

    def spy(database, slot_ids, *others):
        read.extend(slot_ids)
        return forecasts(database, slot_ids, *others)

    monkeypatch.setattr(evaluations, "read_forecasts", spy)
    grid.publish([47])
    evaluate(grid.job)
    assert read == [len(SLOTS)]


def test_the_order_of_the_slots_makes_no_difference(database, reference):
    grid = new_grid(database)
    for slots in (30, 3), (40,), (0, 12), (20, 10):
        grid.publish(slots)
        evaluate(grid.job)
    assert grid.results() == reference.results()


def test_two_runners_at_once(grid, reference):
    grid.forget()
    with ThreadPoolExecutor() as pool:
        list(pool.map(evaluate, [grid.job] * 2))
    assert grid.results() == reference.results()
    assert {row.status for row in query(grid.database, "TABLE gridjob.run_log")} <= {
        "succeeded",
        "skipped",
    }


def test_the_next_run_finishes_what_a_killed_one_began(grid, reference):
    grid.forget()
    assert in_a_process(grid, day(30).isoformat()).returncode == -9
    assert grid.results() == [row for row in reference.results() if row.as_of < day(20)]
    do_slots(grid.job, ())
    assert grid.results() == reference.results()
    log = query(grid.database, "SELECT status FROM gridjob.run_log ORDER BY run_id")
    assert log[-2:] == [("abandoned",), ("succeeded",)]


def test_a_horizon_is_judged_only_once_it_has_settled(grid):
    grid.settings = Settings(forecast={"horizons_days": [7]}, evaluation={"settle_for": "3d"})
    evaluate(grid.job)
    assert [grid.row(number).window_end for number in (12, 20, 40)] == [day(0), day(10), day(30)]


def test_rewinding_gives_what_the_store_would_have_read(grid):
    query(
        grid.database,
        """
        UPDATE grid.fault SET recorded_at = occurred_at + feeder_id::int * interval '5h',
                              restored_at = occurred_at + interval '2 days' WHERE feeder_id > '005';
        UPDATE grid.feeder SET in_service_from = '2020-02-01' WHERE feeder_id > '035'
        """,
    )
    with grid.database.snapshot() as connection:
        then, now = (
            read_records(connection, day(number), grid.settings, tables=(FEEDER, FAULT))
            for number in (20, 40)
        )
    found = rewound(now, day(20), grid.settings)
    loosely = {"check_row_order": False, "check_dtypes": False}
    for name, frame in then.tables.items():
        assert_frame_equal(found.tables[name], frame, **loosely)
