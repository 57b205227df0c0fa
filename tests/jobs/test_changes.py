"""Settings and input tables that change under a running schedule."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gridjob.jobs.run import run
from gridjob.settings import Forecast
from gridjob.store.prune import prune
from tests.conftest import backfill
from tests.jobs.conftest import DAY, NOW, forecasts, wait_until

SHOWN = "SELECT DISTINCT as_of, settings_hash, is_stale FROM gridjob.current_risk"


@pytest.mark.parametrize(
    "reload",
    [
        "TRUNCATE grid.weather; INSERT INTO grid.weather TABLE kept",
        "DROP TABLE grid.weather; ALTER TABLE kept SET SCHEMA grid;"
        " ALTER TABLE grid.kept RENAME TO weather",
    ],
)
def test_a_table_that_is_reloaded_during_a_read_is_not_taken_for_empty(site, new_site, reload):
    undisturbed = new_site()
    run(undisturbed.job, lambda: NOW)
    with ThreadPoolExecutor() as pool, site.database.connect() as loader:
        loader.execute("CREATE TABLE kept AS TABLE grid.weather")
        loader.execute(reload)
        running = pool.submit(run, site.job, lambda: NOW)
        wait_until(lambda: site.query("SELECT 1 AS one FROM pg_locks WHERE NOT granted"))
    assert running.result().published == [site.latest]
    assert site.attempts("train") == undisturbed.attempts("train")
    assert forecasts(site.database) == forecasts(undisturbed.database)


def test_a_feed_that_is_emptied_is_unhealthy_until_retired(site):
    run(site.job, lambda: NOW - DAY)
    site.query("TRUNCATE grid.alarm_event; ALTER TABLE grid.feeder DROP insulation")
    assert run(site.job, lambda: NOW).published == [site.latest]
    assert site.unhealthy() == {"feed"}
    site.configure("[operations]\nretired_feeds = ['alarm_event']")
    run(site.job, lambda: NOW)
    assert site.unhealthy() == set()


def test_planners_see_new_settings_at_once_though_the_calendar_is_coarser(site, caplog):
    day = next(d for d in (site.latest, site.latest - DAY) if d.day > 1)
    now = day + site.job.settings.schedule.wait_for_data
    run(site.job, lambda: now)
    schedule = site.job.settings.schedule.model_copy(update={"score_every": "month"})
    monthly = site.with_settings(schedule=schedule)
    assert run(monthly, lambda: now).published == [day, day.replace(day=1)]
    assert site.query(SHOWN) == [(day, monthly.settings.hash, False)]
    assert run(monthly, lambda: now).published == [] and site.unhealthy() == set()

    with site.database.transaction() as connection:
        prune(connection, day, keep_forecasts=False, dry_run=False)
    (since,) = site.query("SELECT live_since FROM gridjob_store.calendar")[0]
    assert since.day == 1 and run(monthly, lambda: now).published == []


def test_a_backfill_under_other_settings_leaves_scheduled_slots_alone_unless_restating(site):
    before, first = site.latest - 2 * DAY, site.latest - DAY
    backfill(site.job, before.date(), before.date())
    site.was_down_for(1)
    run(site.job, lambda: NOW)
    trial = site.with_settings(forecast=Forecast(horizons_days=(3,)))
    assert backfill(trial, before.date(), NOW.date()).published == [before]
    assert backfill(trial, first.date(), first.date(), restate=True).published == [first]


def test_an_earlier_model_that_cannot_be_opened_holds_up_no_slot(site):
    run(site.job, lambda: NOW - DAY)
    site.query(
        """UPDATE gridjob_store.model SET document = '{"format": 99}', input_fingerprint = ''"""
    )
    assert run(site.job, lambda: NOW).published == [site.latest]


def test_a_slot_from_a_clock_that_ran_ahead_is_unhealthy(site):
    run(site.job, lambda: NOW)
    site.query(
        "UPDATE gridjob_store.slot SET as_of = as_of + '9 days', stale_at = stale_at + '9 days'"
    )
    assert "slot" in site.unhealthy()


def test_an_evaluation_that_never_comes_is_unhealthy(site):
    run(site.job, lambda: NOW)
    site.query("DELETE FROM gridjob_store.evaluation")
    assert site.unhealthy() == set()
    site.query("UPDATE gridjob_store.slot SET published_at = published_at - interval '2 hours'")
    assert site.unhealthy() == {"calibration"}
