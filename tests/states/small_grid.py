"""A small, untidy grid drawn at random, and how to ask for and compare its states."""

from datetime import timedelta

import numpy as np
import polars as pl

from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.feature_plan import plan_features
from tests.records import day, records_at

SETTINGS = Settings(timezone="Europe/Rome")
N_DAYS = 420


def draw(seed, n_feeders=14):
    """With late rows, missing values, new and retired feeders, asset changes and successions."""
    random = np.random.default_rng(seed)
    ids = [f"{number:03}" for number in range(n_feeders)]

    def sometimes(values, share):
        return [value if random.random() < share else None for value in values]

    def feed(n_rows, owner, owners, clock, **columns):
        # On a half-hour grid, so that rows fall exactly on slots and on the edges of windows.
        at = [day(half / 48) for half in random.integers(0, N_DAYS * 48, n_rows)]
        delays = random.choice([0, 2, 2.5, 30, 900], n_rows)
        recorded = [t + timedelta(hours=hours) for t, hours in zip(at, delays, strict=True)]
        rows = {owner: random.choice(owners, n_rows), clock: at, **columns}
        return pl.DataFrame({**rows, "recorded_at": sometimes(recorded, 0.5)})

    def numbers(n_rows):
        return sometimes(random.gamma(2, 30, n_rows).round(1).tolist(), 0.9)

    feeders = pl.DataFrame(
        {
            "feeder_id": ids,
            "substation": [f"S{number % 4}" for number in range(n_feeders)],
            "weather_area": [None, *random.choice(["north", "south"], n_feeders - 1).tolist()],
            "length_km": numbers(n_feeders),
            "insulation": random.choice(["paper", "XLPE"], n_feeders),
            "in_service_from": [None] * (n_feeders - 4) + [day(d) for d in (50, 200, 390, 410)],
            "in_service_to": [day(200), day(395)] + [None] * (n_feeders - 2),
        }
    )
    owners = [*ids, "unlisted"]
    causes = random.choice(["trees", "Trees ", "cable", "PLANNED"], 400)
    faults = feed(400, "feeder_id", owners, "occurred_at", cause=causes, customers_out=numbers(400))
    repeats = faults.head(80).with_columns(pl.col("occurred_at") + timedelta(minutes=30))
    faults = pl.concat([faults, repeats])
    return {
        "feeder": feeders,
        "fault": faults.with_columns(restored_at=pl.col("occurred_at") + timedelta(hours=20)),
        "alarm_event": feed(
            3000,
            *("feeder_id", owners, "occurred_at"),
            kind=random.choice(["dip", "earth"], 3000),
            duration_s=numbers(3000),
        ),
        "grid_state": feed(
            9000,
            *("feeder_id", owners, "observed_at"),
            load=numbers(9000),
            mode=sometimes(random.choice(["open", "closed"], 9000).tolist(), 0.8),
        ),
        "weather": feed(
            3000, "weather_area", ["north", "south"], "observed_at", gust=numbers(3000)
        ),
        "maintenance": feed(
            120, "feeder_id", ids, "performed_at", kind=random.choice(["trim", "joint"], 120)
        ),
        "asset_change": pl.concat(
            feed(8, "feeder_id", ids[2:6], "changed_at", attribute=[name] * 8, old_value=old * 4)
            for name, old in {
                "length_km": ["1.5", None],
                "substation": ["S0", "S1"],
                "weather_area": ["north", "south"],
            }.items()
        ),
        "succession": feed(
            8,
            *("feeder_id", ids[5:], "changed_at"),
            predecessor_id=random.choice(ids[:8], 8),
            share=[0.3, None] * 4,
        ),
    }


def features_of(tables, settings=SETTINGS):
    return plan_features(records_at(tables, day(N_DAYS), settings), settings)


def state_at(tables, as_of, features=None, settings=SETTINGS):
    """From only what the store would hand over at that moment."""
    records = records_at(tables, as_of, settings)
    features = plan_features(records, settings) if features is None else features
    return next(build_states(records, settings, [as_of], features))


def assert_same_state(state, other):
    """To the last bit."""
    assert state.feeder_ids.equals(other.feeder_ids)
    assert state.coverage == other.coverage
    for place, feature in enumerate(state.features):
        np.testing.assert_array_equal(state.values[:, place], other.values[:, place], feature.name)
    names = "faults_seen faults_expected days_in_service lacks_readings carries_history"
    for name in names.split():
        np.testing.assert_array_equal(getattr(state, name), getattr(other, name), name)
    np.testing.assert_equal(vars(state.fleet), vars(other.fleet))
    assert (state.alarm_ages is None) == (other.alarm_ages is None)
    if state.alarm_ages:
        rows = np.arange(len(state.places))
        np.testing.assert_array_equal(state.alarm_ages(rows), other.alarm_ages(rows))
