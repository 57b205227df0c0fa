"""The paper's one-class classifier (OCC): a fault is a state near a cluster of faults."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gridjob.arrays import Floats, Ints
from gridjob.learning.blas import one_blas_thread
from gridjob.learning.columns import DataError, check_count
from gridjob.learning.estimator import StateEstimator, parameters
from gridjob.learning.examples import Examples, read_examples
from gridjob.learning.genetic import has_stalled
from gridjob.learning.kernels import chunks, thread_map
from gridjob.learning.metric_search import MetricSearch
from gridjob.learning.novelty import Landmarks
from gridjob.learning.reclustering import recluster
from gridjob.learning.regions import Fitness, Regions, VotingRule, membership
from gridjob.learning.space import Encoded, FeatureSpace
from gridjob.learning.storage import storable
from gridjob.learning.tuning import Tuning

# The method as printed. It goes with FeatureSpace(scaling="range", count_events=False).
PAPER_SETTINGS: dict[str, Any] = {
    "n_clusters": (15, 30, 100),
    "weights": "diagonal",
    "thresholds": "per_cluster",
    "nearest": "absolute",
    "vote": "majority",
    "fitness": "accuracy",
    "stall_generations": 50,
    "seeded": False,
    "subsample": False,
}
# For rare faults that overlap normal states, where many clusters would only fit noise.
FORECAST_SETTINGS: dict[str, Any] = {
    "n_clusters": (1, 3),
    "n_voters": 5,
    "population_size": 12,
    "max_generations": 1,
    "stall_generations": None,
}

_STATES_PER_TASK = 2048
_NORMAL_SAMPLE = 400


@storable("occ_cluster", "voter medoid weights bound n_faults n_normal")
class Cluster(NamedTuple):
    """One typical way of failing."""

    voter: int
    medoid: dict[str, Any]  # The values of the training state at its centre.
    weights: dict[str, float]  # Heaviest first.
    bound: float
    n_faults: int  # The training states that the voter puts in this cluster, within its bound.
    n_normal: int


@storable(
    "occ",
    "space n_clusters max_generations n_voters weights thresholds nearest vote fitness "
    "threshold_penalty population_size stall_generations seeded subsample validation_fraction "
    "random_state",
    defaults={"fit_novelty": True, "always_validate": True},
    fitted="classes_ n_features_in_ feature_names_in_ feature_names_ space_ ballot_ regions_ "
    "validation_scores_ fitness_history_ n_clusters_ n_generations_ feature_importances_ "
    "clusters_ landmarks_ novelty_threshold_ converged_",
    attributes={"ballot_": "voting_rule_"},
)
@parameters
class OCCClassifier(ClassifierMixin, StateEstimator):
    """Clusters the fault states under a learned dissimilarity, and draws a bound round each.

    Parameters
    ----------
    space : the dissimilarity. Without one, every column of `X` is a number.
    n_clusters : clusters in each voter. Given several, the best on validation is kept.
    max_generations : the most generations of the genetic search. A ConvergenceWarning says if
        the search that is kept ran them all without stalling.
    n_voters : clusterings from different starts.
    weights : feature weights for each cluster, one set for all, or one symmetric matrix.
    thresholds : in the search, one addition to every cluster's radius, or one for each.
    nearest : the nearest cluster is by distance over bound, `d / B`, or by `d`.
    vote : the voters' mean `(d / B)^2`, or their median.
    fitness : what the search maximises on validation states.
    threshold_penalty : fitness lost at the largest threshold.
    population_size : candidates in each generation.
    stall_generations : stop after this many without progress. "auto" is 5 with weights for each
        cluster, else 50. None runs every generation, and never warns.
    seeded : start half the candidates from how well each feature separates the classes.
    subsample : search on a sample of the states.
    validation_fraction : the share held out, when `fit` gets no validation set.
    always_validate : score a single `n_clusters` too. Without, its score may be NaN.
    fit_novelty : keep a sample of the training states, for `novelty`.
    random_state : the seed.

    Attributes
    ----------
    classes_ : ndarray of shape (2,). The second is the fault.
    clusters_ : a `Cluster` for each of `n_voters * n_clusters_`.
    feature_importances_ : ndarray of shape (n_features,), in the order of `feature_names_`.
    validation_scores_ : the score of each number of clusters tried. Higher is better.
    fitness_history_ : ndarray of shape (n_generations_ + 1,).
    converged_ : whether the search that was kept had stalled.
    novelty_threshold_ : the `novelty` that 99.5% of the training states lie within.
    """

    space: FeatureSpace | None = None
    n_clusters: int | Sequence[int] = 30
    max_generations: int = 250
    _: KW_ONLY
    n_voters: int = 3
    weights: Literal["per_cluster", "diagonal", "full"] = "per_cluster"
    thresholds: Literal["shared", "per_cluster"] = "shared"
    nearest: Literal["relative", "absolute"] = "relative"
    vote: Literal["mean", "majority"] = "mean"
    fitness: Fitness = "balanced_accuracy"
    threshold_penalty: float = 0.02
    population_size: int = 50
    stall_generations: int | Literal["auto"] | None = "auto"
    seeded: bool = True
    subsample: bool = True
    validation_fraction: float = 0.2
    always_validate: bool = True
    fit_novelty: bool = True
    random_state: int | np.random.RandomState | None = None

    @one_blas_thread()
    def fit(self, X: Any, y: ArrayLike, validation: tuple[Any, ArrayLike] | None = None) -> Self:
        """Learn from `X`, of shape (n_states, n_columns), and `y`, of shape (n_states,).

        Candidates are judged on `validation`, another `(X, y)`, else on a random part of `X`.
        """
        cluster_counts = self._check_parameters()
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self.space_ = FeatureSpace() if self.space is None else clone(self.space)
        self.classes_, examples = read_examples(
            self.space_,
            X,
            y,
            validation,
            self.validation_fraction,
            self.fitness != "accuracy",
            random,
        )
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.space_, name):
                setattr(self, name, getattr(self.space_, name))
        self.feature_names_ = self.space_.feature_names_
        self.voting_rule_ = VotingRule(self.nearest, self.vote)

        validates = self.always_validate or len(cluster_counts) > 1
        trials = [self._try(k, examples, random, validates) for k in cluster_counts]
        self.validation_scores_ = {k: t[2] for k, t in zip(cluster_counts, trials, strict=True)}
        best, self.fitness_history_, _ = max(trials, key=lambda trial: trial[2])
        if isinstance(best, Tuning):
            best = best.regions(examples.everything)
        self.regions_ = best
        self.n_clusters_ = self.regions_.bounds.shape[1]
        self.n_generations_ = len(self.fitness_history_) - 1
        self.converged_ = has_stalled(self.fitness_history_, self._patience)
        if not self.converged_ and self._patience and self.max_generations:
            warnings.warn(
                f"The search that was kept had not stalled after {self.max_generations} "
                "generations. Raise max_generations, or accept it with stall_generations=None.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._summarise(X, examples, random)
        if self.fit_novelty:
            self.landmarks_ = Landmarks.learn(
                self.space_, examples.everything.states, self.feature_importances_, random
            )
            self.novelty_threshold_ = self.landmarks_.threshold
        return self

    def decision_function(self, X: Any) -> Floats:
        """`1 - (d / B)^2`, of shape (n_states,): above 0 inside the bound. Calibrate this."""
        return 1 - self._in_chunks(self._reach, self._encode(X))

    def predict_proba(self, X: Any) -> Floats:
        """Of shape (n_states, 2), with `2^-(d / B)^2` in the second column. Not calibrated."""
        fault = membership(1 - self.decision_function(X))
        return np.column_stack([1 - fault, fault])

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels, of shape (n_states,)."""
        inside = self.decision_function(X) > 0
        return self.classes_[inside.astype(int)]

    def nearest_cluster(self, X: Any) -> Ints:
        """Each state's place in `clusters_`: the nearest cluster of any voter."""

        def nearest(states: Encoded) -> Ints:
            squared = self.regions_.squared_distances(self.space_, states)
            closeness = self.voting_rule_.closeness(squared, self.regions_.bounds)
            return closeness.reshape(len(self.clusters_), len(states)).argmin(axis=0)

        return self._in_chunks(nearest, self._encode(X))

    def novelty(self, X: Any) -> Floats:
        """The distance from the training states. Above `novelty_threshold_`, distrust the score."""
        if not self.fit_novelty:
            raise DataError("novelty needs a model that was fitted with fit_novelty=True.")
        return self._in_chunks(
            lambda states: self.landmarks_.distance(self.space_, states), self._encode(X)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _patience(self) -> int | None:
        """The generations without progress that end the search."""
        if self.stall_generations == "auto":  # Tuning needs only a rough metric to start from.
            return 5 if self.weights == "per_cluster" else 50
        return self.stall_generations

    def _check_parameters(self) -> list[int]:
        """Refuse bad parameters, and give the numbers of clusters to try."""
        self._check(max_generations=0, n_voters=1, population_size=3)
        counts = np.unique(self.n_clusters).tolist()
        for count in counts or [self.n_clusters]:
            check_count("n_clusters", count)
        if self.stall_generations not in (None, "auto"):
            check_count("stall_generations", self.stall_generations)
        if not 0 <= self.threshold_penalty < np.inf:
            raise DataError(f"threshold_penalty must be 0 or more, not {self.threshold_penalty}.")
        if not 0 < self.validation_fraction < 1:
            raise DataError("validation_fraction must lie between 0 and 1.")
        if self.weights == "per_cluster" and (self.nearest, self.vote) != ("relative", "mean"):
            raise DataError(
                "Weights per cluster need nearest='relative' and vote='mean'. "
                "For other rules, set weights to 'diagonal' or 'full'."
            )
        return counts

    def _try(
        self, n_clusters: int, examples: Examples, random: np.random.Generator, validates: bool
    ) -> tuple[Regions | Tuning, Floats, float]:
        """The model for one number of clusters, its fitness history and its validation score."""
        regions, history = MetricSearch(
            self, examples.training, examples.validation, n_clusters, random
        ).run(self._patience)
        if self.weights != "per_cluster":
            return regions, history, float(history[-1])
        clusters = recluster(regions, self.space_, examples.training, random)
        tuning = Tuning(clusters, self.space_, regions.weights, random)
        loss = tuning.log_loss(examples.training, examples.validation) if validates else np.nan
        return tuning, history, -loss

    def _summarise(self, X: Any, examples: Examples, random: np.random.Generator) -> None:
        """Describe the clusters, and rank the features."""
        regions, (states, is_fault, _) = self.regions_, examples.everything

        def assignments(part: Encoded) -> Ints:
            """By (state, voter), the place of the cluster that holds the state, or -1."""
            squared = regions.squared_distances(self.space_, part)
            nearest = self.voting_rule_.closeness(squared, regions.bounds).argmin(axis=1)
            inside = squared < regions.bounds[..., None] ** 2
            held = np.take_along_axis(inside, nearest[:, None], axis=1)[:, 0].T
            return np.where(held, nearest.T + self.n_clusters_ * np.arange(self.n_voters), -1)

        places = self._in_chunks(assignments, states) + 1
        n_faults, n_normal = (
            np.bincount(places[rows].ravel(), minlength=regions.bounds.size + 1)[1:]
            for rows in (is_fault, ~is_fault)
        )
        weights, bounds = regions.weights.reshape(regions.bounds.size, -1), regions.bounds.ravel()
        medoids = regions.medoids.reshape(len(bounds), -1)
        normal = examples.everything.draw(False, _NORMAL_SAMPLE, random)
        # Each feature's part in keeping normal states out.
        parts = weights**2 * (self.space_.mean_squares(medoids, normal) + 1e-9)
        importances = (n_faults + 1e-9) @ (parts / parts.sum(axis=1, keepdims=True))
        self.feature_importances_ = importances / importances.sum()

        fault_rows = np.flatnonzero(is_fault)[::-1]  # Reversed, so that rows of X win ties.
        row_of = {states[row].tobytes(): row for row in fault_rows}
        rows = [row_of[medoid.tobytes()] for medoid in medoids]
        self.clusters_ = [
            Cluster(
                voter=i // self.n_clusters_,
                medoid=medoid,
                weights={
                    self.feature_names_[r]: float(weights[i, r]) for r in np.argsort(-weights[i])
                },
                bound=float(bounds[i]),
                n_faults=int(n_faults[i]),
                n_normal=int(n_normal[i]),
            )
            for i, medoid in enumerate(self.space_.values(X, rows))
        ]

    def _encode(self, X: Any) -> Encoded:
        check_is_fitted(self, "regions_")
        return self.space_.encode(X)

    def _reach(self, states: Encoded) -> Floats:
        squared = self.regions_.squared_distances(self.space_, states)
        return self.voting_rule_.reach(squared, self.regions_.bounds)

    def _in_chunks(self, work: Callable[[Encoded], NDArray[Any]], states: Encoded) -> NDArray[Any]:
        parts = chunks(len(states), _STATES_PER_TASK) or [slice(0)]
        return np.concatenate(thread_map(lambda part: work(states[part]), parts))
