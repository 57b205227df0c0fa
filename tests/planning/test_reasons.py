"""Reasons from hand-made records and contributions, as the view words them."""

import numpy as np
import polars as pl
import pytest

from gridjob.planning.evidence import EvidenceFinder
from gridjob.planning.reasons import reasons
from gridjob.planning.topics import topics_of
from gridjob.settings import Settings
from tests.planning.grid import NOW, fault, known
from tests.records import day

FEEDERS = {
    "feeder_id": list("abcdef"),
    "substation": list("xxxyyy"),
    "length_km": [12.34, 2, 3, 4, 5, None],
    "5% sheath": ["100% lead", "100% lead", "pvc", "pvc", "pvc", "pvc"],
}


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
    places = {topic.name: members[0] for topic, members in topics_of(state.features).items()}

    def tell(feeder_id, parts):
        """The feeder's sentences and factors, if these topics have these log-factors."""
        row, contributions = "abcdef".index(feeder_id), np.zeros(state.values.shape)
        for topic, part in parts.items():
            contributions[row, places[topic]] = part
        found = reasons(
            {30: contributions}, state, EvidenceFinder(records, state, past, Settings())
        )
        templates = dict(found.phrases.select("phrase", "template").rows())
        phrases, evidence, factors = found.feeders.select(pl.all()).row(row)
        sentences = []
        for phrase, value, usual in zip(phrases, evidence[::2], evidence[1::2], strict=True):
            text = templates[phrase].replace("%1$s", f"{value:g}").replace("%2$s", f"{usual:g}")
            sentences.append(text.replace("%3$s", "s" * (value != 1)) % ())
        return dict(zip(sentences, factors, strict=True))

    return tell


@pytest.mark.parametrize(
    ("feeder_id", "topic", "part", "sentence"),
    [
        ("a", "recent alarms", 1, "7 alarms in 14 days; usual for it is 0.46"),
        ("b", "fault record", 1, "9 faults in 2 years; usual is 2"),
        ("c", "fault record", -1, "0 faults in a year; usual is 0.67"),
        ("b", "recent faults", 1, "1 fault in 7 days; usual is 0.17"),
        ("a", "length", 1, "length is 12.3 km; usual is 5.3"),
        ("f", "length", -1, "length is not recorded"),
        ("a", "5% sheath", 1, "5% sheath is 100% lead, as on 33% of feeders"),
        (
            "a",
            "maintenance",
            1,
            "400 days since maintenance, leaving out the last 90 days; usual is 115",
        ),
        (
            "e",
            "maintenance",
            1,
            "its size, going by 1 maintenance job in a year, leaving out the last 90 days; "
            "usual is 0.67",
        ),
        (
            "a",
            "faults in its substation",
            1,
            "the other feeders of its substation averaged 5 faults in 2 years; usual is 2",
        ),
    ],
)
def test_a_reason_quotes_the_records(told, feeder_id, topic, part, sentence):
    assert told(feeder_id, {topic: part}) == {sentence: 1000 * part}


def test_what_the_records_contradict_or_is_slight_stays_in_the_remainder(told):
    assert told("f", {"fault record": 0.1, "length": 0.02}) == {}
    (large,) = told("f", {"fault record": 1})
    assert large == "fault record weighed with its other signs, though not the count alone"


def test_the_strongest_raising_reason_survives_many_lowering_ones(told):
    lowering = [
        "recent alarms",
        "recent faults",
        "fault record",
        "length",
        "faults in its substation",
    ]
    found = told("f", dict.fromkeys(lowering, -2) | {"5% sheath": 0.1})
    assert len(found) == 5 and max(found.values()) == 100


def test_no_count_is_quoted_for_a_feeder_that_replaced_another():
    feeders = {"feeder_id": ["new", "old", "other"]}
    feeders |= {"in_service_from": [day(700), None, None], "in_service_to": [None, day(700), None]}
    faults = [fault("old", 50 * n) for n in range(12)] + [fault("other", NOW - 1)]
    succession = [{"feeder_id": "new", "predecessor_id": "old", "changed_at": day(700)}]
    records, state, past = known(feeders, faults, succession=succession)
    (topic,) = (topic for topic in topics_of(state.features) if topic.name == "fault record")
    found = EvidenceFinder(records, state, past, Settings()).about(topic, 0, np.array([1.0, -1.0]))
    assert found.templates[found.chosen[0]].startswith("its fault record, counting the feeders")
