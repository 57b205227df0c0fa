"""The views against scikit-learn and plain SQL."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from gridjob.evaluation import sums
from gridjob.steps.evaluate import evaluate
from gridjob.store.evaluations import views
from tests.conftest import query
from tests.evaluation.grid import Grid
from tests.records import day

LAST = 420


@pytest.fixture(scope="module")
def grid(server, migrated):
    grid = Grid(server.new_database(like=migrated), feeders=100, days=LAST, rate=0.01)
    grid.publish([0, 1, 2, 3, *range(20, 380, 20)])
    grid.publish([380, 383, 400, LAST], is_live=True)
    evaluate(grid.job)
    return grid


def assert_agrees(row, p, y, slots, auc_within=1e-12):
    assert (row.n_forecasts, row.n_faults) == (len(y), y.sum())
    assert (row.window_start, row.window_end) == (slots.min(), slots.max())
    skill = 1 - log_loss(y, p) / log_loss(y, np.full(len(y), y.mean()))
    expected = brier_score_loss(y, p), log_loss(y, p), skill, y.sum() / p.sum()
    found = row.brier, row.log_loss, row.skill, row.observed_expected
    assert found == pytest.approx(expected, abs=1e-10)
    assert row.auc == pytest.approx(roc_auc_score(y, p), abs=auc_within)


@pytest.mark.parametrize("model", [model for model in sums.MODELS if model != "boosted"])
@pytest.mark.parametrize(("number", "horizon"), [(40, 7), (LAST, 7), (LAST, 30)])
def test_segment_all_and_its_bins(grid, model, number, horizon):
    p, y, slots = grid.judged(number, horizon, sums.MODELS[model])
    assert_agrees(grid.row(number, horizon, model), p, y, slots)
    bins = grid.row(number, horizon, model, view="reliability_bin")
    assert sum(row.n_forecasts for row in bins) == len(p)
    for row in bins:
        inside = (p >= row.bin_low) & ((p < row.bin_high) | (row.bin_high == 1))
        expected = inside.sum(), p[inside].mean(), y[inside].mean()
        assert (row.n_forecasts, row.mean_probability, row.observed_rate) == pytest.approx(expected)
        if number == LAST:
            assert (
                row.observed_rate_low - 1e-6 <= row.observed_rate <= row.observed_rate_high + 1e-6
            )


@pytest.mark.parametrize(
    ("segment", "where"),
    [
        ("live", "is_live"),
        ("backfilled", "NOT is_live"),
        ("last_12_months", "as_of >= '2020-03-01'"),
        ("season=Dec-Feb", "extract(month FROM as_of) IN (12, 1, 2)"),
        ('district=O\'Hare, "East"', "district <> 'North'"),
        ("insulation=paper", "insulation = 'paper'"),
    ],
)
def test_segments(grid, segment, where):
    assert_agrees(grid.row(LAST, segment=segment), *grid.judged(LAST, where=where), 0.005)


@pytest.mark.parametrize("model", ["published", "occ", "gmm"])
def test_the_calibration_line(grid, model):
    p, y, _ = grid.judged(LAST, column=sums.MODELS[model])
    fit = LogisticRegression(C=np.inf, tol=1e-9).fit(logit(p)[:, None], y)
    row = grid.row(LAST, model=model)
    assert row.calibration_slope == pytest.approx(fit.coef_[0, 0], abs=0.01)
    assert row.calibration_intercept == pytest.approx(fit.intercept_[0], abs=0.02)


def test_capture_is_by_each_slots_own_ranking(grid):
    p, y, slots = grid.judged(LAST)
    ranked = np.array([y[slots == at][np.argsort(-p[slots == at])] for at in set(slots)])
    row, curve = grid.row(LAST), grid.row(LAST, view="capture_curve")
    assert row.capture_10 == pytest.approx(ranked[:, :10].sum() / y.sum())
    assert row.capture_20 == pytest.approx(ranked[:, :20].sum() / y.sum())
    expected = {top: ranked[:, : round(100 * top)].sum() / y.sum() for top in sums.TOP_SHARES}
    assert {point.top_share: point.fault_share for point in curve} == pytest.approx(expected)


def test_skill_against_history_is_on_the_same_forecasts(grid):
    own, y, _ = grid.judged(LAST, column="p_occ")
    history, same, _ = grid.judged(LAST, column="p_history", where="p_occ IS NOT NULL")
    expected = 1 - log_loss(y, own) / log_loss(same, history)
    assert grid.row(LAST, model="occ").skill_vs_history == pytest.approx(expected)


def test_a_fault_seen_by_many_forecasts_is_one_fault_day(grid):
    (row,) = query(
        grid.database,
        "SELECT count(DISTINCT (feeder_id, occurred_at::date)) FROM grid.fault "
        "WHERE occurred_at >= %s AND occurred_at < %s",
        [day(0), day(33)],
    )
    found = grid.row(40, horizon=30)
    assert found.n_fault_days == row.count < 100
    assert found.verdict_code == "too_few"


def test_verdicts(grid):
    codes = {model: grid.row(LAST, 30, model).verdict_code for model in sums.MODELS}
    assert codes["published"] == "well_calibrated"
    assert codes["gmm"] == "too_low"
    assert codes["occ_raw"] == "no_skill"
    assert "Overconfident" in grid.row(LAST, 30, "occ").verdict
    assert grid.row(LAST).warning is None


def test_every_slot_has_a_row_even_with_nothing_to_judge(grid):
    rows = query(grid.database, "SELECT * FROM gridjob.calibration_report WHERE segment = 'all'")
    assert len(rows) == 26 * 2 * len(sums.MODELS)
    for row in grid.row(0), grid.row(LAST, model="boosted"):
        assert (row.n_forecasts, row.brier, row.window_start) == (0, None, None)
        assert row.verdict_code == "nothing_closed"


@pytest.mark.parametrize("view", ["calibration_report", "reliability_bin", "capture_curve"])
def test_no_number_is_nan_or_infinite(grid, view):
    rows = query(grid.database, f"TABLE gridjob.{view}")
    assert np.isfinite([value for row in rows for value in row if isinstance(value, float)]).all()


def test_the_views_label_the_steps_that_were_computed():
    assert list(views.BIN_EDGES) == sums.BIN_EDGES.tolist()
    assert list(views.TOP_SHARES) == sums.TOP_SHARES.tolist()
