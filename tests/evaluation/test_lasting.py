"""The track record outlasts changed settings and a shrinking register."""

import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from gridjob.settings import Settings
from gridjob.steps.evaluate import evaluate
from tests.conftest import query
from tests.evaluation.grid import Grid
from tests.records import day

FEEDERS, SLOTS = 40, (0, 10, 20, 30)
FIGURES = """
    SELECT as_of, horizon_days, model, segment, n_forecasts, n_faults, n_fault_days, skill, auc,
           capture_10, verdict
    FROM gridjob.calibration_report WHERE as_of <= %s ORDER BY 1, 2, 3, 4
"""


@pytest.fixture(scope="module")
def reference(server, migrated):
    database = server.new_database(like=migrated)
    return Grid(database, FEEDERS, days=70, rate=0.08, horizons=(7,)).evaluated(SLOTS)


def change(grid, slots=(40, 50), **settings):
    grid.settings = Settings(**{"forecast": {"horizons_days": [7]}} | settings)
    grid.evaluated(slots)


def delete(grid, where, tables=("fault", "feeder")):
    # As in a source register, nothing ties a fault to its feeder.
    for table in tables:
        query(
            grid.database,
            f"SET session_replication_role = replica; DELETE FROM grid.{table} WHERE {where}",
        )


@pytest.mark.parametrize(
    ("changed", "settings"),
    [
        ("forecast.horizons_days", {"forecast": {"horizons_days": [7, 9]}}),
        ("features.ignore", {"features": {"ignore": ["colour"]}}),
        ("schedule.retrain_every", {"schedule": {"retrain_every": "year"}}),
        ("gaps", {"gaps": [{"feed": "weather", "first_day": day(3), "last_day": day(4)}]}),
    ],
)
def test_forecasts_of_the_same_thing_stay_in_one_record(grid, changed, settings):
    before, old = query(grid.database, FIGURES, [day(30)]), grid.settings.hash
    change(grid, **settings)
    p, y, _ = grid.judged(50)
    row = grid.row(50)
    assert (row.n_forecasts, row.n_faults, row.window_start) == (5 * FEEDERS, y.sum(), day(0))
    assert (row.log_loss, row.auc) == pytest.approx((log_loss(y, p), roc_auc_score(y, p)))
    assert (row.settings_hash, row.n_settings, grid.row(40).n_settings) == (
        grid.settings.hash,
        2,
        1,
    )
    assert query(grid.database, FIGURES, [day(30)]) == before
    assert query(grid.database, "TABLE gridjob.settings_change") == [
        (day(40), grid.settings.hash, old, [changed], True)
    ]


def test_a_new_horizon_has_a_record_of_its_own(grid):
    change(grid, forecast={"horizons_days": [7, 9]})
    row = grid.row(50, horizon=9)
    assert (row.n_forecasts, row.window_start) == (FEEDERS, day(40))


def test_a_declared_gap_takes_out_only_the_horizons_that_it_touches(grid):
    change(grid, gaps=[{"feed": "fault", "first_day": day(12), "last_day": day(13)}])
    _, y, slots = grid.judged(50)
    row = grid.row(50)
    assert (row.n_forecasts, row.n_faults) == (4 * FEEDERS, y[slots != day(10)].sum())
    assert grid.row(30).n_forecasts == 2 * FEEDERS


def test_a_late_fault_reaches_evaluations_made_under_earlier_settings(grid):
    change(grid, features={"ignore": ["colour"]})
    before = grid.row(30).n_faults
    grid.add_fault(grid.rates.argmin(), 12)
    evaluate(grid.job)
    assert grid.row(30).n_faults == before + 1


def test_forecasts_of_other_faults_are_judged_apart_until_the_change_is_undone(grid):
    before = query(grid.database, FIGURES, [day(30)])
    change(grid, faults={"exclude_causes": ["tree"]})
    assert (grid.row(50).n_forecasts, grid.row(50).window_start) == (FEEDERS, day(40))
    assert query(grid.database, FIGURES, [day(30)]) == before
    change(grid, [60])
    assert grid.row(60).n_forecasts == len(SLOTS) * FEEDERS
    changes = query(grid.database, "SELECT changed, same_record FROM gridjob.settings_change")
    assert changes == [(["faults.exclude_causes"], False)] * 2


@pytest.mark.parametrize("tables", [("feeder",), ("fault", "feeder")])
@pytest.mark.parametrize("where", ["feeder_id < '010'", "feeder_id > '001'"])
def test_deleted_feeders_keep_their_outcomes(grid, tables, where):
    before, (_, y, _) = query(grid.database, FIGURES, [day(30)]), grid.judged(30)
    delete(grid, where, tables)
    evaluate(grid.job)
    assert query(grid.database, FIGURES, [day(30)]) == before
    # Worked out anew, too.
    grid.forget()
    change(grid, [31])
    assert query(grid.database, FIGURES, [day(30)]) == before
    assert (grid.row(31).n_forecasts, grid.row(31).n_faults) == (len(y), y.sum())


def test_listed_feeders_are_still_corrected_and_open_horizons_of_deleted_ones_not_judged(grid):
    _, theirs, _ = grid.judged(30, where="feeder_id < '010'")
    delete(grid, "feeder_id < '010'")
    grid.add_fault(10 + grid.rates[10:].argmin(), 12)
    query(grid.database, "UPDATE grid.fault SET cause = 'planned' WHERE feeder_id > '035'")
    change(grid, [40])
    for number in 30, 40:
        y, row = [*theirs, *grid.judged(number)[1]], grid.row(number)
        assert (row.n_forecasts, row.n_faults) == (len(y), sum(y))


def test_a_feeder_that_comes_back_is_judged_as_if_it_had_never_left(grid):
    query(grid.database, "CREATE TABLE register AS TABLE grid.feeder")
    delete(grid, "feeder_id < '010'", ["feeder"])
    change(grid, [40])
    query(grid.database, "INSERT INTO grid.feeder SELECT * FROM register WHERE feeder_id < '010'")
    evaluate(grid.job)
    row = grid.row(40)
    assert (row.n_forecasts, row.n_faults) == (4 * FEEDERS, grid.judged(40)[1].sum())


def test_a_renamed_feeder_counts_once_after_its_slots_are_restated(grid):
    before = query(grid.database, FIGURES, [day(30)])
    rename = "UPDATE grid.{} SET feeder_id = 'F' || feeder_id"
    unlinked = "SET session_replication_role = replica"
    query(grid.database, f"{unlinked}; {rename.format('feeder')}; {rename.format('fault')}")
    grid.publish(SLOTS, edit=lambda rows, _: rows.with_columns(feeder_id="F" + pl.col("feeder_id")))
    evaluate(grid.job)
    assert query(grid.database, FIGURES, [day(30)]) == before


def test_forecasts_of_feeders_that_no_evaluation_saw_listed_are_not_judged(grid):
    grid.publish([40], edit=lambda rows, _: rows.with_columns(feeder_id="F" + pl.col("feeder_id")))
    change(grid, [50])
    assert (grid.row(50).n_forecasts, grid.row(50).window_end) == (4 * FEEDERS, day(30))
