from datetime import UTC, datetime, timedelta
from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from gridjob.errors import InputError
from gridjob.planning.ageing import ageing
from gridjob.planning.appraisal import Grid
from gridjob.planning.knapsack import best_jobs
from gridjob.planning.plan import plan
from gridjob.settings import Settings
from gridjob.settings.planning import Planning

TRIM = {"name": "trim", "cost_per_km": 100, "removes": {"trees": 0.5}}
REPAIR = {"name": "repair", "cost": 500, "removes": {"equipment": 0.2}}
NOW = datetime(2026, 1, 1, tzinfo=UTC)
TIME = pl.Datetime("us", "UTC")


@pytest.mark.parametrize("seed", range(45))
def test_small_plans_equal_a_search_of_every_plan(seed):
    random = np.random.default_rng(seed)
    n_feeders, n_years = [(6, 1), (3, 2), (2, 3), (4, 2)][seed % 4]
    gains = random.integers(-2, 9, (n_feeders, 2, n_years)) * 0.37
    costs, lasts = random.integers(0, 9, (n_feeders, 2)) * 1000.0, random.integers(1, 4, 2)
    budgets = [np.inf, 0, 4000, 7000, 9000][seed % 5] + 1000.0 * np.arange(n_years)
    visits = [np.inf, 1, 3][seed % 3]

    def overlaps(jobs):
        covered = [y + n for y, r in enumerate(jobs) if r >= 0 for n in range(lasts[r])]
        return len(set(covered)) < len(covered)

    schedules = [s for s in product((-1, 0, 1), repeat=n_years) if not overlaps(s)]
    every = np.array(list(product(schedules, repeat=n_feeders)))[:, :, None] == [[0], [1]]
    fits = ((every * costs[:, :, None]).sum(axis=(1, 2)) <= budgets).all(axis=1)
    allowed = every[fits & (every.sum(axis=(1, 2)) <= visits).all(axis=1)]
    best = (allowed * gains).sum(axis=(1, 2, 3)).max()
    chosen, at_most = best_jobs(gains, costs, lasts, budgets, visits)
    assert (allowed == chosen).all(axis=(1, 2, 3)).any()
    assert gains[chosen].sum() == pytest.approx(best) and at_most >= best - 1e-6


@pytest.mark.parametrize("visits", [None, 40])
def test_a_large_plan_comes_close_to_dynamic_programming(visits):
    random, budget = np.random.default_rng(0), 300
    gains, costs = random.lognormal(0, 1, (1500, 3)), random.integers(1, 30, (1500, 3))
    best = np.zeros((budget + 1, (visits or 0) + 1))
    for options in zip(gains, costs, strict=True):
        before = best.copy()
        for gain, cost in zip(*options, strict=True):
            after = best[cost:, 1:] if visits else best[cost:]
            np.maximum(after, gain + before[:-cost, :visits], out=after)
    limits = np.ones(3, int), np.array([budget]), visits or np.inf
    chosen, at_most = best_jobs(gains[:, :, None], costs * 1.0, *limits)
    chosen = chosen[:, :, 0]
    assert costs[chosen].sum() <= budget and chosen.sum() <= (visits or budget)
    assert 0.999 * best.max() <= gains[chosen].sum() <= best.max() + 1e-6 <= at_most + 1e-5


def stake(feeder_id, length_km, faults, minutes, trees):
    return SimpleNamespace(
        **{"feeder_id": feeder_id, "length_km": length_km, "customers": 100},
        **dict.fromkeys(("name", "district", "substation")),
        **{"expected_faults": faults, "expected_customer_minutes": minutes},
        expected_customers_out=minutes and minutes / 50,
        shares={"trees": trees, "equipment": 1 - trees},
        flags=[],
    )


STAKES = [stake("a", 4, 2, 1000, 0.9), stake("b", None, 1, 5000, 0.8), stake("c", 1, 9, None, 1)]


def events(rows, time, label):
    rows = [(feeder, NOW - timedelta(days=float(ago)), text) for feeder, ago, text in rows]
    return pl.DataFrame(rows, {"feeder_id": pl.String, time: TIME, label: pl.String}, orient="row")


