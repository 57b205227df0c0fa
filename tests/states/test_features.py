"""Features against their definitions, worked out row by row."""

import math
from collections import Counter
from datetime import date, timedelta
from statistics import fmean, median

import numpy as np
import polars as pl
import pytest

from gridjob.inputs import FEEDS
from gridjob.slots import day_start
from tests.records import day, records_at
from tests.states.small_grid import SETTINGS, draw, state_at

AS_OF = day_start(date(2021, 2, 10), SETTINGS.zone) + timedelta(hours=7)
DAY = timedelta(days=1)


class Oracle:
    def __init__(self, tables, state):
        known = records_at(tables, AS_OF, SETTINGS).tables
        self.feeders = {row["feeder_id"]: row for row in known["feeder"].rows(named=True)}
        self.serving, self.rows = state.feeder_ids.to_list(), {}
        self.begins = {name: coverage.begins for name, coverage in state.coverage.items()}
        for feed in FEEDS:
            rows = known[feed.name].rename({feed.clock: "at", feed.owner: "owner"}).sort("at")
            self.rows[feed.name] = [
                row
                for row in rows.rows(named=True)
                if (feed.name == "weather" or row["owner"] in self.feeders)
                and row.get("cause") != "PLANNED"
            ]
        self.rates = {}

    def window(self, feature, feeder, days):
        owner = self.feeders[feeder]["weather_area"] if feature.table == "weather" else feeder
        return [
            row
            for row in self.of_kind(feature.table, feature.value and feature.column, feature.value)
            if row["owner"] == owner and row["at"] >= AS_OF - days * DAY
        ]

    def of_kind(self, table, column, value):
        return [r for r in self.rows[table] if not value or r[column].strip().lower() == value]

    def seen_and_expected(self, table, half_life, column=None, value=None):
        key = table, half_life, column, value
        if key in self.rates:
            return self.rates[key]
        events = {
            (row["owner"], row["at"].astimezone(SETTINGS.zone).date())
            for row in self.of_kind(table, column, value)
        }
        daily, seen, expected = Counter(when for _, when in events), Counter(), Counter()
        for back in range(364 if table == "alarm_event" else 500):
            when = AS_OF.astimezone(SETTINGS.zone).date() - back * DAY
            midnight, end = day_start(when, SETTINGS.zone), day_start(when + DAY, SETTINGS.zone)
            weight = 2 ** (-max((AS_OF - midnight) / DAY - 0.5, 0) / half_life)
            size = sum(
                (row["in_service_from"] or midnight) <= midnight < (row["in_service_to"] or end)
                for row in self.feeders.values()
            )
            for feeder, row in self.feeders.items():
                seen[feeder] += weight * ((feeder, when) in events)
                if (row["in_service_from"] or midnight) < end:
                    expected[feeder] += weight * daily[when] / size
        self.rates[key] = seen, expected
        return seen, expected

    def value(self, feature, feeder):
        measure, days, column = feature.measure, feature.days, feature.column
        if measure == "day_of_year":
            return 41
        if feature.table == "feeder":
            own = self.feeders[feeder][column]
            if own is None or measure == "number":
                return own
            return (AS_OF - own) / DAY / 365.25 if measure == "years" else self.level(feature, own)
        if measure == "rate":
            seen, expected = self.seen_and_expected(feature.table, days, column, feature.value)
            return math.log((seen[feeder] + 1) / (expected[feeder] + 1))
        if measure == "peers":
            group = self.feeders[feeder][column]
            peers = [f for f in self.serving if self.feeders[f][column] == group and f != feeder]
            seen, expected = (
                sum(part[f] for f in peers) for part in self.seen_and_expected(feature.table, days)
            )
            return math.log((seen + 3) / (expected + 3))
        if measure == "surge":
            return self.surge(feature, feeder)
        rows = self.window(feature, feeder, days)
        if measure == "since":
            began = self.begins[feature.table]
            times = [began, self.feeders[feeder]["in_service_from"] or began]
            return (AS_OF - max([*times, *(row["at"] for row in rows)])) / DAY
        if measure == "count" and feature.table == "fault":
            times = [row["at"] for row in self.window(feature, feeder, 9999)]
            gaps = zip(times, [day(-9), *times], strict=False)
            return sum(t >= AS_OF - days * DAY and t - last > DAY / 24 for t, last in gaps)
        if measure == "count":
            return len(rows)
        rows = [row for row in rows if row[column] is not None]
        if not rows:
            return None
        if measure == "category":
            return max(self.level(feature, r[column]) for r in rows if r["at"] == rows[-1]["at"])
        return {"mean": fmean, "max": max}[measure](row[column] for row in rows)

    def level(self, feature, label):
        return feature.levels.index(label.lower())

    def surge(self, feature, feeder):
        def decayed(owner, after):
            rows = self.window(feature, owner, 6 * feature.days)
            ages = [(AS_OF - row["at"]) / DAY for row in rows if row["at"] > after]
            return sum(2 ** (-age / feature.days) for age in ages)

        faults = [row["at"] for row in self.rows["fault"] if row["owner"] == feeder]
        after = max([AS_OF - 365 * DAY, *faults])
        each = [decayed(owner, day(-9)) for owner in self.serving]
        total = sum(min(amount, 20 * (median(each) + 1)) for amount in each)
        seen, expected = self.seen_and_expected(feature.table, 180, feature.column, feature.value)
        ratios = {f: (seen[f] + 3) / (expected[f] + 3) for f in self.serving}
        usual = total * ratios[feeder] / sum(ratios.values())
        unspent = 1 - 2 ** ((after - AS_OF) / DAY / feature.days)
        return math.log((decayed(feeder, after) + 1) / (usual * unspent + 1))


