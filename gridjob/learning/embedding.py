"""States as points, from their dissimilarities to a few landmark states."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gridjob.arrays import Floats, Ints, Mask
from gridjob.learning.blas import one_blas_thread, row_by_row
from gridjob.learning.columns import DataError, check_count
from gridjob.learning.estimator import StateEstimator, parameters
from gridjob.learning.kernels import chunks, thread_map
from gridjob.learning.separation import separation_weights
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable

FeatureWeights = Literal["separation"] | Mapping[str, float] | ArrayLike | None

ROWS_PER_TASK = 1024
MOST_LANDMARKS = 6000  # Their decomposition takes about 2 GB.
# Dissimilarities are float32, so an eigenvalue below this share of the largest is rounding.
LEAST_EIGENVALUE = 1e-6

_KEYS = "space n_dimensions n_landmarks feature_weights random_state"
_FITTED = "n_features_in_ feature_names_in_ space_ feature_weights_ landmarks_ n_dimensions_"


@parameters
class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StateEstimator):
    """What the embeddings share. The first `d` columns are the embedding in `d` dimensions."""

    space: FeatureSpace | None = None
    n_dimensions: int = 50
    _: KW_ONLY
    n_landmarks: int | None = 256
    feature_weights: FeatureWeights = None
    random_state: Any = 0

    @one_blas_thread()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`, of shape (n_states, n_columns). `y` gives each state's class."""
        self._check(n_dimensions=1)
        if self.n_landmarks is not None:
            check_count("n_landmarks", self.n_landmarks)
        self.space_ = clone(FeatureSpace() if self.space is None else self.space).fit(X)
        validate_data(self, X, skip_check_array=True)
        encoded = self.space_.encode(X)
        if y is not None:
            y = column_or_1d(y)
            check_consistent_length(encoded, y)
        self.feature_weights_ = self._weights(encoded, y)
        self.landmarks_ = encoded[self._draw_landmarks(len(encoded), y)]
        if len(self.landmarks_) > MOST_LANDMARKS:
            raise DataError(f"An embedding takes at most {MOST_LANDMARKS:,} n_landmarks.")
        self.n_dimensions_ = self._fit_landmarks(self._squares(self.landmarks_))
        return self

    def transform(self, X: Any) -> Floats:
        """Points, of shape (n_states, n_dimensions_)."""
        return self.map_points(X, lambda points: points)

    @one_blas_thread()
    def map_points(self, X: Any, function: Callable[[Floats], Floats]) -> Floats:
        """`function` of the states' points, which are made a chunk at a time to bound memory."""
        check_is_fitted(self)
        encoded = self.space_.encode(X)
        parts = thread_map(
            lambda rows: function(self._project(self._squares(encoded[rows]))),
            chunks(len(encoded), ROWS_PER_TASK) or [slice(0)],
        )
        return np.concatenate(parts)

    def _fit_landmarks(self, squares: Floats) -> int:
        """Learn from the landmarks' squared dissimilarities, and return the dimensions kept."""
        raise NotImplementedError

    def _project(self, squares: Floats) -> Floats:
        raise NotImplementedError

    def _squares(self, encoded: Encoded) -> Floats:
        squares = self.space_.squared_dissimilarity(encoded, self.landmarks_, self.feature_weights_)
        return squares.astype(np.float64)

    def _weights(self, encoded: Encoded, y: NDArray[Any] | None) -> Floats:
        names, given = self.space_.feature_names_, self.feature_weights
        if given is None:
            return np.ones(len(names))
        if isinstance(given, str):
            if given != "separation":
                raise DataError(f"feature_weights must be numbers or 'separation', not {given!r}.")
            if y is None or len(np.unique(y)) != 2:
                raise DataError("feature_weights='separation' needs a y with two classes.")
            return self._learned_weights(encoded, y == y[0])
        if isinstance(given, Mapping):
            if unknown := [name for name in given if name not in names]:
                raise DataError(f"feature_weights names {unknown}, but the features are {names}.")
            given = [given.get(name, 1.0) for name in names]
        weights = np.asarray(given, dtype=np.float64)
        if weights.shape != (len(names),) or not (
            weights.min() >= 0 and 0 < weights.max() < np.inf
        ):
            raise DataError(
                f"feature_weights needs one finite weight for each of {names}, "
                "none negative and not all zero."
            )
        return weights / weights.max()

    def _learned_weights(self, encoded: Encoded, in_class: Mask) -> Floats:
        coordinates, owners = self.space_.coordinates(encoded)
        weights = separation_weights(coordinates, owners, in_class)
        # A sequence's timing has long tails, which use up a mixture's components. So it counts
        # only as far as warping, which sees much the same, fails to tell the classes apart.
        for warped, timing in self.space_.sequence_places():
            weights[timing] *= 1 - weights[warped] ** 2
        return weights

    def _draw_landmarks(self, n_rows: int, y: NDArray[Any] | None) -> Ints:
        rows = check_random_state(self.random_state).permutation(n_rows)
        if y is not None:
            # The classes take turns, so that rare faults have their share of the landmarks.
            by_class = np.argsort(y[rows], kind="stable")
            labels = y[rows][by_class]
            turns = np.arange(n_rows) - labels.searchsorted(labels)
            rows = rows[by_class[np.lexsort((by_class, turns))]]
        return np.sort(rows[: self.n_landmarks])

    @property
    def _n_features_out(self) -> int:
        return self.n_dimensions_


