"""The daily hazard: forecast gales, who feels them, and how far a forecast is trusted."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

from gridjob.forecasting.day_regression import fit_poisson
from gridjob.forecasting.forecaster import Forecaster
from gridjob.forecasting.prediction import Prediction
from gridjob.planning.slot_rows import explanations
from gridjob.settings import Settings
from tests.forecasting.plain_grid import assert_valid, drawn, flagged, times, trained, uneven
from tests.records import day, records_at

SETTINGS = Settings(forecast={"horizons_days": [1, 7]}, schedule={"score_every": "week"})
NOW, N = 500, 120
AREAS = ["east", "west"]
AREA, IS_OVERHEAD = np.arange(N) % 2, np.arange(N) < N / 2
WIND = np.random.default_rng(0).gamma(4, 5, (NOW + 20, 2))


def hazard(wind):
    """By day and feeder. Only overhead line feels the wind."""
    return np.exp(np.clip(wind[:, AREA] - 25, 0, 30) / 9 * IS_OVERHEAD)


def rows(wind, clock, days, **more):
    columns = {clock: times(days), "rain": np.asarray(days) * 37.0 % 5, **more}
    parts = zip(AREAS, wind.T, strict=True)
    return pl.concat(pl.DataFrame({"weather_area": a, "wind": w, **columns}) for a, w in parts)


def issue(wind, on_day=NOW):
    """Of the evening before, for that day and the next ones."""
    issued = times(np.full(len(wind), on_day - 0.25))
    return rows(wind, "valid_at", on_day + 1 + np.arange(len(wind)), issued_at=issued)


def gale(wind=50, on_day=0):
    """In the east."""
    week = np.full((8, 2), 18.0)
    week[on_day, 0] = wind
    return issue(week)


@pytest.fixture(scope="module")
def tables():
    tables = drawn(
        uneven(len(WIND), N, mean=8) * hazard(WIND),
        weather_area=[AREAS[area] for area in AREA],
        construction=np.where(IS_OVERHEAD, "overhead", "cable"),
    )
    return tables | {"weather": rows(WIND, "observed_at", np.arange(len(WIND)) + 1)}


@pytest.fixture(scope="module")
def model(tables):
    return Forecaster.from_plain(*trained(tables, NOW, SETTINGS)[0].to_plain())


def state_with(model, tables, forecasts, at=NOW):
    records = records_at(tables | {"weather_forecast": forecasts}, day(at), SETTINGS)
    return model.state(records, SETTINGS)


def over_usual(model, state):
    """In the east, by day."""
    daily = Prediction(model, state, [1]).daily
    return daily.expected[:, AREA == 0].sum(axis=1) / daily.usual[:, AREA == 0].sum(axis=1)


def test_a_forecast_gale_raises_its_own_day_and_area_and_overhead_line_most(model, tables):
    state = state_with(model, tables, gale(on_day=1))
    daily, rates = Prediction(model, state, [1]).daily, uneven(1, N, mean=8)[0] / 365.25
    truth = rates * hazard(np.array([[46, 18]]))[0]  # the forecast, as far as it is trusted
    assert daily.expected[1, AREA == 0].sum() == pytest.approx(truth[AREA == 0].sum(), rel=0.35)
    assert daily.expected[1, AREA == 1].sum() == pytest.approx(truth[AREA == 1].sum(), rel=0.35)
    assert daily.expected[0].sum() < daily.usual[0].sum()
    raised = (daily.expected[1] / daily.usual[1])[AREA == 0]
    assert raised[: N // 4].mean() > 2.5 * raised[N // 4 :].mean()
    forecasts = model.predict(state, (1, 7))
    assert_valid(forecasts)
    week = forecasts.filter(horizon_days=7)["expected_faults"].sum()
    assert daily.is_forecast.all() and daily.expected.sum() == pytest.approx(week, rel=0.05)


def test_a_forecast_is_trusted_less_the_further_it_looks(model, tables):
    factors = [over_usual(model, state_with(model, tables, gale(on_day=d)))[d] for d in (0, 3, 6)]
    assert factors[0] > factors[1] > factors[2] > 1
    assert {lead["source"] for lead in model.card["weather"]["forecast_trust"]} == {"prior"}


def test_archived_forecasts_that_were_worthless_are_not_trusted(tables):
    random = np.random.default_rng(1)
    archive = pl.concat(issue(random.gamma(4, 5, (2, 2)), d) for d in range(NOW - 300, NOW))
    model, _ = trained(tables | {"weather_forecast": archive}, NOW, SETTINGS)
    tomorrow = model.card["weather"]["forecast_trust"][1]
    assert tomorrow["source"] == "archived forecasts" and tomorrow["n_archived_days"] > 290
    assert over_usual(model, state_with(model, tables, pl.concat([archive, gale()])))[0] < 1.4


def test_weather_beyond_the_record_is_high_bounded_and_flagged(model, tables):
    states = [state_with(model, tables, gale(wind)) for wind in (50, 150, 1e6)]
    strong, wild, absurd = (over_usual(model, state)[0] for state in states)
    assert strong < wild == pytest.approx(absurd)
    assert absurd < 2 * hazard(WIND).max()
    known, unknown = (flagged(model.predict(s, (1,)), "extreme_weather") for s in states[:2])
    assert not known.any() and unknown.to_list() == (AREA == 0).tolist()


def test_without_a_fresh_forecast_the_climate_is_assumed(model, tables):
    for forecasts in (None, issue(np.full((16, 2), 50.0), NOW - 8)):
        state = state_with(model, tables, forecasts)
        assert not Prediction(model, state, [1]).daily.is_forecast.any()
        np.testing.assert_allclose(over_usual(model, state), 1, atol=0.1)


def test_a_slot_at_noon_takes_half_of_each_day(model, tables):
    midnight, noon = (state_with(model, tables, gale(on_day=1), NOW + h) for h in (0, 0.5))
    whole, halves = over_usual(model, midnight), over_usual(model, noon)
    np.testing.assert_allclose(halves[:2], (whole[:2] + whole[1:3]) / 2, rtol=0.15)


def test_later_forecasts_and_observations_change_nothing(model, tables):
    later = pl.concat([gale(), issue(np.full((8, 2), 70.0), NOW + 0.25)])
    windy = pl.when(pl.col("observed_at") >= day(NOW)).then(70.0).otherwise("wind").alias("wind")
    changed = tables | {"weather": tables["weather"].with_columns(windy)}
    given = (tables, gale()), (changed, later)
    first, second = (model.predict(state_with(model, *own), (1, 7)) for own in given)
    assert first.equals(second)


def test_reasons_name_the_weather_and_add_up(model, tables):
    records = records_at(tables | {"weather_forecast": gale()}, day(NOW), SETTINGS)
    state = model.state(records, SETTINGS)
    forecasts = model.predict(state, (1, 7))
    expected = forecasts.filter(horizon_days=1)["expected_faults"].to_numpy()
    prediction = Prediction(model, state, (1, 7))
    parts = prediction.contributions[1]
    np.testing.assert_allclose(parts.sum(axis=1), np.log(expected / expected.mean()), atol=1e-9)
    said = explanations(prediction, records, SETTINGS)
    named = pl.col("template").str.starts_with(f"wind of %1$s is forecast for {day(NOW).date()}")
    codes = set(said["slot_phrase"].filter(named)["phrase"])
    has_it = [bool(codes & set(own)) for own in said["feeder_outlook"]["phrases"]]
    assert has_it == (AREA == 0).tolist()


def test_a_model_without_a_hazard_ignores_forecasts(model, tables):
    old = replace(model, hazard=None)
    calm, windy = (old.predict(state_with(old, tables, gale(w)), (1,)) for w in (10, 50))
    assert calm.equals(windy)


def test_feeders_that_lose_their_weather_areas_get_the_usual_weather(model, tables):
    bare = tables | {"feeder": tables["feeder"].drop("weather_area")}
    calm, windy = (model.predict(state_with(model, bare, gale(w)), (1,)) for w in (10, 50))
    assert calm.equals(windy) and calm["probability"].is_between(0, 1).all()


def test_the_poisson_fit_agrees_with_a_general_minimiser():
    random = np.random.default_rng(2)
    terms, usual, weight = random.normal(size=(300, 3)), *random.uniform(0.5, 2, (2, 300))
    faults, sds = random.poisson(usual * np.exp(terms @ [0.5, -0.3, 0.1])), np.full(3, 0.2)

    def loss(b):
        return weight @ (usual * np.exp(terms @ b) - faults * (terms @ b)) + b @ (b / sds**2) / 2

    best, _ = fit_poisson(terms, faults, usual, weight, 0 * sds, sds, 0 * sds)
    np.testing.assert_allclose(best, minimize(loss, sds, bounds=[(0, None)] * 3).x, atol=2e-3)


@pytest.mark.parametrize(("name", "other"), [("occ", "gmm"), ("gmm", "occ")])
def test_the_papers_models_each_follow_their_own_day_scores(model, tables, name, other):
    calm, stormy = (state_with(model, tables, gale(wind)) for wind in (18, 50))

    def totals(model):
        return [model.predict(state, (1,))[f"p_{name}"].sum() for state in (calm, stormy)]

    before, after = totals(model)
    assert after > 1.5 * before
    day_model = model.hazard.model
    assert 0 < model.card["weather"]["held_out"][name] < 1
    assert model.card["weather"]["weights"][name] == day_model.weights[name] >= 0
    # Without its own model of the conditions it sees no gale, whatever the others see.
    day_model = replace(day_model, scorers={other: day_model.scorers[other]})
    before, after = totals(replace(model, hazard=replace(model.hazard, model=day_model)))
    assert after == pytest.approx(before, rel=0.05)
