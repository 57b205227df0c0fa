"""Each feeder's days with events, against what the fleet's own record leads one to expect.

Comparing with the fleet day by day cancels season, storms and gaps in the feed, and allows for
each feeder's time in service.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from gridjob.inputs import InputTable
from gridjob.settings import Settings
from gridjob.states.clock import DAY, Floats, Ints, Mask, column_ticks, known_from
from gridjob.states.features import Feature, as_labels
from gridjob.states.fleet import Fleet, column_of, places

MEASURES = ("rate", "peers")
# Events imagined at exactly the fleet's rate, which keep a few real ones from saying too much.
_PRIOR = 1.0
_PEERS_PRIOR = 3.0

Kind = tuple[str | None, str | None]
_ALL: Kind = (None, None)


@dataclass(frozen=True)
class Tally:
    """Decayed days with events, seen and expected, by kind of event, half-life and feeder."""

    kinds: list[Kind]
    half_lives: list[int]
    seen: Floats
    expected: Floats

    def of(self, half_life: int, kind: Kind = _ALL) -> tuple[Floats, Floats]:
        place = self.kinds.index(kind), self.half_lives.index(half_life)
        return self.seen[place], self.expected[place]

    def share(self, column: str | None, value: str | None, in_service: Ints) -> Floats:
        """Each feeder's usual share of the fleet's events of a kind."""
        seen, expected = self.of(self.half_lives[-1], (column, value))
        ratio = (seen + _PEERS_PRIOR) / (expected + _PEERS_PRIOR)
        return ratio / (ratio[in_service].sum() or 1)

    def values(self, feature: Feature, fleet: Fleet, started: Mask) -> Floats:
        if feature.measure == "rate":
            seen, expected = self.of(feature.days, (feature.column, feature.value))
            return np.log((seen + _PRIOR) / (expected + _PRIOR))
        groups = fleet.groups(str(feature.column))
        seen, expected = (_of_others(part * started, groups) for part in self.of(feature.days))
        return np.log((seen + _PEERS_PRIOR) / (expected + _PEERS_PRIOR))


def _of_others(amounts: Floats, groups: Ints) -> Floats:
    return np.where(groups > 0, np.bincount(groups, amounts)[groups] - amounts, 0)


class EventDays:
    """The days on which each feeder had an event, in all and of each kind, in order of day."""

    def __init__(
        self,
        feed: InputTable,
        rows: pl.DataFrame,
        features: Sequence[Feature],
        fleet: Fleet,
        settings: Settings,
        half_lives: Sequence[int] = (),
    ) -> None:
        self._fleet = fleet
        self._half_lives = sorted({*half_lives, *(feature.days for feature in features)})
        kinds = [(feature.column, feature.value) for feature in features if feature.value]
        self._kinds = [_ALL, *dict.fromkeys(kinds)]

        clock = rows[str(feed.clock)]
        feeder = places(rows["feeder_id"], fleet.ids)
        day = fleet.day_of(column_ticks(clock))
        usable = (feeder >= 0) & (day >= 0)
        feeder, day = feeder[usable], day[usable]
        known = known_from(clock, rows["recorded_at"], settings)[usable]
        known = np.maximum(known, fleet.since[feeder])
        labels = {name: as_labels(column_of(rows, name)) for name in dict(kinds)}

        self._n_series = len(self._kinds) * fleet.size
        keys, knowns = [day * self._n_series + feeder], [known]
        for number, (name, value) in enumerate(self._kinds[1:], start=1):
            matches = labels[name].eq_missing(value).to_numpy()[usable]
            keys.append(keys[0][matches] + number * fleet.size)
            knowns.append(known[matches])
        key, known = np.concatenate(keys), np.concatenate(knowns)
        order = np.argsort(key)
        key = key[order]
        firsts = np.flatnonzero(np.diff(key, prepend=-1))
        self._known_from = np.minimum.reduceat(known[order], firsts)
        day, series = np.divmod(key[firsts], max(self._n_series, 1))
        self._series = series.astype(np.int32)
        n_days = len(fleet.n_in_service)
        self._day_starts = day.searchsorted(np.arange(n_days + 1)).astype(np.int32)
        self._day_and_kind = day * len(self._kinds) + series // max(fleet.size, 1)

    def tally(self, now: int, first_day: int, day_weights: Floats, aged_to: int) -> Tally:
        """Rows known at `now` on the weighted days from `first_day`, as old as at `aged_to`."""
        fleet, n_kinds, n_days = self._fleet, len(self._kinds), len(day_weights)
        days = slice(first_day, first_day + n_days)
        ages = np.maximum((aged_to - fleet.midnights[days]) / DAY - 0.5, 0)
        kernel = day_weights[:, None] * np.exp2(-ages[:, None] / self._half_lives)

        starts = self._day_starts[first_day : first_day + n_days + 1]
        rows = slice(starts[0], starts[-1])
        known = (self._known_from[rows] <= now).astype(np.float64)
        events = (known, self._series[rows], starts - starts[0])
        seen = csc_array(events, shape=(self._n_series, n_days)) @ kernel

        cells = self._day_and_kind[rows] - first_day * n_kinds
        daily = np.bincount(cells, known, n_days * n_kinds).reshape(n_days, n_kinds)
        per_feeder = daily.T / np.maximum(fleet.n_in_service[days], 1)
        from_today = np.cumsum(per_feeder[:, None, ::-1] * kernel.T[:, ::-1], axis=2)
        days_in_service = np.clip(first_day + n_days - 1 - fleet.start_day, 0, n_days - 1)
        return Tally(
            self._kinds,
            self._half_lives,
            seen.reshape(n_kinds, fleet.size, len(self._half_lives)).transpose(0, 2, 1),
            from_today[:, :, days_in_service],
        )
