from datetime import timedelta

import numpy as np
import polars as pl

from gridjob.settings import Settings
from gridjob.states.faults import counted_faults
from tests.outcomes import outcomes
from tests.records import day, records_at
from tests.states.small_grid import SETTINGS, draw

TICK = timedelta(microseconds=1)


def known(faults, at, settings, n_feeders=40):
    feeders = {"feeder_id": [str(number) for number in range(n_feeders)]}
    return records_at({"feeder": feeders, "fault": faults}, day(at), settings)


def counted(faults, at=400, **settings):
    return counted_faults(known(faults, at, Settings(**settings)), Settings(**settings))


def test_outcomes_agree_with_a_plain_count():
    records = records_at(draw(0), day(400), SETTINGS)
    listed = records.tables["feeder"]["feeder_id"].to_list()
    rows = records.tables["fault"].filter(pl.col("cause") != "PLANNED")
    cases = [(f, day(n), h) for f in listed for n in (-5, 30, 200.5, 370, 393) for h in (7, 30)]
    windows = pl.DataFrame(cases, ["feeder_id", "as_of", "horizon_days"], orient="row")
    found = outcomes(windows, records, SETTINGS).select("faulted", "n_faults").rows()
    for (feeder, start, days), outcome in zip(cases, found, strict=True):
        end = start + timedelta(days=days)
        times = rows.filter(feeder_id=feeder)["occurred_at"].sort().to_list()
        gaps = [
            t - last for t, last in zip(times, [day(-9), *times], strict=False) if start <= t < end
        ]
        wanted = bool(gaps), sum(gap > timedelta(hours=1) for gap in gaps)
        assert outcome == (wanted if start > day(0) and end <= day(400) else (None, None))


def test_a_horizon_holds_its_start_and_not_its_end():
    times = [day(10) - TICK, day(10), day(17) - TICK, day(17), *map(day, range(30))]
    faults = {"feeder_id": [*"0123", *"9" * 30], "occurred_at": times}
    windows = pl.DataFrame({"feeder_id": [*"01234"], "as_of": day(10), "horizon_days": 7})
    found = outcomes(windows, known(faults, 30, Settings()), Settings())
    assert found["faulted"].to_list() == [False, True, True, False, False]


def test_silence_and_declared_gaps_yield_no_labels():
    settings = Settings(
        gaps=[{"feed": "fault", "first_day": "2020-01-21", "last_day": "2020-01-21"}]
    )
    faults = {"feeder_id": "9", "occurred_at": [day(number) for number in range(50)]}
    starts = [day(number) for number in (13, 14, 21, 42, 43)]
    windows = pl.DataFrame({"feeder_id": "0", "as_of": starts, "horizon_days": 7})
    found = outcomes(windows, known(faults, 90, settings), settings)
    assert found["faulted"].to_list() == [False, None, False, False, None]


def test_close_rows_of_one_feeder_are_one_fault_and_excluded_rows_join_nothing():
    rows = [
        *[("1", 0, "trees"), ("1", 60, None), ("1", 120, "trees"), ("1", 181, "trees")],
        *[("2", 10, "trees"), ("2", 60, " Planned "), ("2", 110, "trees"), ("nobody", 0, "trees")],
    ]
    faults = pl.DataFrame(rows, ["feeder_id", "minute", "cause"], orient="row").with_columns(
        occurred_at=day(1) + pl.duration(minutes="minute")
    )
    assert counted(faults)["starts_fault"].to_list() == [True, False, False, True, True, True]


def storm_year():
    random = np.random.default_rng(0)
    days = np.concatenate([random.uniform(0, 365, 500), np.full(30, 100.5)])
    feeders = [*random.integers(0, 40, 500), *range(30)]
    return pl.DataFrame({"feeder_id": map(str, feeders), "occurred_at": map(day, days)})


def major_days(faults):
    return {(at - day(0)).days for at in faults.filter("is_major")["occurred_at"]}


def test_major_event_days_follow_the_beta_rule_on_daily_faults():
    faults = counted(storm_year())
    daily = np.bincount(
        [(at - day(0)).days for at in faults["occurred_at"]], faults["starts_fault"]
    )
    logs = np.log(daily[daily > 0])
    wanted = set(np.flatnonzero(daily > np.exp(logs.mean() + 2.5 * logs.std(ddof=1))))
    assert major_days(faults) == wanted and 100 in wanted


def test_a_day_of_few_but_vast_outages_is_major_once_they_are_restored():
    faults = storm_year().with_columns(
        customers_out=100, restored_at=pl.col("occurred_at") + timedelta(hours=1)
    )
    vast = {
        "feeder_id": "1",
        "occurred_at": day(297.5),
        "restored_at": day(305),
        "customers_out": 9000,
    }
    faults = pl.concat([faults, pl.DataFrame([vast])], how="diagonal_relaxed")
    assert 297 not in major_days(counted(faults, 304))
    assert 297 in major_days(counted(faults, 305))


def test_declared_major_days_are_left_out_of_ordinary_outcomes():
    settings = Settings(faults={"major_event_days": ["2020-01-06"]})
    faults = {"feeder_id": [*"0011"], "occurred_at": [day(0), day(5), day(5), day(6)]}
    windows = pl.DataFrame({"feeder_id": [*"01"], "as_of": day(1), "horizon_days": 7})
    found = outcomes(windows, known(faults, 8, settings), settings)
    assert found.select("n_faults", "n_faults_ordinary", "faulted_ordinary").rows() == [
        (1, 0, False),
        (2, 1, True),
    ]
