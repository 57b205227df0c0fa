"""The views against the input rows and the forecasts, worked through again in plain Python."""

import math
import re
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import pytest

from gridjob.forecasting.flags import MEANINGS
from gridjob.forecasting.prediction import Prediction
from gridjob.runtime.job import Job
from gridjob.settings.planning import Planning
from gridjob.steps.train import open_model
from gridjob.store.inputs.records import read_records
from gridjob.store.planning import priorities, save_costs
from tests.conftest import backfill, query
from tests.cookbook import add_earlier_slots, cookbook_queries

NEWEST = datetime(2024, 9, 30, tzinfo=UTC)


def rows(database, view, where="true"):
    return query(database, f"SELECT * FROM gridjob.{view} WHERE {where}")


def key(row):
    return row.as_of, row.horizon_days, row.feeder_id


@pytest.fixture(scope="module")
def forecasts(backfilled):
    return {key(row): row for row in rows(backfilled, "feeder_forecast")}


@pytest.fixture(scope="module")
def retrained(server, backfilled, grid_settings):
    """With one more slot, which has a new model."""
    job = Job(server.new_database(like=backfilled), grid_settings)
    backfill(job, date(2024, 10, 7), date(2024, 10, 7))
    return job


@pytest.mark.parametrize("name", cookbook_queries())
def test_each_cookbook_query_answers(retrained, name):
    assert query(retrained.database, cookbook_queries()[name])


def test_the_cookbook_reads_no_more_forecasts_as_history_grows(server, backfilled):
    def rows_read(node):
        found = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        is_large = node.get("Relation Name") in ("forecast", "feeder_outlook")
        return is_large * found * node["Actual Loops"] + sum(map(rows_read, node.get("Plans", [])))

    database = server.new_database(like=backfilled)
    add_earlier_slots(database, 150)
    query(database, "ANALYZE")
    assert {name[:-1] for name in cookbook_queries()} == {str(n) for n in range(1, 12)}
    for name, statement in cookbook_queries().items():
        [([explained],)] = query(database, f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}")
        assert rows_read(explained["Plan"]) < 10 * 80 * 3, name


def test_the_factors_multiply_out_to_every_forecast(backfilled, forecasts):
    reasons = defaultdict(list)
    for row in sorted(rows(backfilled, "forecast_reason"), key=lambda row: row.rank):
        reasons[key(row)].append(row)
    assert reasons.keys() == forecasts.keys()
    told = untold = 0
    for which, (*named, rest) in reasons.items():
        factors = [row.factor for row in named]
        product = rest.typical_faults * math.prod(factors) * rest.factor
        assert product == pytest.approx(forecasts[which].expected_faults, rel=1e-9)
        order = [(row.factor > 1.051 and not row.is_baseline, row.factor) for row in named]
        assert order == sorted(order, reverse=True)
        assert all(row.is_baseline == row.reason.startswith("baseline") for row in named)
        assert len({row.topic for row in named}) == len(named)
        assert (rest.rank, rest.topic) == (len(named) + 1, "all else")
        told += sum(abs(math.log(factor)) for factor in factors)
        untold += abs(math.log(rest.factor))
    assert untold < told / 4
    for row in rows(backfilled, "current_priority"):
        first = reasons[key(row)][0]
        raises = first.factor > 1 and first.topic != "all else"
        assert row.top_reason == (first.reason if raises else None)


def test_the_alarms_in_a_reason_are_those_in_the_log(backfilled):
    alarms = query(backfilled, "SELECT feeder_id, occurred_at FROM grid.alarm_event")
    counted = f"as_of = '{NEWEST}' AND topic = 'recent alarms' AND reason ~ 'days; usual'"
    reasons = rows(backfilled, "forecast_reason", counted)
    assert len(reasons) > 10
    for row in reasons:
        count, plural, days = re.match(r"(\d+) alarm(s?) in (\d+) days; usual", row.reason).groups()
        since = NEWEST - timedelta(days=int(days))
        assert int(count) == sum(i == row.feeder_id and since <= at < NEWEST for i, at in alarms)
        assert (count == "1") == (plural == "")


@pytest.mark.parametrize("kind", ["substation", "district"])
def test_areas_and_causes_add_up_from_their_feeders(backfilled, forecasts, kind):
    area = dict(query(backfilled, f"SELECT feeder_id, {kind} FROM grid.feeder"))
    totals, by_cause = defaultdict(float), defaultdict(float)
    for as_of, days, feeder_id in forecasts:
        totals[as_of, days, area[feeder_id]] += forecasts[as_of, days, feeder_id].expected_faults
    found = rows(backfilled, f"{kind}_risk")
    assert {row[:3]: row.expected_faults for row in found} == pytest.approx(totals, rel=1e-5)
    assert all(row.faults_low <= row.expected_faults < row.faults_high + 1 for row in found)
    for row in rows(backfilled, "feeder_cause", f"as_of = '{NEWEST}'"):
        by_cause[row.horizon_days, area[row.feeder_id], row.cause_group] += row.expected_faults
    found = rows(backfilled, "area_cause", f"as_of = '{NEWEST}' AND area_kind = '{kind}'")
    stored = {(row.horizon_days, row.area, row.cause_group): row.expected_faults for row in found}
    assert stored == pytest.approx(by_cause, abs=0.005)
    assert sum(stored.values()) == pytest.approx(sum(v for k, v in totals.items() if NEWEST in k))


