"""The OCC's genetic search: each individual is a metric and thresholds, and is clustered anew."""

from typing import TYPE_CHECKING

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.learning.columns import DataError
from gridjob.learning.genetic import evolve
from gridjob.learning.kernels import chunks, thread_map
from gridjob.learning.medoids import k_medoids
from gridjob.learning.regions import Labelled, Regions, distinct, fitness_of
from gridjob.learning.space import Encoded, FeatureSpace

if TYPE_CHECKING:
    from gridjob.learning.occ import OCCClassifier

_INDIVIDUALS_PER_TASK = 12
_SEED_SAMPLE = 200
_VALIDATION_SAMPLE = 400
# The table of gaps: sampling keeps it to 256 MB, and without sampling 2 GB is refused.
_SAMPLED_CELLS = 1 << 26
_MOST_CELLS = 1 << 29
_MOST_COUPLED = 100


class MetricSearch:
    """The search for one number of clusters.

    Any individual's `d^2` is a weighted sum of the same per-feature terms. Those are tabled once,
    from each fault to the other faults and to the validation states, so a generation's distances
    are a matrix product.
    """

    def __init__(
        self,
        occ: "OCCClassifier",
        training: Labelled,
        validation: Labelled,
        n_clusters: int,
        random: np.random.Generator,
    ) -> None:
        self.occ, self.random, space = occ, random, occ.space_
        self.n_features = len(space.feature_names_)
        if occ.weights == "full" and self.n_features > _MOST_COUPLED:
            raise DataError(
                f"A full weight matrix takes at most {_MOST_COUPLED} features, "
                f"not {self.n_features}."
            )
        self.pairs = np.triu_indices(self.n_features) if occ.weights == "full" else None
        self.n_terms = self.n_features if self.pairs is None else len(self.pairs[0])

        self.faults, self.validation = self._choose_states(training, validation, n_clusters)
        n_clusters = min(n_clusters, len(self.faults))
        self.n_thresholds = 1 if occ.thresholds == "shared" else n_clusters
        # Every individual starts from the same medoids, so its fitness is a function of its genes.
        self.starts = np.array(
            [random.permutation(len(self.faults))[:n_clusters] for _ in range(occ.n_voters)]
        )
        self.among_faults = self._terms(space.squared_by_feature(self.faults))
        self.to_validation = self._terms(
            space.squared_by_feature(self.faults, self.validation.states)
        )
        size = min(_SEED_SAMPLE, int((_SAMPLED_CELLS / 4 / self.n_terms) ** 0.5))
        faults, normal = self.faults[:size], training.draw(False, size, random)
        self.seed = _separation(space, faults, normal)
        self.to_normal = self._terms(space.squared_by_feature(faults, normal)).mean(axis=(1, 2))

    def run(self, stall_generations: int | None) -> tuple[Regions, Floats]:
        """The best individual's model, and the best fitness of each generation."""
        genes, history = evolve(
            self.fitness,
            self._first_population(),
            self.occ.max_generations,
            stall_generations,
            self.random,
        )
        [(medoids, bounds, _)] = self._cluster(genes[None])
        matrix = self._weights(genes)
        full = None if self.pairs is None else matrix
        weights = matrix if full is None else np.linalg.norm(full, axis=0)
        tiled = np.tile(weights, (*bounds.shape, 1))
        return Regions(self.faults[medoids], tiled, bounds, full), history

    def fitness(self, population: Floats) -> Floats:
        """Each individual's score on the validation states, less the penalty on its thresholds."""

        def fitnesses(part: slice) -> list[float]:
            return [
                fitness_of(
                    self.occ.voting_rule_.reach(squared, bounds), self.validation, self.occ.fitness
                )
                for _, bounds, squared in self._cluster(population[part])
            ]

        scores = np.concatenate(
            thread_map(fitnesses, chunks(len(population), _INDIVIDUALS_PER_TASK))
        )
        return scores - self.occ.threshold_penalty * population[:, self.n_terms :].mean(axis=1)

    def _cluster(self, genes: Floats) -> list[tuple[Ints, Floats, Encoded]]:
        """For each individual: the medoids, their bounds, and their `d^2` to validation states."""
        factors = np.array([self._factors(self._weights(row)) for row in genes], np.float32)
        distances = _lengths(factors, self.among_faults)
        remoteness = _lengths(factors, self.to_normal)
        to_validation = np.tensordot(factors, self.to_validation, 1)
        models = []
        for i, thresholds in enumerate(genes[:, self.n_terms :]):
            medoids, radii = k_medoids(distances[i], self.starts)
            # Thresholds are shares of the way to normal states. One-member clusters need the floor.
            bounds = np.maximum(radii + 0.5 * thresholds * remoteness[i], 1e-6)
            models.append((medoids, bounds, np.abs(to_validation[i, medoids])))
        return models

    def _weights(self, genes: Floats) -> Floats:
        """The symmetric W, or its diagonal, of length 1: scaling it would only scale the bounds."""
        weights = genes[: self.n_features] + 1e-6
        if self.pairs is not None:
            weights = np.diag(weights)
            rows, columns = np.triu_indices(self.n_features, 1)
            couplings = (2 * genes[self.n_features : self.n_terms] - 1) / self.n_features**0.5
            weights[rows, columns] = weights[columns, rows] = couplings
        return weights / np.linalg.norm(weights)

    def _factors(self, weights: Floats) -> Floats:
        """What each term is multiplied by: the entries of `W'W`."""
        if self.pairs is None:
            return weights**2
        rows, columns = self.pairs
        return (weights @ weights)[rows, columns] * np.where(rows == columns, 1, 2)

    def _terms(self, squared: Encoded) -> Encoded:
        """Each `d_r^2`, or for a full matrix each `d_r * d_s`."""
        if self.pairs is None:
            return squared
        gaps = np.sqrt(squared)
        terms = np.empty((self.n_terms, *gaps.shape[1:]), np.float32)
        for term, r, s in zip(terms, *self.pairs, strict=True):
            np.multiply(gaps[r], gaps[s], out=term)
        return terms

    def _first_population(self) -> Floats:
        size = self.occ.population_size
        population = self.random.random((size, self.n_terms + self.n_thresholds))
        if self.occ.seeded:  # Half run from equal weights to weights that follow the separation.
            powers = np.linspace(0, 1.5, size // 2)[:, None]
            population[: size // 2, : self.n_features] = self.seed**powers
            population[: size // 2, self.n_features : self.n_terms] = 0.5
        return population

    def _choose_states(
        self, training: Labelled, validation: Labelled, n_clusters: int
    ) -> tuple[Encoded, Labelled]:
        faults = distinct(training.draw(True, len(training.states), self.random))[0]
        if not self.occ.subsample:
            cells = self.n_terms * len(faults) * (len(faults) + len(validation.states))
            if cells > _MOST_CELLS:
                raise DataError(
                    f"Searching on all {len(faults):,} faults would take {cells * 4e-9:.1f} GB, "
                    "and the limit is 2 GB. Set subsample=True."
                )
            return faults, validation
        n_faults = min(len(faults), int(np.clip(12 * n_clusters, 160, 1000)))
        cells = self.n_terms * n_faults * (n_faults + _VALIDATION_SAMPLE)
        share = min(1.0, _SAMPLED_CELLS / cells) ** 0.5
        return (
            faults[: max(round(share * n_faults), n_clusters)],
            validation.sample(round(share * _VALIDATION_SAMPLE), self.random),
        )


def _lengths(factors: Encoded, terms: Encoded) -> Encoded:
    squared = np.tensordot(factors, terms, 1)
    # With a full matrix, rounding can leave a square just below zero.
    return np.sqrt(np.abs(squared, out=squared), out=squared)


def _separation(space: FeatureSpace, faults: Encoded, normal: Encoded) -> Floats:
    """How far apart each feature holds the classes, from near 0 to 1 for the best.

    The energy distance sees any difference in distribution, not only a shift of the mean.
    """

    def mean_gaps(a: Encoded, b: Encoded | None = None) -> Floats:
        return np.sqrt(space.squared_by_feature(a, b)).mean(axis=(1, 2), dtype=np.float64)

    energy = np.maximum(2 * mean_gaps(faults, normal) - mean_gaps(faults) - mean_gaps(normal), 1e-9)
    return np.sqrt(energy / energy.max())
