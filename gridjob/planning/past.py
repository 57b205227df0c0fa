"""The feeders and past faults from which impacts, causes and ranges are estimated."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.settings import Settings
from gridjob.settings.planning import OTHER_CAUSES, UNKNOWN_CAUSES, Planning
from gridjob.states.clock import DAY, column_ticks, ticks
from gridjob.states.faults import merged_faults
from gridjob.states.fleet import places
from gridjob.states.records import Records
from gridjob.states.state import State

_MEMORY = timedelta(days=5 * 365)
_UNKNOWN = ("unknown", "undetermined", "unidentified", "not known", "not found", "no cause", "unk")
_SHORTEST_STEM = 5  # letters; a shorter word begins too many others, as "wind" does "winding"


@dataclass(frozen=True)
class Areas:
    names: pl.Series  # "" is no area
    of_feeder: Ints

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        labels = column.fill_null("")
        names = labels.unique().sort()
        return cls(names, places(labels, names).astype(np.int64))

    def total(self, amounts: Floats) -> Floats:
        return np.bincount(self.of_feeder, amounts, len(self.names)).astype(np.float64)


@dataclass(frozen=True)
class FaultRecord:
    feeders: pl.DataFrame  # those of the state, in its order
    areas: dict[str, Areas]  # by kind, widest first
    # Their merged faults:
    feeder: Ints
    age_days: Floats
    cause: Ints  # a place in Planning.groups
    customers_out: Floats  # NaN is unknown
    customer_minutes: Floats

    @classmethod
    def of(cls, records: Records, state: State, settings: Settings) -> Self:
        feeders = records.tables["feeder"].sort("feeder_id")[state.places]
        areas = {"grid": Areas.of(pl.repeat("", feeders.height, eager=True))}
        areas |= {kind: Areas.of(feeders[kind]) for kind in ("district", "substation")}
        faults = merged_faults(records, settings).filter(
            pl.col("occurred_at") >= records.as_of - _MEMORY,
            pl.col("feeder_id").is_in(state.feeder_ids.implode()),
        )
        return cls(
            feeders,
            areas,
            places(faults["feeder_id"], state.feeder_ids).astype(np.int64),
            (ticks(records.as_of) - column_ticks(faults["occurred_at"])) / DAY,
            cause_places(faults["cause"], settings.planning),
            faults["customers_interrupted"].to_numpy(),
            faults["customer_minutes"].to_numpy(),
        )


def cause_places(causes: pl.Series, planning: Planning) -> Ints:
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

    def group_of(cause: str) -> str:
        unmatched = OTHER_CAUSES if any(map(str.isalnum, cause)) else UNKNOWN_CAUSES
        return next((group for group, pattern in patterns if pattern.search(cause)), unmatched)

    labels = causes.fill_null("")
    distinct = labels.unique()
    found = [planning.groups.index(group_of(cause)) for cause in distinct]
    return np.array(found, np.int64)[places(labels, distinct)]
