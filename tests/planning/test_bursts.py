from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from gridjob.planning.bursts import burst
from gridjob.settings import Settings
from tests.records import day, records_at

SETTINGS, NOW = Settings(timezone="UTC"), day(400)


def grid(seed, n_alarms):
    random = np.random.default_rng(seed)

    def events(n):
        ids = random.choice(list("abcdefgh"), n).tolist()
        return list(zip(ids, map(day, random.uniform(0, 400, n)), strict=True))

    trips = [("a", day(399.9 + n / 100)) for n in range(3)]
    quiet = [[e for e in events(n) if e[0] != "a" or e[1] < day(399)] for n in (n_alarms, 300)]
    return quiet[0] + trips, [*quiet[1], ("h", day(0))]


def found(feeder_id, alarms, faults, days=7):
    alarms, faults = (
        pl.DataFrame(rows, ["feeder_id", "occurred_at"], orient="row") for rows in (alarms, faults)
    )
    feeders = pl.DataFrame({"feeder_id": list("abcdefghi")})
    records = records_at({"feeder": feeders, "fault": faults, "alarm_event": alarms}, NOW, SETTINGS)
    return burst(feeder_id, alarms, records, SETTINGS, days)


@pytest.mark.parametrize("seed", range(3))
def test_like_bursts_agree_with_counting_by_hand(seed):
    alarms, faults = grid(seed, 1500)
    one, week, followed = timedelta(1), timedelta(7), []
    for feeder in "abcdefgh":
        own, own_faults = (sorted(t for f, t in rows if f == feeder) for rows in (alarms, faults))
        free_from = day(-1)
        for at in own:
            is_like = sum(at - one <= t <= at for t in own) >= 3
            is_like &= not any(at - one < t <= at for t in own_faults)
            if is_like and free_from < at < NOW - week:
                free_from = at + week
                followed.append(any(at < t <= at + week for t in own_faults))
    answer = found("a", alarms, faults)
    assert (answer.n_alarms, answer.within_days, answer.with_fault) == (3, 1, False)
    assert (answer.n_like, answer.n_followed_by_fault) == (len(followed), sum(followed))
    assert answer.share_followed == pytest.approx(np.mean(followed))


def test_too_few_give_no_share_and_no_alarm_gives_no_burst():
    alarms, faults = grid(0, 200)
    answer = found("a", alarms, faults)
    assert answer.n_like < 10 and answer.share_followed is answer.median_days_to_fault is None
    assert found("i", alarms, faults) is None
