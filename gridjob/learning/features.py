"""The kinds of feature. Each is learned from training data and encodes a row as a few numbers."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.learning.columns import DataError
from gridjob.learning.storage import storable

Events = tuple[Floats, Ints, NDArray[Any]]

# Circular features are encoded on a circle of this length, so that opposites are 1 apart.
CIRCLE = 2.0
# In robust scaling, distances from the centre are about linear up to this many spreads and
# logarithmic beyond, up to a limit.
_KNEE = 2.0
_LIMIT = 12.0
# As coordinates, only the commonest categories get a column each.
_MAX_INDICATORS = 100


@storable(
    "number",
    "centre spread robust marks_missing",
    attributes={"marks_missing": "indicates_missing"},
)
@dataclass
class Number:
    """Points on a line, or in space (one column for each axis), in units of their own spread.

    A missing point goes to the centre. If training had any, a last column sets them apart.
    """

    centre: Floats
    spread: float
    robust: bool
    indicates_missing: bool

    @classmethod
    def learn(cls, points: Floats, robust: bool) -> Self:
        known = points[~np.isnan(points).any(axis=1)]
        if not len(known):
            return cls(np.zeros(points.shape[1]), np.inf, robust, False)
        centre = np.median(known, axis=0)
        if robust:
            # Leaving out the centre itself keeps mostly-zero columns, such as counts, in scale.
            offsets = _norms(known - centre)
            offsets = offsets[offsets > 1e-12 * np.abs(centre).max()]
            spread = np.quantile(offsets, 0.68, method="lower") if len(offsets) else 0.0
        else:
            spread = _norms(np.ptp(known, axis=0)[None])[0]
        return cls(centre, float(spread) or np.inf, robust, len(known) < len(points))

    def encode(self, points: Floats) -> Floats:
        missing = np.isnan(points).any(axis=1)
        with np.errstate(over="ignore"):
            offsets = np.clip((points - self.centre) / self.spread, -1e6, 1e6)
        offsets[missing] = 0
        if self.robust:
            lengths = np.maximum(_norms(offsets), 1e-30)[:, None]
            offsets *= np.minimum(_KNEE * np.arcsinh(lengths / _KNEE), _LIMIT) / lengths
        if not self.indicates_missing:
            return offsets
        return np.column_stack([offsets, missing * (1.0 if self.robust else 0.25)])

    def coordinates(self, encoded: Floats) -> Floats:
        return encoded


@storable("category", "labels")
@dataclass
class Category:
    """Whole-number codes, commonest first. Missing is a category; unseen ones share code -1."""

    labels: list[str]

    @classmethod
    def learn(cls, column: tuple[list[str], Ints]) -> Self:
        counts: Counter[str] = Counter()
        for label, count in zip(column[0], np.bincount(column[1]), strict=True):
            counts[label] += count
        return cls(sorted(counts, key=lambda label: (-counts[label], label)))

    def encode(self, column: tuple[list[str], Ints]) -> Floats:
        labels, rows = column
        codes = {label: code for code, label in enumerate(self.labels)}
        return np.array([codes.get(label, -1.0) for label in labels], np.float64)[rows, None]

    def coordinates(self, encoded: Floats) -> Floats:
        return (encoded == np.arange(min(len(self.labels), _MAX_INDICATORS))) * np.sqrt(0.5)


@storable("cycle", "period centre marks_missing", attributes={"marks_missing": "indicates_missing"})
@dataclass
class Cycle:
    """A place on a circle. A missing one is treated as in Number."""

    period: float
    centre: float
    indicates_missing: bool

    @classmethod
    def learn(cls, values: Floats, period: float) -> Self:
        known = values[~np.isnan(values)]
        direction = np.angle(np.exp(2j * np.pi * known / period).sum())
        return cls(period, float(direction * period / (2 * np.pi)), 0 < len(known) < len(values))

    def encode(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        places = np.where(missing, self.centre, values) % self.period * (CIRCLE / self.period)
        if not self.indicates_missing:
            return places[:, None]
        return np.column_stack([places, 0.5 * missing])

    def coordinates(self, encoded: Floats) -> Floats:
        angles = encoded[:, 0] * (2 * np.pi / CIRCLE)
        radius = 0.41  # Chords then have the mean square of the arcs that they stand for.
        return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), encoded[:, 1:]])


@storable("event_ages", "newest span max_events typical")
@dataclass
class EventAges:
    """A sequence, as its length and then its sorted ages, padded to `max_events`.

    A longer sequence is thinned to `max_events` evenly spaced ranks, the first and last among
    them. Ages are scaled so that the training ages span 0 to 1. An empty sequence is one event
    at 1, the edge of the window. A missing one is the training sequence of median length.
    """

    newest: float
    span: float
    max_events: int
    typical: Floats

    @classmethod
    def learn(cls, column: Events, max_events: int) -> Self:
        ages, counts, missing = column
        newest, oldest = (ages.min(), ages.max()) if len(ages) else (0.0, 0.0)
        empty = np.r_[1.0, 1.0, np.zeros(max_events - 1)]
        feature = cls(float(newest), float(oldest - newest) or np.inf, max_events, empty)
        if not missing.all():
            by_length = np.flatnonzero(~missing)[np.argsort(counts[~missing], kind="stable")]
            feature.typical = feature.encode(column)[by_length[len(by_length) // 2]].copy()
        return feature

    def encode(self, column: Events) -> Floats:
        ages, counts, missing = column
        kept = np.minimum(counts, self.max_events)
        rows = np.repeat(np.arange(len(counts)), kept)
        steps = np.arange(len(rows)) - (np.cumsum(kept) - kept)[rows]
        strides = (counts - 1) / np.maximum(kept - 1, 1)
        picks = (np.cumsum(counts) - counts)[rows] + np.rint(steps * strides[rows]).astype(int)

        out = np.zeros((len(counts), 1 + self.max_events))
        out[:, 0], out[:, 1] = np.maximum(kept, 1), 1.0
        out[rows, 1 + steps] = np.clip((ages[picks] - self.newest) / self.span, -1, 2)
        out[missing] = self.typical
        return out

    def coordinates(self, encoded: Floats) -> Floats:
        """The newest, the middle and the oldest age."""
        ranks = np.rint((encoded[:, :1] - 1) * [0, 0.5, 1]).astype(int)
        return np.take_along_axis(encoded, 1 + ranks, axis=1)


def spaced_ages(column: Events) -> Floats:
    """The age in the middle of each quarter of a row's events. NaN where it has none."""
    ages, counts, _ = column
    ranks = (counts[:, None] * np.array([1, 3, 5, 7])) // 8
    picks = np.where(counts[:, None] > 0, (np.cumsum(counts) - counts)[:, None] + ranks, -1)
    return np.append(ages, np.nan)[picks]


def on_globe(latitudes: Floats, longitudes: Floats) -> Floats:
    """Points on the unit sphere, where straight distances hold at any latitude or longitude."""
    if (np.abs(latitudes) > 90).any() or (np.abs(longitudes) > 360).any():
        raise DataError(
            "A location is a latitude and a longitude, in that order and in degrees. "
            "Declare projected coordinates as numeric."
        )
    north, east = np.radians(latitudes), np.radians(longitudes)
    return np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )


def _norms(vectors: Floats) -> Floats:
    """Row lengths, without the overflow or underflow of squaring."""
    return reduce(np.hypot, np.abs(vectors).T)
