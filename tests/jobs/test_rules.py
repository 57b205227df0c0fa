"""Nothing sees the future, a backfill is the live run, and published results are permanent."""

from datetime import UTC, date, datetime

import pytest

from gridjob.inputs import FEEDS
from gridjob.pipeline import run
from gridjob.runtime.job import Job
from gridjob.settings import FaultRules
from tests.conftest import backfill, query
from tests.jobs.conftest import DAY, NOW, contents, forecasts

SLOT = datetime(2024, 8, 12, tzinfo=UTC)
AT_SLOT = f"as_of = '{SLOT}'"


@pytest.fixture
def job(server, imported, grid_settings):
    return Job(server.new_database(like=imported), grid_settings)


def test_rows_that_a_slot_could_not_have_known_change_nothing(job, backfilled):
    later = f"'{SLOT}'::timestamptz"
    for feed in FEEDS:
        query(job.database, f"DELETE FROM grid.{feed.name} WHERE {feed.clock} > {later} + '9 days'")
        query(
            job.database,
            f"""
            INSERT INTO grid.{feed.name} ({feed.owner}, {feed.clock}, recorded_at)
            SELECT DISTINCT {feed.owner}, at, recorded FROM grid.feeder, (VALUES
                ({later}, NULL),
                ({later} - interval '3 days', {later} + '2 hours 1 second'),
                ({later} - interval '200 days', {later} + '1 day')
            ) AS rows(at, recorded)
            """,
        )
    query(
        job.database,
        f"""
        UPDATE grid.grid_state SET load_pct = 1e6 WHERE observed_at >= {later};
        UPDATE grid.fault SET cause = 'meteor', customers_out = 1e6 WHERE occurred_at >= {later};
        UPDATE grid.fault SET restored_at = restored_at + '9 days' WHERE restored_at > {later};
        UPDATE grid.feeder SET in_service_to = {later} + '1 second' WHERE in_service_to IS NULL;
        INSERT INTO grid.feeder (feeder_id, district, length_km, insulation, in_service_from)
        VALUES ('later', 'Unheard of', 9000, 'glass', {later} + '1 second')
        """,
    )
    backfill(job, SLOT.date(), SLOT.date())
    assert forecasts(job.database) == forecasts(backfilled, AT_SLOT) != []


def test_a_backfilled_slot_equals_the_same_slot_run_live(job, backfilled):
    now = SLOT + job.settings.schedule.wait_for_data
    for feed in FEEDS:
        unknown = f"{feed.clock} > '{now}' OR recorded_at > '{now}'"
        query(job.database, f"DELETE FROM grid.{feed.name} WHERE {unknown}")
    assert run(job, lambda: now).published == [SLOT]
    assert forecasts(job.database) == forecasts(backfilled, AT_SLOT)
    reasons = f"SELECT feeder_id, reason FROM gridjob.forecast_reason WHERE {AT_SLOT} ORDER BY 1, 2"
    assert query(job.database, reasons) == query(backfilled, reasons) != []
    assert query(job.database, "SELECT DISTINCT is_live FROM gridjob.current_risk") == [(True,)]


def test_the_contract_holds_for_every_row(backfilled):
    (row,) = query(
        backfilled,
        """
        SELECT bool_and(probability > 0 AND probability < 1 AND probability >= shorter) AS rises,
               bool_and(probability BETWEEN probability_low AND probability_high) AS in_range,
               bool_and(rank = place) AS ranked,
               bool_and(p_occ + p_gmm + p_history IS NOT NULL) AS filled
        FROM (
            SELECT *, lag(probability, 1, 0::float8)
                          OVER (PARTITION BY as_of, feeder_id ORDER BY horizon_days) AS shorter,
                   row_number() OVER (PARTITION BY as_of, horizon_days
                                      ORDER BY probability DESC, feeder_id COLLATE "C") AS place
            FROM gridjob.feeder_forecast
        ) AS f
        """,
    )
    assert row == (True,) * 4


def test_repeating_any_command_changes_nothing(server, backfilled, grid_folder, gridjob):
    database, before = server.new_database(like=backfilled), contents(backfilled)
    for command in (
        ["migrate"],
        ["import", grid_folder],
        ["backfill", "--from", "2024-07-01", "--to", "2024-09-30"],
        ["backfill", "--from", "2024-06-01", "--to", "2024-12-31", "--restate", "--dry-run"],
        ["prune", "--before", "2024-09-01", "--dry-run"],
    ):
        gridjob("--config", grid_folder / "gridjob.toml", *command, database=database)
        assert contents(database) == before, command


def test_repeating_a_run_changes_nothing(site):
    run(site.job, lambda: NOW)
    before = contents(site.database)
    assert "Nothing to publish" in site.command("run")
    assert site.command("run", "--quiet") == ""
    assert contents(site.database) == before


def test_a_late_row_counts_from_the_next_slot_and_earlier_only_by_restating(new_site):
    site, undisturbed = new_site(), new_site()
    yesterday = site.latest - DAY
    for each in (site, undisturbed):
        run(each.job, lambda: NOW - DAY)
    first = forecasts(site.database)
    site.query(
        """
        INSERT INTO grid.fault (feeder_id, occurred_at, cause)
        SELECT %s, %s::timestamptz - n * interval '11 hours', 'cable' FROM generate_series(1, 4) n
        """,
        [first[0].feeder_id, yesterday],
    )
    for each in (site, undisturbed):
        run(each.job, lambda: NOW)
    today = f"as_of = '{site.latest}'"
    assert forecasts(site.database, f"as_of = '{yesterday}'") == first
    assert (
        forecasts(site.database, today)[0].p_history
        > forecasts(undisturbed.database, today)[0].p_history
    )

    assert backfill(site.job, yesterday.date(), NOW.date(), restate=True).published == [yesterday]
    old, new = site.query(
        "SELECT * FROM gridjob.forecast_revision WHERE (as_of, feeder_id) = (%s, %s)"
        " ORDER BY revision",
        [yesterday, first[0].feeder_id],
    )
    assert (old.is_current, old.probability) == (False, first[0].probability)
    assert new.is_current and new.p_history > old.p_history
    assert forecasts(site.database)[0].probability == new.probability


def test_new_settings_replace_only_the_latest_slot_and_other_faults_are_judged_apart(site):
    site.was_down_for(9)
    run(site.job, lambda: NOW)
    judged = (
        "SELECT * FROM gridjob.calibration_report WHERE model = 'published' AND segment = 'all'"
    )
    assert site.query(f"{judged} AND as_of = %s", [site.latest])[0].n_forecasts > 0
    changed = site.with_settings(faults=FaultRules(exclude_causes=("planned", "cable")))
    assert run(changed, lambda: NOW).published == [site.latest]
    (row,) = site.query(f"{judged} AND as_of = %s", [site.latest])
    assert (row.settings_hash, row.n_forecasts) == (changed.settings.hash, 0)


def test_a_backfill_says_what_it_skips(server, backfilled, grid_folder, gridjob):
    said = gridjob(
        *("--config", grid_folder / "gridjob.toml", "backfill", "--dry-run"),
        *("--from", "2022-12-01", "--to", date(NOW.year + 1, 12, 31)),
        database=server.new_database(like=backfilled),
    ).stdout
    assert "14 slots (2024-07-01 to 2024-09-30): already done" in said
    assert "before the fault records begin" in said and "not yet due" in said
    assert "Would publish" in said and "postgresql://" in said
