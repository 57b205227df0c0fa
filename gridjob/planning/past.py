"""The feeders and past faults from which impacts, causes and ranges are estimated."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.settings import Settings
from gridjob.settings.planning import OTHER_CAUSES, UNKNOWN_CAUSES, Planning
from gridjob.states.clock import DAY, ticks
from gridjob.states.columns import numbered
from gridjob.states.records import Records
from gridjob.states.state import State

_MEMORY_DAYS = 5 * 365
_UNKNOWN = ("unknown", "undetermined", "unidentified", "not known", "not found", "no cause", "unk")
_SHORTEST_STEM = 5  # letters; a shorter word begins too many others, as "wind" does "winding"


@dataclass(frozen=True)
class Areas:
    names: Sequence[str]  # "" is no area
    of_feeder: Ints

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        return cls(*numbered(column.fill_null("") if column.has_nulls() else column))

    def total(self, amounts: Floats) -> Floats:
        """The last axis is by feeder, and becomes one by area."""
        return np.add.reduceat(amounts[..., self._order], self._starts, axis=-1)

    def of_others(self, amounts: Floats) -> Floats:
        """For each feeder, the total of its area's other feeders."""
        return self.total(amounts)[..., self.of_feeder] - amounts

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.of_feeder, kind="stable")

    @cached_property
    def _starts(self) -> Ints:
        return self.of_feeder[self._order].searchsorted(np.arange(len(self.names)))


@dataclass(frozen=True)
class FaultRecord:
    feeders: pl.DataFrame  # those of the state, in its order
    areas: dict[str, Areas]  # by kind, widest first
    groups: tuple[str, ...]  # of causes
    # Their merged faults:
    feeder: Ints
    age_days: Floats
    cause: Ints  # a place in `groups`
    customers_out: Floats  # NaN is unknown
    customer_minutes: Floats

    @classmethod
    def of(cls, records: Records, state: State, settings: Settings) -> Self:
        feeders = records.tables["feeder"].sort("feeder_id")[state.places]
        areas = {"grid": Areas([""], np.zeros(feeders.height, np.int64))}
        areas |= {kind: Areas.of(feeders[kind]) for kind in ("district", "substation")}
        faults = state.faults()
        age_days = (ticks(state.as_of) - faults.at) / DAY
        kept = np.flatnonzero(age_days <= _MEMORY_DAYS)
        return cls(
            feeders,
            areas,
            settings.planning.groups,
            faults.feeder[kept],
            age_days[kept],
            cause_places(faults.causes, settings.planning)[faults.cause[kept]],
            faults.customers_interrupted[kept],
            faults.customer_minutes[kept],
        )

    def named(self, kinds: Collection[str]) -> dict[str, pl.Series]:
        """The columns area and area_kind, with a row for each area of these kinds."""
        kind, name = zip(*((k, name) for k in kinds for name in self.areas[k].names), strict=True)
        return {"area": pl.Series(name), "area_kind": pl.Series(kind)}

    @cached_property
    def counts_by_cause(self) -> Ints:
        """A row for each feeder, and a column for each group."""
        shape = self.feeders.height, len(self.groups)
        cells = self.feeder * shape[1] + self.cause
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def cause_places(causes: Iterable[str | None], planning: Planning) -> Ints:
    """Each cause's place in `planning.groups`."""
    words = {group: list(own) for group, own in planning.cause_groups.items()}
    words[UNKNOWN_CAUSES] = [*words.pop(UNKNOWN_CAUSES, ()), *_UNKNOWN]
    whole = {g: [rf"{re.escape(w)}(?:e?s)?(?![^\W\d_])" for w in own] for g, own in words.items()}
    stems = {g: [re.escape(w) for w in own if len(w) >= _SHORTEST_STEM] for g, own in words.items()}
    # Whole words come first, and "unknown" only if nothing more is said.
    tries = sorted([*whole.items(), *stems.items()], key=lambda pair: pair[0] == UNKNOWN_CAUSES)
    patterns = [
        (group, re.compile(rf"(?<![^\W_])(?:{'|'.join(own)})", re.IGNORECASE))
        for group, own in tries
        if own
    ]

    @cache
    def place_of(cause: str) -> int:
        unmatched = OTHER_CAUSES if any(map(str.isalnum, cause)) else UNKNOWN_CAUSES
        found = (group for group, pattern in patterns if pattern.search(cause))
        return planning.groups.index(next(found, unmatched))

    return np.array([place_of(cause or "") for cause in causes], np.int64)
