"""What the report says when the records are odd, or the forecasts too poor or too good."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from gridjob.evaluation import periods
from gridjob.steps.evaluate import evaluate
from tests.conftest import query
from tests.evaluation.grid import Grid
from tests.records import day

SLOTS = range(0, 100, 14)
LAST = SLOTS[-1]


@pytest.fixture
def grid(database):
    return Grid(database, feeders=400, days=100, horizons=(7,))


def evaluated(grid, slots=SLOTS, **how):
    grid.publish(slots, **how)
    evaluate(grid.job)
    return grid.row(slots[-1])


def with_probability(change):
    return lambda rows, _: rows.with_columns(probability=change(pl.col("probability")))


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("no_skill", lambda p: p.shuffle(seed=1)),
        ("too_high", lambda p: 1 - (1 - p) ** 1.8),
        ("underconfident", lambda p: (p + p.mean()) / 2),
    ],
)
def test_poor_forecasts_are_called_what_they_are(grid, code, change):
    assert evaluated(grid, edit=with_probability(change)).verdict_code == code


def test_a_leak_is_warned_of_and_its_column_named(grid):
    def knowing(rows, as_of):
        faults = query(
            grid.database,
            "SELECT feeder_id FROM grid.fault WHERE occurred_at - %s BETWEEN '0' AND '7 days'",
            [as_of],
        )
        faulted = pl.col("feeder_id").is_in([row.feeder_id for row in faults])
        return rows.with_columns(probability=pl.when(faulted).then(0.9).otherwise(0.01))

    card = {"horizons": {"7": {"suspected_leaks": ["grid_state.tripped"]}}}
    row = evaluated(grid, (0, 14, 28), edit=knowing, card=card)
    assert "grid_state.tripped" in row.warning
    assert (row.auc, row.calibration_slope) == (1, None)
    assert grid.row(28, model="history").warning is None


def test_one_outcome_leaves_undefined_metrics_null(grid):
    query(grid.database, "INSERT INTO grid.feeder (feeder_id) VALUES ('never forecast')")
    query(grid.database, "UPDATE grid.fault SET feeder_id = 'never forecast'")
    row = evaluated(grid, (0, 14, 28))
    assert (row.n_forecasts, row.n_faults, row.observed_expected) == (800, 0, 0)
    assert row.log_loss == pytest.approx(-np.log1p(-grid.judged(28)[0]).mean())
    assert {row.skill, row.auc, row.calibration_slope, row.capture_10} == {None}
    assert row.verdict_code == "one_outcome"


def test_overlapping_horizons_are_too_few_however_many_faults(database):
    row = evaluated(Grid(database, feeders=400, days=45, horizons=(7,), rate=0.1), (5, 8, 20))
    assert row.n_fault_days > 100
    assert row.verdict_code == "too_few" and "overlap" in row.verdict


def test_a_silent_feed_is_not_judged_fault_free(grid):
    query(grid.database, "DELETE FROM grid.fault WHERE occurred_at > %s", [day(30)])
    row = evaluated(grid)
    assert (row.n_forecasts, row.window_end) == (800, day(14))


def test_no_fault_records_at_all(grid):
    query(grid.database, "DELETE FROM grid.fault")
    assert evaluated(grid, (0, 14)).verdict_code == "nothing_closed"


def test_a_model_that_starts_late_has_its_own_window(grid):
    def late(rows, as_of):
        return rows.with_columns(p_boosted=pl.col("probability") if as_of > day(1) else None)

    evaluated(grid, (0, 2, 14), edit=late)
    row = grid.row(14, model="boosted")
    assert (row.n_forecasts, row.window_start) == (400, day(2))


def test_major_event_days_are_left_out_of_both_outcomes_and_forecasts(database):
    grid = Grid(database, feeders=400, days=30, horizons=(7,))
    storm = "INSERT INTO grid.fault (feeder_id, occurred_at) SELECT feeder_id, %s FROM grid.feeder"
    query(database, storm, [day(3.5)])
    assert evaluated(grid, (0, 14, 28)).n_faults > 400
    query(database, "UPDATE grid.fault SET cause = 'storm' WHERE occurred_at::date = '2020-01-04'")
    p, y, _ = grid.judged(28)
    row = grid.row(28, segment="without_major_events")
    assert row.n_faults == y.sum()
    assert row.log_loss == pytest.approx(log_loss(y, 1 - (1 - p) ** 0.9))


def test_hindsight_marks_backfills_on_faults_with_no_recording_time(grid):
    grid.publish([0])
    assert evaluated(grid, (14, 28), is_live=True).hindsight
    assert not grid.row(28, segment="live").hindsight
    query(grid.database, "UPDATE grid.fault SET recorded_at = occurred_at")
    evaluate(grid.job)
    assert not grid.row(28).hindsight


def test_auc_stays_close_once_scores_are_rounded(grid, monkeypatch):
    monkeypatch.setattr(periods, "EXACT_UP_TO", 1000)
    row = evaluated(grid)
    p, y, _ = grid.judged(LAST)
    assert 0 < abs(row.auc - roc_auc_score(y, p)) < 2e-5


def test_a_silent_district_is_not_judged_even_if_a_feeder_has_moved_since(database):
    grid = Grid(database, feeders=400, days=100, horizons=(7,), rate=0.05)
    north = "feeder_id IN (SELECT feeder_id FROM grid.feeder WHERE district = 'North')"
    query(database, f"DELETE FROM grid.fault WHERE occurred_at > %s AND {north}", [day(40)])
    heard = f"(as_of < '{day(40)}' OR NOT {north})"
    grid.publish(SLOTS)
    _, y, _ = grid.judged(LAST, where=heard)
    ((fault_days,),) = query(
        database,
        """
        SELECT count(DISTINCT (feeder_id, occurred_at::date))
        FROM grid.fault JOIN gridjob_store.slot ON occurred_at - as_of BETWEEN '0' AND '7 days'
        WHERE as_of < %s
        """,
        [day(LAST)],
    )
    query(
        database,
        """
        WITH moved AS (
            UPDATE grid.feeder SET district = 'South'
            WHERE feeder_id <= (SELECT min(feeder_id) FROM grid.feeder WHERE district = 'North')
               OR district <> 'North' RETURNING feeder_id
        )
        INSERT INTO grid.asset_change (feeder_id, changed_at, attribute, old_value)
        SELECT feeder_id, %s, 'district', district FROM moved JOIN grid.feeder USING (feeder_id)
        """,
        [day(50)],
    )
    evaluate(grid.job)
    row = grid.row(LAST)
    assert (row.n_forecasts, row.n_faults, row.n_fault_days) == (len(y), y.sum(), fault_days)