def grid(stakes=STAKES, work=(), faults=(), days=365, **columns):
    columns = {"feeder_id": [s.feeder_id for s in stakes], "in_service_from": None, **columns}
    labels = pl.DataFrame(columns).cast(pl.String)
    past = events(work, "performed_at", "kind"), events(faults, "occurred_at", "cause")
    return Grid(NOW, days, stakes, labels, *past)


def jobs(made):
    return sorted((visit.feeder_id, visit.year) for visit in made.visits)


def test_a_plan_says_what_it_assumed_and_whom_it_left_out():
    made = plan(grid(), Planning(currency="EUR", remedies=[TRIM, REPAIR]), budgets=[900])
    assert [(v.feeder_id, v.remedy, v.cost) for v in made.visits] == [
        ("a", "trim", 400),
        ("b", "repair", 500),
    ]
    assert (made.by, made.cost, made.at_stake) == ("expected_customer_minutes", 900, 6000)
    assert made.removed == pytest.approx(450 + 200)
    said = "\n".join(made.assumptions)
    assert "trim: costs 100 EUR per km" in said and "trees 50%" in said
    assert "loss is unknown: 1" in said and "priced per km: 1" in said
    assert "no column says which feeders have some" in said


def test_a_plan_by_cost_stops_where_work_stops_paying():
    made = plan(grid(), Planning(cost_per_fault=300, remedies=[TRIM, REPAIR]), budgets=[1e6])
    assert jobs(made) == [("c", 1)] and made.is_exhausted
    assert (made.net_present_value, made.budget_left) == (pytest.approx(1350 - 100), 1e6 - 100)


def test_a_loss_that_the_records_lack_does_not_lead_to_work_at_a_loss():
    planning = Planning(cost_per_fault=10, cost_per_customer_minute=1, remedies=[TRIM])
    made = plan(grid(STAKES[2:]), planning, budgets=[1e6])
    assert (made.by, made.visits) == ("expected_cost", [])
    assert any("do not give customer minutes" in words for words in made.assumptions)


def test_value_and_indices_equal_a_calculation_by_hand():
    recloser = {"name": "recloser", "cost": 1000, "lasts_years": 2}
    planning = Planning(
        cost_per_fault=9,
        cost_per_customer_minute=1,
        discount_rate=0.1,
        ageing_rate=0.2,
        remedies=[recloser | {"cuts_customers": 0.5, "cuts_minutes": 0.2}],
    )
    made = plan(grid([stake("a", 1, 2, 5000, 0.5)]), planning, budgets=[0, 1000])
    (job,), (first, second) = made.visits, made.years
    # Half the faults age, so the minutes are 5,000, 5,500 and 6,100. The job cuts them by 60%.
    assert job.net_present_value == pytest.approx((3300 - 1000) / 1.1 + 3660 / 1.21)
    assert (job.year, job.faults_removed, job.saidi_removed) == (2, 0, pytest.approx(33))
    assert (first.saidi_before, first.saidi_after, first.saifi_after) == (50, 50, 1)
    assert (second.saidi_after, second.saifi_after) == pytest.approx((22, 0.55))
    assert [point.benefit for point in made.curve] == pytest.approx([0, 0, 6024.79, 6024.79])


ALIKE = [stake(name, 4, 2, 1000, 0.9) for name in "abc"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"overhead_share": [0.5, 0.0, None]}, "ac"),
        ({"is_overhead": ["no", "yes", "true"]}, "bc"),
        ({"construction": ["ug", "oh", "underground"]}, "b"),
        ({"underground_pct": [100, 1, 0]}, "bc"),
        ({"cable_km": [4, 1, 0]}, "bc"),
        ({"overhead_faults": [0, 0, 0]}, "abc"),
    ],
)
def test_no_trees_are_trimmed_where_there_is_no_overhead_line(columns, expected):
    made = plan(grid(ALIKE, **columns), Planning(remedies=[TRIM]), visits=9)
    assert jobs(made) == [(name, 1) for name in expected]


