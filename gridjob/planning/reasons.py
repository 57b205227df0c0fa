"""Each feeder's few strongest reasons, as codes and numbers for the view forecast_reason."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.planning.evidence import UNSUPPORTED, EvidenceFinder, unsupported
from gridjob.planning.topics import FACTORS, Topic, topics_of
from gridjob.planning.weather import about_weather
from gridjob.states.clock import Floats, Ints, Mask
from gridjob.states.state import State

_MOST_REASONS = 5  # as many as the view reads
_LEAST_LOG_FACTOR, _LARGE_LOG_FACTOR = 0.03, 0.2
_LOWERING_WEIGHT = 0.5  # the question is why a risk is high
_REMAINDER = (0, "all else", "all else together")


@dataclass(frozen=True)
class Reasons:
    phrases: pl.DataFrame  # phrase, topic, template
    feeders: pl.DataFrame  # phrases, evidence, log_factors


def reasons(
    contributions: dict[int, Floats],
    state: State,
    finder: EvidenceFinder,
    ahead: DaysAhead | None = None,
) -> Reasons:
    """`contributions` has, by rising horizon, each feature's part in each feeder's log-risk."""
    topics, first = topics_of(state.features), next(iter(contributions.values()))
    of_factors = range(len(state.features), first.shape[1])
    topics |= {topic: [place] for topic, place in zip(FACTORS, of_factors, strict=False)}
    parts = np.array([_by_topic(part, topics) for part in contributions.values()])
    strengths = first.std(axis=0)

    phrases = [_REMAINDER]
    codes = np.zeros(parts.shape[1:], np.int64)
    evidence = np.zeros((*codes.shape, 2))
    is_warned = np.zeros(parts.shape, bool)
    for place, (topic, members) in enumerate(topics.items()):
        part = parts[:, :, place]
        overall = part.sum(axis=0)
        if topic.kind == "weather" and ahead:
            found, is_meant, is_bad = about_weather(ahead, state.weather.today, list(contributions))
            part *= is_meant
            is_warned[:, :, place] = is_meant & is_bad
        elif np.abs(part).max() < _LEAST_LOG_FACTOR:
            continue
        else:
            found = finder.about(topic, members[strengths[members].argmax()], overall)
        # What the counts would seem to contradict stays in the remainder, unless it is large.
        part *= (found.chosen != UNSUPPORTED) | (np.abs(part) >= _LARGE_LOG_FACTOR)
        part *= (part * overall > 0) | (topic.kind in ("column", "weather"))
        templates = [*found.templates, unsupported(topic)]
        codes[:, place] = len(phrases) + found.chosen % len(templates)
        evidence[:, place] = np.column_stack([found.value, found.usual])
        phrases += [(code, topic.name, t) for code, t in enumerate(templates, len(phrases))]

    parts[np.abs(parts) < _LEAST_LOG_FACTOR] = 0
    # A bad day is named even where it raises all feeders alike. A factor of exactly 1 is not shown.
    parts[is_warned & (parts == 0)] = 0.001
    order, n_kept = _strongest(parts, np.asarray(is_warned.any(axis=0)))
    rows = np.arange(len(order))[:, None]
    kept = np.arange(order.shape[1]) < n_kept[:, None]
    codes, evidence = codes[rows, order], evidence[rows, order]
    thousandths = np.round(1000 * parts[:, rows, order].transpose(1, 0, 2)).clip(-32e3, 32e3)
    table = pl.DataFrame(phrases, ["phrase", "topic", "template"], orient="row")
    return Reasons(
        table.filter(pl.col("phrase").is_in([0, *np.unique(codes[kept])])),
        pl.DataFrame(
            {
                "phrases": _lists(codes, kept, pl.Int16()),
                "evidence": _lists(evidence, kept[:, :, None], pl.Float32()),
                "log_factors": _lists(thousandths, kept[:, None, :], pl.Int16()),
            }
        ),
    )


def _by_topic(contributions: Floats, topics: dict[Topic, list[int]]) -> Floats:
    return np.column_stack([contributions[:, members].sum(axis=1) for members in topics.values()])


def _strongest(parts: Floats, is_warned: Mask) -> tuple[Ints, Ints]:
    """Each feeder's topics, strongest first, and how many of them are worth showing."""
    weight = np.maximum(parts, -_LOWERING_WEIGHT * parts).max(axis=0)
    # What raises any horizon's forecast most is always among them.
    is_top = ((parts == parts.max(axis=2, keepdims=True)) & (parts > 0)).any(axis=0)
    order = np.argsort(-(weight + 100 * (is_top | is_warned)), axis=1, kind="stable")[
        :, :_MOST_REASONS
    ]
    return order, np.count_nonzero(weight, axis=1).clip(max=_MOST_REASONS)


def _lists(values: Floats | Ints, kept: Mask, kind: pl.DataType) -> pl.Series:
    """Each feeder's kept values, in one flat list."""
    flat = np.where(kept, values, np.nan).reshape(len(values), -1)
    items = pl.Series(flat.ravel(), nan_to_null=True).cast(kind).reshape(flat.shape)
    return items.arr.to_list().list.drop_nulls()
