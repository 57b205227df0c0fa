from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridjob.settings import Settings
from gridjob.slots import cutoff_of, latest_due, missing_slots, next_slot, slots_between

# Midnight is skipped in Sao Paulo and repeated in Havana; Lord Howe shifts by half an hour.
ZONES = ["UTC", "Europe/Rome", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe"]
ZONES += ["Asia/Kathmandu"]
FREQUENCIES = {"day": "D", "week": "W-MON", "month": "MS", "quarter": "QS"}


def calendar(zone, every, **schedule):
    return Settings(timezone=zone, schedule={"score_every": every, **schedule})


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("every", FREQUENCIES)
def test_slots_are_the_local_calendars(zone, every):
    days = pd.date_range("2016-01-01", "2019-12-31", freq=FREQUENCIES[every])
    expected = days.tz_localize(zone, nonexistent="shift_forward", ambiguous=[True] * len(days))
    expected = tuple(expected.tz_convert(UTC).to_pydatetime())
    assert slots_between(expected[0], expected[-1], calendar(zone, every)) == expected


@pytest.mark.parametrize("zone", ZONES)
def test_hourly_slots_are_an_hour_apart_through_clock_changes(zone):
    slots = slots_between(utc("2017-09-25"), utc("2018-04-05"), calendar(zone, "hour"))
    assert {b - a for a, b in pairwise(slots)} == {timedelta(hours=1)}
    assert slots[len(slots) // 2].astimezone(calendar(zone, "hour").zone).minute == 0


@given(
    now=st.datetimes(utc("1995-01-01").replace(tzinfo=None), timezones=st.just(UTC)).filter(
        lambda moment: moment.year < 9000
    ),
    zone=st.sampled_from(ZONES),
    every=st.sampled_from(["hour", *FREQUENCIES]),
)
def test_the_latest_due_slot_has_waited_and_the_next_has_not(now, zone, every):
    settings = calendar(zone, every)
    slot = latest_due(now, settings)
    assert slot <= now - timedelta(hours=2) < next_slot(slot, settings)
    assert cutoff_of(slot, settings) <= slot


def test_a_week_that_straddles_a_month_uses_the_model_of_its_first_day():
    settings = calendar("Europe/Rome", "week")
    slot = latest_due(utc("2024-08-02"), settings)
    assert (slot, cutoff_of(slot, settings)) == (utc("2024-07-28T22:00"), utc("2024-06-30T22:00"))


def test_missing_slots_include_older_gaps_newest_first():
    a, b, c = (utc(f"2024-01-0{day}") for day in (1, 2, 3))
    assert missing_slots([a, b, c], [b]) == (c, a)
