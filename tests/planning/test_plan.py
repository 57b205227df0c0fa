from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from gridjob.errors import InputError
from gridjob.planning.knapsack import best_choices
from gridjob.planning.plan import plan
from gridjob.settings import Settings
from gridjob.settings.planning import Planning

TRIM = {"name": "trim", "cost_per_km": 100, "removes": {"trees": 0.5}}
REPAIR = {"name": "repair", "cost": 500, "removes": {"equipment": 0.2}}


def total(amounts, choice):
    return sum(amounts[feeder, remedy] for feeder, remedy in enumerate(choice) if remedy >= 0)


@pytest.mark.parametrize("seed", range(30))
def test_small_plans_equal_a_search_of_every_plan(seed):
    random = np.random.default_rng(seed)
    gains, costs = random.integers(0, 9, (2, 6, 2)) * [[[0.37]], [[1000.0]]]
    budget, visits = [None, 0, 4000, 9000, 15_000][seed % 5], [None, 2, 4][seed % 3]
    allowed = [
        choice
        for choice in product((-1, 0, 1), repeat=6)
        if (budget is None or total(costs, choice) <= budget)
        and (visits is None or 6 - choice.count(-1) <= visits)
    ]
    choice, at_most = best_choices(gains, costs, budget, visits)
    best = max(total(gains, other) for other in allowed)
    assert tuple(choice) in allowed
    assert total(gains, choice) == pytest.approx(best) and at_most >= best - 1e-6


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
    choice, at_most = best_choices(gains, costs * 1.0, budget, visits)
    assert total(costs, choice) <= budget and (choice >= 0).sum() <= (visits or budget)
    assert 0.999 * best.max() <= total(gains, choice) <= best.max() + 1e-6 <= at_most + 1e-5


def stake(feeder_id, length_km, faults, minutes, trees):
    return SimpleNamespace(
        **{"feeder_id": feeder_id, "name": None, "district": None, "length_km": length_km},
        **{"expected_faults": faults, "expected_customer_minutes": minutes, "expected_cost": None},
        shares={"trees": trees, "equipment": 1 - trees},
        flags=[],
    )


STAKES = [stake("a", 4, 2, 1000, 0.9), stake("b", None, 1, 5000, 0.8), stake("c", 1, 9, None, 1)]


def test_a_plan_says_what_it_assumed_and_whom_it_left_out():
    made = plan(STAKES, Planning(currency="EUR", remedies=[TRIM, REPAIR]), budget=900)
    assert [(v.feeder_id, v.remedy, v.cost) for v in made.visits] == [
        ("a", "trim", 400),
        ("b", "repair", 500),
    ]
    assert (made.by, made.cost, made.at_stake) == ("expected_customer_minutes", 900, 6000)
    assert made.removed == pytest.approx(450 + 200)
    said = "\n".join(made.assumptions)
    assert "trim: costs 100 EUR per km" in said and "trees 50%" in said
    assert "loss is unknown: 1" in said and "priced per km: 1" in said


def test_visits_alone_need_no_costs():
    unpriced = Planning(remedies=[{"name": "trim", "removes": {"Trees": 0.5}}])
    made = plan(STAKES, unpriced, visits=1, by="expected_faults")
    assert (made.visits[0].feeder_id, made.removed, made.cost) == ("c", 4.5, None)
    with pytest.raises(InputError, match="'trim' needs a cost"):
        plan(STAKES, unpriced, budget=1000)


def test_no_effect_is_guessed():
    with pytest.raises(InputError, match="No remedy is set"):
        plan(STAKES, Planning(), visits=1)
    guards = Planning(remedies=[{"name": "guards", "removes": {"animals": 0.5}}])
    with pytest.raises(InputError, match="before 'animals' became a group"):
        plan(STAKES, guards, visits=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"remedies": [TRIM | {"removes": {"tree": 0.5}}]}, "no group of causes"),
        ({"remedies": [TRIM | {"removes": {"trees": 60}}]}, "less than or equal to 1"),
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
