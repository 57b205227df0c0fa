"""How many faults are expected in all: seasons, drift, storms and silence."""

import numpy as np
import polars as pl
import pytest

from gridjob.settings import Settings
from tests.forecasting.plain_grid import (
    assert_valid,
    drawn,
    events,
    flagged,
    forecast,
    trained,
    uneven,
)

YEAR = Settings(forecast={"horizons_days": [30, 365]})
DAYS = np.arange(1200)[:, None]


def total(forecasts, days=30, name="expected_faults"):
    return forecasts.filter(horizon_days=days)[name].sum()


def test_a_year_from_two_years_adds_up_by_substation():
    random = np.random.default_rng(2)
    substation = np.arange(400) // 40
    rates = uneven(730, 400) * random.lognormal(0, 0.5, 10)[substation]
    _, forecasts = trained(drawn(rates, substation=[f"S{n}" for n in substation]), 730, YEAR)
    assert_valid(forecasts)
    year = forecasts.filter(horizon_days=365)
    expected = np.bincount(substation, year["expected_faults"])
    np.testing.assert_allclose(expected, np.bincount(substation, rates[0]), rtol=0.25)
    assert year["failure_rate_per_year"].sum() == pytest.approx(rates[0].sum(), rel=0.1)
    assert year["probability"].sum() == pytest.approx(-np.expm1(-rates[0]).sum(), rel=0.07)


def test_the_level_follows_the_season_between_retrains():
    rates = uneven(1200, 200) * np.exp(3 * np.cos(2 * np.pi * (DAYS - 200) / 365.25)) / 5
    tables = drawn(rates)
    model, winter = trained(tables, 740, YEAR)
    summer = forecast(model, tables, 915, YEAR)
    assert total(summer) == pytest.approx(rates[915:945].sum() / 365.25, rel=0.25)
    assert total(winter) < total(summer) / 20
    assert total(winter, 365) == pytest.approx(rates[:365].sum() / 365.25, rel=0.25)


def test_the_level_follows_a_step_between_retrains():
    rates = uneven(1200, 300) * np.where(DAYS > 500, 2, 1)
    tables = drawn(rates)
    model, before = trained(tables, 500)
    assert total(forecast(model, tables, 590)) > 1.5 * total(before)


def test_one_storm_does_not_inflate_next_year():
    tables, random = drawn(uneven(730, 300, mean=1)), np.random.default_rng(3)
    hit = random.integers(0, 100, 400)
    storm = pl.concat([tables["fault"], events(hit, 715 + 2 * random.random(400))])
    calm, after = (
        trained(tables | {"fault": faults}, 730, YEAR)[1] for faults in (tables["fault"], storm)
    )
    for days in (30, 365):
        assert total(after, days) == pytest.approx(total(calm, days), rel=0.08)
        was_hit = pl.col("feeder_id") < "0100"
        assert total(after.filter(was_hit), days) < 1.15 * total(calm.filter(was_hit), days)


def test_storms_that_keep_coming_are_expected_but_not_as_ordinary_faults():
    rates = uneven(1200, 300, mean=1)
    stormy = rates * np.where(DAYS % 150 == 70, 100, 1)
    _, forecasts = trained(drawn(stormy), 1200, YEAR)
    assert total(forecasts, 365) == pytest.approx(stormy.mean(axis=0).sum(), rel=0.15)
    assert total(forecasts, 365, "expected_faults_ordinary") == pytest.approx(rates[0].sum(), 0.15)


def test_months_of_silence_are_not_learned_as_health():
    tables = drawn(uneven(500, 200))
    (_, then), (_, later) = trained(tables, 500), trained(tables, 700)
    assert flagged(later, "stale_faults").all()
    assert not flagged(then, "stale_faults").any()
    assert total(later) == pytest.approx(total(then), rel=0.2)
