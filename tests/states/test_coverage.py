"""Silence is not health."""

from datetime import timedelta

import numpy as np
import pytest

from gridjob.settings import Settings
from gridjob.states.coverage import coverage
from tests.records import day, records_at

TICK = timedelta(microseconds=1)


def covered(days, at, recorded=None, **settings):
    settings = Settings(**settings)
    rows = {"feeder_id": ["1"] * len(days), "occurred_at": [day(number) for number in days]}
    if recorded:
        rows["recorded_at"] = [day(number) for number in recorded]
    as_of = at if hasattr(at, "year") else day(at)
    return coverage(
        records_at({"fault": rows}, as_of, settings).activity["fault"], "fault", as_of, settings
    )


def test_a_feed_with_no_rows_covers_nothing():
    known = covered([50], 10)
    assert known.is_absent and not known.is_live and known.spans == ()


def test_time_before_the_first_row_is_unknown():
    known = covered([10.5, 11, 12], 13)
    assert known.spans == ((day(10.5), day(13)),)
    assert not known.covers(day(10), day(12))


@pytest.mark.parametrize(("days", "patience"), [([0, 0.25, 0.5], 2), ([0, 1, 6, 7], 10), ([3], 2)])
def test_a_feed_is_silent_past_two_days_and_twice_its_longest_gap(days, patience):
    limit = day(days[-1] + patience)
    assert covered(days, limit).is_live
    silent = covered(days, limit + TICK)
    assert silent.silent_after == timedelta(days=patience)
    assert silent.silent_since == day(days[-1]) and not silent.is_live
    assert not silent.covers(day(days[-1]), day(days[-1] + 1))


def test_a_row_that_is_not_yet_recorded_does_not_end_a_silence():
    days, recorded = [0, 1, 2, 9], [0, 1, 2, 11]
    assert covered(days, 10, recorded).silent_since == day(2)
    assert covered(days, 11, recorded).is_live


def test_a_gap_in_a_busy_feed_is_unknown_and_does_not_make_it_more_patient():
    days = [*range(100), *range(130, 200)]
    known = covered(days, 200)
    assert known.unknown == ((day(99) + TICK, day(130)),)
    assert not known.covers(day(95), day(102)) and known.covers(day(130), day(200))
    assert covered(days, 202).silent_since == day(199)


def test_a_quiet_season_that_comes_every_year_is_not_a_gap():
    days = [number for number in range(3 * 365) if not 150 <= number % 365 < 200]
    assert covered(days, 3 * 365).unknown == ()


def test_a_long_gap_on_dates_that_were_busy_in_other_years_is_unknown():
    days = [number for number in range(3 * 365) if not 500 <= number < 620]
    assert covered(days, 3 * 365).unknown == ((day(499) + TICK, day(620)),)


@pytest.mark.parametrize("per_day", [0.05, 0.3, 1, 3])
def test_chance_gaps_in_a_working_feed_are_not_outages(per_day):
    random = np.random.default_rng(0)
    days = [random.uniform(0, 1500, int(1500 * per_day)) for _ in range(10)]
    assert sum(len(covered(some, 1500).unknown) for some in days) <= 1


def test_a_declared_gap_takes_whole_local_days_of_its_own_feed():
    gaps = [
        {"feed": "fault", "first_day": "2020-01-11", "last_day": "2020-01-12"},
        {"feed": "weather", "first_day": "2020-01-03", "last_day": "2020-01-04"},
    ]
    settings = {"gaps": gaps, "timezone": "Europe/Rome"}
    hour = timedelta(hours=1)
    assert covered(range(20), 20, **settings).spans == (
        (day(0), day(10) - hour),
        (day(12) - hour, day(20)),
    )
    assert not covered(range(20), 11, **settings).is_live
    assert covered(range(20), 9, **settings).unknown == ()


def test_a_mistyped_year_does_not_start_the_feed():
    assert covered([-7000, *range(0, 300, 3)], 300).begins == day(0)


def test_a_quiet_month_after_the_first_rows_is_no_outage():
    assert covered([0, 1, *range(35, 60, 2)], 60).unknown == ()


def test_only_a_daily_feed_is_believed_to_be_back_at_once():
    assert covered([*range(100), 130], 131).unknown == ((day(99) + TICK, day(130)),)
    assert covered([*range(1, 100, 2), 130], 131).unknown == ()