def test_a_feeders_range_and_shares_agree_with_its_forecast(backfilled):
    found = rows(backfilled, "current_priority", "horizon_days = 30")
    assert all((row.faults_high > 0) == (row.probability > 0.05) for row in found)
    (grid,) = rows(backfilled, "grid_risk", f"as_of = '{NEWEST}' AND horizon_days = 30")
    minutes = sum(row.expected_customer_minutes for row in found)
    assert grid.expected_saidi == pytest.approx(minutes / sum(row.customers for row in found))
    assert found[0].saidi_share == pytest.approx(found[0].expected_customer_minutes / minutes)
    assert sum(row.saifi_share for row in found) == pytest.approx(1)


def test_a_changed_cost_applies_at_once_and_an_unknown_loss_has_no_price(server, backfilled):
    database = server.new_database(like=backfilled)
    forget = "SET minutes_per_fault = NULL, loss_gap = 3 WHERE feeder_id = '001'"
    query(database, f"UPDATE gridjob_store.feeder_outlook {forget}")
    for per_fault, per_minute in ((100, 2), (100, None), (None, None)):
        planning = Planning(cost_per_fault=per_fault, cost_per_customer_minute=per_minute)
        with database.transaction() as connection:
            found = priorities(connection, planning, 30)
            save_costs(connection, planning)
        assert sorted(found) == sorted(rows(database, "current_priority", "horizon_days = 30"))
        for row in found:
            if per_fault is None or (per_minute and row.feeder_id == "001"):
                assert row.expected_cost is None
            else:
                minutes = 2 * row.expected_customer_minutes if per_minute else 0
                assert row.expected_cost == pytest.approx(100 * row.expected_faults + minutes)
            assert (row.feeder_id == "001") == ("restored_at" in (row.loss_unknown_because or ""))


def test_a_feeder_has_one_verdict_for_its_length_whatever_the_horizon(backfilled, forecasts):
    found = rows(backfilled, "feeder_per_km", "true")
    assert len(found) == 3 * len({row._replace(horizon_days=0) for row in found})
    year = [row for row in found if row.horizon_days == 365]
    lasting = sum(row.faults_per_100km_year * row.length_km / 100 for row in year)
    forecast = sum(forecasts[key(row)].failure_rate_per_year for row in year)
    assert lasting == pytest.approx(forecast, rel=0.15)


def test_a_feeder_is_compared_with_the_others_of_its_length(backfilled):
    found = rows(backfilled, "feeder_per_km", "horizon_days = 365")
    step = {row: round(20 * math.log(row.length_km)) for row in found}
    for row in found:
        peers = [other for other in found if other != row and abs(step[other] - step[row]) <= 5]
        if len(peers) < 3:
            assert row.verdict == "no peers of its length"
            continue
        faults = sum(other.faults_per_100km_year * other.length_km for other in peers)
        rate = row.faults_per_100km_year
        assert row.times_peers == pytest.approx(rate * sum(p.length_km for p in peers) / faults)
        assert (row.verdict == "bad for its length") == (row.times_peers >= 1.5)


def test_a_change_is_split_by_what_the_old_model_makes_of_the_new_records(retrained, forecasts):
    as_of, database = NEWEST + timedelta(days=7), retrained.database
    old = open_model(retrained, forecasts[NEWEST, 30, "001"].model_id, "own").forecaster
    with database.snapshot() as connection:
        kept = old.forecast(read_records(connection, as_of, retrained.settings), retrained.settings)
    kept = {(days, i): p for i, days, p in kept["feeder_id", "horizon_days", "probability"].rows()}
    changes = rows(database, "risk_change", f"as_of = '{as_of}' AND previous_rank > 0")
    assert {row.driver for row in changes} == {"data", "model"}
    for row in changes:
        which = row.horizon_days, row.feeder_id
        before = forecasts[NEWEST, *which].probability
        assert row.change_from_data == pytest.approx(kept[which] - before, abs=1e-6)
        assert row.change_from_model == pytest.approx(row.probability - kept[which], abs=1e-6)
    within_a_model = rows(database, "risk_change", f"as_of = '{NEWEST}' AND previous_rank > 0")
    assert {(row.driver, row.change_from_model) for row in within_a_model} == {("data", 0)}


