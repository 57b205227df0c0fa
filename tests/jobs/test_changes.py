"""Settings and input tables that change under a running schedule."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.errors import SerializationFailure

from gridjob.backfill import plan_backfill
from gridjob.pipeline import run
from gridjob.settings import Forecast
from gridjob.store import ledger
from gridjob.store.models import pin
from gridjob.store.prune import prune
from gridjob.verify import verify
from tests.conftest import backfill, query
from tests.jobs.conftest import DAY, NOW, wait_until

SHOWN = "SELECT DISTINCT as_of, settings_hash FROM gridjob.current_risk"


def test_a_slot_read_while_a_loader_truncates_and_refills_a_table_has_its_rows(site):
    with site.database.transaction() as connection:  # so that the slot's own read is the first
        pin(connection, 1, site.job.settings)
    with ThreadPoolExecutor() as pool, site.database.connect() as loader:
        loader.execute("CREATE TEMP TABLE kept AS TABLE grid.weather")
        loader.execute("TRUNCATE grid.weather; INSERT INTO grid.weather TABLE kept")
        running = pool.submit(run, site.job, lambda: NOW)
        wait_until(lambda: site.query("SELECT 1 AS one FROM pg_locks WHERE NOT granted"))
    assert running.result().published == [site.latest]
    interrupted, succeeded = site.attempts()
    assert "grid.weather was reloaded" in interrupted.error
    assert verify(site.job, succeeded.run_id).matches


@pytest.mark.parametrize(
    "reload",
    [
        "ALTER TABLE theirs ALTER a TYPE text",
        "DROP TABLE theirs; CREATE TABLE theirs AS SELECT 1 AS a",
    ],
)
def test_a_snapshot_refuses_a_table_that_it_would_take_for_empty(server, reload):
    database = server.new_database()
    query(database, "CREATE TABLE theirs AS SELECT 1 AS a")
    with pytest.raises(SerializationFailure, match="theirs"), database.snapshot() as connection:
        query(database, reload)
        assert connection.execute("TABLE theirs").fetchall() == []


def test_a_feed_that_is_emptied_is_unhealthy_until_retired(site):
    run(site.job, lambda: NOW - DAY)
    site.query("TRUNCATE grid.alarm_event")
    assert run(site.job, lambda: NOW).published == [site.latest]
    assert site.unhealthy() == {"feed"}
    site.configure("[operations]\nretired_feeds = ['alarm_event']")
    run(site.job, lambda: NOW)
    assert site.unhealthy() == set()


def test_planners_see_new_settings_at_once_though_the_calendar_is_coarser(site):
    day = next(d for d in (site.latest, site.latest - DAY) if d.day > 1)
    now = day + site.job.settings.schedule.wait_for_data
    run(site.job, lambda: now)
    schedule = site.job.settings.schedule.model_copy(update={"score_every": "month"})
    monthly = site.with_settings(schedule=schedule)
    assert run(monthly, lambda: now).published == [day, day.replace(day=1)]
    assert site.query(SHOWN) == [(day, monthly.settings.hash)]
    assert run(monthly, lambda: now).published == []

    with site.database.transaction() as connection:
        prune(connection, day, keep_forecasts=False, dry_run=False)
    assert run(monthly, lambda: now).published == []
    run(monthly, lambda: NOW)
    assert site.slots()[0] == day and site.unhealthy() == set()
    site.query("UPDATE gridjob_store.calendar SET live_since = '2020-01-15'")
    with site.database.transaction() as connection:
        ledger.go_live(connection, site.latest, monthly.settings)
    missed = site.query("SELECT happened_at::date::text FROM gridjob.health WHERE n > 9")
    assert missed == [("2020-02-01",)]


def test_a_backfill_under_other_settings_leaves_scheduled_slots_alone_unless_restating(site):
    before, first = site.latest - 2 * DAY, site.latest - DAY
    backfill(site.job, before.date(), before.date())
    site.was_down_for(1)
    run(site.job, lambda: NOW)
    trial = site.with_settings(forecast=Forecast(horizons_days=(3,)))
    for restate, slots in (False, (before,)), (True, (before, first, site.latest)):
        assert plan_backfill(trial, before.date(), NOW.date(), NOW, restate=restate).slots == slots


def test_an_earlier_model_that_cannot_be_opened_holds_up_no_slot(site):
    run(site.job, lambda: NOW - DAY)
    site.query(
        """UPDATE gridjob_store.model SET document = '{"format": 99}', input_fingerprint = ''"""
    )
    assert run(site.job, lambda: NOW).published == [site.latest]


def test_health_notices_what_records_no_failure(site):
    run(site.job, lambda: NOW)
    site.query("DELETE FROM gridjob_store.evaluation")
    assert site.unhealthy() == set()
    site.query("UPDATE gridjob_store.slot SET published_at = published_at - interval '2 hours'")
    assert site.unhealthy() == {"calibration"}
    site.query("DELETE FROM gridjob_store.slot_feed; DELETE FROM gridjob_store.feed")
    assert "feed" in site.unhealthy()
    # As a clock that ran ahead would leave it.
    site.query("UPDATE gridjob_store.slot SET as_of = as_of + '9d', stale_at = stale_at + '9d'")
    assert "slot" in site.unhealthy()