def test_every_feature_is_what_its_definition_says():
    tables = draw(1)
    del tables["succession"]
    # One chattering relay, and no restoration times, so that no day is a major event.
    chatter = pl.DataFrame({"feeder_id": "003", "occurred_at": [AS_OF - DAY] * 500, "kind": "dip"})
    tables["alarm_event"] = pl.concat([tables["alarm_event"], chatter], how="diagonal")
    tables["fault"] = tables["fault"].drop("restored_at")
    state = state_at(tables, AS_OF)
    assert not state.fleet.major.any()
    assert state.feeder_ids.to_list() == [f"{number:03}" for number in range(2, 13)]
    assert len({feature.measure for feature in state.features}) >= 11

    oracle = Oracle(tables, state)
    assert {f.lag for f in state.features if f.table == "maintenance"} == {90}
    # Release 0.1.0's models read maintenance with no lag. tests/forecasting/test_work.py has more.
    state = state_at(tables, AS_OF, tuple(feature._replace(lag=0) for feature in state.features))
    for feature, column in zip(state.features, state.values.T, strict=True):
        for place in (1, 3, 10):
            wanted = oracle.value(feature, oracle.serving[place])
            assert column[place] == pytest.approx(
                np.nan if wanted is None else wanted, rel=1e-5, abs=1e-6, nan_ok=True
            ), (feature.name, place)

    alarms = [row["at"] for row in oracle.rows["alarm_event"] if row["owner"] == "004"]
    ages = [(AS_OF - at) / DAY for at in alarms[::-1] if at >= AS_OF - 28 * DAY][:8]
    assert state.alarm_ages(np.array([5, 2]))[1, : len(ages)] == pytest.approx(ages)


@pytest.mark.parametrize("feed", FEEDS[1:], ids=lambda feed: feed.name)
def test_a_silent_feed_gives_unknown_features_not_zeros(feed):
    tables = draw(2)
    features = state_at(tables, AS_OF).features
    features = tuple(feature._replace(lag=0) for feature in features)
    tables[feed.name] = tables[feed.name].filter(pl.col(feed.clock) < day(300))
    state = state_at(tables, AS_OF, features)
    unknown = np.isnan(state.values).all(axis=0)
    assert unknown.tolist() == [feature.table == feed.name for feature in features]
    assert (state.alarm_ages is None) == (feed.name == "alarm_event")


def test_a_bad_record_does_not_fade_while_the_fault_feed_is_silent():
    tables = draw(2)
    tables["fault"] = tables["fault"].filter(pl.col("occurred_at") < day(220)).drop("recorded_at")
    del tables["succession"]
    earlier, later = (state_at(tables, day(number), ()) for number in (300, 380))
    np.testing.assert_allclose(earlier.faults_seen, later.faults_seen)


def test_a_feeder_whose_own_readings_stop_is_marked():
    tables = draw(3)
    stopped = (pl.col("feeder_id") == "005") & (pl.col("observed_at") > AS_OF - 8 * DAY)
    tables["grid_state"] = tables["grid_state"].filter(~stopped)
    state = state_at(tables, AS_OF)
    assert state.feeder_ids.filter(state.lacks_readings).to_list() == ["005"]
