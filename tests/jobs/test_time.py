"""Late wakes, clock changes, waiting for data, and slots that keep failing."""

from datetime import UTC, datetime, timedelta

import pytest

from gridjob.errors import InputError
from gridjob.pipeline import run
from gridjob.runtime.daemon import retry_pause, wake_trigger
from gridjob.settings import Schedule, Settings
from tests.conftest import backfill
from tests.jobs.conftest import DAY, NOW

HOUR = timedelta(hours=1)


def test_after_days_down_every_slot_is_published_once_newest_first(site):
    site.was_down_for(4)
    assert site.unhealthy() == {"slot", "missed_slots"}
    run(site.job, lambda: NOW)
    assert site.slots() == [site.latest - n * DAY for n in range(5)]
    live = site.query("SELECT DISTINCT as_of FROM gridjob.feeder_forecast WHERE is_live")
    assert live == [(site.latest,)]
    assert site.unhealthy() == set()


def test_a_slot_that_falls_due_during_a_catch_up_goes_first(site):
    site.was_down_for(5)
    run(site.job, lambda: NOW if len(site.slots()) >= 2 else NOW - DAY)
    assert site.slots() == [site.latest - n * DAY for n in (1, 2, 0, 3, 4, 5)]


@pytest.mark.parametrize("month", [3, 10])
def test_a_clock_change_loses_and_doubles_no_hourly_slot(site, month):
    job = site.with_settings(
        timezone="Europe/Rome", schedule=Schedule(score_every="hour", retrain_every="year")
    )
    last = datetime(NOW.year - 1, month, 31, 1, tzinfo=UTC)
    change = last - (last.weekday() + 1) % 7 * DAY
    now = change
    while now < change + 4 * HOUR:  # as the daemon would wake, if each wake were seconds late
        run(job, lambda now=now: now)
        pause = wake_trigger(job.settings).get_next_fire_time(now, now) - now
        assert timedelta() < pause <= job.settings.operations.check_every
        now += max(pause, timedelta(minutes=40)) + timedelta(seconds=3)
    assert site.slots() == [change + n * HOUR for n in (-2, -1, 0, 1)]


def test_a_clock_set_back_redoes_nothing(site):
    site.was_down_for(1)
    run(site.job, lambda: NOW)
    for days in (1, 30):
        assert run(site.job, lambda days=days: NOW - days * DAY).published == []
    assert site.query("SELECT DISTINCT as_of FROM gridjob.current_risk") == [(site.latest,)]


def test_the_daemon_wakes_when_a_slot_falls_due_and_then_at_the_usual_check():
    settings = Settings()
    due = datetime(2024, 1, 1, tzinfo=UTC) + settings.schedule.wait_for_data
    trigger, before = wake_trigger(settings), due - timedelta(seconds=7)
    assert trigger.get_next_fire_time(before, before) == due
    assert trigger.get_next_fire_time(due, due) == due + settings.operations.check_every


def test_retries_slow_down_but_never_past_the_usual_check():
    pauses = [retry_pause(n, Settings()).seconds for n in (1, 2, 3, 7, 10**6)]
    assert pauses == [5, 10, 20, 300, 300]


def test_a_slot_waits_for_its_load_but_not_for_an_earlier_one_that_never_came(site):
    site.query("CREATE TABLE loads (day date, name text)")
    ready = "SELECT true FROM loads WHERE day = :as_of::date AND name LIKE 'night%'"
    site.configure(f'[operations]\nready_when = "{ready}"')
    site.was_down_for(2)
    assert "waiting" in site.command("run")
    assert backfill(site.job, site.latest.date(), site.latest.date()).published == []
    for day, published in ((1, [1, 2]), (0, [0])):
        site.query("INSERT INTO loads VALUES (%s, 'nightly')", [(site.latest - day * DAY).date()])
        assert run(site.job, lambda: NOW).published == [site.latest - n * DAY for n in published]


@pytest.mark.parametrize("ready", ["SELECT nonsense", "SELECT 3", "DELETE FROM grid.fault"])
def test_a_bad_readiness_query_is_named_and_logged_until_mended(site, ready):
    site.configure(f'[operations]\nready_when = "{ready}"')
    with pytest.raises(InputError, match="ready_when"):
        run(site.job, lambda: NOW)
    assert "ready_when" in site.attempts("run")[0].error and "failures" in site.unhealthy()
    site.configure("")
    run(site.job, lambda: NOW)
    assert site.unhealthy() == set()


def test_a_slot_that_keeps_failing_blocks_no_other_and_is_not_retried_for_ever(site):
    site.was_down_for(2)
    bad = site.latest - DAY
    site.query(f"ALTER TABLE gridjob_store.slot ADD CONSTRAINT jinx CHECK (as_of <> '{bad}')")
    assert "1 slot" in site.command("run", exits=1)
    assert site.slots() == [site.latest, site.latest - 2 * DAY]
    assert [run(site.job, lambda: NOW).failed for _ in range(3)] == [[bad], [bad], []]
    assert site.unhealthy() == {"missed_slots", "failures"}

    site.query("ALTER TABLE gridjob_store.slot DROP CONSTRAINT jinx")
    site.query("UPDATE gridjob_store.run SET started_at = started_at - interval '1 day'")
    assert run(site.job, lambda: NOW).published == [bad]
    assert site.unhealthy() == set()
