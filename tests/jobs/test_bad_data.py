"""Poor inputs, from the tables to the published flags, under default settings."""

import pytest

from gridjob.pipeline import run
from tests.jobs.conftest import NOW, forecasts


def published(site):
    assert run(site.job, lambda: NOW).published == site.slots() == [site.latest]
    rows = forecasts(site.database)
    assert all(0 < row.probability < 1 for row in rows)
    assert all(row.flags for row in rows if None in (row.p_occ, row.p_gmm))
    return rows


def expected(rows):
    return sum(row.expected_faults for row in rows)


@pytest.fixture
def usual(new_site):
    site = new_site()
    rows = published(site)
    assert site.unhealthy() == set()
    return rows


@pytest.mark.parametrize(
    ("table", "flag"), [("fault", "stale_faults"), ("alarm_event", "stale_alarms")]
)
def test_a_silent_feed_does_not_make_the_grid_look_healthier(site, usual, table, flag):
    site.query(f"DELETE FROM grid.{table} WHERE occurred_at > now() - interval '200 days'")
    rows = published(site)
    assert all(flag in row.flags for row in rows)
    assert expected(rows) > 0.7 * expected(usual)
    assert site.unhealthy() == {"feed"}
    assert "Silent" in site.command("status", exits=1)

    site.configure(f"[operations]\nretired_feeds = ['{table}']")
    run(site.job, lambda: NOW)
    assert site.unhealthy() == set()


def test_a_feed_that_dies_between_slots_is_noticed_by_the_next_run(site):
    published(site)
    site.query("DELETE FROM grid.weather WHERE observed_at > now() - interval '4 days'")
    run(site.job, lambda: NOW)
    assert site.unhealthy() == {"feed"}


def test_new_feeders_with_lookalike_ids_and_an_unseen_category(site):
    site.query(
        """
        INSERT INTO grid.feeder (feeder_id, insulation, in_service_from)
        SELECT id, 'glass', %s FROM unnest(ARRAY['0007', '7']) id
        """,
        [site.latest],
    )
    rows = {row.feeder_id: row for row in published(site)}
    assert {"new_feeder", "novel"} <= {*rows["0007"].flags} & {*rows["7"].flags}


def test_columns_that_are_not_finite_or_constant_or_copies(site):
    site.query(
        """
        ALTER TABLE grid.feeder ADD same float8 DEFAULT 1, ADD twice float8, ADD wild float8;
        UPDATE grid.feeder SET twice = 2 * length_km,
            wild = ('{NaN, Infinity, -Infinity, 1e300, 2}'::float8[])[1 + customers::int % 5];
        UPDATE grid.grid_state SET load_pct = 'NaN' WHERE extract(day FROM observed_at) < 9;
        UPDATE grid.fault SET customers_out = 'Infinity', restored_at = 'infinity'
        WHERE extract(day FROM occurred_at) < 9
        """
    )
    published(site)
    assert site.attempts("train")[-1].status == "succeeded"


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        ("DELETE FROM grid.fault", {"no_faults", "fallback"}),
        ("UPDATE grid.fault SET cause = 'Planned'", {"no_faults", "fallback"}),
        ("DELETE FROM grid.fault WHERE hashtext(occurred_at::text) % 12 <> 0", {"little_data"}),
    ],
)
def test_too_few_faults_give_a_flagged_fallback(site, change, flags):
    site.query(change)
    assert all(flags <= set(row.flags) for row in published(site))
    assert ("model" in site.unhealthy()) == ("no_faults" in flags)


def test_an_empty_database_says_what_to_load(gridjob, database):
    assert "gridjob import" in gridjob("run", database=database, exits=2).stderr
