"""The GMM classifier: states embedded as points, and a Gaussian mixture for each class."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY
from itertools import product
from math import ceil
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from gridjob.arrays import Floats, Mask
from gridjob.learning.blas import one_blas_thread
from gridjob.learning.calibration import LogOddsClassifier, two_classes
from gridjob.learning.columns import DataError, check_count
from gridjob.learning.embedding import (
    FeatureWeights,
    PrototypeEmbedding,
    PseudoEuclideanEmbedding,
)
from gridjob.learning.estimator import StateEstimator, parameters, read_labels
from gridjob.learning.gmm_grid import SearchGrid
from gridjob.learning.gmm_search import Fold, Search, Training, Trial, log_odds_of, split
from gridjob.learning.gmm_vote import Voter, vote
from gridjob.learning.kernels import thread_map
from gridjob.learning.mixture import Mixture
from gridjob.learning.space import FeatureSpace
from gridjob.learning.storage import storable

EMBEDDINGS = {"pseudo_euclidean": PseudoEuclideanEmbedding, "prototype": PrototypeEmbedding}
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
    defaults={"max_iter": None},
    fitted="classes_ n_features_in_ feature_names_in_ embedding_ log_prior_odds_ voters_ "
    "n_dimensions_ pooling_ ridge_ n_components_ search_results_ converged_ n_iter_",
)
@parameters
class GMMClassifier(LogOddsClassifier, StateEstimator):
    """Tells fault states from normal ones by which class's mixture makes them likelier.

    Parameters
    ----------
    space : the dissimilarity. Without one, every column of `X` is a number.
    n_dimensions, n_components : the sizes of embedding and mixture to search, or one of each.
    covariance : one for all of a class's components, or one for each.
    selection : what chooses the number of components.
    scoring : the validation score.
    search : "halving" tries under 100 settings, and "exhaustive" tries them all.
    n_init : EM starts, divided among the voters; in an exhaustive search, for every setting.
    n_voters : the most pairs of mixtures whose log-odds are averaged.
    pooling : shrinkage towards the covariance pooled over both classes, from 0 to 1; searched.
    ridge : added to every variance; searched.
    embedding, n_landmarks, feature_weights : see `PseudoEuclideanEmbedding`.
    n_folds : folds to judge the search on, when `fit` gets no validation set.
    max_iter : the most EM steps. A ConvergenceWarning says if a kept start needed more. None is
        100 in an exhaustive search. A halving search then stops after 4 by design, in silence.
    random_state : the seed.

    Attributes
    ----------
    classes_ : ndarray of shape (2,). The second is the fault.
    n_dimensions_, n_components_, pooling_, ridge_ : the best settings.
    search_results_ : dict of arrays with a row for each trial, best first.
    embedding_, voters_ : the fitted embedding, and each voter's `normal` and `fault` mixture.
    converged_, n_iter_ : whether EM converged from every kept start, and the most steps taken.
    """

    space: FeatureSpace | None = None
    n_dimensions: int | Sequence[int] = DIMENSIONS
    n_components: int | Sequence[int] = COMPONENTS
    covariance: Literal["shared", "separate"] = "shared"
    selection: Literal["validation", "bic", "aic"] = "validation"
    _: KW_ONLY
    scoring: Literal["brier", "log_loss", "accuracy"] = "brier"
    search: Literal["halving", "exhaustive"] = "halving"
    n_init: int = 10
    n_voters: int = 5
    pooling: float | Sequence[float] = (0.0, 0.5, 1.0)
    ridge: float | Sequence[float] = (0.001, 0.003, 0.01, 0.03, 0.1)
    embedding: Literal["pseudo_euclidean", "prototype"] = "pseudo_euclidean"
    n_landmarks: int | None = 256
    feature_weights: FeatureWeights = "separation"
    n_folds: int = 4
    max_iter: int | None = None
    random_state: Any = 0

    @one_blas_thread()
    def fit(self, X: Any, y: ArrayLike, validation: tuple[Any, ArrayLike] | None = None) -> Self:
        """Learn from `X`, of shape (n_states, n_columns), and `y`, of shape (n_states,).

        `validation` is `(X, y)` for the search to be judged on. It is never trained on.
        """
        grid = self._checked_grid()
        labels = read_labels(y, X)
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
            max_iter=self.max_iter or (EM_STEPS if exhaustive else SEARCH_STEPS),
            seed=seed,
        )
        ranking = search.run()
        self.voters_ = self._voters(search, ranking, everything)
        kept = [mixture for voter in self.voters_ for mixture in (voter.normal, voter.fault)]
        self.converged_ = all(mixture.converged_ for mixture in kept)
        self.n_iter_ = max(mixture.n_iter_ for mixture in kept)
        if not self.converged_ and (exhaustive or self.max_iter):
            warnings.warn(
                f"EM had not converged after {search.max_iter} steps from the start that was "
                "kept. Raise max_iter or ridge, or try fewer components.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._record(ranking)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Log-odds of a fault, of shape (n_states,), at the training set's fault rate."""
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
            mixture = mixture.fit(sample.points(cell, label), sample.prior(cell))
            if search.exhaustive:
                return mixture
            own = everything.points(cell, label)
            final = clone(mixture).set_params(max_iter=1)
            final.fit_from(mixture.memberships(own), own, everything.prior(cell))
            # One step alone cannot show convergence.
            final.converged_, final.n_iter_ = mixture.converged_, mixture.n_iter_
            return final

        fits = thread_map(fit, product(range(len(leaders)), (0, 1)))
        return [Voter(fits[2 * i], fits[2 * i + 1], t.scale) for i, t in enumerate(leaders)]

    def _checked_grid(self) -> SearchGrid:
        self._check(n_folds=2, n_init=1, n_voters=1)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        grid = SearchGrid(*(_values(name, getattr(self, name)) for name in SearchGrid._fields))
        for name in ("n_dimensions", "n_components"):
            for value in getattr(grid, name):
                check_count(name, value)
        if not all(0 <= pooling <= 1 for pooling in grid.pooling):
            raise DataError(f"pooling must be from 0 to 1, not {self.pooling!r}.")
        if not all(0 < ridge < np.inf for ridge in grid.ridge):
            raise DataError(f"ridge must be above 0, not {self.ridge!r}.")
        return grid

    def _embed_validation(self, X: Any, y: ArrayLike) -> tuple[Floats, Mask]:
        labels = read_labels(y, X)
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


def _values(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if not values or not all(isinstance(value, Real) for value in values):
        raise DataError(f"{name} must be a number or a list of numbers, not {given!r}.")
    return sorted(set(values))
