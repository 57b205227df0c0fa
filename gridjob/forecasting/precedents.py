"""Past faults: the patterns that the OCC finds in them, and those most like a feeder's state."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from gridjob.forecasting.panel import Panel
from gridjob.forecasting.recognisers import Recognisers
from gridjob.learning.kernels import chunks
from gridjob.learning.space import Encoded
from gridjob.learning.storage import storable
from gridjob.states.clock import Floats, Ints
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

PATTERNS = {"feeder_id": pl.String, "pattern_id": pl.Int32}
SIMILAR = {
    "feeder_id": pl.String,
    "rank": pl.Int32,
    "similar_feeder_id": pl.String,
    "occurred_at": pl.Datetime("us", "UTC"),
    "dissimilarity": pl.Float64,
    "pattern_id": pl.Int32,
}
_MOST_FAULTS, _N_SIMILAR, _N_TRAITS = 600, 3, 3
_LEAST_SPREADS = 0.25


@storable("precedents")
@dataclass(frozen=True)
class Precedents:
    """The last training state before each of the latest faults."""

    states: Encoded
    feeder_ids: list[str]
    occurred_at: Ints
    pattern_ids: Ints
    pattern_of_cluster: Ints  # patterns count from 1, largest first; 0 is a cluster with no fault

    @classmethod
    def of(cls, recognisers: Recognisers, frame: pl.DataFrame, panel: Panel, rows: Ints) -> Self:
        occ = recognisers.occ
        clusters = occ.nearest_cluster(frame)
        sizes = np.bincount(clusters, minlength=len(occ.clusters_))
        pattern = (np.argsort(np.argsort(-sizes, kind="stable")) + 1) * (sizes > 0)
        return cls(
            occ.space_.encode(frame),
            panel.feeder_ids.gather(panel.feeder[rows]).to_list(),
            panel.next_fault_at[rows],
            pattern[clusters],
            pattern,
        )

    def patterns(
        self, recognisers: Recognisers, frame: pl.DataFrame, feeder_ids: pl.Series
    ) -> pl.DataFrame:
        pattern = self.pattern_of_cluster[recognisers.occ.nearest_cluster(frame)]
        return pl.DataFrame([feeder_ids, pl.Series(pattern).replace(0, None)], PATTERNS)

    def similar(
        self, recognisers: Recognisers, frame: pl.DataFrame, feeder_ids: pl.Series
    ) -> pl.DataFrame:
        space, weights = recognisers.occ.space_, np.sqrt(recognisers.occ.feature_importances_)
        states, most = space.encode(frame), min(_N_SIMILAR, len(self.states))
        nearest, squared = np.empty((len(states), most), np.int64), np.empty((len(states), most))
        for part in chunks(len(states), 4096):
            apart = space.squared_dissimilarity(states[part], self.states, weights)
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
        return pl.DataFrame(dict(zip(SIMILAR, columns, strict=True))).cast(pl.Schema(SIMILAR))


def before_latest_faults(panel: Panel, days: int) -> Ints:
    """For each of the latest faults, the last row whose horizon held it. Newest first."""
    rows = panel.rows(panel.closed[days])
    rows = rows[panel.outcomes[days].faulted[rows]][::-1]
    faults = np.column_stack([-panel.next_fault_at[rows], panel.feeder[rows]])
    return rows[np.unique(faults, axis=0, return_index=True)[1][:_MOST_FAULTS]]


def described(
    pattern_ids: Ints,
    features: tuple[Feature, ...],
    candidates: list[int],
    before_faults: Values,
    fleet: Values,
) -> list[dict[str, Any]]:
    """Each pattern, with the features in which its faults stood furthest from the fleet."""
    patterns = []
    for pattern_id, size in zip(*np.unique(pattern_ids, return_counts=True), strict=True):
        own = before_faults[pattern_ids == pattern_id]
        found = [_trait(features[i], own[:, i], fleet[:, i]) for i in candidates]
        traits = sorted(filter(None, found), key=lambda t: -abs(t["spreads"]))[:_N_TRAITS]
        patterns.append(
            {
                "pattern_id": int(pattern_id),
                "n_faults": int(size),
                "share": float(size / len(pattern_ids)),
                "description": "; ".join(t["text"] for t in traits) or "no marked signs",
                "traits": traits,
            }
        )
    return patterns


def _trait(feature: Feature, own: Values, fleet: Values) -> dict[str, Any] | None:
    mine, theirs = (values[~np.isnan(values)].astype(np.float64) for values in (own, fleet))
    if not len(mine) or not len(theirs):
        return None
    if feature.measure == "category":
        code = int(np.bincount(mine.astype(int).clip(0)).argmax())
        mine, theirs = (mine == code) * 1.0, (theirs == code) * 1.0
    spreads = float((mine.mean() - theirs.mean()) / (theirs.std() or np.inf))
    typical, usual = _middle(mine, feature), _middle(theirs, feature)
    if feature.measure == "category":
        text = f"{feature.label} {feature.levels[code]} ({typical:.0%}; usual is {usual:.0%})"
    elif feature.measure in ("rate", "peers", "surge"):
        text = f"{feature.label}: {np.exp(typical - usual):.2g} times the usual"
    else:
        unit = f" {feature.unit}" if feature.measure != "count" and feature.unit else ""
        text = f"{feature.label}: {round(typical, 2):.4g}{unit} (usual is {round(usual, 2):.4g})"
    if (spreads if feature.measure == "category" else abs(spreads)) < _LEAST_SPREADS:
        return None
    return {
        "feature": feature.name,
        "typical": typical,
        "usual": usual,
        "spreads": spreads,
        "text": text,
    }


def _middle(values: Floats, feature: Feature) -> float:
    return float(np.median(values) if feature.measure == "number" else values.mean())
