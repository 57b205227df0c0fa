"""Whether each input's spread over the fleet is still like one that the model was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints
from gridjob.forecasting.panel import Panel
from gridjob.forecasting.quantiles import quantiles
from gridjob.learning.storage import storable
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

_SCHEMA = {"feature": pl.String, "label": pl.String, "group": pl.String, "psi": pl.Float64}
# Other measures move with the calendar, or are ratios to the fleet that hide any common change.
_WATCHED = ("number", "category", "count", "mean", "max")
_N_TIMES, _SPAN_DAYS = 26, 400


@storable("drift_bands", "edges shares")
@dataclass(frozen=True)
class Bands:
    """One feature's bands, and their shares at times through the last year. Unknown comes last."""

    edges: Floats
    shares: Floats

    @classmethod
    def of(cls, feature: Feature, column: Values, weight: Floats, time: Ints) -> Self | None:
        """Times count from 0."""
        if feature.measure not in _WATCHED or not len(known := column[~np.isnan(column)]):
            return None
        if feature.measure == "category":
            edges = np.arange(-1.0, len(feature.levels) - 1)
        elif feature.is_fleet_wide:
            # Any one day's weather is unlike most others', so only a wild value counts.
            low, high = float(known.min()), float(known.max())
            edges = np.array([low - (high - low + 1), high + (high - low + 1)])
        else:
            edges = np.unique(quantiles(known, np.arange(1, 10) / 10))
        return cls(edges, _shares(column, edges, weight, time))

    def stability(self, column: Values) -> float:
        """The index against the most similar of those times, less what chance alone would give."""
        now = _shares(column, self.edges, np.ones(len(column)), np.zeros(len(column), np.int64))
        indexes = ((now - self.shares) * np.log(now / self.shares)).sum(axis=1)
        return max(float(indexes.min()) - 2 * len(self.edges) / len(column), 0)


def reference_bands(features: tuple[Feature, ...], panel: Panel) -> list[Bands | None]:
    times = np.intersect1d(np.flatnonzero(panel.ages <= panel.ages[-1] + _SPAN_DAYS), panel.time)
    chosen = np.unique(times[np.linspace(0, len(times) - 1, _N_TIMES).astype(int)])
    rows = np.flatnonzero(np.isin(panel.time, chosen))
    weight, time = panel.weight[rows], chosen.searchsorted(panel.time[rows])
    weight /= (np.bincount(time, weight) / np.bincount(time))[time]
    return [
        Bands.of(feature, column[rows], weight, time)
        for feature, column in zip(features, panel.inputs.values.T, strict=True)
    ]


def stability(
    reference: list[Bands | None] | None, features: tuple[Feature, ...], values: Values
) -> pl.DataFrame:
    """The population stability index of each feature. It is null where it would mean nothing."""
    rows = []
    for index, feature in enumerate(features):
        bands, column = reference[index] if reference else None, values[:, index]
        # A count is unknown when its feed has a gap, which a flag tells of.
        is_counted = feature.measure != "count" or not np.isnan(column).all()
        psi = bands.stability(column) if bands and len(column) and is_counted else None
        rows.append((feature.name, feature.label, feature.group, psi))
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def _shares(column: Values, edges: Floats, weight: Floats, time: Ints) -> Floats:
    """By time and band. Each time's weights have a mean of 1."""
    n_times, n_bands = time[-1] + 1, len(edges) + 2
    band = np.where(np.isnan(column), n_bands - 1, edges.searchsorted(column))
    counts = np.bincount(time * n_bands + band, weight, n_times * n_bands) + 0.5
    counts = counts.reshape(n_times, n_bands)
    return counts / counts.sum(axis=1, keepdims=True)
