"""The GMM classifier: states embedded as points, and a Gaussian mixture for each class."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import ceil
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gridjob.learning.blas import one_blas_thread
from gridjob.learning.calibration import LogOddsClassifier, two_classes
from gridjob.learning.columns import DataError, check_count
from gridjob.learning.embedding import (
    FeatureWeights,
    PrototypeEmbedding,
    PseudoEuclideanEmbedding,
)
from gridjob.learning.gmm_grid import Grid
from gridjob.learning.gmm_search import Fold, Search, Training, Trial, log_odds_of, split
from gridjob.learning.gmm_vote import Voter, vote
from gridjob.learning.kernels import thread_map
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
DIMENSIONS, COMPONENTS = tuple(range(1, 51)), tuple(range(1, 21))
EM_STEPS = 100
# The halving search limits the rows of each class and the EM steps. More steps raise the
# likelihood, but tell the classes apart no better.
SEARCH_ROWS = 3000
SEARCH_STEPS = 4


def paper_settings(covariance: str) -> dict[str, Any]:
    """The method as printed. It goes with FeatureSpace(scaling="range", count_events=False)."""
    return {
        "covariance": covariance,
        "scoring": "accuracy",
        "search": "exhaustive",
        "n_voters": 1,
        "pooling": 0.0,
        "ridge": 0.01 if covariance == "separate" else 1e-6,
        "n_landmarks": None,
        "feature_weights": None,
    }


@storable(
    "gmm",
    "space n_dimensions n_components covariance selection scoring search n_init n_voters "
    "pooling ridge embedding n_landmarks feature_weights n_folds random_state",
    fitted="classes_ n_features_in_ feature_names_in_ embedding_ log_prior_odds_ voters_ "
    "n_dimensions_ pooling_ ridge_ n_components_ search_results_",
)
class GMMClassifier(LogOddsClassifier):
    """Tells fault states from normal ones by which class's mixture makes them likelier.

    docs/gmm.md describes the parameters and the fitted attributes.
    """

    def __init__(
        self,
        space: FeatureSpace | None = None,
        n_dimensions: int | Sequence[int] = DIMENSIONS,
        n_components: int | Sequence[int] = COMPONENTS,
        covariance: Literal["shared", "separate"] = "shared",
        selection: Literal["validation", "bic", "aic"] = "validation",
        *,
        scoring: Literal["brier", "log_loss", "accuracy"] = "brier",
        search: Literal["halving", "exhaustive"] = "halving",
        n_init: int = 10,
        n_voters: int = 5,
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
        self.n_voters = n_voters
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
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_ = two_classes(labels)
        faulted = labels == self.classes_[1]
        random = check_random_state(self.random_state)
        seed = int(random.randint(2**31))
        self.embedding_ = EMBEDDINGS[self.embedding](
            self.space,
            grid.n_dimensions[-1],
            n_landmarks=self.n_landmarks,
            feature_weights=self.feature_weights,
            random_state=seed,
        )
        points = np.asarray(self.embedding_.fit_transform(X, faulted))  # whatever set_config says
        validate_data(self, X, skip_check_array=True)
        grid = grid._replace(
            n_dimensions=sorted({min(d, points.shape[1]) for d in grid.n_dimensions})
        )
        self.log_prior_odds_ = log_odds_of(faulted)

        everything = Training([random.permutation(points[faulted == f]) for f in (False, True)])
        exhaustive = self.search == "exhaustive"
        most = None if exhaustive else SEARCH_ROWS
        sample = everything.head(most)
        search = Search(
            grid,
            sample,
            split(everything.classes, self.n_folds, most)
            if validation is None
            else [Fold(sample, *self._embed_validation(*validation))],
            self.log_prior_odds_,
            shared=self.covariance == "shared",
            selection=self.selection,
            scoring=self.scoring,
            exhaustive=exhaustive,
            n_init=self.n_init if exhaustive else 1,
            max_iter=EM_STEPS if exhaustive else SEARCH_STEPS,
            seed=seed,
        )
        ranking = search.run()
        self.voters_ = self._voters(search, ranking, everything)
        self._record(ranking)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Log-odds of a fault, at the training set's fault rate."""
        check_is_fitted(self, "voters_")
        evidence = self.embedding_.map_points(X, lambda points: vote(self.voters_, points))
        return evidence + self.log_prior_odds_

    def _voters(self, search: Search, ranking: list[Trial], everything: Training) -> list[Voter]:
        """The leading trials, each from starts of its own, with a last EM step on every row."""
        leaders = [t for t in ranking[: self.n_voters] if t.is_close_behind(ranking[0])]
        n_init = max(search.n_init, ceil(self.n_init / len(leaders)))

        def fit(task: tuple[int, int]) -> Mixture:
            place, label = task
            cell, sample = leaders[place].cells[label], search.training
            mixture = search.mixture(cell)
            mixture.set_params(n_init=n_init, random_state=search.seed + place)
            mixture.fit(sample.points(cell, label), sample.prior(cell))
            if search.exhaustive:
                return mixture
            own = everything.points(cell, label)
            mixture.set_params(max_iter=1)
            return mixture.fit_from(mixture.memberships(own), own, everything.prior(cell))

        fits = thread_map(fit, product(range(len(leaders)), (0, 1)))
        return [Voter(fits[2 * i], fits[2 * i + 1], t.scale) for i, t in enumerate(leaders)]

    def _checked_grid(self) -> Grid:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise DataError(f"{name} must be one of {choices}, not {value!r}.")
        check_count("n_folds", self.n_folds, least=2)
        check_count("n_init", self.n_init)
        check_count("n_voters", self.n_voters)
        grid = Grid(*(_values(name, getattr(self, name)) for name in Grid._fields))
        for name in ("n_dimensions", "n_components"):
            for value in getattr(grid, name):
                check_count(name, value)
        if not all(0 <= pooling <= 1 for pooling in grid.pooling):
            raise DataError(f"pooling must be from 0 to 1, not {self.pooling!r}.")
        if not all(0 < ridge < np.inf for ridge in grid.ridge):
            raise DataError(f"ridge must be above 0, not {self.ridge!r}.")
        return grid

    def _embed_validation(self, X: Any, y: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
        labels = column_or_1d(y)
        check_consistent_length(X, labels)
        if set(labels.tolist()) != set(self.classes_.tolist()):
            raise DataError(
                f"The validation set needs rows of both classes, {self.classes_.tolist()}, "
                "and of no other."
            )
        return np.asarray(self.embedding_.transform(X)), labels == self.classes_[1]

    def _record(self, ranking: list[Trial]) -> None:
        self.n_dimensions_, self.pooling_, self.ridge_, _ = ranking[0].cells[0]
        self.n_components_ = [len(mixture.weights_) for mixture in self.voters_[0][:2]]
        results: dict[str, list[Any]] = {
            "n_components": [[cell.n_components for cell in t.cells] for t in ranking]
        }
        for name in ("n_dimensions", "pooling", "ridge"):
            results[name] = [getattr(trial.cells[0], name) for trial in ranking]
        results["n_validated"] = [len(trial.losses) for trial in ranking]
        for name in ("accuracy", "brier", "log_loss"):
            results[name] = [getattr(trial, name) for trial in ranking]
        self.search_results_ = {name: np.array(column) for name, column in results.items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _values(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values or not all(isinstance(value, Real) for value in values):
        raise DataError(f"{name} must be a number or a list of numbers, not {given!r}.")
    return sorted(set(values))
