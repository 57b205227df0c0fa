"""Features as the regressions read them: on one scale, with unknown as usual."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gridjob.arrays import Floats, Ints, Mask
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

    def raw(self, values: Values) -> Floats:
        column = values[:, self.feature].astype(np.float64)
        match self.shape:
            case "log":
                return np.log(np.maximum(column, 0) + self.parameter)
            case "level":
                return np.where(np.isnan(column) | (column < 0), np.nan, column == self.parameter)
            case "missing":
                return np.isnan(column) * 1.0
            case "sine":
                return np.sin(2 * np.pi / YEAR_DAYS * column)
            case "cosine":
                return np.cos(2 * np.pi / YEAR_DAYS * column)
        return column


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
            known = values[:, index][~np.isnan(values[:, index])].astype(np.float64)
            if not len(known):
                continue
            if feature.measure == "category":
                levels[index] = np.unique(known[known >= 0])
            elif feature.measure in ("number", "mean", "max", "count") and np.ptp(known):
                ranges[index] = known.min() - np.ptp(known), known.max() + np.ptp(known)
            for term in _terms(index, feature, known, len(values)):
                is_tame = feature.measure in ("rate", "peers", "surge", "count", "category")
                scale = _scale(term.raw(values), weight, is_tame or term.shape == "missing")
                if scale[-1] > 0:
                    terms.append(term)
                    scales.append(scale)
        return cls(terms, np.array(scales).reshape(-1, 4), ranges, levels)

    @property
    def sources(self) -> Ints:
        """Each term's feature."""
        return np.array([term.feature for term in self.terms], dtype=np.int64)

    def matrix(self, values: Values) -> Values:
        matrix = np.empty((len(self.terms), len(values)), np.float32)
        for row, term, scale in zip(matrix, self.terms, self.scales, strict=True):
            low, high, centre, spread = scale
            row[:] = (np.clip(term.raw(values), low, high) - centre) / spread
        matrix[np.isnan(matrix)] = 0
        return np.ascontiguousarray(matrix.T)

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
        low, middle, high = np.quantile(known, [0.05, 0.5, 0.95])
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
        bottom, middle, top = np.quantile(raw, [0.05, 0.5, 0.95])
        if top > bottom:
            reach = _MOST_SPREADS * (top - bottom) / 3.3
            low, high = max(low, middle - reach), min(high, middle + reach)
    raw = np.clip(raw, low, high)
    centre = np.average(raw, weights=weight)
    spread = np.sqrt(np.average((raw - centre) ** 2, weights=weight))
    # The floor keeps a rare value from lying dozens of spreads out.
    return low, high, centre, max(spread, (high - low) / 10) if high > low else 0.0
