"""What is learned, what is not, and what happens when there is too little to learn from."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from gridjob.forecasting import flags
from gridjob.forecasting.prediction import Prediction
from gridjob.settings import Settings
from gridjob.simulation import Mechanisms, simulate
from tests.forecasting.plain_grid import (
    MONTH,
    assert_valid,
    drawn,
    events,
    flagged,
    forecast,
    ids,
    times,
    trained,
    uneven,
)
from tests.records import START, day, records_at


def noise(n_feeders, n_columns):
    random = np.random.default_rng(5)
    return {f"column_{n}": random.normal(size=n_feeders) for n in range(n_columns)}


def test_faults_dealt_at_random_teach_nothing_however_many_columns():
    model, forecasts = trained(drawn(np.full((730, 300), 2.0), **noise(300, 150)), 730)
    assert np.log(forecasts["probability"]).std() < 0.2
    assert model.card["horizons"]["30"]["held_out"]["metrics"]["published"]["skill"] < 0.005
    assert not model.card["horizons"]["30"]["suspected_leaks"]


def test_a_cause_that_takes_two_columns_is_found():
    columns = noise(800, 6)
    risk = np.exp(0.7 * np.clip(columns["column_1"] * columns["column_4"], -3, 3))
    tables = drawn(np.tile(risk, (400, 1)), **columns)
    model, forecasts = trained(tables, 400)
    errors = [np.log(forecasts[name] / risk).std() for name in ("expected_faults", "p_history")]
    assert errors[0] < 0.6 * errors[1]
    leading = {row["label"] for row in model.card["importances"][:3]}
    assert {"column 1", "column 4"} <= leading


@pytest.mark.parametrize("share", [1.0, 0.5])
def test_a_column_that_leaks_the_outcome_is_named(share):
    tables, random = drawn(uneven(500, 100)), np.random.default_rng(6)
    at = np.array([(time - START) / timedelta(days=1) for time in tables["fault"]["occurred_at"]])
    marked = np.zeros((560, 100))
    for feeder, when in zip(tables["fault"]["feeder_id"].cast(int), at.astype(int), strict=True):
        marked[max(when - 30, 0) : max(when - 6, 0), feeder] += random.random() < share
    tables["grid_state"] = pl.DataFrame(
        {
            "feeder_id": ids(np.tile(np.arange(100), 560)),
            "observed_at": times(np.arange(560).repeat(100) + 0.5),
            "work_order_open": marked.ravel().clip(0, 1),
            "load": random.random(marked.size),
        }
    )
    model, _ = trained(tables, 500)
    assert model.card["horizons"]["30"]["suspected_leaks"] == ["grid_state.work_order_open"]


def test_a_model_that_fails_its_check_gives_way_to_history():
    sign = np.where(np.arange(300) % 2, 1.0, -1.0)
    # The column's meaning flips just where the held-out months begin. No record outlasts that.
    rates = np.exp(1.2 * sign * np.where(np.arange(730) < 490, 1, -1)[:, None]) / 2
    starts = times(np.arange(300) // 2 * 3.0 - 50)
    model, forecasts = trained(drawn(rates, kind=sign, in_service_from=starts), 730)
    assert model.card["horizons"]["30"]["weights"]["history"] == 1
    assert (flagged(forecasts, flags.FAILED_CHECK) & flagged(forecasts, flags.FALLBACK)).all()
    np.testing.assert_allclose(forecasts["probability"], forecasts["p_history"])


def test_one_feeder_that_faults_every_few_days_does_not_distort_the_rest():
    rates = uneven(730, 150, mean=0.6)
    rates[:, 0] = 200
    _, forecasts = trained(drawn(rates), 730)
    expected = forecasts["failure_rate_per_year"]
    assert forecasts["probability"][0] > 0.95
    assert expected[0] == pytest.approx(200, rel=0.25)
    assert expected[1:].sum() == pytest.approx(rates[0, 1:].sum(), rel=0.3)


def test_wild_missing_constant_and_copied_columns_do_no_harm():
    rates = uneven(500, 120)
    length = rates[0].copy()
    length[:6] = np.nan, np.inf, -np.inf, 1e30, -5, 0
    columns = {"length_km": length, "copy": length, "same": 1.0, "huge": 1e30 + 1e25 * rates[0]}
    place = {"latitude": np.linspace(-400, 4e6, 120), "longitude": np.nan}
    assert_valid(trained(drawn(rates, **columns, **place), 500, Settings())[1])


def test_no_faults_give_half_a_fault_over_the_fleet():
    model, forecasts = trained(drawn(np.zeros((1, 50))), 400, Settings())
    assert_valid(forecasts)
    assert (flagged(forecasts, flags.NO_FAULTS) & flagged(forecasts, flags.FALLBACK)).all()
    assert forecasts.filter(horizon_days=365)["expected_faults"].sum() == pytest.approx(0.5)
    assert model.card["horizons"]["7"]["why_not"]


def test_a_few_faults_rank_by_history_and_say_so():
    tables = drawn(np.zeros((1, 30))) | {"fault": events([4, 4, 4, 9], [10, 100, 190, 280])}
    model, forecasts = trained(tables, 300)
    assert (flagged(forecasts, flags.LITTLE_DATA) & flagged(forecasts, flags.FALLBACK)).all()
    assert forecasts.top_k(2, by="probability")["feeder_id"].sort().to_list() == ["0004", "0009"]
    assert forecasts["p_occ"].is_null().all()
    state = model.state(records_at(tables, day(300), MONTH), MONTH)
    assert Prediction(model, state, [30]).likeness() is None


def test_faults_that_are_all_alike_still_give_an_occ():
    tables = drawn(np.zeros((1, 12))) | {"fault": events([3] * 100, np.arange(100) * 7.0)}
    model, forecasts = trained(tables, 700)
    assert_valid(forecasts)
    assert forecasts["p_occ"].arg_max() == forecasts["probability"].arg_max() == 3
    assert 1 <= model.occ.classifier.n_clusters_ <= 3


def test_a_model_outlives_its_feeders():
    tables = drawn(uneven(400, 60), in_service_to=times(np.full(60, 410.0)))
    assert forecast(trained(tables, 400)[0], tables, 420).is_empty()
    assert trained(tables, 420)[1].is_empty()


@pytest.mark.parametrize("seed", range(20))
def test_any_small_grid_gets_valid_forecasts_that_are_accounted_for(seed):
    random = np.random.default_rng(seed)
    n_feeders, n_days = random.choice([1, 2, 5, 20, 60]), random.choice([3, 40, 100, 200, 400])
    mechanisms = Mechanisms(faults_per_year=random.choice([0.5, 5, 50, 400]))
    first = date(2020, 1, 1)
    grid = simulate(int(n_feeders), first, first + timedelta(int(n_days)), seed, mechanisms)
    tables = {
        n: rows for n, rows in grid.tables().items() if n == "feeder" or random.random() < 0.8
    }
    horizons = random.choice([1, 7, 30, 90, 365], 2, replace=False).tolist()
    settings = Settings(forecast={"horizons_days": horizons})
    model, forecasts = trained(tables, n_days, settings)
    assert_valid(forecasts)
    json.dumps(model.card, allow_nan=False)
    state = model.state(records_at(tables, day(n_days), settings), settings)
    for days, parts in Prediction(model, state, horizons).contributions.items():
        expected = forecasts.filter(horizon_days=days)["expected_faults"].to_numpy()
        np.testing.assert_allclose(parts.sum(axis=1), np.log(expected / expected.mean()), atol=1e-9)


def test_where_history_is_the_whole_truth_useless_columns_cost_little():
    errors = []
    for seed in range(3):
        rates = uneven(1100, 90, mean=2.5)
        _, forecasts = trained(drawn(rates, seed, **noise(90, 12)), 1100)
        truth = -np.expm1(-rates[0] * 30 / 365.25)
        errors.append(((forecasts["probability", "p_history"].to_numpy().T - truth) ** 2).sum(1))
    published, history = np.sum(errors, axis=0)
    assert published < 1.15 * history
