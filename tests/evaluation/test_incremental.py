"""Evaluations made one from another, on records that keep changing what the past was."""

from collections import Counter, defaultdict
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from gridjob.evaluation import forecasts, periods
from gridjob.inputs import FAULT, FEEDER
from gridjob.states.faults import counted_faults
from gridjob.steps.evaluate import evaluate
from gridjob.store import evaluations
from gridjob.store.inputs.records import read_records
from tests.conftest import query
from tests.evaluation.grid import Grid
from tests.outcomes import outcomes
from tests.records import day

SLOTS = range(0, 100, 4)
UNSETTLED = """
    -- Late reports, feeders that enter service, and work, some of it just after a fault.
    UPDATE grid.fault SET recorded_at = occurred_at + feeder_id::int * interval '9h'
    WHERE feeder_id::int % 3 = 0;
    UPDATE grid.feeder SET in_service_from = '2020-02-01', district = 'New' WHERE feeder_id > '075';
    INSERT INTO grid.maintenance (feeder_id, performed_at)
    SELECT feeder_id, occurred_at + (feeder_id::int % 8) * interval '1 day' FROM grid.fault
    WHERE extract(minute FROM occurred_at) < 15;
    INSERT INTO grid.asset_change (feeder_id, changed_at, attribute, old_value)
    VALUES ('001', '2020-03-01', 'insulation', 'oil');
    -- A storm that is a major event only once its late reports are in, and until a longer one.
    INSERT INTO grid.fault (feeder_id, occurred_at, recorded_at)
    SELECT feeder_id, '2020-01-11 12:00Z'::timestamptz, '2020-02-10Z'::timestamptz
    FROM grid.feeder WHERE feeder_id < '035';
    INSERT INTO grid.fault (feeder_id, occurred_at)
    SELECT feeder_id, at FROM grid.feeder,
         generate_series('2020-03-05 12:00Z'::timestamptz, '2020-03-22Z', '1 day') AS at
    WHERE feeder_id > '020';
"""


def in_service(rows, as_of):
    return rows if as_of >= day(31) else rows.filter(pl.col("feeder_id") <= "075")


def unsettled_grid(database):
    grid = Grid(database, feeders=80, days=100, rate=0.05, horizons=(7, 20))
    query(database, UNSETTLED)
    return grid


@pytest.fixture(scope="module")
def reference(server, migrated):
    grid = unsettled_grid(server.new_database(like=migrated))
    grid.publish(SLOTS, edit=in_service)
    evaluate(grid.job)
    return grid


def known(grid, number):
    with grid.database.snapshot() as connection:
        return read_records(connection, day(number), grid.settings, tables=(FEEDER, FAULT))


def test_the_storm_becomes_a_major_event_and_ceases_to_be_one(reference):
    def is_major(number):
        faults = counted_faults(known(reference, number), reference.settings)
        return faults.filter(pl.col("occurred_at").dt.date() == day(10).date())["is_major"].any()

    assert list(map(is_major, (36, 44, 96))) == [False, True, False]


def followed_by_work(grid, windows, faults):
    work = query(grid.database, "SELECT feeder_id, performed_at FROM grid.maintenance")
    fault_days = set(faults.select("feeder_id", pl.col("occurred_at").dt.date()).rows())
    jobs = defaultdict(list)
    for feeder, at in work:
        if not any((feeder, at.date() - timedelta(n)) in fault_days for n in range(4)):
            jobs[feeder].append(at)
    rows = windows.select("feeder_id", "as_of", "horizon_days").rows()
    return np.array(
        [any(as_of <= at < as_of + timedelta(n) for at in jobs[own]) for own, as_of, n in rows]
    )