@pytest.mark.parametrize(
    ("suits", "expected"),
    [({"Make": "PILC"}, "a"), ({"kv": [11, 20]}, "ab"), ({"kv": {"min": 12}}, "b")],
)
def test_a_remedy_goes_only_to_the_feeders_that_it_suits(suits, expected):
    feeders = grid(ALIKE, make=["pilc", "xlpe", None], kv=[11, 20, None])
    made = plan(feeders, Planning(remedies=[REPAIR | {"suits": suits}]), visits=9)
    assert jobs(made) == [(name, 1) for name in expected]


def test_work_is_not_repeated_while_its_effect_lasts():
    work = [("a", 1, "Tree Trimming"), ("b", 400, "vegetation"), ("c", 1, "pole replacement")]
    planning = Planning(remedies=[TRIM | {"lasts_years": 2}])
    made = plan(grid(ALIKE, work), planning, visits=9, years=3)
    assert jobs(made) == [("a", 3), ("b", 2), ("c", 1), ("c", 3)]
    planning = Planning(remedies=[REPAIR | {"recorded_as": "Pole replacement"}])
    assert jobs(plan(grid(ALIKE, work), planning, visits=9)) == [("a", 1), ("b", 1)]


def test_a_stormy_month_is_not_taken_for_the_whole_year():
    faults = [("a", ago, None) for ago in range(10, 800, 100)]
    made = plan(grid(ALIKE, faults=faults, days=30), Planning(remedies=[TRIM]), visits=1)
    assert made.years[0].faults_before == pytest.approx(4)


@pytest.mark.parametrize("rate", [0, 0.03])
def test_ageing_is_found_in_the_records_and_not_mistaken_for_length(rate):
    random, ids = np.random.default_rng(1), list(map(str, range(600)))
    age = random.integers(6, 60, 600)
    lengths = age * random.lognormal(0, 0.5, 600)
    counts = random.poisson(0.05 * lengths * (1 + rate) ** age)
    faults = [(f, random.uniform(0, 1800), "cable") for f in np.repeat(ids, counts).tolist()]
    made = grid([stake(f, 1, 1, 1, 0) for f in ids], faults=faults, install_year=2026 - age)
    found = ageing(made.columns, lengths, np.zeros(600, bool), made.faults, NOW, Planning())
    assert found.rate == pytest.approx(rate, abs=0.003)


def test_visits_alone_need_no_costs():
    unpriced = Planning(remedies=[{"name": "trim", "removes": {"Trees": 0.5}}])
    made = plan(grid(), unpriced, visits=1, by="expected_faults")
    assert (made.visits[0].feeder_id, made.removed, made.cost) == ("c", 4.5, None)
    with pytest.raises(InputError, match="'trim' needs a cost"):
        plan(grid(), unpriced, budgets=[1000])


@pytest.mark.parametrize(
    ("remedies", "message"),
    [
        ([], "No remedy is set"),
        ([REPAIR | {"removes": {"animals": 0.5}}], "before 'animals' became a group"),
        ([REPAIR | {"suits": {"colour": "red"}}], "'colour', which is no column"),
        ([REPAIR | {"suits": {"feeder_id": {"min": 1}}}], "holds no numbers"),
    ],
)
def test_nothing_is_guessed(remedies, message):
    with pytest.raises(InputError, match=message):
        plan(grid(), Planning(remedies=remedies), visits=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"remedies": [TRIM | {"removes": {"tree": 0.5}}]}, "no group of causes"),
        ({"remedies": [TRIM | {"removes": {"trees": 60}}]}, "less than or equal to 1"),
        ({"remedies": [{"name": "nothing"}]}, "needs removes"),
        ({"remedies": [TRIM, TRIM]}, "two remedies"),
        ({"cost_per_fault": -1}, "greater than or equal to 0"),
        ({"cost_per_fault": float("nan")}, "cost_per_fault"),
        ({"cause_groups": {"trees": [" "]}}, "cause_groups"),
    ],
)
def test_unusable_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Planning(**settings)


def test_costs_and_remedies_restate_nothing():
    assert Settings(planning={"cost_per_fault": 5, "remedies": [TRIM]}).hash == Settings().hash
