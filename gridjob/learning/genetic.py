"""The paper's genetic algorithm, over genes between 0 and 1."""

from collections.abc import Callable

import numpy as np

from gridjob.arrays import Floats, Ints

N_ELITES = 2
CROSSOVER_SHARE = 0.8
_MUTATION_SPREAD = 0.2
# A smaller gain in the best fitness does not count as progress.
_LEAST_GAIN = 1e-3


def evolve(
    fitness: Callable[[Floats], Floats],
    population: Floats,
    max_generations: int,
    stall_generations: int | None,
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The fittest genes found, and the best fitness at the start and after each generation.

    `fitness` scores many individuals at once, a row each. Higher is better.
    """
    scores = fitness(population)
    history = [scores.max()]
    for generation in range(max_generations):
        order = np.argsort(-scores, kind="stable")
        population, scores = population[order], scores[order]
        spread = _MUTATION_SPREAD * (1 - generation / max_generations)
        children = breed(population, spread, random)
        population = np.vstack([population[:N_ELITES], children])
        scores = np.concatenate([scores[:N_ELITES], fitness(children)])
        history.append(scores.max())
        if has_stalled(history, stall_generations):
            break
    return population[scores.argmax()], np.array(history)


def breed(ranked: Floats, spread: float, random: np.random.Generator) -> Floats:
    """Children to replace all but the elites of a population that is sorted fittest first."""
    n_children = len(ranked) - N_ELITES
    n_crossed = round(CROSSOVER_SHARE * n_children)
    parents = ranked[select(len(ranked), n_children + n_crossed, random)]
    mothers, fathers, mutants = np.split(parents, [n_crossed, 2 * n_crossed])
    crossed = np.where(random.random(mothers.shape) < 0.5, mothers, fathers)
    mutated = np.clip(random.normal(mutants, spread), 0, 1)
    return np.vstack([crossed, mutated])


def select(n_ranks: int, n_parents: int, random: np.random.Generator) -> Ints:
    """Stochastic uniform selection: equal steps along a line where rank `i` has `1 / sqrt(i)`."""
    ends = np.cumsum(np.arange(1, n_ranks + 1) ** -0.5)
    steps = (random.random() + np.arange(n_parents)) * (ends[-1] / n_parents)
    return random.permutation(np.searchsorted(ends[:-1], steps))


def has_stalled(history: list[float] | Floats, generations: int | None) -> bool:
    if generations is None or len(history) <= generations:
        return False
    return bool(history[-1] - history[-1 - generations] < _LEAST_GAIN)