@pytest.mark.parametrize("number", [36, 44, 64, 96])
@pytest.mark.parametrize("horizon", [7, 20])
def test_each_agrees_with_the_labels_and_the_work_known_then(reference, number, horizon):
    records, settings = known(reference, number), reference.settings
    faults = counted_faults(records, settings).select("feeder_id", "occurred_at", "is_major")
    windows = pl.concat(reference.forecasts(n).with_columns(as_of=day(n)) for n in SLOTS)
    judged = outcomes(windows.filter(horizon_days=horizon), records, settings).drop_nulls("faulted")
    judged = judged.join(records.tables[FEEDER.name], on="feeder_id")
    calm = {"faulted": "faulted_ordinary", "probability": 1 - (1 - pl.col("probability")) ** 0.9}
    end = pl.col("as_of") + timedelta(horizon)
    for segment, own, counted in (
        ("all", judged, faults),
        ("without_major_events", judged.with_columns(**calm), faults.filter(~pl.col("is_major"))),
        ("without_work", judged.filter(~followed_by_work(reference, judged, faults)), faults),
        ("insulation=paper", judged.filter(insulation="paper"), faults),
        ("season=Dec-Feb", judged.filter(pl.col("as_of") < day(60)), faults),
    ):
        seen = own.join(counted, on="feeder_id")
        seen = seen.filter(pl.col("occurred_at").is_between("as_of", end, closed="left"))
        days = seen.select("feeder_id", pl.col("occurred_at").dt.date()).n_unique()
        forecast = own.filter((pl.col("as_of") >= pl.col("in_service_from")).fill_null(True))
        y, p = forecast["faulted"], forecast["probability"]
        row = reference.row(number, horizon, segment=segment)
        assert (row.n_forecasts, row.n_faults, row.n_fault_days) == (len(y), y.sum(), days), segment
        assert row.log_loss == pytest.approx(log_loss(y, p), rel=1e-5)
        assert row.auc == pytest.approx(roc_auc_score(y, p), abs=1e-5 if segment == "all" else 0.01)


def test_slots_evaluated_in_several_runs_give_the_same_rows(database, reference):
    grid = unsettled_grid(database)
    for slots in SLOTS[:9], SLOTS[9:10], SLOTS[10:11], SLOTS[11:20], SLOTS[20:]:
        grid.publish(slots, edit=in_service)
        evaluate(grid.job)
    assert grid.results() == reference.results()


@pytest.mark.parametrize("exact_up_to", [periods.EXACT_UP_TO, 900])
def test_after_withdrawals_each_equals_one_made_alone(grid, monkeypatch, exact_up_to):
    monkeypatch.setattr(periods, "EXACT_UP_TO", exact_up_to)
    query(grid.database, "DELETE FROM grid.fault WHERE feeder_id IN ('002', '003', '030')")
    evaluate(grid.job)
    together = grid.results()
    assert len({as_of for as_of, _ in together}) == len(SLOTS)
    # With no sums to start from, and next to no forecasts held.
    monkeypatch.setattr(forecasts, "_MOST_READ", 200)
    monkeypatch.setattr(forecasts, "_MOST_HELD", 400)
    for number in 44, 72, 96:
        query(grid.database, "TRUNCATE gridjob_store.period_sums, gridjob_store.evaluated_inputs")
        query(grid.database, "DELETE FROM gridjob_store.evaluation WHERE as_of = %s", [day(number)])
        evaluate(grid.job)
    assert grid.results() == together


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE grid.feeder SET insulation = 'paper', district = 'Far' WHERE feeder_id < '010'",
        "UPDATE grid.feeder SET in_service_from = '2020-04-08' WHERE feeder_id < '010'",
    ],
)
def test_a_corrected_register_reaches_the_stored_sums(grid, edit):
    query(grid.database, edit)
    kept = [row for row in grid.evaluated([100]).results() if row.as_of == day(100)]
    grid.forget()
    evaluate(grid.job)
    assert grid.results()[-len(kept) :] == kept


def test_a_pass_reads_each_forecast_once(grid, reference, monkeypatch):
    read, read_forecasts = Counter(), evaluations.read_forecasts

    def spy(database, slot_ids, horizon, columns):
        read.update((slot_id, horizon) for slot_id in slot_ids)
        return read_forecasts(database, slot_ids, horizon, columns)

    monkeypatch.setattr(evaluations, "read_forecasts", spy)
    grid.forget()
    evaluate(grid.job)
    assert set(read.values()) == {1}
    assert grid.results() == reference.results()
