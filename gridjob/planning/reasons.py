"""Each feeder's few strongest reasons, as codes and numbers for the view forecast_reason."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.planning.evidence import UNSUPPORTED, Evidence, EvidenceFinder
from gridjob.planning.lists import lists
from gridjob.planning.weather import about_weather
from gridjob.states.state import State
from gridjob.states.topics import FACTORS, LOCATION, SIZE, Topic, record_of, topics_of

_MOST_REASONS = 5  # as many as the view reads
_LEAST_LOG_FACTOR = 0.03
_LOWERING_WEIGHT = 0.5  # the question is why a risk is high
_REMAINDER = (0, "all else", "all else together")


@dataclass(frozen=True)
class Reasons:
    phrases: pl.DataFrame  # phrase, topic, template
    feeders: pl.DataFrame  # phrases, evidence, log_factors


@dataclass(frozen=True)
class _Told:
    topic: Topic
    part: Floats  # by horizon and feeder
    evidence: Evidence


def reasons(
    contributions: dict[int, Floats],
    state: State,
    finder: EvidenceFinder,
    ahead: DaysAhead | None = None,
) -> Reasons:
    """`contributions` has, by rising horizon, each feature's part in each feeder's log-risk."""
    by_name = _told(contributions, state, finder)
    merged = {name: _as_one(name, told) for name, told in by_name.items()}
    *_, weather = FACTORS
    warned = np.zeros((len(contributions), len(state.places)), bool)
    if ahead:
        part = np.array([parts[:, -1] for parts in contributions.values()])
        found, part, warned = about_weather(ahead, state.weather.today, list(contributions), part)
        merged[weather.name] = part, found

    phrases = [_REMAINDER]
    parts = np.stack([part for part, _ in merged.values()], axis=2)
    codes = np.zeros(parts.shape[1:], np.int64)
    evidence = np.zeros((*codes.shape, 2))
    is_warned = warned[:, :, None] & np.array([name == weather.name for name in merged])
    for place, (name, (_, found)) in enumerate(merged.items()):
        codes[:, place] = len(phrases) + found.chosen
        evidence[:, place] = np.column_stack([found.value, found.usual])
        phrases += [(code, name, t) for code, t in enumerate(found.templates, len(phrases))]

    # A cause keeps its direction. At a horizon where it would turn, it stays in the remainder.
    parts *= parts * parts.sum(axis=0) > 0
    parts[np.abs(parts) < _LEAST_LOG_FACTOR] = 0
    # A bad day is named even where it raises all feeders alike. A factor of exactly 1 is not shown.
    parts[is_warned & (parts == 0)] = 0.001
    order, n_kept = _strongest(parts, np.asarray(is_warned.any(axis=0)))
    rows = np.arange(len(order))[:, None]
    kept = np.arange(order.shape[1]) < n_kept[:, None]
    codes, evidence = codes[rows, order], evidence[rows, order]
    thousandths = np.round(1000 * parts[:, rows, order].transpose(1, 0, 2)).clip(-32e3, 32e3)
    used = [phrases[code] for code in np.union1d(0, codes[kept])]
    return Reasons(
        pl.DataFrame(used, ["phrase", "topic", "template"], orient="row"),
        pl.DataFrame(
            {
                "phrases": lists(codes.astype(np.int16), kept),
                "evidence": lists(evidence.astype(np.float32), kept[:, :, None]),
                "log_factors": lists(thousandths.astype(np.int16), kept[:, None, :]),
            }
        ),
    )


def _told(
    contributions: dict[int, Floats], state: State, finder: EvidenceFinder
) -> dict[str, list[_Told]]:
    """By the name of a reason, its topics' parts and facts. The coming weather is left out."""
    topics, stacked = topics_of(state.features), np.array(list(contributions.values()))
    of_work = range(len(state.features), stacked.shape[2] - 1)
    topics |= {topic: [place] for topic, place in zip(FACTORS, of_work, strict=False)}
    parts = {topic: stacked[:, :, members].sum(axis=2) for topic, members in topics.items()}
    strengths = stacked[0].std(axis=0)

    by_name = defaultdict(list)
    for topic in sorted(topics, key=lambda topic: topic.kind != "recent"):
        part, members = parts[topic], topics[topic]
        overall = part.sum(axis=0)
        if topic.kind == "maintenance" and not finder.work_wears_off(overall):
            topic = topic._replace(name=SIZE)
        found = finder.about(topic, members[strengths[members].argmax()], overall)
        if topic.kind == "recent" and record_of(topic.table) in parts:
            # Recent events at the feeder's own usual rate are its record over again.
            parts[record_of(topic.table)] += part * (found.chosen == UNSUPPORTED)
        if topic.kind == "column" and topic.name not in (SIZE, LOCATION):
            # A value that raises one horizon's risk and lowers another's explains neither.
            part = part * (np.minimum(part.max(axis=0), -part.min(axis=0)) < _LEAST_LOG_FACTOR)
        by_name[topic.name].append(_Told(topic, part, found))
    return by_name


def _as_one(name: str, told: list[_Told]) -> tuple[Floats, Evidence]:
    """The part of one reason, and its strongest fact. What no fact bears out is left untold."""
    parts = np.array([one.part for one in told])
    chosen = np.array([one.evidence.chosen for one in told])
    is_mute = np.array([one.topic.kind == "mute" or name == LOCATION for one in told])
    total = (parts * ((chosen != UNSUPPORTED) | is_mute[:, None])[:, None]).sum(axis=0)
    strength = parts.sum(axis=1) * np.sign(total.sum(axis=0)) * (chosen != UNSUPPORTED)
    # A measured size is a better witness than a count of jobs.
    is_measured = np.array([name == SIZE and one.topic.kind == "column" for one in told])
    best = (strength + 100 * (strength > 0) * is_measured[:, None]).argmax(axis=0)
    quoted = best, np.arange(len(best))

    lead = f"baseline for its {name}: " if name in (SIZE, LOCATION) else ""
    templates = [lead + text for one in told for text in one.evidence.templates]
    starts = np.cumsum([0, *(len(one.evidence.templates) for one in told)])
    has_fact = strength[quoted] > 0
    return total * (has_fact | (name == LOCATION)), Evidence(
        [*templates, f"baseline for its {name}"],
        np.where(has_fact, starts[best] + chosen[quoted], len(templates)),
        np.array([one.evidence.value for one in told])[quoted],
        np.array([one.evidence.usual for one in told])[quoted],
    )


def _strongest(parts: Floats, is_warned: Mask) -> tuple[Ints, Ints]:
    """Each feeder's topics, strongest first, and how many of them are worth showing."""
    weight = np.maximum(parts, -_LOWERING_WEIGHT * parts).max(axis=0)
    # What raises any horizon's forecast most is always among them.
    is_top = ((parts == parts.max(axis=2, keepdims=True)) & (parts > 0)).any(axis=0)
    order = np.argsort(-(weight + 100 * (is_top | is_warned)), axis=1, kind="stable")[
        :, :_MOST_REASONS
    ]
    return order, np.count_nonzero(weight, axis=1).clip(max=_MOST_REASONS)
