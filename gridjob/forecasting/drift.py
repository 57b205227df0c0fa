"""How far each feature's spread over the fleet has moved since training."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gridjob.learning.storage import storable
from gridjob.states.clock import Floats
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

_SCHEMA = {"feature": pl.String, "label": pl.String, "group": pl.String, "psi": pl.Float64}


@storable("drift_reference")
@dataclass(frozen=True)
class Reference:
    """For each feature, the edges of its bands and each band's share. The last is for unknown."""

    edges: list[Floats]
    shares: list[Floats]

    @classmethod
    def of(cls, features: tuple[Feature, ...], values: Values, weight: Floats) -> Self:
        edges = []
        for feature, column in zip(features, values.T, strict=True):
            known = column[~np.isnan(column)]
            if feature.measure == "category" or not len(known):
                edges.append(np.arange(-1.0, len(feature.levels) - 1))
            else:
                edges.append(np.unique(np.quantile(known, np.arange(1, 10) / 10)).astype(float))
        shares = [_shares(*pair, weight) for pair in zip(values.T, edges, strict=True)]
        return cls(edges, shares)


def stability(
    reference: Reference | None, features: tuple[Feature, ...], values: Values
) -> pl.DataFrame:
    """The population stability index of each feature. It is null where it would mean nothing."""
    rows = []
    for index, feature in enumerate(features):
        psi = None
        # Any one day's season and weather are unlike a year of them.
        if reference and len(values) and not feature.is_fleet_wide:
            then = reference.shares[index]
            now = _shares(values[:, index], reference.edges[index], np.ones(len(values)))
            psi = float((now - then) @ np.log(now / then))
        rows.append((feature.name, feature.label, feature.group, psi))
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def _shares(column: Values, edges: Floats, weight: Floats) -> Floats:
    band = np.where(np.isnan(column), len(edges) + 1, edges.searchsorted(column))
    return np.maximum(np.bincount(band, weight, len(edges) + 2) / weight.sum(), 1e-3)
