"""The facts behind each topic, in units that a planner can check against the records."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import ALARM, DEFECT, FAULT, FEED_NAMED, MAINTENANCE
from gridjob.planning.past import Areas, FaultRecord
from gridjob.states.after_work import Effect
from gridjob.states.clock import DAY, column_ticks, ticks
from gridjob.states.columns import as_labels, column_of, places
from gridjob.states.features import LOG_START_DAYS, Feature, spelled_levels
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.states.topics import LOCATION, NOUNS, SIZE, Topic
from gridjob.units import name_and_unit, with_unit
from gridjob.wording import period

# A reason quotes whichever of these windows, in days, makes its point best.
_WINDOWS = {
    ("recent", FAULT.name): (7, 30, 90),
    ("recent", ALARM.name): (3, 7, 14, 30),
    ("record", FAULT.name): (365, 3 * 365, 5 * 365),
    ("record", ALARM.name): (365,),
    ("nearby", FAULT.name): (14, 30, 60),
    ("nearby", ALARM.name): (14, 30),
}
_LASTING_WINDOWS = (3 * 365,)
_RECENT_DAYS = {FAULT.name: 90, ALARM.name: 30}
# A count is quoted if its square root is this far from the usual one's; 0.5 is a standard error.
_LEAST_SURPRISE = {"record": 0.35, "recent": 0.5, "nearby": 0.5, "maintenance": 0.7}
_FEWEST_MISSED = 3  # a quiet spell is chance, unless so many events were due
_LEAST_RATIO, _LEAST_SPREADS, _COMMON_PERCENT = 1.2, 0.25, 67
UNSUPPORTED = -1  # in place of a sentence: no fact points the way that the feeder's factor does
# Placeholders of PostgreSQL's format().
_VALUE, _USUAL, _PLURAL = "%1$s", "%2$s", "%3$s"


@dataclass(frozen=True)
class Evidence:
    """Sentences with gaps, and for each feeder the one to use and what fills it."""

    templates: list[str]
    chosen: Ints
    value: Floats
    usual: Floats

    def only(self, is_supported: Mask) -> "Evidence":
        return replace(self, chosen=np.where(is_supported, self.chosen, UNSUPPORTED))


class EvidenceFinder:
    def __init__(self, records: Records, state: State, past: FaultRecord) -> None:
        self._records, self._state, self._past = records, state, past
        self._size, self._now = len(state.places), ticks(state.as_of)
        self._lags = defaultdict(int, {feature.table: feature.lag for feature in state.features})
        # Caching bound methods would make a cycle, which keeps the slot's records in memory.
        self._known_events: dict[str, tuple[Ints, Floats]] = {}
        self._known_counts: dict[tuple[str, int], tuple[Floats, Floats]] = {}
        self._peers = cache(lambda column: Areas.of(as_labels(column_of(past.feeders, column))))

    def about(self, topic: Topic, lead: int, log_factors: Floats) -> Evidence:
        """`lead` is the topic's strongest feature."""
        raises = np.sign(log_factors)
        match topic.kind:
            case "nearby":
                return self._counted(topic, raises)
            case "recent" | "record":
                return self._unless_inherited(topic, self._counted(topic, raises))
            case "maintenance" if topic.name == SIZE:
                return self._counted(topic, raises).only(~self._state.carries_history)
            case "maintenance":
                last = self._last_work()
                is_marked = _differs(last.value, last.usual, raises)
                return self._unless_inherited(topic, last.only(is_marked))
            case "condition":
                return self._last_result(self._state.features[lead], log_factors)
            case "visit":
                return self._after_work("visit", "repaired or found clear")
            case "renewal":
                return self._after_work("renewal", "renewed in whole or part")
            case "mute" | "season":
                none = np.zeros(self._size)
                found = Evidence(["the time of year"], none.astype(np.int64), none, none)
                return found.only(np.full(self._size, topic.kind == "season"))
        feature, values = self._state.features[lead], self._state.values[:, lead].astype(np.float64)
        if feature.measure == "category":
            return self._category(feature, values)
        if feature.column == "in_service_from" and self._state.coverage[FAULT.name].begins:
            is_age = np.abs(values * 365.25 - self._reach(FAULT.name)) > LOG_START_DAYS
            return _measured(feature, np.where(is_age, values, np.nan), log_factors)
        return _measured(feature, values, log_factors)

    def work_wears_off(self, log_factors: Floats) -> bool:
        """On some grids it does. On others, much work marks a large feeder."""
        days = self._last_work().value
        return bool((days - days.mean()) @ log_factors > 0)

    def _category(self, feature: Feature, values: Floats) -> Evidence:
        label = plain(feature.worded[0])
        share = "" if feature.group == "place" else f", as on {_USUAL}%% of feeders"
        templates = [f"{label} is of a kind that the model has not seen"] + [
            f"{label} is {plain(level)}{share}"
            for level in spelled_levels(feature, self._past.feeders)
        ]
        chosen = np.nan_to_num(values + 1).astype(np.int64)
        percent = 100 * np.bincount(chosen)[chosen] / len(chosen)
        found = Evidence(templates, chosen, np.zeros(len(values)), _rounded(percent))
        return found.only(~np.isnan(values) & (percent < _COMMON_PERCENT))

    def _last_result(self, feature: Feature, log_factors: Floats) -> Evidence:
        """The standing result with its age, which is part of the sentence for lack of a gap."""
        condition, rows = self._state.after_work.condition, self._state.after_work.places
        value, age = (part[rows] for part in condition.results(feature, self._now))
        kind = plain(feature.value or "inspection")
        name, unit = map(plain, name_and_unit(str(feature.column)))
        none = np.zeros(self._size)
        if feature.measure == "result":
            found, which = _measured(feature, value, log_factors), none.astype(np.intp)
            own, usual = with_unit(_VALUE, unit), with_unit(_USUAL, unit)
            facts = [f"{name} was {own} at its last {kind}, {{}}; usual is {usual}"]
            is_marked = found.chosen != UNSUPPORTED
        else:
            grades, which = np.unique(
                condition.grades(feature, self._now)[rows], return_inverse=True
            )
            found, is_marked = Evidence([], rows, none, none), ~np.isnan(age)
            if feature.measure == "defect":
                is_marked &= (grades[which] == DEFECT) == (log_factors > 0)
            facts = [f"{name} was {plain(grade)} at its last {kind}, {{}}" for grade in grades]
        templates: dict[str, int] = {}
        chosen = np.full(self._size, UNSUPPORTED)
        for row in np.flatnonzero(is_marked & ~np.isnan(age)):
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

    def _events(self, table: str) -> tuple[Ints, Floats]:
        if table not in self._known_events:
            self._known_events[table] = self._read_events(table)
        return self._known_events[table]

    def _counts(self, table: str, days: int) -> tuple[Floats, Floats]:
        if (table, days) not in self._known_counts:
            self._known_counts[table, days] = self._count(table, days)
        return self._known_counts[table, days]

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
        wanted = _WINDOWS.get((topic.kind, table), _LASTING_WINDOWS)
        wanted = _LASTING_WINDOWS if topic.name == LOCATION else wanted
        lag = self._lags[table]
        windows = sorted({min(days, reach) for days in wanted if days > lag})
        seen, watched = map(np.array, zip(*(self._counts(table, d) for d in windows), strict=True))
        if topic.kind == "recent":
            usual, whose = watched * self._own_rate(table), "usual for it is"
            whole = usual
        else:
            rate = seen.sum(axis=1) / np.maximum(watched.sum(axis=1), 1)
            usual, whose = watched * rate[:, None], "usual is"
            whole = np.broadcast_to((watched.max(axis=1) * rate)[:, None], usual.shape)
        lead = ""
        among = np.ones(self._size)
        if topic.kind == "nearby":
            among, seen, usual = map(self._peers(topic.column).of_others, (among, seen, usual))
            lead = f"the other feeders of its {plain(topic.column).replace('_', ' ')} averaged "
        surprise = (np.sqrt(seen) - np.sqrt(np.maximum(usual, 0))) * raises
        surprise *= _differs(seen, usual, raises)
        if topic.kind == "recent":
            surprise *= (raises > 0) | (usual >= _FEWEST_MISSED)
        best, feeders = surprise.argmax(axis=0), np.arange(self._size)
        counted = f"{lead}{_VALUE} {noun}{_PLURAL}"
        but = _leaving_out(lag)
        templates = [f"{counted} in {period(days)}{but}; {whose} {_USUAL}" for days in windows]
        templates.append(f"{counted} in its short record{but}; {whose} {_USUAL} in that time")
        is_younger = self._state.days_in_service < 0.9 * np.array(windows)[best]
        is_younger &= topic.kind != "nearby"
        value = _rounded(seen[best, feeders] / np.maximum(among, 1))
        # One period has one usual count, whichever feeder it is quoted for.
        quoted = _rounded(np.where(is_younger, usual, whole)[best, feeders])
        is_marked = surprise[best, feeders] >= _LEAST_SURPRISE[topic.kind]
        found = Evidence(templates, np.where(is_younger, len(windows), best), value, quoted)
        return found.only(is_marked & ((value - quoted) * raises > 0))

    def _own_rate(self, table: str) -> Floats:
        """Events a day before the recent ones; the fleet's rate for a feeder that is newer."""
        whole = self._counts(table, self._reach(table))
        recent = _RECENT_DAYS.get(table, 30)
        seen, watched = np.subtract(whole, self._counts(table, recent))
        fleet = whole[0].sum() / max(whole[1].sum(), 1)
        return np.where(watched >= recent, seen / np.maximum(watched, 1), fleet)

    def _last_work(self) -> Evidence:
        table = MAINTENANCE.name
        feeder, age = self._events(table)
        reach = self._reach(table)
        since = np.full(self._size, float(reach))
        np.minimum.at(since, feeder, age)
        usual, had_none = np.median(since), np.bincount(feeder, minlength=self._size) == 0
        ending = f"; usual is {_USUAL} days" if usual < reach else "; most feeders have had none"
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


