"""Visits take away only what a found defect would have caused."""

from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest

from gridjob.errors import InputError
from gridjob.simulation import PRESETS, simulate
from tests.simulation.test_truth import assert_calibrated, only, outcomes

FIRST, DAY, LAST = date(2022, 1, 1), date(2022, 3, 1), date(2022, 12, 31)


@pytest.fixture(scope="module")
def grid():
    return simulate(600, FIRST, LAST, 1, PRESETS["maintained"])


def test_a_visit_leaves_the_past_and_other_feeders_alone(grid):
    chosen = grid.feeders["feeder_id"][::2].to_list()
    after = grid.visited(DAY, chosen)
    untouched = (pl.col("occurred_at").dt.date() < DAY) | ~pl.col("feeder_id").is_in(chosen)
    for old, new in ((grid.faults, after.faults), (grid.alarms, after.alarms)):
        assert new.height < old.height
        assert new.join(old, on=old.columns, how="anti", nulls_equal=True).is_empty()
        assert new.filter(untouched).equals(old.filter(untouched))
    assert after.truth(DAY, 30).equals(grid.truth(DAY, 30))


def test_the_order_in_which_visits_are_given_does_not_matter(grid):
    everyone, later = grid.feeders["feeder_id"], DAY + timedelta(days=7)
    one = grid.visited(DAY, everyone).visited(later, everyone)
    other = grid.visited(later, everyone).visited(DAY, everyone)
    assert one.inspections.equals(other.inspections) and one.faults.equals(other.faults)
    assert set(one.inspections["outcome"]) == {"clear", "repaired", None}


def test_the_truth_holds_after_visits():
    mechanisms = only("alarms", faults_per_year=8, repeat=0.3, renewals_per_year=2)
    grid = simulate(3000, FIRST, date(2022, 4, 30), 2, mechanisms)
    before = grid.truth(FIRST + timedelta(days=20), 20)["truth"].mean()
    for slot in range(1, 6):  # on the eve of each slot
        grid = grid.visited(FIRST + timedelta(days=20 * slot - 1), grid.feeders["feeder_id"][500:])
    table = outcomes(grid, 20)
    assert table.filter(slot=1)["truth"].mean() < 0.7 * before
    assert_calibrated(table)


def test_crews_miss_the_stated_share_and_silent_defects_give_no_alarms():
    mechanisms = only("alarms", silent_share=1)
    finds = []
    for missed in (0, 0.4):
        grid = simulate(5000, DAY, date(2022, 3, 2), 3, replace(mechanisms, missed_share=missed))
        finds.append(grid.visited(DAY, grid.feeders["feeder_id"]).inspections)
        assert grid.alarms.is_empty()
    every, some = (rows.filter(outcome="repaired").height for rows in finds)
    assert some / every == pytest.approx(0.6, abs=0.08)


def test_noisy_feeders_have_more_alarms_and_the_same_faults(grid):
    calm = simulate(600, FIRST, LAST, 1, replace(PRESETS["maintained"], noisy_share=0))
    assert calm.faults.equals(grid.faults) and grid.alarms.height > 1.2 * calm.alarms.height


def test_tree_faults_need_overhead_line(grid):
    trees = grid.faults.filter(cause="trees").join(grid.feeders, on="feeder_id")
    assert grid.feeders["overhead_share"].min() == 0 < trees["overhead_share"].min()


def test_a_renewal_removes_its_share_of_ageing():
    grid = simulate(400, FIRST, LAST, 0, only("ageing", renewals_per_year=1))
    rows = grid.maintenance.filter(kind="renewal").join(grid.truth(LAST, 1), on="feeder_id")
    old = simulate(400, FIRST, LAST, 0, only("ageing")).truth(LAST, 1)
    rows = rows.filter(pl.col("performed_at").dt.date() < LAST).join(old, on="feeder_id")
    left = (rows["truth"] / rows["truth_right"]).to_list()
    assert left and left == pytest.approx((1 - rows["renewed_share"]).to_list(), abs=0.01)


def test_impossible_visits_are_refused(grid):
    with pytest.raises(InputError, match="No feeder is named 'x'"):
        grid.visited(DAY, ["x"])
    with pytest.raises(InputError, match="outside the records"):
        grid.visited(date(2023, 1, 1), ["001"])
