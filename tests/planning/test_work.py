"""The ranking, on a grid whose feeders differ only in what each test adds."""

import numpy as np
import polars as pl
import pytest

from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.training import train
from gridjob.planning.slot_rows import explanations
from gridjob.settings import Settings
from tests.records import day, records_at

SETTINGS, NOW = Settings(), 400
IDS = [f"F{number:02}" for number in range(40)]


def events(pairs, clock="occurred_at"):
    return pl.DataFrame([(f, day(d)) for f, d in pairs], ["feeder_id", clock], orient="row")


def visits(*rows):
    done = events([row[:2] for row in rows], "inspected_at")
    return done.with_columns(outcome=pl.Series([row[2] for row in rows]))


def steady(feeders, count, seed):
    rng = np.random.default_rng(seed)
    return [(feeder, at) for feeder in feeders for at in rng.uniform(0, NOW, count)]


def ranked(alarms=None, faults=(), customers=None, kinds=(), **tables):
    tables["feeder"] = pl.DataFrame({"feeder_id": IDS, "customers": customers})
    tables["fault"] = events([*((f, 9.5 * n + 1) for n, f in enumerate(IDS)), *faults])
    if alarms is not None:
        rows = events([*steady(IDS, 30, seed=1), *alarms])
        kinds = pl.Series([None] * (len(rows) - len(kinds)) + [*kinds], dtype=pl.String)
        tables["alarm_event"] = rows.with_columns(kind=kinds)
    records = records_at(tables, day(NOW), SETTINGS)
    model = train(records_at(tables, day(100), SETTINGS), SETTINGS)
    prediction = Prediction(model, model.state(records, SETTINGS), [30])
    rows = explanations(prediction, records, SETTINGS)["work_item"]
    return {row["feeder_id"]: row for row in rows.iter_rows(named=True)}


TRAIN = [("F01", NOW - days) for days in (1, 2, 2.5, 3, 4, 5, 6, 6.5)]


def test_a_fresh_train_leads_a_noisy_feeder_and_a_worse_one():
    worst = steady(["F03"], 6, seed=3)
    rows = ranked(TRAIN + steady(["F02"], 600, seed=2), faults=worst)
    assert (rows["F01"]["rank"], rows["F01"]["basis"]) == (1, "alarms")
    assert rows["F01"]["avoidable_faults"] > 3 * rows["F02"]["avoidable_faults"]


@pytest.mark.parametrize("kind", ["communication", "COMMS FAIL", "rtu_comm_lost"])
def test_no_patrol_goes_out_for_communication_alarms_alone(kind):
    real = [("F02", at) for _, at in TRAIN]
    kinds = [kind] * len(TRAIN) + ["uncommanded trip"] * len(real) + [kind]
    rows = ranked([*TRAIN, *real, ("F02", NOW - 0.5)], kinds=kinds)
    assert (rows["F01"]["basis"], rows["F01"]["alarms"]) == ("risk", None)
    assert (rows["F02"]["rank"], rows["F02"]["alarm_kind"]) == (1, "uncommanded trip")
    assert rows["F02"]["alarms"] > len(real)  # the count is one that the records bear out


@pytest.mark.parametrize(
    ("ago", "outcome", "basis"),
    [(0.5, "clear", "held"), (0.5, "repaired", "held"), (10, "clear", "alarms")],
)
def test_a_visit_answers_the_alarms_before_it(ago, outcome, basis):
    row = ranked(TRAIN, inspection=visits(("F01", NOW - ago, outcome)))["F01"]
    assert (row["basis"], row["rank"]) == (basis, len(IDS) if basis == "held" else 1)


def test_without_alarms_the_list_moves_on_until_a_fault_or_a_season():
    worst = [(feeder, at) for feeder in IDS[:3] for at in (120, 170, 220, 270)]
    assert {feeder for feeder, row in ranked(faults=worst).items() if row["rank"] <= 3} == {
        *IDS[:3]
    }
    done = visits(("F00", NOW - 60, "clear"), ("F01", NOW - 60, "clear"), ("F02", 300, "clear"))
    rows = ranked(faults=[*worst, ("F01", NOW - 5)], inspection=done)
    assert [rows[feeder]["basis"] for feeder in IDS[:3]] == ["held", "fault", "risk"]
    assert [rows[feeder]["rank"] for feeder in IDS[:3]] == [len(IDS), 1, 2]


def test_a_defect_leads_until_it_is_repaired():
    found = ("F09", 20, "defect"), ("F09", 390, "clear")
    assert ranked(TRAIN, inspection=visits(*found))["F09"]["rank"] == 1
    mended = visits(*found, ("F09", 395, "repaired"))
    assert ranked(TRAIN, inspection=mended)["F09"]["basis"] == "held"


def test_customers_count_when_they_are_known():
    assert ranked(customers=[5000.0, None, *[100.0] * 38])["F00"]["rank"] == 1
    assert ranked()["F00"]["rank"] > 20
