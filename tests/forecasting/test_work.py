"""Work never raises a forecast, and what it removes leaves the grid's total."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gridjob.forecasting.forecaster import Forecaster
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.sampling import build_panel
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.feature_plan import plan_features
from gridjob.states.past import SharedStates
from gridjob.states.work import Work
from tests.forecasting.plain_grid import drawn, events, forecast, ids, times, trained, uneven
from tests.records import day, records_at

SETTINGS = Settings(forecast={"horizons_days": [30, 365]}, maintenance={"repair_kinds": ["repair"]})
N_FEEDERS, NOW = 100, 800
NUMBERS = ["probability", "expected_faults", "p_history", "p_boosted", "p_occ", "p_gmm"]


def jobs(feeders, days, kind="repair", share=None):
    rows = events(feeders, np.broadcast_to(days, len(feeders)))
    rows = rows.rename({"occurred_at": "performed_at"})
    return rows.with_columns(kind=pl.lit(kind), renewed_share=pl.lit(share, pl.Float64))


def inspections(feeders, days, outcome):
    at = times(np.broadcast_to(days, len(feeders)))
    return pl.DataFrame({"feeder_id": ids(feeders), "inspected_at": at, "outcome": outcome})


def adding(tables, **rows):
    return tables | {
        name: pl.concat([tables[name], own], how="diagonal") if name in tables else own
        for name, own in rows.items()
    }


def grid(mended=0.0):
    """Alarm trains end in faults, unless mended, and troubled feeders get more jobs."""
    random, rates = np.random.default_rng(0), uneven(NOW, N_FEEDERS)
    tables = drawn(rates, cable_type=["paper", "XLPE"] * (N_FEEDERS // 2))
    feeder, start = random.integers(N_FEEDERS, size=500), random.uniform(0, NOW - 30, 500)
    feeder, start = np.r_[feeder, 0:5], np.r_[start, [NOW - 9] * 5]
    alarms = events(feeder.repeat(8), start.repeat(8) + random.uniform(0, 7, 8 * len(start)))
    is_mended = (random.random(len(start)) < mended) & (start < NOW - 30)
    faults = events(feeder, start + random.uniform(10, 25, len(start))).filter(~is_mended)
    routine = drawn(3 * rates, seed=2)["fault"].rename({"occurred_at": "performed_at"})
    work = [routine.with_columns(kind=pl.lit("trim")), jobs(feeder, start + 7).filter(is_mended)]
    return adding(
        tables, fault=faults, alarm_event=alarms, maintenance=pl.concat(work, how="diagonal")
    )


@pytest.fixture(scope="module")
def tables():
    return grid()


@pytest.fixture(scope="module")
def fitted(tables):
    return trained(tables, NOW, SETTINGS)


def change(fitted, tables, days=30):
    after = forecast(fitted[0], tables, NOW, SETTINGS)
    before, after = (rows.filter(horizon_days=days)[NUMBERS] for rows in (fitted[1], after))
    return (after / before).to_numpy()


def worst(fitted):
    """Those with the most faults expected, and no alarm train."""
    return 5 + np.argsort(-fitted[1]["p_history"].to_numpy()[5:N_FEEDERS])[:10]


def test_recent_work_of_any_kind_leaves_the_next_model_as_it_was(tables, fitted):
    everyone = np.arange(N_FEEDERS)
    work = [jobs(everyone, NOW - 1, "unheard of"), jobs(everyone[::2], NOW - 60, share=0.3)]
    clear = inspections(everyone, NOW - 45, "clear").with_columns(score=everyone / 7)
    worked = adding(tables, maintenance=pl.concat(work), inspection=clear)
    model, forecasts = trained(worked, NOW, SETTINGS)
    assert forecast(model, tables, NOW, SETTINGS).equals(fitted[1])
    assert (forecasts[NUMBERS].to_numpy() <= fitted[1][NUMBERS].to_numpy()).all()


def test_no_further_job_raises_any_forecast(tables, fitted):
    random, (model, before) = np.random.default_rng(4), fitted
    for when in np.sort(random.uniform(NOW - 89, NOW, 8)):
        chosen = np.flatnonzero(random.random(N_FEEDERS) < 0.5)
        kind, share = random.choice(["repair", "trim"]), random.choice([None, 0.2, 1])
        tables = adding(tables, maintenance=jobs(chosen, when, str(kind), share))
        after = forecast(model, tables, NOW, SETTINGS)
        assert (after[NUMBERS].to_numpy() <= before[NUMBERS].to_numpy() * (1 + 1e-6)).all()
        before = after
    assert before["expected_faults"].sum() < 0.97 * fitted[1]["expected_faults"].sum()


@pytest.mark.parametrize(
    "visit",
    [
        {"maintenance": jobs(range(5), NOW - 1)},
        {"inspection": inspections(range(5), NOW - 1, "clear")},
        {"inspection": inspections(range(5), NOW - 1, "repaired")},
    ],
)
def test_a_visit_ends_the_alarm_train_before_it(tables, fitted, visit):
    worked, model = adding(tables, **visit), fitted[0]
    ratio = change(fitted, worked)
    assert (ratio[:5, 1] < 0.8).all() and (ratio[5:] == 1).all()
    before, after = (
        Prediction(
            model, model.state(records_at(rows, day(NOW), SETTINGS), SETTINGS), [30]
        ).findable_share(30)
        for rows in (tables, worked)
    )
    assert before[:5].min() > 0.4 and after[:5].max() < 0.1


def test_alarms_after_a_repair_still_count(tables, fitted):
    assert change(fitted, adding(tables, maintenance=jobs(range(5), NOW - 10)))[:5, 1].min() > 0.9


def test_a_renewal_discounts_history_by_its_share(tables, fitted):
    chosen = worst(fitted)
    for days in 30, 365:
        half, whole = (
            change(fitted, adding(tables, maintenance=jobs(chosen, NOW - 1, "new", share)), days)
            for share in (0.5, 1)
        )
        assert whole[chosen, 1].mean() < min(0.85, half[chosen, 1].mean())
        assert (np.delete(whole, chosen, axis=0) == 1).all()


def test_a_replaced_part_is_given_the_usual_record(tables, fitted):
    feeder = worst(fitted)[0]
    worked = adding(
        tables,
        maintenance=pl.concat([jobs([feeder], 300, share=1), jobs([feeder], 500, share=0.5)]),
    )
    (state,) = build_states(records_at(worked, day(NOW), SETTINGS), SETTINGS, [day(NOW)], ())
    after = state.after_work.done(("renewal",), state.after_work.now)

    def weight(days):
        return np.exp2((days - NOW) / 730) * np.select([days < 300, days < 500], [0, 0.5], 1)

    days = tables["fault"].filter(feeder_id=f"{feeder:04}")["occurred_at"].dt.date().unique()
    days = (days - day(0).date()).dt.total_days().to_numpy() + 0.5
    every = np.arange(NOW) + 0.5
    replaced = 1 - weight(every).sum() / np.exp2((every - NOW) / 730).sum()
    wanted = weight(days[days < NOW]).sum() + replaced * state.faults_expected[feeder]
    assert after.faults_seen[0] == pytest.approx(wanted, rel=0.01)


@pytest.mark.parametrize(
    ("attribute", "old", "is_renewal"),
    [
        ("cable_type", "Paper", True),
        ("cable_type", "xlpe", False),
        ("cable_type", None, False),
        ("install_year", "1972", True),
        ("install_year", "2025", False),
        ("district", "south", False),
        ("customers", "5", False),
        ("owner", "town", False),
    ],
)
def test_which_changes_of_an_asset_are_renewals(attribute, old, is_renewal):
    feeder = {"cable_type": "XLPE", "install_year": 2020, "district": "north", "owner": "us"}
    changed = {"changed_at": day(5), "attribute": attribute, "old_value": old}
    rows = {"feeder": feeder | {"customers": 9}, "asset_change": changed}
    rows = {name: [row | {"feeder_id": "a"}] for name, row in rows.items()}
    work = Work(records_at(rows, day(9), SETTINGS), SETTINGS, pl.Series(["a"]))
    assert work.is_renewal.any() == is_renewal


def test_work_has_its_own_part_in_the_contributions(tables, fitted):
    model, chosen = fitted[0], np.r_[0, worst(fitted)]
    worked = adding(tables, maintenance=jobs(chosen, NOW - 1, share=1))
    state = model.state(records_at(worked, day(NOW), SETTINGS), SETTINGS)
    forecasts = model.predict(state, (30, 365))
    parts = Prediction(model, state, (30, 365)).contributions[30]
    expected = forecasts.filter(horizon_days=30)["expected_faults"].to_numpy()
    np.testing.assert_allclose(parts.sum(axis=1), np.log(expected / expected.mean()), atol=1e-9)
    np.testing.assert_allclose(np.exp(parts[:, -3:-1].sum(axis=1)), change(fitted, worked)[:, 1])
    # A model of release 0.1.0 knows no effects of work.
    assert replace(model, work=None).predict(state, (30, 365)).equals(fitted[1])


def test_maintenance_is_read_as_it_stood_90_days_before(tables):
    records = records_at(tables, day(NOW), SETTINGS)
    features = tuple(f for f in plan_features(records, SETTINGS) if f.table == "maintenance")
    (now,) = build_states(records, SETTINGS, [day(NOW)], features)
    (then,) = build_states(
        records, SETTINGS, [day(NOW - 90)], tuple(f._replace(lag=0) for f in features)
    )
    np.testing.assert_allclose(now.values, then.values, atol=1e-5)


def test_effects_are_learned_where_the_records_allow(fitted):
    unlearned = fitted[0].card["horizons"]["30"]["work_effects"]
    assert unlearned["visit"] == {"strength": 0.7, "prior": 0.7, "is_learned": False}
    tables = grid(mended=0.5)
    useless = tables | {"fault": grid()["fault"]}
    (good, forecasts), (bad, _) = (trained(rows, NOW, SETTINGS) for rows in (tables, useless))
    cards = [model.card["horizons"]["30"]["work_effects"] for model in (good, bad)]
    assert cards[0]["visit"]["is_learned"] and not cards[0]["renewal"]["is_learned"]
    assert cards[0]["visit"]["strength"] > 0.75 and cards[1]["visit"]["strength"] < 0.4
    assert cards[0]["level_correction"] > 1.05
    stored = Forecaster.from_plain(*good.to_plain())
    assert forecast(stored, tables, NOW, SETTINGS).equals(forecasts)


def test_findings_teach_risk_but_are_no_faults(tables):
    def outcomes(rows):
        records = records_at(rows, day(NOW), SETTINGS)
        state_at = SharedStates(records, SETTINGS, [day(NOW)]).at
        now = state_at(day(NOW), plan_features(records, SETTINGS))
        return build_panel(records, SETTINGS, state_at, now, [30]).outcomes[30], now.fleet.n_faults

    found = adding(tables, inspection=inspections(range(10), 400, "defect"))
    (plain, n_plain), (taught, n_taught) = outcomes(tables), outcomes(found)
    assert n_plain == n_taught and np.array_equal(plain.faults, taught.faults)
    assert (taught.damped >= plain.damped).all() and taught.damped.sum() > plain.damped.sum()
