"""The feeders and past faults from which impacts, causes and ranges are estimated."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import polars as pl

from gridjob.settings import Settings
from gridjob.settings.planning import Planning
from gridjob.states.clock import DAY, Floats, Ints, column_ticks, ticks
from gridjob.states.faults import merged_faults
from gridjob.states.fleet import places
from gridjob.states.records import Records
from gridjob.states.state import State

_MEMORY = timedelta(days=5 * 365)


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
    patterns = {
        planning.groups.index(group): re.compile(
            rf"(?<![^\W_])(?:{'|'.join(map(re.escape, words))})", re.IGNORECASE
        )
        for group, words in planning.cause_groups.items()
        if words
    }
    labels, other = causes.fill_null(""), len(planning.groups) - 1
    distinct = labels.unique()
    found = [
        next((place for place, pattern in patterns.items() if pattern.search(cause)), other)
        for cause in distinct
    ]
    return np.array(found, np.int64)[places(labels, distinct)]