def test_each_fault_shows_the_last_forecast_that_held_it(backfilled, forecasts):
    expected = {}
    for fault in rows(backfilled, "counted_fault"):
        slot = max((k[0] for k in forecasts if k[0] <= fault.occurred_at), default=None)
        for days in (7, 30, 365):
            row = forecasts.get((slot, days, fault.feeder_id))
            if row and fault.occurred_at < slot + timedelta(days=days):
                expected[fault.feeder_id, fault.occurred_at, days] = row.probability, False
    found = rows(backfilled, "forecast_before_fault")
    assert expected and expected == {
        (row.feeder_id, row.occurred_at, row.horizon_days): (
            row.probability,
            row.was_published_before,
        )
        for row in found
    }


def test_similar_faults_are_real_earlier_faults_nearest_first(backfilled, grid_settings):
    job = Job(backfilled, grid_settings)
    forecaster = open_model(job, rows(backfilled, "newest_slot")[0].model_id, "own").forecaster
    with backfilled.snapshot() as connection:
        state = forecaster.state(read_records(connection, NEWEST, grid_settings), grid_settings)
    like = Prediction(forecaster, state, [30]).likeness()
    expected = [
        (feeder_id, rank, *like.faults.row(place)[:2])
        for feeder_id, own in zip(state.feeder_ids, like.nearest.tolist(), strict=True)
        for rank, place in enumerate(own, 1)
    ]
    found = rows(backfilled, "similar_fault", f"as_of = '{NEWEST}'")
    assert sorted(row[1:5] for row in found) == sorted(expected)
    assert found and all(row.cause and row.occurred_at < NEWEST for row in found)


def test_every_flag_is_put_into_words(backfilled, forecasts):
    expected = {(*which, f, MEANINGS[f]) for which, row in forecasts.items() for f in row.flags}
    assert expected == {(*key(r), r.flag, r.meaning) for r in rows(backfilled, "forecast_flag")}


def test_maintenance_is_judged_against_the_like_feeder(server, backfilled):
    database = server.new_database(like=backfilled)
    # By the faults expected in 90 days, which lie 60/335 of the way from 30 days to 365.
    ranked = """(
        SELECT feeder_id, as_of, rank() OVER (ORDER BY sum(expected_faults * weight) DESC)
        FROM gridjob.feeder_forecast
        JOIN (VALUES (30, 275), (365, 60)) w(horizon_days, weight) USING (horizon_days)
        WHERE as_of = '2024-07-01' GROUP BY feeder_id, as_of
    ) ranked WHERE true"""
    # Each feeder's faults follow from its pair's place, less one where "cure" was applied.
    query(
        database,
        f"""
        TRUNCATE gridjob_store.maintenance, gridjob_store.counted_fault;
        INSERT INTO gridjob_store.maintenance (feeder_id, performed_at, kind)
        SELECT feeder_id, as_of + interval '9 hours' * n, kind
        FROM (SELECT * FROM {ranked} AND rank % 2 = 0) worked, generate_series(1, 2) n,
             unnest(ARRAY['cure', 'look']) kind WHERE kind = 'cure' OR rank < 10;
        INSERT INTO gridjob_store.counted_fault
            (feeder_id, occurred_at, last_row_at, is_major, n_rows)
        SELECT feeder_id, as_of + interval '30 days' * n, as_of, false, 1
        FROM (SELECT * FROM {ranked}) f, unnest(ARRAY[-1, 1, 2, 4]) n WHERE n <> 2 OR rank % 2 = 1
        """,
    )
    rank = dict(query(database, f"SELECT feeder_id, rank FROM {ranked}"))
    jobs = rows(database, "maintenance_outcome", "kind = 'cure'")
    assert 35 < len(jobs) == len({job.feeder_id for job in jobs})
    assert all(rank[job.like_feeder_id] == rank[job.feeder_id] - 1 for job in jobs)
    cure, look = sorted(rows(database, "maintenance_effect"))
    assert (cure.faults_after, cure.like_faults_after) == (len(jobs), 2 * len(jobs))
    assert (cure.verdict, look.verdict) == ("fewer faults than like feeders", "too few to tell")

    # A fault between the slot and the work is one that the pairing could not allow for.
    moved = (
        "SET occurred_at = '2024-07-01 03:00' WHERE occurred_at < '2024-07-01' AND feeder_id = %s"
    )
    query(database, f"UPDATE gridjob_store.counted_fault {moved}", [jobs[0].like_feeder_id])
    assert set(rows(database, "maintenance_outcome", "kind = 'cure'")) == set(jobs[1:])

    silence = "SET is_silent = true, last_row_at = '2024-08-01' WHERE feed = 'fault'"
    query(database, f"UPDATE gridjob_store.slot_feed {silence}")
    assert not rows(database, "maintenance_effect")
