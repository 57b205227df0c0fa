"""The facts behind each topic, in units that a planner can check against the records."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from gridjob.inputs import ALARM, FAULT, FEED_NAMED
from gridjob.planning.past import Areas, FaultRecord
from gridjob.planning.topics import NOUNS, Topic
from gridjob.settings import Settings
from gridjob.states.after_work import Effect
from gridjob.states.clock import DAY, Floats, Ints, column_ticks, ticks
from gridjob.states.condition import Condition
from gridjob.states.features import Feature, as_labels
from gridjob.states.fleet import column_of, places
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.wording import period

# A reason quotes whichever of these windows, in days, makes its point best.
_WINDOWS = {
    ("recent", FAULT.name): (7, 30, 90),
    ("recent", ALARM.name): (3, 7, 14, 30),
    ("record", FAULT.name): (365, 3 * 365, 5 * 365),
}
_OTHER_WINDOWS = (30, 365, 3 * 365)
_RECENT_DAYS = 30
UNSUPPORTED = -1  # in place of a sentence: no count points the way that the feeder's factor does
# Placeholders of PostgreSQL's format().
_VALUE, _USUAL, _PLURAL = "%1$s", "%2$s", "%3$s"


@dataclass(frozen=True)
class Evidence:
    """Sentences with gaps, and for each feeder the one to use and what fills it."""

    templates: list[str]
    chosen: Ints
    value: Floats
    usual: Floats


class EvidenceFinder:
    def __init__(
        self, records: Records, state: State, past: FaultRecord, settings: Settings
    ) -> None:
        self._condition = cache(lambda: Condition(records, settings))
        self._records, self._state, self._past = records, state, past
        self._size, self._now = len(state.places), ticks(state.as_of)
        self._lags = defaultdict(int, {feature.table: feature.lag for feature in state.features})
        self._events, self._counts = cache(self._read_events), cache(self._count)

    def about(self, topic: Topic, lead: int, log_factors: Floats) -> Evidence:
        """`lead` is the topic's strongest feature."""
        raises = np.sign(log_factors)
        match topic.kind:
            case "nearby":
                return self._counted(topic, raises)
            case "recent" | "record":
                return self._unless_inherited(topic, self._counted(topic, raises))
            case "maintenance":
                # On some grids work wears off. On others, much work marks a large feeder.
                last = self._last_work(topic.table)
                wears_off = (last.value - last.value.mean()) @ log_factors > 0
                own = last if wears_off else self._counted(topic, raises)
                return self._unless_inherited(topic, own)
            case "condition":
                return self._last_result(self._state.features[lead])
            case "visit":
                return self._after_work("visit", "repaired or found clear")
            case "renewal":
                return self._after_work("renewal", "renewed in whole or part")
            case "position" | "season":
                none = np.zeros(self._size)
                text = "its position on the map" if topic.kind == "position" else "the time of year"
                return Evidence([text], none.astype(np.int64), none, none)
        return _measured(self._state.features[lead], self._state.values[:, lead].astype(np.float64))

    def _last_result(self, feature: Feature) -> Evidence:
        """The standing result with its age, which is part of the sentence for lack of a gap."""
        condition, rows = self._condition(), self._state.places
        value, age = (part[rows] for part in condition.results(feature, self._now))
        kind, name = plain(feature.value or "inspection"), plain(feature.column).replace("_", " ")
        none = np.zeros(self._size)
        if feature.measure == "result":
            found, which = _measured(feature, value), none.astype(np.intp)
            facts = [f"{name} was {_VALUE} at its last {kind}, {{}}; usual is {_USUAL}"]
        else:
            grades, which = np.unique(
                condition.grades(feature, self._now)[rows], return_inverse=True
            )
            found = Evidence([], rows, none, none)
            facts = [f"{name} was {plain(grade)} at its last {kind}, {{}}" for grade in grades]
        templates = {f"no {kind} on record gives its present {name}": 0}
        chosen = np.zeros(self._size, np.int64)
        for row in np.flatnonzero(~np.isnan(age)):
            text = _ago(age[row]).join(facts[int(which[row])].rsplit("{}", 1))
            chosen[row] = templates.setdefault(text, len(templates))
        return Evidence(list(templates), chosen, found.value, found.usual)

    def _after_work(self, effect: Effect, words: str) -> Evidence:
        days = np.nan_to_num(np.floor(self._state.after_work.days_since(effect)), posinf=0)
        none = np.zeros(self._size)
        return Evidence([f"{words} {_VALUE} day{_PLURAL} ago"], none.astype(np.int64), days, none)

    def _unless_inherited(self, topic: Topic, own: Evidence) -> Evidence:
        """The rows under a feeder's own id are not the whole story if it replaced others."""
        chosen = np.where(self._state.carries_history, len(own.templates), own.chosen)
        templates = [*own.templates, f"its {topic.name}, counting the feeders that it replaced"]
        return Evidence(templates, chosen, own.value, own.usual)

    def _read_events(self, table: str) -> tuple[Ints, Floats]:
        """Each event's feeder, and its age in days."""
        if table == FAULT.name:
            return self._past.feeder, self._past.age_days
        rows = self._records.tables[table]
        feeder = places(rows["feeder_id"], self._state.feeder_ids).astype(np.int64)
        age = (self._now - column_ticks(rows[FEED_NAMED[table].clock])) / DAY
        counts = (feeder >= 0) & (age >= self._lags[table])
        return feeder[counts], age[counts]

    def _count(self, table: str, days: int) -> tuple[Floats, Floats]:
        """Each feeder's events in the last `days`, and on how many of those days it was watched."""
        feeder, age = self._events(table)
        start = self._now - np.minimum(self._state.days_in_service, days) * DAY
        watched = np.zeros(self._size)
        for first, last in self._state.coverage[table].spans:
            end = min(ticks(last), self._now - self._lags[table] * DAY)
            watched += np.maximum(end - np.maximum(start, ticks(first)), 0) / DAY
        return np.bincount(feeder[age <= days], minlength=self._size).astype(float), watched

    def _reach(self, table: str) -> int:
        """How many days back the feed's rows go."""
        begins = self._state.coverage[table].begins or self._state.as_of
        days = -((ticks(begins) - self._now) // DAY)
        return min(days, FEED_NAMED[table].lookback.days)

    def _counted(self, topic: Topic, raises: Floats) -> Evidence:
        table, noun, reach = topic.table, NOUNS[topic.table], self._reach(topic.table)
        wanted = _WINDOWS.get((topic.kind, table), _OTHER_WINDOWS)
        lag = self._lags[table]
        windows = sorted({min(days, reach) for days in wanted if days > lag})
        seen, watched = map(np.array, zip(*(self._counts(table, d) for d in windows), strict=True))
        if topic.kind == "recent" and table == ALARM.name:
            usual, whose = watched * self._own_rate(table), "usual for it is"
        else:
            rate = seen.sum(axis=1) / np.maximum(watched.sum(axis=1), 1)
            usual, whose = watched * rate[:, None], "usual is"
        lead = "its size, going by " if topic.kind == "maintenance" else ""
        among = np.ones(self._size)
        if topic.kind == "nearby":
            groups = Areas.of(as_labels(column_of(self._past.feeders, topic.column)))
            among = groups.total(among)[groups.of_feeder] - 1
            seen, usual = (
                np.array([groups.total(row)[groups.of_feeder] - row for row in rows])
                for rows in (seen, usual)
            )
            lead = f"the other feeders of its {plain(topic.column)} averaged "
        surprise = (np.sqrt(seen) - np.sqrt(np.maximum(usual, 0))) * raises
        best, feeders = surprise.argmax(axis=0), np.arange(self._size)
        counted = f"{lead}{_VALUE} {noun}{_PLURAL}"
        but = _leaving_out(lag)
        templates = [f"{counted} in {period(days)}{but}; {whose} {_USUAL}" for days in windows]
        templates.append(
            f"{counted} on record{but}; usual for its short time in service is {_USUAL}"
        )
        is_younger = self._state.days_in_service < 0.9 * np.array(windows)[best]
        chosen = np.where(is_younger & (topic.kind != "nearby"), len(windows), best)
        return Evidence(
            templates,
            np.where(surprise[best, feeders] > 1e-6, chosen, UNSUPPORTED),
            *(_rounded(part[best, feeders] / np.maximum(among, 1)) for part in (seen, usual)),
        )

    def _own_rate(self, table: str) -> Floats:
        """Events a day before the latest month; the fleet's rate for a feeder that is newer."""
        whole = self._counts(table, self._reach(table))
        seen, watched = np.subtract(whole, self._counts(table, _RECENT_DAYS))
        fleet = whole[0].sum() / max(whole[1].sum(), 1)
        return np.where(watched >= _RECENT_DAYS, seen / np.maximum(watched, 1), fleet)

    def _last_work(self, table: str) -> Evidence:
        feeder, age = self._events(table)
        reach = self._reach(table)
        since = np.full(self._size, float(reach))
        np.minimum.at(since, feeder, age)
        usual, had_none = np.median(since), np.bincount(feeder, minlength=self._size) == 0
        ending = f"; usual is {_USUAL}" if usual < reach else "; most feeders have had none"
        but = _leaving_out(self._lags[table])
        templates = [
            f"{_VALUE} day{_PLURAL} since maintenance{but}{ending}",
            f"no maintenance on record in {period(reach)}{but}",
        ]
        return Evidence(
            templates, had_none * 1, np.floor(since), np.full(self._size, np.floor(usual))
        )


def _leaving_out(lag: int) -> str:
    return f", leaving out the last {lag} days" if lag else ""


def unsupported(topic: Topic) -> str:
    return f"{plain(topic.name)} weighed with its other signs, though not the count alone"


def _measured(feature: Feature, values: Floats) -> Evidence:
    label, unknown = plain(feature.label).replace("_", " "), np.isnan(values)
    templates, known = [f"{label} is not recorded"], values[~unknown]
    if feature.measure == "category":
        chosen = np.where(unknown, 0, values + 2).astype(np.int64)
        templates.append(f"{label} is of a kind that the model has not seen")
        templates += [f"{label} is {plain(v)}, as on {_USUAL}%% of feeders" for v in feature.levels]
        percent = 100 * np.bincount(chosen)[chosen] / len(chosen)
        return Evidence(templates, chosen, np.zeros(len(values)), _rounded(percent))
    unit = f" {plain(feature.unit)}" if feature.unit else ""
    templates.append(f"{label} is {_VALUE}{unit}; usual is {_USUAL}")
    known = known if len(known) else np.zeros(1)
    least, low, high, most = np.quantile(known, [0.02, 0.1, 0.9, 0.98], method="nearest")
    usual = known.clip(least, most).mean()  # a mean, since factors are against the average feeder
    # As many decimals as it takes to tell feeders apart.
    decimals = max(0, 1 - int(np.floor(np.log10((high - low) / 2)))) if high > low else 6
    shown = np.nan_to_num(values).round(decimals)
    return Evidence(templates, ~unknown * 1, shown, np.full(len(values), round(usual, decimals)))


def _ago(days: float) -> str:
    if days < 60:
        return f"{period(max(int(days), 1))} ago"
    return f"{days / 30.44:.0f} months ago" if days < 730 else f"{days / 365.25:.0f} years ago"


def _rounded(values: Floats) -> Floats:
    """Two significant digits, but never coarser than whole numbers."""
    return np.where(values >= 10, np.round(values), pl.Series(values).round_sig_figs(2).to_numpy())


def plain(text: str | None) -> str:
    return str(text).replace("%", "%%")
