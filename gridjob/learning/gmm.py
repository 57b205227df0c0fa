"""The GMM classifier: states embedded as points, and a Gaussian mixture for each class."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gridjob.learning.blas import one_blas_thread
from gridjob.learning.calibration import probabilities
from gridjob.learning.columns import DataError
from gridjob.learning.embedding import (
    FeatureWeights,
    PrototypeEmbedding,
    PseudoEuclideanEmbedding,
    check_count,
)
from gridjob.learning.gmm_grid import Grid
from gridjob.learning.gmm_search import Fold, Search, Training, Trial, split
from gridjob.learning.kernels import chunks, thread_map
from gridjob.learning.mixture import Mixture
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable

Floats = NDArray[np.float64]

EMBEDDINGS = {"pseudo_euclidean": PseudoEuclideanEmbedding, "prototype": PrototypeEmbedding}
CHOICES = {
    "covariance": ("shared", "separate"),
    "selection": ("validation", "bic", "aic"),
    "scoring": ("brier", "log_loss", "accuracy"),
    "search": ("halving", "exhaustive"),
    "embedding": tuple(EMBEDDINGS),
}
EM_STEPS = 100
# The halving search limits the rows of each class and the EM steps. Its choice then carries on
# with every row until it converges.
SEARCH_ROWS = 3000
SEARCH_STEPS = 5
ROWS_PER_TASK = 4096


@storable("gmm")
class GMMClassifier(ClassifierMixin, BaseEstimator):
    """Tells fault states from normal ones by which class's mixture makes them likelier.

    Parameters
    ----------
    space : the dissimilarity. Without one, every column of `X` is a number.
    n_dimensions, n_components : the sizes of embedding and mixture to search, or one of each.
    covariance : whether a class's components have one covariance or one each.
    selection : what picks the components: the validation score (one number for both classes),
        or BIC or AIC (a number for each). The validation score always picks the rest.
    scoring : the validation score: Brier or log-loss after Platt scaling, or plain accuracy.
    search : "halving" tries a small part of the grid; "exhaustive" tries all of it.
    n_init : EM starts for the chosen mixtures, and for every cell of an exhaustive search.
    pooling : how far, from 0 to 1, covariances move towards the one pooled over both classes.
    ridge : what is added to every variance. Like `pooling`, it is searched if several are given.
    embedding, n_landmarks, feature_weights : see `Embedding`.
    n_folds : if `fit` is given no validation set, the rows are dealt into this many folds. The
        search is judged on the first, and a halving search's finalists on all.

    Attributes
    ----------
    n_dimensions_, n_components_, pooling_, ridge_ : the choice; components are for each class.
    search_results_ : a row for each trial, the chosen one first. Its columns are those four,
        `n_validated` (rows judged on), `accuracy`, `brier` and `log_loss`.
    embedding_, mixtures_, log_prior_odds_ : the model.
    """

    def __init__(
        self,
        space: FeatureSpace | None = None,
        n_dimensions: int | Sequence[int] = range(1, 51),
        n_components: int | Sequence[int] = range(1, 21),
        covariance: Literal["shared", "separate"] = "shared",
        selection: Literal["validation", "bic", "aic"] = "validation",
        *,
        scoring: Literal["brier", "log_loss", "accuracy"] = "brier",
        search: Literal["halving", "exhaustive"] = "halving",
        n_init: int = 10,
        pooling: float | Sequence[float] = (0.0, 0.5, 1.0),
        ridge: float | Sequence[float] = (0.001, 0.003, 0.01, 0.03, 0.1),
        embedding: Literal["pseudo_euclidean", "prototype"] = "pseudo_euclidean",
        n_landmarks: int | None = 256,
        feature_weights: FeatureWeights = "separation",
        n_folds: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.space = space
        self.n_dimensions = n_dimensions
        self.n_components = n_components
        self.covariance = covariance
        self.selection = selection
        self.scoring = scoring
        self.search = search
        self.n_init = n_init
        self.pooling = pooling
        self.ridge = ridge
        self.embedding = embedding
        self.n_landmarks = n_landmarks
        self.feature_weights = feature_weights
        self.n_folds = n_folds
        self.random_state = random_state

    @one_blas_thread()
    def fit(self, X: Any, y: ArrayLike, validation: tuple[Any, ArrayLike] | None = None) -> Self:
        """`validation` is `(X, y)` for the search to be judged on. It is never trained on."""
        grid = self._checked_grid()
        faulted = self._learn_classes(X, y)
        random = check_random_state(self.random_state)
        seed = int(random.randint(2**31))
        self.embedding_ = EMBEDDINGS[self.embedding](
            self.space,
            grid.n_dimensions[-1],
            n_landmarks=self.n_landmarks,
            feature_weights=self.feature_weights,
            random_state=seed,
        )
        points = self.embedding_.fit_transform(X, faulted)
        validate_data(self, X, skip_check_array=True)
        grid = grid._replace(
            n_dimensions=sorted({min(d, points.shape[1]) for d in grid.n_dimensions})
        )
        self.log_prior_odds_ = float(np.log(faulted.sum() / (~faulted).sum()))

        classes = [random.permutation(points[faulted == label]) for label in (False, True)]
        most = SEARCH_ROWS if self.search == "halving" else None
        sample = Training([own[:most] for own in classes])
        search = Search(
            grid,
            split(classes, self.n_folds, most)
            if validation is None
            else [Fold(sample, *self._embed_validation(*validation))],
            self.log_prior_odds_,
            shared=self.covariance == "shared",
            selection=self.selection,
            scoring=self.scoring,
            max_iter=SEARCH_STEPS if self.search == "halving" else EM_STEPS,
            seed=seed,
        )
        ranking = search.halving() if self.search == "halving" else search.exhaustive(self.n_init)

        def fit_class(label: int) -> Mixture:
            cell, everything = ranking[0].cells[label], Training(classes)
            mixture = search.mixture(sample, cell, label, self.n_init)
            own = everything.points(cell, label)
            mixture.set_params(max_iter=EM_STEPS)
            return mixture.fit_from(mixture.memberships(own), own, everything.prior(cell))

        self.mixtures_ = thread_map(fit_class, (0, 1))
        self._record(ranking)
        return self

    @one_blas_thread()
    def decision_function(self, X: Any) -> Floats:
        """Log-odds of a fault at the training set's fault rate, before any calibration."""
        check_is_fitted(self)
        points = self.embedding_.transform(X)[:, : self.n_dimensions_]
        log_odds = np.full(len(points), self.log_prior_odds_)
        quiet, fault = self.mixtures_

        def score(rows: slice) -> None:
            log_odds[rows] += fault.score_samples(points[rows]) - quiet.score_samples(points[rows])

        thread_map(score, chunks(len(points), ROWS_PER_TASK))
        return log_odds

    def predict_proba(self, X: Any) -> Floats:
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> NDArray[Any]:
        likely = self.decision_function(X) > 0
        return self.classes_[likely.astype(int)]

    def _checked_grid(self) -> Grid:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise DataError(f"{name} must be one of {choices}, not {value!r}.")
        check_count("n_folds", self.n_folds, least=2)
        check_count("n_init", self.n_init)
        grid = Grid(*(_values(name, getattr(self, name)) for name in Grid._fields))
        for name in ("n_dimensions", "n_components"):
            for value in getattr(grid, name):
                check_count(name, value)
        if not all(0 <= pooling <= 1 for pooling in grid.pooling):
            raise DataError(f"pooling must be from 0 to 1, not {self.pooling!r}.")
        if not all(0 < ridge < np.inf for ridge in grid.ridge):
            raise DataError(f"ridge must be above 0, not {self.ridge!r}.")
        return grid

    def _learn_classes(self, X: Any, y: ArrayLike) -> NDArray[np.bool_]:
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise DataError(
                "Only binary classification is supported: the GMM needs fault states and normal "
                f"states, but y has {len(self.classes_)} class(es)."
            )
        return labels == self.classes_[1]

    def _embed_validation(self, X: Any, y: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
        labels = column_or_1d(y)
        check_consistent_length(X, labels)
        if not len(labels) or not np.isin(labels, self.classes_).all():
            raise DataError(f"The validation set needs rows labelled {self.classes_.tolist()}.")
        return self.embedding_.transform(X), labels == self.classes_[1]

    def _record(self, ranking: list[Trial]) -> None:
        self.n_dimensions_, self.pooling_, self.ridge_, _ = ranking[0].cells[0]
        self.n_components_ = [len(mixture.weights_) for mixture in self.mixtures_]
        results = {"n_components": [[cell.n_components for cell in t.cells] for t in ranking]}
        for name in ("n_dimensions", "pooling", "ridge"):
            results[name] = [getattr(trial.cells[0], name) for trial in ranking]
        for name in ("n_validated", "accuracy", "brier", "log_loss"):
            results[name] = [getattr(trial, name) for trial in ranking]
        self.search_results_ = {name: np.array(column) for name, column in results.items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


def _values(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values or not all(isinstance(value, Real) for value in values):
        raise DataError(f"{name} must be a number or a list of numbers, not {given!r}.")
    return sorted(set(values))
