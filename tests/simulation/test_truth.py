"""The truth is checked against what then happens, counted from the fault table alone."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from gridjob.errors import InputError
from gridjob.simulation import PRESETS, Mechanisms, simulate
from gridjob.simulation.days import day_number
from gridjob.simulation.faults import FaultEvents

FIRST, LAST = date(2022, 1, 1), date(2023, 12, 31)
SOURCES = ["background", "ageing", "wear", "heat", "rain", "storms", "alarms"]
NO_NOISE = {"stray_alarms_per_year": 0, "false_trains_per_year": 0}


def only(source, **others):
    plain = dict.fromkeys([*SOURCES, "repeat", "hidden", "length"], 0) | NO_NOISE
    return Mechanisms(**plain | {source: 1} | others)


def outcomes(grid, horizon_days):
    """Horizons that do not overlap: slot, truth, and whether the feeder faulted."""
    counted = grid.faults.filter(pl.col("cause") != "planned")
    parts = []
    for slot in range(((grid.last_day - grid.first_day).days + 1) // horizon_days):
        as_of = grid.first_day + timedelta(days=slot * horizon_days)
        end = as_of + timedelta(days=horizon_days)
        hit = counted.filter(pl.col("occurred_at").dt.date().is_between(as_of, end, "left"))
        faulted = pl.col("feeder_id").is_in(hit["feeder_id"].to_list())
        parts.append(grid.truth(as_of, horizon_days).with_columns(slot=slot, fault=faulted))
    return pl.concat(parts)


def assert_calibrated(table, shared_luck=False):
    """In each band of truth, faults are within 4 standard errors of their expected number."""
    edges = table["truth"].quantile([0.3, 0.6, 0.9, 0.97, 0.99])
    band = pl.Series(np.searchsorted(edges, table["truth"].to_numpy()))
    table = table.with_columns(band=band, miss=pl.col("fault") - pl.col("truth"))
    for part in [table, *table.partition_by("band")]:
        variance = (part["truth"] * (1 - part["truth"])).sum()
        if shared_luck:  # the weather strikes many feeders at once
            by_slot = part.group_by("slot").agg(pl.sum("miss"))["miss"]
            variance = max(variance, (by_slot - by_slot.mean()).pow(2).sum())
        assert abs(part["miss"].sum()) < 4 * variance**0.5 + 1


@pytest.mark.parametrize(
    ("mechanisms", "horizon_days"),
    [
        (only("ageing", hidden=0.5, length=1), 30),
        (only("wear", seasonality=2), 365),
        (only("alarms", faults_per_year=4), 2),
        (only("alarms", faults_per_year=2, seasonality=2), 30),
        (only("background", faults_per_year=8, repeat=0.6, repeat_days=2), 2),
    ],
)
def test_truth_matches_frequencies_where_feeders_are_independent(mechanisms, horizon_days):
    assert_calibrated(outcomes(simulate(2000, FIRST, LAST, 1, mechanisms), horizon_days))


@pytest.mark.parametrize("source", ["heat", "rain", "storms"])
def test_truth_matches_frequencies_over_many_years_of_weather(source):
    grid = simulate(60, date(2000, 1, 1), LAST, 2, only(source, faults_per_year=20))
    assert_calibrated(outcomes(grid, 10), shared_luck=True)


@pytest.mark.parametrize("mechanisms", [*PRESETS.values(), Mechanisms.random(5)])
def test_truth_matches_frequencies_with_all_mechanisms(mechanisms):
    mechanisms = replace(mechanisms, patrols_per_year=0)
    assert_calibrated(outcomes(simulate(1500, FIRST, LAST, 3, mechanisms), 14), shared_luck=True)


def test_a_constant_rate_gives_the_poisson_probability_until_retirement():
    grid = simulate(200, FIRST, LAST, 0, only("background", seasonality=0))
    table = grid.truth(FIRST, 1000).join(grid.feeders, on="feeder_id")
    days = (table["in_service_to"].dt.date() - FIRST).dt.total_days().fill_null(1000).to_numpy()
    assert days.min() < 1000
    np.testing.assert_allclose(table["truth"], 1 - np.exp(-days / 365.25))


def test_truth_does_not_look_at_the_future():
    grid, as_of = simulate(300, FIRST, LAST, 0, PRESETS["frequent"]), date(2023, 7, 1)
    world, today = grid.world, day_number(as_of)
    states = {name: levels.copy() for name, levels in world.weather.states.items()}
    for levels in states.values():
        levels[today - world.weather.start :] = 2
    past, stages = world.faults.time < today, world.stages
    other_future = replace(
        world,
        weather=replace(world.weather, states=states),
        faults=FaultEvents(world.faults.feeder[past], world.faults.time[past], None, None),
        stages=replace(
            stages,
            begins=np.where(stages.begins > today, today + 999, stages.begins),
            ends=np.where(stages.ends > today, today + 9999, stages.ends),
            faults=stages.faults[stages.ends[stages.faults] <= today],
        ),
    )
    assert replace(grid, world=other_future).truth(as_of, 30).equals(grid.truth(as_of, 30))


def test_truth_grows_with_the_horizon_and_stays_inside_zero_and_one():
    grid = simulate(300, FIRST, LAST, 0, PRESETS["frequent"])
    truths = np.array([grid.truth(LAST, days)["truth"] for days in (1, 7, 30, 365)])
    assert (np.diff(truths, axis=0) >= 0).all()
    assert 0 < truths.min() <= truths.max() < 1


@pytest.mark.parametrize(
    ("planted", "mechanisms"),
    [
        *[(source, only(source)) for source in SOURCES[1:]],
        ("repeat", only("background", repeat=0.5)),
        ("length", only("background", length=1)),
        ("hidden", only("background", hidden=1)),
    ],
)
def test_the_riskiest_feeders_have_the_planted_cause(planted, mechanisms):
    grid, as_of = simulate(500, FIRST, date(2022, 7, 31), 0, mechanisms), date(2022, 7, 1)
    table = grid.excess_risk(as_of, 30).join(grid.truth(as_of, 30), on="feeder_id")
    riskiest = table.top_k(10, by="truth")
    assert riskiest["planted_cause"].to_list() == [planted] * 10
    np.testing.assert_allclose(riskiest[planted], 1)


def test_truth_is_given_only_where_it_is_known():
    grid = simulate(5, FIRST, date(2022, 2, 1))
    midnight = datetime(2022, 1, 10, 1, tzinfo=ZoneInfo("Europe/Rome"))
    assert grid.truth(midnight, 7).equals(grid.truth(date(2022, 1, 10), 7))
    with pytest.raises(InputError, match="midnight"):
        grid.truth(datetime(2022, 1, 10, 6, tzinfo=UTC), 7)
    with pytest.raises(InputError, match="outside the records"):
        grid.truth(date(2022, 2, 3), 7)
