"""Reasons from hand-made records and contributions, as the view words them."""

import numpy as np
import polars as pl
import pytest

from gridjob.planning.evidence import EvidenceFinder
from gridjob.planning.reasons import reasons
from gridjob.states.topics import topics_of
from tests.planning.grid import NOW, fault, known
from tests.records import day

FEEDERS = {
    "feeder_id": list("abcdef"),
    "substation": list("xxxyyy"),
    "length_km": [12.34, 2, 3, 4, 5, None],
    "5% sheath": ["100% Lead", "100% Lead", "pvc", "pvc", "pvc", "pvc"],
}
NEARBY = "location, fault substation"
NEARBY_SAID = (
    "baseline for its location: the other feeders of its substation averaged 5 faults in 2 years; "
    "usual is 2"
)


@pytest.fixture(scope="module")
def told():
    def events(clock, rows):
        return [{"feeder_id": feeder_id, clock: day(when)} for feeder_id, when in rows]

    # Each feeder has an alarm every 30 days; "a" has seven more, spread over the last 14.
    alarms = [(i, NOW - 20 - 30 * n - place) for place, i in enumerate("abcdef") for n in range(25)]
    alarms += [("a", NOW - 13.9 + n) for n in range(6)] + [("a", NOW - 0.1)]
    faults = [fault("b", NOW - 730 + 91 * n) for n in range(9)] + [fault("c", NOW - 500)] * 2
    faults += [fault("d", NOW - 400), fault("e", NOW - 400), fault("a", NOW - 1, cause="planned")]
    work = [(i, NOW - age) for i, age in zip("abcde", (400, 120, 110, 100, 95), strict=True)]
    records, state, past = known(
        FEEDERS,
        faults,
        alarm_event=events("occurred_at", alarms),
        maintenance=events("performed_at", work),
    )
    places = {
        f"{topic.name}, {topic.table} {topic.column}" if topic.name == "location" else topic.name: i
        for topic, (i, *_) in topics_of(state.features).items()
    }

    def tell(feeder_id, parts):
        """The feeder's sentences and factors, if these topics have these log-factors by horizon."""
        row, by_horizon = (
            "abcdef".index(feeder_id),
            np.reshape(list(parts.values()), (len(parts), -1)),
        )
        contributions = np.zeros((by_horizon.shape[1], *state.values.shape))
        contributions[:, row, [places[topic] for topic in parts]] = by_horizon.T
        finder = EvidenceFinder(records, state, past)
        found = reasons(dict(zip((7, 30), contributions, strict=False)), state, finder)
        templates = dict(found.phrases.select("phrase", "template").rows())
        phrases, evidence, factors = found.feeders.select(pl.all()).row(row)
        sentences = []
        for phrase, value, usual in zip(phrases, evidence[::2], evidence[1::2], strict=True):
            text = templates[phrase].replace("%1$s", f"{value:g}").replace("%2$s", f"{usual:g}")
            sentences.append(text.replace("%3$s", "s" * (value != 1)) % ())
        if len(contributions) > 1:
            return np.reshape(factors, (2, -1)).T.tolist()
        return dict(zip(sentences, factors, strict=True))

    return tell


@pytest.mark.parametrize(
    ("feeder_id", "topic", "part", "sentence"),
    [
        ("a", "recent alarms", 1, "7 alarms in 14 days; usual for it is 0.46"),
        ("b", "fault record", 1, "9 faults in 2 years; usual is 2"),
        ("f", "fault record", -1, "0 faults in 2 years; usual is 2"),
        ("b", "recent faults", 1, "1 fault in 7 days; usual for it is 0.088"),
        ("a", "size", 1, "baseline for its size: length is 12.3 km; usual is 5.3 km"),
        ("a", "5% sheath", 1, "5% sheath is 100% Lead, as on 33% of feeders"),
        (
            "a",
            "maintenance",
            1,
            "400 days since maintenance, leaving out the last 90 days; usual is 115 days",
        ),
        ("a", NEARBY, 1, NEARBY_SAID),
    ],
)
def test_a_reason_quotes_the_records(told, feeder_id, topic, part, sentence):
    assert told(feeder_id, {topic: part}) == {sentence: 1000 * part}


def test_what_the_records_contradict_or_is_slight_stays_in_the_remainder(told):
    assert told("f", {"fault record": 1, "size": 0.02}) == {}
    assert told("e", {"maintenance": 1}) == {}  # one job says nothing about its size


def test_a_value_like_the_usual_one_is_no_reason(told):
    assert told("e", {"size": 1}) == {}  # 5 km against 5.3
    assert told("d", {"alarm record": 1, "recent alarms": 1}) == {}


def test_a_cause_is_counted_once(told):
    assert told("a", {NEARBY: 0.5, "location, maintenance substation": -0.2}) == {NEARBY_SAID: 300}
    # Its last 90 days were no quieter than it usually is, so that is its record over again.
    found = told("f", {"recent faults": -0.2, "fault record": -0.5})
    assert found == {"0 faults in 2 years; usual is 2": -700}


def test_a_cause_keeps_its_direction_across_horizons(told):
    assert told("a", {"recent alarms": (1, -0.2)}) == [[1000, 0]]
    assert told("a", {"5% sheath": (0.3, -0.2)}) == []


def test_a_raising_reason_survives_stronger_lowering_ones(told):
    found = told("b", {"size": -2, NEARBY: -2, "5% sheath": -2, "fault record": 0.1})
    assert len(found) == 4 and max(found.values()) == 100


@pytest.mark.parametrize(
    ("days", "ages"),
    [([0, 3, 200, 400], []), ([0, -9000, -5000, -4000], [1, 2, 3])],
    ids=["first seen in the log", "one date is the log's start"],
)
def test_a_date_that_marks_the_start_of_the_log_is_no_age(days, ages):
    feeders = {"feeder_id": list("abcd"), "in_service_from": [day(n) for n in days]}
    records, state, past = known(feeders, [fault("a", 1 + 20 * n) for n in range(36)])
    (place,) = (i for i, f in enumerate(state.features) if f.column == "in_service_from")
    parts = np.zeros(state.values.shape)
    parts[:, place] = [-1, 1, -1, -1]
    found = reasons({30: parts}, state, EvidenceFinder(records, state, past))
    assert np.flatnonzero(found.feeders["phrases"].list.len()).tolist() == ages


def test_no_count_is_quoted_for_a_feeder_that_replaced_another():
    feeders = {"feeder_id": ["new", "old", "other"]}
    feeders |= {"in_service_from": [day(700), None, None], "in_service_to": [None, day(700), None]}
    faults = [fault("old", 50 * n) for n in range(12)] + [fault("other", NOW - 1)]
    succession = [{"feeder_id": "new", "predecessor_id": "old", "changed_at": day(700)}]
    records, state, past = known(feeders, faults, succession=succession)
    (topic,) = (topic for topic in topics_of(state.features) if topic.name == "fault record")
    found = EvidenceFinder(records, state, past).about(topic, 0, np.array([1.0, -1.0]))
    assert found.templates[found.chosen[0]].startswith("its fault record, counting the feeders")