@storable(
    "pseudo_euclidean_embedding", _KEYS, fitted=f"{_FITTED} mean_squares_ eigenvalues_ projection_"
)
class PseudoEuclideanEmbedding(Embedding):
    """Classical scaling on the eigenvalues of largest size, negative ones included.

    A squared dissimilarity is about `sum(sign(eigenvalues_) * (a - b) ** 2)` for points `a`, `b`.

    Parameters
    ----------
    space : the dissimilarity. Without one, every column of `X` is a number.
    n_dimensions : the most columns to give. `n_dimensions_` is how many the data had room for.
    n_landmarks : how many training states are drawn to compare others with, evenly from the
        classes if `y` is given. None takes them all, at a cost that grows with their square.
    feature_weights : one for each of the space's features, as a list or by name (1 where not
        named); "separation" to learn them from two classes in `y`; None for equal weights.
    random_state : the seed for drawing landmarks.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_dimensions_,), largest in size first.
    """

    def _fit_landmarks(self, squares: Floats) -> int:
        self.mean_squares_ = squares.mean(axis=0)
        values, vectors = np.linalg.eigh(self._gram(squares))
        sizes = np.abs(values)
        n_real = np.count_nonzero(sizes > LEAST_EIGENVALUE * sizes.max())
        kept = np.argsort(-sizes, kind="stable")[: np.clip(n_real, 1, self.n_dimensions)]
        self.eigenvalues_, vectors = values[kept], vectors[:, kept]
        # An eigenvector's sign is arbitrary: make its largest entry positive.
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(kept))])
        # If all landmarks are alike, every state lands on zero.
        scales = np.sign(self.eigenvalues_) / np.sqrt(sizes[kept]) if n_real else 0.0
        self.projection_ = np.ascontiguousarray(vectors * scales)
        return len(kept)

    def _project(self, squares: Floats) -> Floats:
        return row_by_row(self._gram(squares), self.projection_)

    def _gram(self, squares: Floats) -> Floats:
        centred = squares - self.mean_squares_
        return -0.5 * (centred - centred.mean(axis=1, keepdims=True))


@storable("prototype_embedding", _KEYS, fitted=_FITTED)
class PrototypeEmbedding(Embedding):
    """A state's dissimilarities to prototypes, which are left in `landmarks_`.

    Each prototype is the landmark that brings the others closest to a prototype, given those
    before it.

    Parameters
    ----------
    space, n_dimensions, n_landmarks, feature_weights, random_state : as in
        `PseudoEuclideanEmbedding`. There is one prototype for each dimension.
    """

    def _fit_landmarks(self, squares: Floats) -> int:
        distances = np.sqrt(squares)
        chosen: list[int] = []
        nearest = np.full(len(distances), np.inf)
        while len(chosen) < self.n_dimensions and nearest.any():
            chosen.append(int(np.minimum(distances, nearest).sum(axis=1).argmin()))
            nearest = np.minimum(nearest, distances[chosen[-1]])
        self.landmarks_ = self.landmarks_[chosen]
        return len(chosen)

    def _project(self, squares: Floats) -> Floats:
        return np.sqrt(squares)
