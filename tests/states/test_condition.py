"""A result stands until the next of its kind, a repair or a renewal."""

import numpy as np
import polars as pl
import pytest

from gridjob.planning.evidence import EvidenceFinder
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.clock import ticks
from gridjob.states.condition import Condition
from gridjob.states.feature_plan import plan_features
from gridjob.states.topics import topics_of
from gridjob.states.work import Work
from tests.forecasting.plain_grid import drawn, ids, times, trained
from tests.records import day, records_at

SETTINGS = Settings(maintenance={"repair_kinds": ["Joint Repair"]})


def visits(*rows):
    """Each is a feeder, a day, a kind, an outcome and a test value."""
    feeders, days, kinds, outcomes, values = zip(*rows, strict=True)
    own = {"kind": kinds, "outcome": outcomes, "pd": pl.Series(values, dtype=pl.Float64)}
    return pl.DataFrame({"feeder_id": ids(feeders), "inspected_at": times(days), **own})


@pytest.fixture(scope="module")
def tables():
    tables = drawn(np.ones((400, 30)))
    tables["inspection"] = visits(
        *((feeder, 10, "PD test", "defect", 800.5) for feeder in range(25)),
        (1, 50, "pd test", "clear", 20.5),
        (2, 50, "patrol", "clear", None),
        (3, 50, "patrol", "repaired", None),
        (9, 10, "patrol", "repaired", None),
    )
    tables["maintenance"] = pl.DataFrame(
        {
            "feeder_id": ids([4, 5, 6, 7]),
            "performed_at": times([50, 50, 50, 5]),
            "kind": ["joint repair", "relaying", "tree trimming", "joint repair"],
            "renewed_share": [None, 0.5, None, None],
        }
    )
    tables["succession"] = pl.DataFrame(
        {"feeder_id": ids([26]), "changed_at": times([60]), "predecessor_id": ids([8])}
    )
    return tables


def test_what_ends_a_result(tables):
    records = records_at(tables, day(400), SETTINGS)
    features = tuple(f for f in plan_features(records, SETTINGS) if f.table == "inspection")
    assert [(f.measure, f.is_lasting) for f in features] == [
        ("defect", True),
        ("defect", False),
        ("result", True),
    ]
    before, early, late = build_states(records, SETTINGS, [day(10), day(40), day(400)], features)
    np.testing.assert_array_equal(before.values[0], [0, 0, np.nan])
    np.testing.assert_array_equal(early.values[:8], [[1, 0.5, 800.5]] * 8)
    chosen = [0, 1, 2, 3, 4, 5, 6, 7, 26, 29]
    assert late.values[chosen, 0].tolist() == [1, 0, 1, 0, 0, 0, 1, 1, 1, 0]
    wanted = [800.5, 20.5, 800.5, np.nan, np.nan, np.nan, 800.5, 800.5, 800.5, np.nan]
    np.testing.assert_array_equal(late.values[chosen, 2], wanted)


def test_a_defect_is_open_until_it_is_mended(tables):
    condition = Condition(records_at(tables, day(400), SETTINGS), SETTINGS)
    found = condition.open_defects(ticks(day(400)))
    assert set(found["feeder_id"]) == set(ids({*range(25), 26} - {3, 4, 5}))


def test_a_visit_with_no_time_of_day_comes_after_that_days_alarms():
    tables, rome = drawn(np.ones((40, 2))), Settings(timezone="Europe/Rome")
    midnight = 10 - 1 / 24
    tables["inspection"] = visits((0, 0, "patrol", "clear", None), (1, 10.5, None, "clear", None))
    tables["inspection"][0, "inspected_at"] = day(midnight)
    work = Work(records_at(tables, day(40), rome), rome, ids([0, 1]))
    for now, until in ((day(40), ticks(day(midnight + 1)) - 1), (day(10.6), ticks(day(10.6)))):
        found = work.cleared_until(work.ends_alarms, ticks(now))
        assert found.tolist() == [until, ticks(day(10.5))]


def test_reasons_quote_the_result_and_its_age(tables):
    records = records_at(tables, day(400), SETTINGS)
    (state,) = build_states(records, SETTINGS, [day(400)], plan_features(records, SETTINGS))
    finder, said = EvidenceFinder(records, state, None), {}
    for topic, members in topics_of(state.features).items():
        if topic.kind == "condition":
            found = finder.about(topic, members[0], np.r_[1.0, -1, np.ones(28)])
            said[topic.name] = [[*found.templates, None][found.chosen[row]] for row in (0, 1, 29)]
    assert said["findings at pd test"] == [
        "outcome was defect at its last pd test, 13 months ago",
        "outcome was clear at its last pd test, 11 months ago",
        None,
    ]
    # Nearly all have the first one's value, so that is no reason.
    sentence = "pd was %1$s at its last pd test, 11 months ago; usual is %2$s"
    assert said["pd at pd test"] == [None, sentence, None]


@pytest.mark.parametrize("column", ["outcome", "pd_pc", "grade"])
def test_yearly_tests_that_set_the_risk_are_learned(column):
    random, n_feeders, n_days = np.random.default_rng(3), 300, 3 * 365
    days = random.integers(-365, 0, n_feeders) + 365 * np.arange(4)[:, None]
    is_bad = random.random(days.shape) < 0.15
    standing = (np.arange(n_days)[:, None] - days[0]) // 365
    bad_by_day = is_bad[standing, np.arange(n_feeders)]
    tables = drawn(-np.log(1 - np.where(bad_by_day, 0.28, 0.04)) * 365.25 / 30)
    results = {
        "outcome": np.where(is_bad, "defect", "clear"),
        "pd_pc": np.where(is_bad, 900, 100) * random.lognormal(0, 0.3, days.shape),
        "grade": np.where(is_bad, "Poor", random.choice(["Good", "Fair"], days.shape)),
    }
    tables["inspection"] = pl.DataFrame(
        {
            "feeder_id": ids([*range(n_feeders)] * 4),
            "inspected_at": times(days.ravel()),
            "kind": "PD test",
            column: results[column].ravel(),
        }
    )
    _, forecasts = trained(tables, n_days)
    chance, bad = forecasts.sort("feeder_id")["probability"].to_numpy(), bad_by_day[-1]
    assert chance[bad].mean() >= 0.22 and chance[~bad].mean() <= 0.06
