"""Simulated weather forecasts, and the truth that allows for them."""

from dataclasses import replace
from datetime import date, timedelta
from itertools import product

import numpy as np
import polars as pl
from scipy.stats import norm

from gridjob.simulation import PRESETS, simulate
from gridjob.simulation.days import day_number
from gridjob.simulation.grid import storm_outlook
from gridjob.simulation.weather import CHAINS
from tests.simulation.test_truth import assert_calibrated, only, outcomes

FIRST, LAST = date(2022, 1, 1), date(2023, 12, 31)


def test_forecasts_change_no_other_record():
    without, told = (simulate(30, FIRST, LAST, 1, forecast_days=n).tables() for n in (0, 7))
    assert without.pop("weather_forecast").is_empty() and len(told.pop("weather_forecast"))
    assert all(told[name].equals(rows) for name, rows in without.items())


def test_forecasts_are_unbiased_and_worse_further_ahead():
    grid = simulate(8, date(2004, 1, 1), LAST, 1, forecast_days=7)
    keys = {"left_on": ["weather_area", "valid_at"], "right_on": ["weather_area", "observed_at"]}
    both = grid.weather_forecasts.join(grid.weather, **keys)
    leads = both.group_by(lead=pl.col("valid_at") - pl.col("issued_at"))
    for name in ("temperature_c", "rain_mm", "gust_m_s"):
        error = pl.col(name) - pl.col(f"{name}_right")
        errors = leads.agg(bias=error.mean(), spread=error.std()).sort("lead")
        assert errors["spread"].is_sorted() and errors["bias"].abs().max() < 0.3


def test_truth_is_the_average_over_every_course_of_the_weather():
    grid = simulate(20, FIRST, LAST, 2, only("storms", faults_per_year=20), forecast_days=3)
    weather, hazard, chain = grid.world.weather, grid.world.hazard, CHAINS["storms"]
    today = weather.major_event_days(range(day_number(FIRST), day_number(LAST)))[0] - 1
    total, spared = 0, 0
    for course in product(range(3), repeat=3):
        levels = [weather.on(today - 1, "storms")[0], *course]
        seen = [weather.evidence["storms"][today - weather.start + n, n, 0] for n in range(3)]
        weight = chain.transition[levels[:-1], levels[1:]].prod()
        weight *= norm.pdf(seen, course, 0.2 * 1.22 ** np.arange(3)).prod()
        rates = [hazard.under_weather("storms", today + n) for n in range(2)]
        risk = sum(own * by_level[course[n]] for n, (own, by_level) in enumerate(rates))
        total, spared = total + weight, spared + weight * np.exp(-risk)
    as_of = FIRST + timedelta(today - day_number(FIRST))
    expected = (1 - spared / total)[hazard.fleet.in_service(today)]
    np.testing.assert_allclose(grid.truth(as_of, 2)["truth"], expected)
    outlook = storm_outlook(20, FIRST, LAST, 2, as_of, 3)
    np.testing.assert_allclose(outlook, weather.chances(today, "storms")[:, 0] @ chain.levels)


def test_truth_with_forecasts_matches_frequencies_and_is_sharper():
    stormy = replace(PRESETS["stormy"], faults_per_year=10)
    plain, told = (
        outcomes(simulate(100, FIRST, LAST, 3, stormy, forecast_days=n), 5) for n in (0, 7)
    )
    assert_calibrated(told, shared_luck=True)
    brier = (pl.col("truth") - pl.col("fault")).pow(2).mean()
    assert told.select(brier).item() < plain.select(brier).item()


def test_storms_strike_among_trees_and_heat_strikes_old_cable():
    def lift(mechanisms, column):
        grid = simulate(400, FIRST, date(2022, 2, 1), 0, mechanisms)
        table = grid.truth(FIRST, 200).join(grid.feeders, on="feeder_id")
        high = pl.col(column) > pl.col(column).median()
        return table.filter(high)["truth"].mean() / table.filter(~high)["truth"].mean()

    assert lift(only("storms", trees=1.5), "tree_cover") > 2
    assert lift(only("heat", old_cable=0.5), "install_year") < 0.7
