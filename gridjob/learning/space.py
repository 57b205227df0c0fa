"""The dissimilarity between grid states, shared by the OCC and the GMM."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from itertools import chain, count
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gridjob.arrays import Floats, Ints
from gridjob.learning import columns
from gridjob.learning.columns import DataError
from gridjob.learning.dtw import Sequences, squared_dtw
from gridjob.learning.estimator import StateEstimator, parameters
from gridjob.learning.features import (
    CIRCLE,
    Category,
    Cycle,
    EventAges,
    Number,
    on_globe,
    spaced_ages,
)
from gridjob.learning.kernels import chunks, kernel, thread_map
from gridjob.learning.storage import storable

Encoded = NDArray[np.float32]

_SCALE_SAMPLE = 256
_PAIRS_PER_TASK = 1 << 19
_CELLS_PER_TASK = 1 << 22
_ROWS_PER_TASK = 1 << 13
_FAR = 1e30


@storable(
    "feature_space",
    "numeric nominal circular location sequence scaling count_events max_events",
    fitted="n_features_in_ feature_names_in_ feature_names_ features_ offsets_ scales_",
)
@parameters
class FeatureSpace(TransformerMixin, StateEstimator):
    """Which columns describe a state, and how two states differ: `d^2 = sum((w_r * d_r)^2)`.

    Parameters
    ----------
    numeric, nominal, sequence : column names. A sequence column holds a list of event ages.
    circular : each circular column's period, such as `{"day_of_year": 365}`.
    location : the latitude and longitude columns, in degrees.
    scaling : "robust" compresses long tails and gives each feature a mean `d_r^2` of about 1.
        "range" is the paper's: each `d_r` is a share of the training range, at most 1.
    count_events : DTW barely sees how many events there are, or where they crowd, so add two
        features for each sequence: `<name>_count` and `<name>_timing`.
    max_events : longer sequences are thinned to this many events, at evenly spaced ranks.

    With no columns declared, every column of `X` is numeric.

    Attributes
    ----------
    feature_names_ : one name for each weight, in the order of the parameters above.
    scales_ : ndarray of shape (n_features,). The factor that evens out each feature's spread.
    """

    numeric: Sequence[str] | None = None
    nominal: Sequence[str] | None = None
    circular: Mapping[str, float] | None = None
    location: tuple[str, str] | None = None
    sequence: Sequence[str] | None = None
    _: KW_ONLY
    scaling: Literal["robust", "range"] = "robust"
    count_events: bool = True
    max_events: int = 32

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each feature's scale from `X`, of shape (n_states, n_columns)."""
        self._check_parameters()
        read = self._read(X, reset=True)
        if hasattr(X, "columns") and not len(X):
            raise DataError("A feature space cannot be fitted on no rows.")
        self.feature_names_ = _unique_names([name for name, _, _ in read])
        self.features_ = [self._learn(*feature) for feature in read]
        blocks = self._encode_each(read)
        self.offsets_ = np.cumsum([0, *(block.shape[1] for block in blocks)])
        self.scales_ = np.ones(len(blocks))
        if self.scaling == "robust":
            rows = np.linspace(0, len(blocks[0]) - 1, min(len(blocks[0]), _SCALE_SAMPLE))
            sample = np.hstack([block[rows.astype(int)] for block in blocks], dtype=np.float32)
            mean_squares = self.mean_squares(sample, sample).mean(axis=0, dtype=np.float64)
            # The floor keeps a rare value in a nearly constant column from outweighing all else.
            self.scales_ = np.maximum(mean_squares, 0.15) ** -0.5
        return self

    def encode(self, X: Any) -> Encoded:
        """One compact float32 row for each state, to subset, store and compare."""
        check_is_fitted(self)
        parts = columns.pieces(X, _ROWS_PER_TASK) if any(self._declared()) else [X]

        def encode_part(part: Any) -> Encoded:
            return np.hstack(self._encode_each(self._read(part, reset=False)), dtype=np.float32)

        return np.vstack(thread_map(encode_part, parts))

    def squared_dissimilarity(
        self, a: Encoded, b: Encoded | None = None, weights: ArrayLike | None = None
    ) -> NDArray[np.float32]:
        """`d^2` from each encoded row of `a` to each of `b` (of `a` itself, without `b`).

        `weights` holds each `w_r`, 1 by default, or a row of them for each row of `a`. An entry
        depends on its two rows alone.
        """
        factors = (self.scales_ * (1.0 if weights is None else np.asarray(weights))) ** 2
        out = np.zeros((len(a), len(a if b is None else b)), np.float32)
        self._add_squares(a, b, factors, np.zeros(len(self.scales_), np.int64), out[None])
        return out

    def squared_by_feature(self, a: Encoded, b: Encoded | None = None) -> NDArray[np.float32]:
        """Each unweighted `d_r^2`, shaped (feature, row of `a`, row of `b`)."""
        out = np.zeros((len(self.scales_), len(a), len(a if b is None else b)), np.float32)
        self._add_squares(a, b, self.scales_**2, np.arange(len(out)), out)
        return out

    def mean_squares(self, a: Encoded, b: Encoded) -> NDArray[np.float32]:
        """Each `d_r^2` averaged over the rows of `b`, shaped (row of `a`, feature)."""
        parts = chunks(len(a), 1 + _CELLS_PER_TASK // (len(b) * len(self.scales_)))
        means = thread_map(lambda rows: self.squared_by_feature(a[rows], b).mean(axis=2).T, parts)
        return np.vstack(means)

    def transform(self, X: Any) -> Floats:
        """Coordinates with no gaps, of shape (n_states, n_coordinates), for other estimators."""
        return self.coordinates(self.encode(X))[0]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of `transform`'s columns. A feature with several has them numbered."""
        check_is_fitted(self)
        widths = np.bincount(self.coordinates(np.ones((0, self.offsets_[-1]), np.float32))[1])
        names = [
            name if width == 1 else f"{name}_{column}"
            for name, width in zip(self.feature_names_, widths, strict=True)
            for column in range(width)
        ]
        return np.array(names, dtype=object)

    def coordinates(self, encoded: Encoded) -> tuple[Floats, Ints]:
        """Coordinates whose distances are close to `d`, and the feature that each belongs to."""
        blocks = [
            scale * feature.coordinates(self.block(encoded, place).astype(np.float64))
            for place, (feature, scale) in enumerate(zip(self.features_, self.scales_, strict=True))
        ]
        owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return np.hstack(blocks), owners

    def values(self, X: Any, rows: Sequence[int]) -> list[dict[str, Any]]:
        """Some rows of `X` as plain Python values, by column."""
        numeric, nominal, circular, location, sequence = declared = self._declared()
        if not any(declared):
            table = np.asarray(X, dtype=np.float64)[list(rows)].tolist()
            return [dict(zip(self.feature_names_, row, strict=True)) for row in table]
        found = {
            n: columns.numbers(X, n)[list(rows)].tolist() for n in numeric + circular + location
        }
        for name in nominal:
            labels, places = columns.categories(X, name)
            found[name] = [labels[places[row]] for row in rows]
        for name in sequence:
            ages, counts, missing = columns.events(X, name)
            ends = np.cumsum(counts)
            found[name] = [
                None if missing[row] else ages[ends[row] - counts[row] : ends[row]].tolist()
                for row in rows
            ]
        return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]

    def sequence_places(self) -> list[tuple[int, int]]:
        """Where each sequence lies in `feature_names_`, and where its timing does."""
        places = [i for i, feature in enumerate(self.features_) if isinstance(feature, EventAges)]
        return [(place, place + 2) for place in places if self.count_events]

    def block(self, encoded: Encoded, feature: int) -> Encoded:
        """The columns of `encoded` that belong to one feature."""
        return encoded[:, self.offsets_[feature] : self.offsets_[feature + 1]]

    def _check_parameters(self) -> None:
        for name in ("numeric", "nominal", "sequence", "location"):
            if isinstance(getattr(self, name), str):
                raise DataError(f"{name} must be a list of column names, not one string.")
        if self.location is not None and len(self.location) != 2:
            raise DataError("location must name two columns: latitude and longitude.")
        periods = {} if self.circular is None else self.circular
        if not isinstance(periods, Mapping) or not all(0 < p < np.inf for p in periods.values()):
            raise DataError("circular must map each column to a period above 0.")
        self._check(max_events=2)

    def _declared(self) -> list[list[str]]:
        kinds = (self.numeric, self.nominal, self.circular, self.location, self.sequence)
        return [[] if names is None else list(names) for names in kinds]

    def _read(self, X: Any, reset: bool) -> list[tuple[str, type, Any]]:
        """Each feature's name, kind and values."""
        numeric, nominal, circular, location, sequence = declared = self._declared()
        if not any(declared):
            table = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
            table = np.where(np.isfinite(table), table, np.nan)
            names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(table.shape[1])])
            return [(name, Number, table[:, [i]]) for i, name in enumerate(names)]

        read: list[tuple[str, type, Any]] = []
        read += [(name, Number, columns.numbers(X, name)[:, None]) for name in numeric]
        read += [(name, Category, columns.categories(X, name)) for name in nominal]
        read += [(name, Cycle, columns.numbers(X, name)) for name in circular]
        if location:
            read.append(("location", Number, on_globe(*(columns.numbers(X, c) for c in location))))
        for name in sequence:
            _, counts, missing = events = columns.events(X, name)
            read.append((name, EventAges, events))
            if self.count_events:
                log_counts = np.where(missing, np.nan, np.log1p(counts))
                read.append((f"{name}_count", Number, log_counts[:, None]))
                read.append((f"{name}_timing", Number, spaced_ages(events)))
        if reset:  # Columns are found by name later, so their number and order are free to change.
            validate_data(self, X, skip_check_array=True)
        return read

    def _learn(self, name: str, kind: type, values: Any) -> Any:
        if kind is Category:
            return Category.learn(values)
        if kind is Cycle:
            return Cycle.learn(values, float((self.circular or {})[name]))
        if kind is EventAges:
            return EventAges.learn(values, self.max_events)
        return Number.learn(values, robust=self.scaling == "robust")

    def _encode_each(self, read: list[tuple[str, type, Any]]) -> list[Floats]:
        return [f.encode(values) for f, (_, _, values) in zip(self.features_, read, strict=True)]

    def _add_squares(
        self,
        a: Encoded,
        b: Encoded | None,
        factors: Floats,
        layers: Ints,
        out: NDArray[np.float32],
    ) -> None:
        """Add each feature's squared dissimilarity, times its factor, to its layer of `out`."""
        cap = 1.0 if self.scaling == "range" else _FAR
        by_row = np.broadcast_to(factors.astype(np.float32), (len(a), len(self.scales_)))
        plain, owners, rules = [], [], []
        for place in np.flatnonzero(np.atleast_2d(factors).any(axis=0)).tolist():
            feature = self.features_[place]
            if isinstance(feature, EventAges):
                others = None if b is None else _sequences(self.block(b, place))
                warped = squared_dtw(_sequences(self.block(a, place)), others)
                np.minimum(warped, np.float32(cap), out=warped)
                out[layers[place]] += np.multiply(warped, by_row[:, [place]], out=warped)
                continue
            period = CIRCLE if isinstance(feature, Cycle) else _FAR
            longest = 1.0 if isinstance(feature, Category) else cap
            for column in range(*self.offsets_[place : place + 2]):
                plain.append(column)
                owners.append(place)
                rules.append((layers[place], period, longest))
        rows, row_factors = a.take(plain, axis=1), by_row.take(owners, axis=1)
        targets = np.ascontiguousarray((a if b is None else b)[:, plain].T)
        table = np.array(rules, np.float32).reshape(-1, 3)
        thread_map(
            lambda part: _add_gaps(rows, row_factors, targets, table, part.start, part.stop, out),
            chunks(len(a), 1 + _PAIRS_PER_TASK // max(out.shape[2], 1)),
        )


def _unique_names(names: list[str]) -> list[str]:
    """A column may be declared twice, or be called like a derived feature: number the later."""
    unique: dict[str, None] = {}
    for name in names:
        numbered = (f"{name}_{n}" for n in count(2))
        unique[next(n for n in chain([name], numbered) if n not in unique)] = None
    return list(unique)


def _sequences(block: Encoded) -> Sequences:
    starts = np.arange(len(block)) * block.shape[1] + 1
    return Sequences(block.ravel(), starts, block[:, 0].astype(np.int64))


@kernel(fastmath={"nnan", "nsz"})
def _add_gaps(
    rows: Encoded,
    factors: NDArray[np.float32],
    targets: Encoded,
    rules: NDArray[np.float32],
    start: int,
    stop: int,
    out: NDArray[np.float32],
) -> None:
    """One formula for every plain column: a gap may wrap round a period, and has a limit."""
    for row in range(start, stop):
        for column in range(len(rules)):
            sums, others = out[int(rules[column, 0]), row], targets[column]
            factor, period, longest = factors[row, column], rules[column, 1], rules[column, 2]
            value = rows[row, column]
            for other in range(len(sums)):
                gap = abs(value - others[other])
                gap = min(min(gap, period - gap), longest)
                sums[other] += factor * gap * gap
