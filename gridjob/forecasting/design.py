"""Features as the regressions read them: on one scale, with unknown as usual."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.quantiles import quantiles
from gridjob.learning.kernels import BLOCK_ROWS, chunks
from gridjob.learning.storage import storable
from gridjob.states.clock import YEAR_DAYS
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

_RARE_LEVEL = 0.01
# Counts and rates are tamed already. Any other number may be a typing error.
_MOST_SPREADS = 5.0


@storable("design_term", "feature shape parameter")
@dataclass(frozen=True)
class Term:
    feature: int
    shape: str  # plain, log, level, missing, sine or cosine
    parameter: float = 0.0


@storable("design", "terms scales ranges levels")
@dataclass(frozen=True)
class Design:
    terms: list[Term]
    scales: Floats  # for each term: lowest, highest, centre, spread
    ranges: Floats  # for each feature: the lowest and highest value that is not novel
    levels: dict[int, Floats]  # for each category: the levels that training rows had

    @classmethod
    def fit(cls, features: tuple[Feature, ...], values: Values, weight: Floats) -> Self:
        terms, scales, levels = [], [], {}
        ranges = np.tile([-np.inf, np.inf], (len(features), 1))
        for index, feature in enumerate(features):
            column = values[:, index].astype(np.float64)
            known = column[~np.isnan(column)]
            if not len(known):
                continue
            if feature.measure == "category":
                levels[index] = np.unique(known[known >= 0])
            elif feature.measure in ("number", "mean", "max", "count") and (span := np.ptp(known)):
                ranges[index] = known.min() - span, known.max() + span
            for term in _terms(index, feature, known, len(values)):
                is_tame = feature.measure in ("rate", "peers", "surge", "count", "category")
                raw = _shaped(column, term.shape, term.parameter)
                scale = _scale(raw, weight, is_tame or term.shape == "missing")
                if scale[-1] > 0:
                    terms.append(term)
                    scales.append(scale)
        return cls(terms, np.array(scales).reshape(-1, 4), ranges, levels)

    @cached_property
    def sources(self) -> Ints:
        """Each term's feature."""
        return np.array([term.feature for term in self.terms], dtype=np.int64)

    def matrix(self, values: Values) -> Values:
        """Each column lies together in memory, as the members read them."""
        matrix = np.empty((len(self.terms), len(values)), np.float32)
        for rows in chunks(len(values), BLOCK_ROWS):
            for shape, (terms, parameters) in self._by_shape.items():
                columns = values[rows].T[self.sources[terms]].astype(np.float64)
                low, high, centre, spread = self.scales[terms].T[..., None]
                scaled = (_shaped(columns, shape, parameters).clip(low, high) - centre) / spread
                matrix[terms, rows] = np.where(np.isnan(scaled), 0, scaled)
        return matrix.T

    def keeping(self, columns: Ints) -> "Design":
        return replace(self, terms=[self.terms[c] for c in columns], scales=self.scales[columns])

    def fleet_weather(
        self,
        features: tuple[Feature, ...],
        values: Values,
        matrix: Values,
        weight: Floats | None = None,
    ) -> Floats:
        """The fleet's mean of each weather column at one time, or NaN if no feeder has it."""
        columns = np.flatnonzero([features[source].table == "weather" for source in self.sources])
        known = ~np.isnan(values[:, self.sources[columns]])
        weights = known * (1.0 if weight is None else weight[:, None])
        totals = np.where(known.any(axis=0), weights.sum(axis=0), np.nan)
        return (matrix[:, columns] * weights).sum(axis=0) / totals

    def is_novel(self, values: Values) -> Mask:
        is_novel = (values < self.ranges[:, 0]) | (values > self.ranges[:, 1])
        for index, known in self.levels.items():
            is_novel[:, index] = ~np.isnan(values[:, index]) & ~np.isin(values[:, index], known)
        return np.asarray(is_novel.any(axis=1))

    @cached_property
    def _by_shape(self) -> dict[str, tuple[Ints, Floats]]:
        """The terms of each shape, and a column of their parameters."""
        shapes = np.array([term.shape for term in self.terms], dtype=str)
        parameters = np.array([term.parameter for term in self.terms])
        return {
            shape: (np.flatnonzero(shapes == shape), parameters[shapes == shape, None])
            for shape in np.unique(shapes).tolist()
        }


def _shaped(values: Floats, shape: str, parameter: Floats | float) -> Floats:
    match shape:
        case "log":
            return np.log(np.maximum(values, 0) + parameter)
        case "level":
            return np.where(values >= 0, values == parameter, np.nan)
        case "missing":
            return np.isnan(values) * 1.0
        case "sine":
            return np.sin(2 * np.pi / YEAR_DAYS * values)
        case "cosine":
            return np.cos(2 * np.pi / YEAR_DAYS * values)
    return values


def _terms(index: int, feature: Feature, known: Floats, n_rows: int) -> list[Term]:
    if feature.measure == "day_of_year":
        return [Term(index, "sine"), Term(index, "cosine")]
    if feature.measure == "category":
        shares = np.bincount(known[known >= 0].astype(int)) / len(known)
        terms = [Term(index, "level", float(code)) for code in np.flatnonzero(shares > _RARE_LEVEL)]
    elif feature.measure == "count":
        terms = [Term(index, "log", 1.0)]
    elif feature.measure in ("rate", "peers", "surge"):
        terms = [Term(index, "plain")]
    else:
        low, middle, high = quantiles(known, [0.05, 0.5, 0.95])
        is_skewed = low >= 0 and high - middle > 1.7 * (middle - low) and high > 0
        terms = [Term(index, "log", float(high / 100)) if is_skewed else Term(index, "plain")]
    # A gap in a feed must not be learned as a sign of anything; one in the asset register may be.
    if feature.table == "feeder" and _RARE_LEVEL < len(known) / n_rows < 1 - _RARE_LEVEL:
        terms.append(Term(index, "missing"))
    return terms


def _scale(raw: Floats, weight: Floats, is_tame: bool) -> tuple[float, float, float, float]:
    known = ~np.isnan(raw)
    raw, weight = raw[known], weight[known]
    low, high = raw.min(), raw.max()
    if not is_tame:
        bottom, middle, top = quantiles(raw, [0.05, 0.5, 0.95])
        if top > bottom:
            reach = _MOST_SPREADS * (top - bottom) / 3.3
            low, high = max(low, middle - reach), min(high, middle + reach)
    raw = np.clip(raw, low, high)
    centre = weight @ raw / weight.sum()
    spread = np.sqrt(weight @ (raw - centre) ** 2 / weight.sum())
    # The floor keeps a rare value from lying dozens of spreads out.
    return low, high, centre, max(spread, (high - low) / 10) if high > low else 0.0
