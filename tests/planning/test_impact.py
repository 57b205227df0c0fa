import numpy as np
import polars as pl
import pytest

from gridjob.planning.impact import NO_CUSTOMERS_OUT, NO_DURATIONS, NO_SIZE, usual_impact
from gridjob.planning.past import cause_places
from gridjob.planning.shrinkage import cause_shares
from gridjob.settings.planning import Planning
from tests.planning.grid import NOW, fault, known

FEEDERS = {"feeder_id": ["a", "b", "c", "d"], "customers": [100, 1000, 400, None]}


def half_out_for_an_hour(minutes=60):
    return [fault(*row, minutes) for n in range(6) for row in (("a", n, 50), ("b", n, 500))]


def impact_of(faults, feeders=FEEDERS):
    return usual_impact(known(feeders, faults)[2])


def test_a_feeder_without_faults_takes_its_peers_impact_per_customer():
    impact = impact_of(half_out_for_an_hour())
    np.testing.assert_allclose(impact.customers, [50, 500, 200, np.nan])
    np.testing.assert_allclose(impact.minutes, [3000, 30_000, 12_000, np.nan])
    np.testing.assert_array_equal(impact.gap, [np.nan, np.nan, np.nan, NO_SIZE])


def test_missing_inputs_give_unknown_losses_with_the_reason():
    untimed = impact_of(half_out_for_an_hour(minutes=None))
    assert untimed.customers[0] == pytest.approx(50)
    assert np.isnan(untimed.minutes).all() and untimed.gap[0] == NO_DURATIONS
    uncounted = impact_of([fault("a", n, None, 60) for n in range(9)])
    assert np.isnan(uncounted.customers).all() and set(uncounted.gap) == {NO_CUSTOMERS_OUT}


@pytest.mark.parametrize(
    "row",
    [
        fault("a", 9, 50, 365 * 1440),  # a mistyped year
        fault("a", 9, 50, 20 * 1440),
        fault("a", 9, 50, -60),
        fault("a", 9, -1, 60),
        fault("a", NOW - 1, 50, 3 * 1440),  # not restored yet
        fault("a", 9, 100, 900, "Planned"),
        fault("a", 0.001, 50, 60 - 1.44),  # the first fault, reported again
    ],
)
def test_one_odd_row_leaves_the_usual_minutes_alone(row):
    impact = impact_of([*half_out_for_an_hour(), row])
    np.testing.assert_allclose(impact.minutes[:3], [3000, 30_000, 12_000])


def test_momentary_interruptions_cost_no_customers():
    blinks = [
        fault(row["feeder_id"], 20 + n, 90, 3) for n, row in enumerate(half_out_for_an_hour())
    ]
    impact = impact_of(half_out_for_an_hour() + blinks)
    np.testing.assert_allclose(impact.customers[:2], [25, 250])


def test_a_customer_count_that_the_outages_contradict_is_ignored():
    faults = [*half_out_for_an_hour(), *(fault("c", n, 900, 60) for n in range(6))]
    impact = impact_of(faults, FEEDERS | {"customers": [100, 1000, 1, None]})
    np.testing.assert_allclose(impact.customers[:2], [50, 500])
    assert 500 < impact.customers[2] <= 900


def test_shrinking_comes_close_to_the_best_possible_estimate():
    random = np.random.default_rng(0)
    ids = [f"{n:03}" for n in range(300)]
    true, counts = random.normal(500, 50, 300), random.integers(1, 9, 300)
    out = [random.normal(mean, 100, count) for mean, count in zip(true, counts, strict=True)]
    faults = [fault(i, n, x) for i, own in zip(ids, out, strict=True) for n, x in enumerate(own)]
    bayes = np.array([(own.sum() + 4 * 500) / (len(own) + 4) for own in out])
    ours = impact_of(faults, {"feeder_id": ids}).customers
    assert np.mean((ours - true) ** 2) < 1.05 * np.mean((bayes - true) ** 2)


def test_causes_go_to_the_first_group_with_one_of_their_words():
    expected = {
        "Tree blown by wind": "trees",
        "VEGETATION": "trees",
        "street works": "other",
        "service drop": "other",
        "oh_equipment": "equipment",
        "Bird droppings": "animals",
        "Dig-in on cable": "third party",
        "Ice": "weather",
        "Transformer winding failure": "equipment",
        "Winding": "other",
        "digital relay": "other",
        "High winds": "weather",
        "Insulator flashover": "equipment",
        "Unknown equipment": "equipment",
        "UNKNOWN": "unknown",
        "No cause found": "unknown",
        None: "unknown",
    }
    planning = Planning()
    places = cause_places(pl.Series(list(expected)), planning)
    assert [planning.groups[place] for place in places] == list(expected.values())
    own = Planning(cause_groups={"alberi": ["alber", "c++ ("], "unknown": ["ignoto"]})
    places = cause_places(pl.Series(["ALBERO", "C++ (3)", "ignoto", "tree"]), own)
    assert [own.groups[place] for place in places] == ["alberi", "alberi", "unknown", "other"]


def test_a_feeder_without_faults_takes_its_substations_causes():
    feeders = {"feeder_id": list("abcd"), "substation": list("xxyy")}
    faults = [fault(i, n, cause=c) for n in range(30) for i, c in (("a", "tree"), ("c", "bird"))]
    shares = cause_shares(known(feeders, faults)[2])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[0, 0] > shares[1, 0] > 0.9 > 0.1 > shares[3, 0] > 0
