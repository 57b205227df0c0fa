"""Past faults: their clusters under the OCC's dissimilarity, and those most like a feeder."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.forecasting.panel import Panel
from gridjob.learning.kernels import chunks
from gridjob.learning.medoids import k_medoids
from gridjob.learning.occ import OCCClassifier
from gridjob.learning.space import Encoded
from gridjob.learning.storage import storable
from gridjob.states.clock import time_column
from gridjob.states.columns import places
from gridjob.states.fleet import Values

_MOST_FAULTS, _N_SIMILAR = 600, 3
_MOST_PATTERNS, _SMALLEST_PATTERN, _N_STARTS = 5, 10, 8


class Likeness(NamedTuple):
    """Each feeder's nearest pattern, and the three past faults most like it."""

    pattern_ids: Ints
    faults: pl.DataFrame  # similar_feeder_id, occurred_at and pattern_id of those that are named
    nearest: Ints  # by feeder and rank: a row of `faults`
    dissimilarity: Floats  # infinite where there are too few faults of other feeders


@storable("precedents", "states feeder_ids occurred_at pattern_ids medoids")
@dataclass(frozen=True)
class Precedents:
    """The last training state before each of the latest faults."""

    states: Encoded
    feeder_ids: list[str]
    occurred_at: Ints
    pattern_ids: Ints
    medoids: Ints  # the state at the centre of each cluster; a pattern has one or more

    @classmethod
    def of(cls, occ: OCCClassifier, states: Encoded, panel: Panel, rows: Ints, seed: int) -> Self:
        apart = np.sqrt(_squared(occ, states, states))
        medoids = _medoids(apart, seed)
        return cls(
            states,
            panel.feeder_ids.gather(panel.feeder[rows]).to_list(),
            panel.next_fault_at[rows],
            apart[medoids].argmin(axis=0) + 1,
            medoids,
        )

    def like(self, occ: OCCClassifier, states: Encoded, feeder_ids: pl.Series) -> Likeness:
        most, pattern_ids = min(_N_SIMILAR, len(self.states)), np.empty(len(states), np.int64)
        nearest, squared = np.empty((len(states), most), np.int64), np.empty((len(states), most))
        names = pl.Series(self.feeder_ids)
        row_of_fault = places(names, feeder_ids)
        for part in chunks(len(states), 4096):
            apart = _squared(occ, states[part], self.states)
            pattern_ids[part] = self.pattern_ids[self.medoids][
                apart[:, self.medoids].argmin(axis=1)
            ]
            # A feeder's own faults are shown elsewhere.
            own = np.flatnonzero((part.start <= row_of_fault) & (row_of_fault < part.stop))
            apart[row_of_fault[own] - part.start, own] = np.inf
            for rank in range(most):
                cells = np.arange(len(apart)), apart.argmin(axis=1)
                nearest[part, rank], squared[part, rank] = cells[1], apart[cells]
                apart[cells] = np.inf
        named = np.unique(nearest[np.isfinite(squared)])
        faults = {
            "similar_feeder_id": names.gather(named),
            "occurred_at": time_column(self.occurred_at[named]),
            "pattern_id": self.pattern_ids[named],
        }
        return Likeness(
            pattern_ids, pl.DataFrame(faults), named.searchsorted(nearest), np.sqrt(squared)
        )


def _squared(occ: OCCClassifier, a: Encoded, b: Encoded) -> Values:
    return occ.space_.squared_dissimilarity(a, b, np.sqrt(occ.feature_importances_))


def _medoids(apart: Values, seed: int) -> Ints:
    """As many clusters as leave each enough faults to be called a pattern."""
    random = np.random.default_rng(seed)
    for k in range(min(_MOST_PATTERNS, len(apart) // (2 * _SMALLEST_PATTERN)), 1, -1):
        starts = np.array([random.choice(len(apart), k, replace=False) for _ in range(_N_STARTS)])
        medoids = min(k_medoids(apart, starts)[0], key=lambda m: apart[m].min(axis=0).sum())
        if np.bincount(apart[medoids].argmin(axis=0), minlength=k).min() >= _SMALLEST_PATTERN:
            return medoids
    return apart.sum(axis=1).argmin(keepdims=True)


def before_latest_faults(panel: Panel, days: int) -> Ints:
    """For each of the latest faults, the last row whose horizon held it. Newest first."""
    rows = panel.rows(panel.closed[days])
    rows = rows[panel.outcomes[days].faulted[rows]][::-1]
    faults = np.column_stack([-panel.next_fault_at[rows], panel.feeder[rows]])
    return rows[np.unique(faults, axis=0, return_index=True)[1][:_MOST_FAULTS]]
