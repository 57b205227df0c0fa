"""Silence is not health."""

from datetime import timedelta

import numpy as np
import pytest

from gridjob.inputs import ALARM, FAULT
from gridjob.settings import Settings
from gridjob.states.health import coverage
from tests.records import day, records_at

TICK = timedelta(microseconds=1)


def covered(days, at, recorded=None, **settings):
    settings = Settings(**settings)
    rows = {"feeder_id": ["1"] * len(days), "occurred_at": [day(number) for number in days]}
    if recorded:
        rows["recorded_at"] = [day(number) for number in recorded]
    as_of = at if hasattr(at, "year") else day(at)
    tables = {"feeder": {"feeder_id": ["1"]}, "fault": rows}
    return coverage(records_at(tables, as_of, settings), FAULT, settings)


def unknown(known):
    return tuple((gap.start, gap.end) for gap in known.gaps)


def test_a_feed_with_no_rows_covers_nothing():
    known = covered([50], 10)
    assert known.is_absent and not known.is_live and known.spans == ()


def test_time_before_the_first_row_is_unknown():
    known = covered([10.5, 11, 12], 13)
    assert known.spans == ((day(10.5), day(13)),)
    assert not known.covers(day(10), day(12))


def test_a_daily_feed_is_silent_within_weeks_from_its_last_row():
    assert covered(range(200), 202).is_live
    silent = covered(range(200), 220)
    assert unknown(silent) == ((day(199) + TICK, day(220)),) and not silent.is_live


def test_rows_that_are_not_yet_recorded_do_not_end_a_silence():
    recorded = [number if number < 200 else 231 for number in range(230)]
    assert not covered(range(230), 230, recorded).is_live
    assert covered(range(230), 231, recorded).gaps == ()


def test_a_gap_in_a_busy_feed_is_unknown_whatever_strays_it_holds():
    known = covered([*range(100), 115, *range(130, 200)], 200)
    assert unknown(known) == ((day(99) + TICK, day(130)),)
    assert not known.covers(day(95), day(102)) and known.covers(day(130), day(200))


def test_a_quiet_season_that_comes_every_year_is_not_a_gap():
    days = [number for number in range(3 * 365) if not 150 <= number % 365 < 200]
    assert unknown(covered(days, 3 * 365)) == ()


def test_a_long_gap_on_dates_that_were_busy_in_other_years_is_unknown():
    days = [number for number in range(3 * 365) if not 500 <= number < 620]
    assert unknown(covered(days, 3 * 365)) == ((day(499) + TICK, day(620)),)


@pytest.mark.parametrize("per_day", [0.05, 0.3, 1, 3])
def test_chance_gaps_in_a_working_feed_are_not_outages(per_day):
    random = np.random.default_rng(0)
    days = [random.uniform(0, 1500, int(1500 * per_day)) for _ in range(10)]
    assert sum(len(covered(some, 1500).gaps) for some in days) <= 1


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
    assert unknown(covered(range(20), 9, **settings)) == ()


def test_a_mistyped_year_does_not_start_the_feed():
    assert covered([-7000, *range(0, 300, 3)], 300).begins == day(0)


def test_a_quiet_month_after_the_first_rows_is_no_outage():
    assert unknown(covered([0, 1, *range(35, 60, 2)], 60)) == ()


@pytest.mark.parametrize(
    ("n_noisy", "n_faults", "is_jump"), [(30, 0, True), (2, 0, False), (30, 60, False)]
)
def test_alarms_that_multiply_across_a_district_with_no_faults_to_match(n_noisy, n_faults, is_jump):
    random, ids = np.random.default_rng(0), [str(number) for number in range(60)]

    def rows(*parts):
        drawn = [
            (random.choice(ids[:among]), day(random.uniform(start, 400)))
            for count, among, start in parts
            for _ in range(count)
        ]
        return dict(zip(("feeder_id", "occurred_at"), zip(*drawn, strict=True), strict=True))

    tables = {
        "feeder": {"feeder_id": ids, "district": ["a"] * 30 + ["b"] * 30},
        "alarm_event": rows((2000, 60, 0), (600, n_noisy, 380)),
        "fault": rows((100, 60, 0), (n_faults, 30, 380)),
    }
    known = coverage(records_at(tables, day(400), Settings()), ALARM, Settings())
    assert [(gap.kind, gap.area) for gap in known.gaps] == [("jump", "a")] * is_jump


@pytest.mark.parametrize("seed", range(3))
def test_a_first_season_that_fades_is_no_failure_but_one_cut_off_at_its_height_is(seed):
    days = np.arange(300)
    rates = 4 * np.exp(3 * (np.cos(2 * np.pi * (days - 110) / 365) - 1))
    random = np.random.default_rng(seed)
    times = np.repeat(days, random.poisson(rates))
    times = times + random.random(len(times))
    assert all(covered(times, at).is_live for at in range(150, 300, 10))
    assert not covered(times[times < 130], 200).is_live