def _differs(value: Floats, usual: Floats, raises: Floats) -> Mask:
    """Whether an amount is clearly above the usual where that raises risk, or clearly below."""
    return np.where(raises > 0, value > _LEAST_RATIO * usual, _LEAST_RATIO * value < usual)


def _measured(feature: Feature, values: Floats, log_factors: Floats) -> Evidence:
    """Values that stand apart, on the side where the fleet's factors are like the feeder's."""
    label, unit = map(plain, feature.worded)
    template = f"{label} is {with_unit(_VALUE, unit)}; usual is {with_unit(_USUAL, unit)}"
    known = values[~np.isnan(values)]
    known = known if len(known) else np.zeros(1)
    least, low, high, most = np.quantile(known, [0.02, 0.1, 0.9, 0.98], method="nearest")
    known = known.clip(least, most)
    usual = known.mean()  # a mean, since factors are against the average feeder
    # As many decimals as it takes to tell feeders apart.
    decimals = max(0, 1 - int(np.floor(np.log10((high - low) / 2)))) if high > low else 6
    shown, usual = np.nan_to_num(values, nan=usual).round(decimals), np.round(usual, decimals)
    apart = shown - usual
    slope = np.sign(apart) @ log_factors
    is_marked = (np.abs(apart) > _LEAST_SPREADS * known.std()) & (apart * slope * log_factors > 0)
    chosen = np.zeros(len(values), np.int64)
    return Evidence([template], chosen, shown, np.full(len(values), usual)).only(is_marked)


def _ago(days: float) -> str:
    if days < 60:
        return f"{period(max(int(days), 1))} ago"
    return f"{days / 30.44:.0f} months ago" if days < 730 else f"{days / 365.25:.0f} years ago"


def _rounded(values: Floats) -> Floats:
    """Two significant digits, but never coarser than whole numbers."""
    scale = 10 ** (1 - np.floor(np.log10(values.clip(1e-12, 10))))
    return np.where(values >= 10, np.round(values), np.floor(values * scale + 0.5) / scale)


def plain(text: str | None) -> str:
    return str(text).replace("%", "%%")
