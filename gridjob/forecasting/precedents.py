"""Past faults: their clusters under the OCC's dissimilarity, and those most like a feeder."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.forecasting.panel import Panel
from gridjob.learning.kernels import chunks
from gridjob.learning.medoids import k_medoids
from gridjob.learning.occ import OCCClassifier
from gridjob.learning.space import Encoded
from gridjob.learning.storage import storable
from gridjob.states.fleet import Values

PATTERNS: dict[str, Any] = {"feeder_id": pl.String, "pattern_id": pl.Int32}
SIMILAR: dict[str, Any] = {
    "feeder_id": pl.String,
    "rank": pl.Int32,
    "similar_feeder_id": pl.String,
    "occurred_at": pl.Datetime("us", "UTC"),
    "dissimilarity": pl.Float64,
    "pattern_id": pl.Int32,
}
_MOST_FAULTS, _N_SIMILAR = 600, 3
_MOST_PATTERNS, _SMALLEST_PATTERN, _N_STARTS = 5, 10, 8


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

    def patterns(self, occ: OCCClassifier, states: Encoded, feeder_ids: pl.Series) -> pl.DataFrame:
        apart = _squared(occ, self.states[self.medoids], states)
        nearest = self.pattern_ids[self.medoids][apart.argmin(axis=0)]
        return pl.DataFrame([feeder_ids, pl.Series(nearest)], PATTERNS)

    def similar(self, occ: OCCClassifier, states: Encoded, feeder_ids: pl.Series) -> pl.DataFrame:
        most = min(_N_SIMILAR, len(self.states))
        nearest, squared = np.empty((len(states), most), np.int64), np.empty((len(states), most))
        known = {name: code for code, name in enumerate(self.feeder_ids)}
        theirs, own = (
            np.array([known.get(name, -1) for name in names])
            for names in (self.feeder_ids, feeder_ids)
        )
        for part in chunks(len(states), 4096):
            apart = _squared(occ, states[part], self.states)
            apart[own[part, None] == theirs] = np.inf  # its own faults are shown elsewhere
            for rank in range(most):
                cells = np.arange(len(apart)), apart.argmin(axis=1)
                nearest[part, rank], squared[part, rank] = cells[1], apart[cells]
                apart[cells] = np.inf
        found = nearest.ravel()
        columns = [
            feeder_ids.gather(np.arange(len(found)) // most),
            np.arange(len(found)) % most + 1,
            pl.Series(self.feeder_ids).gather(found),
            self.occurred_at[found],
            np.sqrt(squared.ravel()),
            self.pattern_ids[found],
        ]
        rows = pl.DataFrame(dict(zip(SIMILAR, columns, strict=True))).cast(pl.Schema(SIMILAR))
        return rows.filter(pl.col("dissimilarity").is_finite())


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
