"""The paper's OCC, from kmedoids and PyGAD."""

from dataclasses import dataclass

import kmedoids
import numpy as np
import pandas as pd
import pygad

from benchmarks.rivals.dissimilarity import FEATURES, SCALE, squared_gaps


@dataclass
class OCC:
    faults: pd.DataFrame
    weights: np.ndarray  # one per name in FEATURES
    medoids: np.ndarray  # (voter, cluster) positions in faults
    bounds: np.ndarray  # (voter, cluster) mean radius plus threshold

    def score(self, tensor: np.ndarray) -> np.ndarray:
        """Median membership of the nearest cluster; 0.5 or more is a majority vote."""
        w2 = (self.weights**2).astype(np.float32)
        d2 = np.tensordot(w2, tensor, 1)[:, self.medoids]
        bound = self.bounds[np.arange(len(self.bounds)), d2.argmin(2)]
        return np.median(0.5 ** (d2.min(2) / np.maximum(bound, 1e-9) ** 2), axis=1)

    def predict_proba(self, states: pd.DataFrame) -> np.ndarray:
        p = self.score(squared_gaps(states, self.faults))
        return np.column_stack([1 - p, p])


def fit_occ(
    train: pd.DataFrame,
    y_train: np.ndarray,
    val: pd.DataFrame,
    y_val: np.ndarray,
    generations: int = 250,
    k: int = 30,
    voters: int = 3,
    penalty: float = 0.02,
    seed: int = 0,
) -> OCC:
    """Evolve feature weights and one shared threshold round k-medoids of the faults."""
    faults = train[y_train == 1]
    within, to_val = squared_gaps(faults, faults), squared_gaps(val, faults)
    n = len(FEATURES)

    def build(genes: np.ndarray) -> OCC:
        genes = np.clip(genes, 0, 1)
        weights = genes[:n] * SCALE
        weights /= max(np.linalg.norm(weights), 1e-9)
        d = np.sqrt(np.tensordot((weights**2).astype(np.float32), within, 1))
        medoids, radii = [], []
        for voter in range(voters):
            fit = kmedoids.alternating(d, k, init="random", random_state=seed + voter)
            labels = fit.labels.astype(int)
            own = d[np.arange(len(d)), fit.medoids[labels]]
            sizes = np.bincount(labels, minlength=k)
            radii.append(np.bincount(labels, own, k) / np.maximum(sizes - 1, 1))
            medoids.append(fit.medoids)
        return OCC(faults, weights, np.array(medoids), np.array(radii) + 0.2 * genes[n])

    def fitness(_ga: pygad.GA, genes: np.ndarray, _index: int) -> float:
        accuracy = np.mean((build(genes).score(to_val) >= 0.5) == y_val)
        return float(accuracy - penalty * np.clip(genes[n], 0, 1))

    ga = pygad.GA(
        num_generations=generations,
        fitness_func=fitness,
        sol_per_pop=50,
        num_genes=n + 1,
        init_range_low=0,
        init_range_high=1,
        num_parents_mating=20,
        parent_selection_type="tournament",
        keep_elitism=2,
        crossover_type="scattered",
        crossover_probability=0.8,
        mutation_probability=0.1,
        random_mutation_min_val=-0.3,
        random_mutation_max_val=0.3,
        random_seed=seed,
        suppress_warnings=True,
    )
    ga.run()
    return build(ga.best_solution(ga.last_generation_fitness)[0])
