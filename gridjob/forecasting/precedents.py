"""Past faults: their clusters under the OCC's dissimilarity, and those most like a feeder."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from gridjob.forecasting.panel import Panel
from gridjob.learning.kernels import chunks
from gridjob.learning.medoids import k_medoids
from gridjob.learning.occ import OCCClassifier
from gridjob.learning.space import Encoded
from gridjob.learning.storage import storable
from gridjob.states.clock import Ints
from gridjob.states.features import Feature
from gridjob.states.fleet import Values
from gridjob.wording import rough

PATTERNS: dict[str, Any] = {"feeder_id": pl.String, "pattern_id": pl.Int32}
SIMILAR: dict[str, Any] = {
    "feeder_id": pl.String,
    "rank": pl.Int32,
    "similar_feeder_id": pl.String,
    "occurred_at": pl.Datetime("us", "UTC"),
    "dissimilarity": pl.Float64,
    "pattern_id": pl.Int32,
}
_MOST_FAULTS, _N_SIMILAR, _N_TRAITS = 600, 3, 3
_MOST_PATTERNS, _SMALLEST_PATTERN, _N_STARTS = 5, 10, 8
_LEAST_SPREADS, _FLEET_ROWS = 0.4, 2000


@storable("precedents", "states feeder_ids occurred_at pattern_ids medoids")
@dataclass(frozen=True)
class Precedents:
    """The last training state before each of the latest faults."""

    states: Encoded
    feeder_ids: list[str]
    occurred_at: Ints
    pattern_ids: Ints
    medoids: Ints  # the state at the centre of each pattern, the largest first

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
        return pl.DataFrame([feeder_ids, pl.Series(apart.argmin(axis=0) + 1)], PATTERNS)

    def similar(self, occ: OCCClassifier, states: Encoded, feeder_ids: pl.Series) -> pl.DataFrame:
        most = min(_N_SIMILAR, len(self.states))
        nearest, squared = np.empty((len(states), most), np.int64), np.empty((len(states), most))
        for part in chunks(len(states), 4096):
            apart = _squared(occ, states[part], self.states)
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


def described(
    pattern_ids: Ints, features: tuple[Feature, ...], panel: Panel, rows: Ints
) -> list[dict[str, Any]]:
    """Each pattern, with the ways in which its feeders stood furthest from the fleet."""
    before_faults = panel.inputs.values[rows]
    # The fleet on the same dates.
    running = np.cumsum(panel.weight * np.isin(panel.time, panel.time[rows]))
    quantiles = (np.arange(_FLEET_ROWS) + 0.5) / _FLEET_ROWS * running[-1]
    fleet = panel.inputs.values[running.searchsorted(quantiles)]
    plain = [index for index, feature in enumerate(features) if _is_plain(feature)]
    patterns = []
    for pattern_id, size in zip(*np.unique(pattern_ids, return_counts=True), strict=True):
        own = before_faults[pattern_ids == pattern_id]
        found = [(_trait(features[i], own[:, i], fleet[:, i]), features[i]) for i in plain]
        by_subject: dict[tuple[str, str | None], dict[str, Any]] = {}
        for trait, feature in sorted(found, key=lambda pair: -abs(pair[0]["spreads"])):
            if abs(trait["spreads"]) >= _LEAST_SPREADS:
                by_subject.setdefault((feature.table, feature.column), trait)
        traits = list(by_subject.values())[:_N_TRAITS]
        patterns.append(
            {
                "pattern_id": int(pattern_id),
                "n_faults": int(size),
                "share": float(size / len(pattern_ids)),
                "description": "; ".join(trait["text"] for trait in traits) or "no marked signs",
                "traits": traits,
            }
        )
    return patterns


def _is_plain(feature: Feature) -> bool:
    """Whether its values mean something to a planner as they stand."""
    is_ratio = feature.measure in ("rate", "peers", "surge", "day_of_year")
    return not is_ratio and feature.column not in ("latitude", "longitude", "weather_area")


def _trait(feature: Feature, own: Values, fleet: Values) -> dict[str, Any]:
    mine, theirs = (values[~np.isnan(values)].astype(np.float64) for values in (own, fleet))
    if 2 * len(mine) < len(own) or not len(theirs):
        return {"spreads": 0.0}
    if feature.measure == "category":
        code = int(np.bincount(mine.astype(int).clip(0)).argmax())
        mine, theirs = (mine == code) * 1.0, (theirs == code) * 1.0
    middle = np.mean if feature.measure in ("count", "category") else np.median
    typical, usual = float(middle(mine)), float(middle(theirs))
    spreads = float((typical - usual) / (theirs.std() or np.inf))
    if feature.measure == "category":
        text = f"{feature.label} {feature.levels[code]} ({typical:.0%}; usual is {usual:.0%})"
        spreads = max(spreads, 0)
    elif feature.measure == "count":
        text = f"{rough(typical)} {feature.label} (usual is {rough(usual)})"
    else:
        # A time since the last event is counted only so far.
        most = feature.days if feature.measure == "since" else np.inf
        own_amount, usual_amount = (
            "at least " * (amount >= most) + rough(amount) for amount in (typical, usual)
        )
        amount = f"{own_amount} {feature.unit}".strip()
        text = f"{feature.label} {amount} (usual is {usual_amount})"
    return {
        "feature": feature.name,
        "typical": typical,
        "usual": usual,
        "spreads": spreads,
        "text": text.replace("_", " "),
    }
