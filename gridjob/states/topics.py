"""What a reason can be about. Features that tell one story share credit, so they are summed."""

import re
from collections import defaultdict
from typing import NamedTuple

from gridjob.inputs import FAULT, FEEDER, FEEDS, INSPECTION, MAINTENANCE
from gridjob.states.features import ON_RECORD, Feature
from gridjob.units import name_and_unit

NOUNS = {feed.name: feed.events.noun for feed in FEEDS if feed.events}
SIZE, LOCATION = "size", "location"  # a feeder's baseline, which no visit changes
_OF_SIZE = re.compile(
    r"(?i)(^|[_ ])(size|length|customers|households|premises|poles)($|[_ ](km|miles)$)"
)


class Topic(NamedTuple):
    """Topics with one name make one reason, which quotes the strongest of them."""

    name: str
    # recent, record, nearby, maintenance, condition, season, column, visit, renewal, weather,
    # or mute: with no fact of its own to quote
    kind: str
    table: str
    column: str | None = None

    @property
    def worded(self) -> str:
        header = self.column or ""
        return self.name.replace(header, name_and_unit(header)[0], 1)


# Their parts follow the features' in a forecast's contributions, in this order.
FACTORS = (
    Topic("recent visit", "visit", ""),
    Topic("renewal", "renewal", ""),
    Topic("coming weather", "weather", ""),
)


def topics_of(features: tuple[Feature, ...]) -> dict[Topic, list[int]]:
    """Each topic's features, by their places."""
    members = defaultdict(list)
    for place, feature in enumerate(features):
        members[topic_of(feature)].append(place)
    return dict(members)


def record_of(table: str) -> Topic:
    return Topic(f"{NOUNS[table]} record", "record", table)


def topic_of(feature: Feature) -> Topic:
    table, column = feature.table, feature.column
    if feature.measure == "peers" and not feature.is_lasting:
        return Topic(f"recent {NOUNS[table]}s nearby", "nearby", table, column)
    if feature.measure == "peers":
        return Topic(LOCATION, "nearby" if table == FAULT.name else "mute", table, column)
    if table == INSPECTION.name:
        subject = "findings" if feature.measure == "defect" else column
        return Topic(f"{subject} at {feature.value or 'inspection'}", "condition", table, column)
    if table == MAINTENANCE.name:
        return Topic("maintenance", "maintenance", table)
    if table in NOUNS and feature.is_lasting:
        return record_of(table)
    if table in NOUNS:
        return Topic(f"recent {NOUNS[table]}s", "recent", table)
    if feature.group == "season":
        return Topic("time of year", "season", table)
    if feature.group == "weather":
        return Topic("recent weather", "column", table, column)
    if feature.group == "place" or column == LOCATION:
        return Topic(LOCATION, "column" if feature.measure == "category" else "mute", table, column)
    if feature.label == ON_RECORD:  # a large feeder shows up in a log sooner
        return Topic(SIZE, "mute", table, column)
    if table == FEEDER.name and _OF_SIZE.search(str(column)):
        return Topic(SIZE, "column", table, column)
    name = feature.label if table == FEEDER.name or column is None else column
    return Topic(name, "column", table, column)
