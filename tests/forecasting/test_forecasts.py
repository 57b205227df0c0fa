"""The published numbers on a simulated grid, against its truth and against each other."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import rel_entr

from gridjob.forecasting import flags
from gridjob.forecasting.forecaster import Forecaster
from gridjob.forecasting.horizon import scored
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.risks import ScoredState
from gridjob.forecasting.training import train
from gridjob.learning.storage import UnreadableModelError
from gridjob.states.build import build_states
from tests.forecasting.plain_grid import assert_valid, flagged
from tests.records import records_at


@pytest.fixture(scope="module")
def judged(simulated):
    s = simulated
    times = [s.cutoff + timedelta(days=14 * n) for n in range(5)]
    records = records_at(s.tables, times[-1], s.settings)
    return pl.concat(
        s.model.predict(state, (7, 30, 365))
        .filter(horizon_days=days)
        .join(s.grid.truth(state.as_of, days), "feeder_id")
        for state in build_states(records, s.settings, times, s.model.features)
        for days in (7, 30, 365)
    )


def excess(rows, name):
    truth, p = rows["truth"].to_numpy(), rows[name].to_numpy()
    return np.mean(rel_entr(truth, p) + rel_entr(1 - truth, 1 - p))


def changed(simulated, **tables):
    return records_at(simulated.tables | tables, simulated.cutoff, simulated.settings)


def test_every_row_is_valid_and_only_the_year_is_extended(simulated):
    forecasts = simulated.forecasts
    assert_valid(forecasts)
    assert (flagged(forecasts, flags.EXTRAPOLATED) == (forecasts["horizon_days"] == 365)).all()
    assert not flagged(forecasts, flags.FALLBACK).any()
    assert set(forecasts["flags"].explode(empty_as_null=False)) <= set(flags.MEANINGS)
    assert (forecasts["expected_faults_ordinary"] <= forecasts["expected_faults"]).all()
    assert (forecasts["expected_faults"] >= -np.log1p(-forecasts["probability"])).all()


@pytest.mark.parametrize(("days", "most"), [(7, 0.75), (30, 0.85), (365, 1.05)])
def test_it_is_nearer_the_truth_than_history_and_at_its_level(judged, days, most):
    rows = judged.filter(horizon_days=days)
    assert excess(rows, "probability") < most * excess(rows, "p_history")
    assert rows["probability"].sum() == pytest.approx(rows["truth"].sum(), rel=0.2)


def test_the_occ_and_the_gmm_each_beat_a_flat_forecast(judged):
    rows = judged.filter(horizon_days=30).with_columns(flat=pl.col("truth").mean())
    assert max(excess(rows, "p_occ"), excess(rows, "p_gmm")) < 0.85 * excess(rows, "flat")


@pytest.mark.parametrize("days", [7, 30, 365])
def test_the_range_holds_the_truth_about_nine_times_in_ten(judged, days):
    inside = pl.col("truth").is_between("probability_low", "probability_high")
    assert 0.8 < judged.filter(horizon_days=days).select(inside.mean()).item() < 0.99


@pytest.mark.parametrize("member", ["occ", "gmm"])
def test_calibration_keeps_a_members_order(simulated, member):
    score = ScoredState(simulated.model, simulated.state).shared[member]
    for rows in simulated.forecasts.partition_by("horizon_days"):
        assert rows[f"p_{member}"].rank().equals(pl.Series(score).rank())


def test_a_members_score_does_not_depend_on_who_is_scored_with_it(simulated):
    model = simulated.model

    def scores(rows):
        chosen = ScoredState(model, simulated.state).rows.take(np.array(rows))
        return scored(model.models[30].members | model.shared, chosen)

    together = scores(range(200))
    for rows in ([17], [150, 3, 17]):
        for name, score in scores(rows).items():
            np.testing.assert_allclose(score, together[name][rows], atol=1e-5, err_msg=name)


def test_neither_the_order_of_rows_nor_the_future_changes_a_model(simulated):
    s = simulated
    tables = {
        name: rows.sample(fraction=1, shuffle=True, seed=0) for name, rows in s.tables.items()
    }
    late = s.tables["fault"].with_columns(
        pl.col("occurred_at") + timedelta(days=3), recorded_at=s.cutoff + timedelta(days=1)
    )
    tables["fault"] = pl.concat([tables["fault"].filter(pl.col("occurred_at") < s.cutoff), late])
    records = changed(s, **tables)
    again = train(records, s.settings).forecast(records, s.settings)
    assert_frame_equal(again, s.forecasts, check_exact=True)


def test_any_number_of_threads_gives_the_same_forecasts():
    script = (
        "from tests.forecasting.plain_grid import *\n"
        "rates = uneven(500, 400)\n"
        "tables = drawn(rates, length_km=rates[0] ** 0.3, load=np.arange(400) % 7.5)\n"
        "print(trained(tables, 500)[1].write_json())"
    )
    names = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "NUMBA")] + [
        "POLARS_MAX_THREADS"
    ]
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, n)
        )
        for n in "13"
    )
    assert one == three


def test_a_stored_model_scores_the_same_and_an_unknown_format_is_refused(simulated):
    document, arrays = simulated.model.to_plain()
    document = json.loads(json.dumps(document, allow_nan=False))
    assert not any(array.dtype == object for array in arrays.values())
    again = Forecaster.from_plain(document, arrays).predict(simulated.state, (7, 30, 365))
    assert_frame_equal(again, simulated.forecasts, check_exact=True)
    with pytest.raises(UnreadableModelError, match="format 99"):
        Forecaster.from_plain(document | {"format": 99}, arrays)


def test_a_dead_alarm_feed_is_flagged_and_lowers_nobodys_total(simulated):
    s = simulated
    alarms = s.tables["alarm_event"].filter(pl.col("occurred_at") < s.cutoff - timedelta(days=20))
    silent = s.model.forecast(changed(s, alarm_event=alarms), s.settings)
    assert_valid(silent)
    assert flagged(silent, "stale_alarms").all()
    assert silent["expected_faults"].sum() == pytest.approx(
        s.forecasts["expected_faults"].sum(), 0.02
    )


def test_a_chattering_relay_takes_little_risk_from_other_feeders(simulated):
    s = simulated
    at = pl.datetime_range(s.cutoff - timedelta(days=2), s.cutoff, "10s", eager=True)
    chatter = pl.DataFrame({"feeder_id": "005", "occurred_at": at, "kind": "earth fault"})
    alarms = pl.concat([s.tables["alarm_event"], chatter], how="diagonal")
    after = s.model.forecast(changed(s, alarm_event=alarms), s.settings)
    assert_valid(after)
    others = [f.filter(pl.col("feeder_id") != "005", horizon_days=7) for f in (after, s.forecasts)]
    assert others[0]["expected_faults"].sum() > 0.8 * others[1]["expected_faults"].sum()


def test_a_new_feeder_with_an_unseen_category_is_flagged(simulated):
    s = simulated
    new = {"feeder_id": "new", "insulation": "glass", "in_service_from": s.cutoff}
    feeders = pl.concat([s.tables["feeder"], pl.DataFrame(new)], how="diagonal")
    forecasts = s.model.forecast(changed(s, feeder=feeders), s.settings)
    assert_valid(forecasts)
    row = forecasts.filter(feeder_id="new", horizon_days=30).row(0, named=True)
    assert {flags.NEW_FEEDER, flags.NOVEL} <= set(row["flags"])
    usual = forecasts.filter(horizon_days=30)["probability"].median()
    assert usual / 3 < row["probability"] < 3 * usual


def test_drift_is_quiet_until_a_unit_changes_or_a_column_empties(simulated):
    s = simulated

    def drifted(records):
        drift = s.model.drift(s.model.state(records, s.settings))
        return " ".join(drift.filter(pl.col("psi") > 0.25)["feature"])

    assert not drifted(records_at(s.tables, s.cutoff + timedelta(days=50), s.settings))
    readings = s.tables["grid_state"].with_columns(pl.col("load_pct") / 100, current_a=None)
    named = drifted(changed(s, grid_state=readings))
    assert "load_pct" in named
    assert "current_a" in named
    assert "voltage_kv" not in named


def test_contributions_add_up_to_the_published_number(simulated):
    s = simulated
    for model in (s.model, replace(s.model, models={})):
        prediction = Prediction(model, s.state, (3, 7, 30, 365))
        forecasts = prediction.forecasts
        for days, parts in prediction.contributions.items():
            expected = forecasts.filter(horizon_days=days)["expected_faults"].to_numpy()
            np.testing.assert_allclose(
                parts.sum(axis=1), np.log(expected / expected.mean()), atol=1e-9
            )


def test_contributions_say_what_taking_a_cause_away_would_do(simulated):
    s = simulated
    forecasts = s.forecasts.filter(horizon_days=30)
    alarms = np.array([f.table == "alarm_event" and not f.is_lasting for f in s.state.features])
    values = np.where(alarms, np.float32("nan"), s.state.values)
    without = s.model.predict(replace(s.state, values=values), (30,))
    effect = np.log(forecasts["expected_faults"] / without["expected_faults"]).to_numpy()
    said = (
        Prediction(s.model, s.state, (7, 30))
        .contributions[30][:, np.flatnonzero(alarms)]
        .sum(axis=1)
    )
    assert np.corrcoef(said, effect)[0, 1] > 0.95
    assert np.polyfit(effect, said, 1)[0] == pytest.approx(1, abs=0.2)


def test_similar_faults_really_happened_and_patterns_are_the_cards(simulated):
    s = simulated
    like = Prediction(s.model, s.state, [30]).likeness()
    similar = like.faults[like.nearest.ravel()].with_columns(
        feeder_id=s.state.feeder_ids.gather(np.arange(like.nearest.size) // 3),
        dissimilarity=like.dissimilarity.ravel(),
    )
    assert similar.height == 3 * len(s.state.places)
    assert (similar["occurred_at"] < s.cutoff).all()
    assert (similar["similar_feeder_id"] != similar["feeder_id"]).all()
    counted = s.tables["fault"].filter(pl.col("cause") != "planned")
    keys = {
        "left_on": ["similar_feeder_id", "occurred_at"],
        "right_on": ["feeder_id", "occurred_at"],
    }
    assert similar.join(counted, **keys, how="anti").is_empty()
    assert similar.select((pl.col("dissimilarity").diff().over("feeder_id") >= 0).all()).item()

    patterns = s.model.card["patterns"]
    assert len(patterns) > 1
    assert min(pattern["n_faults"] for pattern in patterns) >= 10
    assert any("alarms" in pattern["description"] for pattern in patterns)
    assert set(like.pattern_ids) <= {p["pattern_id"] for p in patterns}
    assert sum(row["share"] for row in s.model.card["importances"]) == pytest.approx(1)
    assert not any(horizon["suspected_leaks"] for horizon in s.model.card["horizons"].values())
