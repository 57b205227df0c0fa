"""What a reason can be about. Features that tell one story share credit, so they are summed."""

from collections import defaultdict
from typing import NamedTuple

from gridjob.inputs import FEEDS, INSPECTION, MAINTENANCE
from gridjob.states.features import Feature

NOUNS = {feed.name: feed.events.noun for feed in FEEDS if feed.events}


class Topic(NamedTuple):
    name: str
    # recent, record, nearby, maintenance, condition, position, season, column, visit, renewal
    # or weather
    kind: str
    table: str
    column: str | None = None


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
        members[_topic(feature)].append(place)
    return dict(members)


def _topic(feature: Feature) -> Topic:
    table, column = feature.table, feature.column
    if feature.measure == "peers" and table in NOUNS:
        return Topic(f"{NOUNS[table]}s in its {column}", "nearby", table, column)
    if table == INSPECTION.name:
        subject = "findings" if feature.measure == "defect" else column
        return Topic(f"{subject} at {feature.value or 'inspection'}", "condition", table, column)
    if table == MAINTENANCE.name:
        return Topic("maintenance", "maintenance", table)
    if table in NOUNS and feature.is_lasting:
        return Topic(f"{NOUNS[table]} record", "record", table)
    if table in NOUNS:
        return Topic(f"recent {NOUNS[table]}s", "recent", table)
    if feature.group == "season":
        return Topic("time of year", "season", table)
    if feature.group == "place" and column in ("latitude", "longitude"):
        return Topic("position", "position", table)
    name = feature.label if table == "feeder" or column is None else column
    return Topic(name, "column", table, column)
