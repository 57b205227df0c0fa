"""The search for the GMM's embedding dimension, components and shrinkage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from gridjob.learning.calibration import fit_rising_sigmoid, softplus
from gridjob.learning.gmm_grid import Cell, Grid
from gridjob.learning.kernels import thread_map
from gridjob.learning.mixture import Mixture

Floats = NDArray[np.float64]
Pair = tuple[Cell, ...]  # a cell for normal states and one for faults

STRIDES = (1 / 4, 1 / 8, 1 / 16)  # one round of the halving search each
LEADERS = 2  # trials whose neighbours are tried in each round
FINALISTS = 6  # trials that are judged again, on every fold
# With few faults some cell always beats the plainest by luck, so a trial's score is raised by
# this many standard errors of its lead.
CAUTION = 1.5


@dataclass
class Training:
    """The points of each class: normal states, then faults."""

    classes: list[Floats]

    def prior(self, cell: Cell) -> Floats:
        """What the cell adds to every covariance."""
        d = cell.n_dimensions
        return cell.pooling * self._pooled[:d, :d] + cell.ridge * np.eye(d)

    def points(self, cell: Cell, label: int) -> Floats:
        return self.classes[label][:, : cell.n_dimensions]

    @cached_property
    def _pooled(self) -> Floats:
        centred = np.vstack([points - points.mean(axis=0) for points in self.classes])
        return centred.T @ centred / len(centred)


class Fold(NamedTuple):
    training: Training
    validation: Floats
    faulted: NDArray[np.bool_]


class Fit(NamedTuple):
    """What the search keeps of a class's mixtures, which would themselves fill the memory."""

    log_densities: Floats  # at every fold's validation points
    information: float


class Trial(NamedTuple):
    cells: Pair
    n_validated: int
    accuracy: float
    brier: float
    log_loss: float
    loss: float  # what the search minimises


@dataclass
class Search:
    grid: Grid
    folds: list[Fold]
    log_prior_odds: float
    shared: bool
    selection: str
    scoring: str
    max_iter: int
    seed: int

    _fits: dict[Cell, list[Fit]] = field(default_factory=dict, init=False)
    _trials: dict[Pair, Trial] = field(default_factory=dict, init=False)

    def exhaustive(self, n_init: int) -> list[Trial]:
        """Every cell on the first fold, best first."""
        return replace(self, folds=self.folds[:1])._rank(self.grid.cells(), n_init)

    def halving(self) -> list[Trial]:
        """Survey the grid, then look round the leaders in steps that halve. Best first."""
        scout = replace(self, folds=self.folds[:1])
        ranking = scout._rank(self.grid.survey())
        for stride in STRIDES:
            leaders = [cell for trial in ranking[:LEADERS] for cell in trial.cells]
            ranking = scout._rank(c for at in leaders for c in self.grid.neighbours(at, stride))
        if len(self.folds) == 1:
            return ranking
        final = self._rank(cell for trial in ranking[:FINALISTS] for cell in trial.cells)
        return final + [trial for trial in ranking if trial.cells not in self._trials]

    def mixture(self, training: Training, cell: Cell, label: int, n_init: int) -> Mixture:
        mixture = Mixture(
            cell.n_components,
            shared=self.shared,
            pooling=cell.pooling,
            n_init=n_init,
            max_iter=self.max_iter,
            random_state=self.seed,
        )
        return mixture.fit(training.points(cell, label), training.prior(cell))

    def _rank(self, cells: Iterable[Cell], n_init: int = 1) -> list[Trial]:
        """Try `cells`, and rank them among all that were tried before."""
        new = sorted(
            {*cells, self.grid.plainest()} - set(self._fits), reverse=True
        )  # slowest first
        fits = thread_map(lambda cell: [self._fit(cell, label, n_init) for label in (0, 1)], new)
        self._fits.update(zip(new, fits, strict=True))
        pairs = list(self._pairs())
        self._trials.update({pair: self._trial(pair) for pair in pairs if pair not in self._trials})
        return sorted((self._trials[pair] for pair in pairs), key=lambda t: (t.loss, t.brier))

    def _fit(self, cell: Cell, label: int, n_init: int) -> Fit:
        log_densities, information = [], 0.0
        for fold in self.folds:
            mixture = self.mixture(fold.training, cell, label, n_init)
            log_densities.append(mixture.score_samples(fold.validation[:, : cell.n_dimensions]))
            information += mixture.information(self.selection)
        return Fit(np.concatenate(log_densities), information)

    def _pairs(self) -> Iterator[Pair]:
        if self.selection == "validation":
            yield from ((cell, cell) for cell in sorted(self._fits))
            return
        # Likelihoods in different dimensions do not compare, so BIC and AIC pick components only.
        for _, group in groupby(sorted(self._fits), key=lambda cell: cell[:-1]):
            cells = list(group)
            scores = [[fit.information for fit in self._fits[cell]] for cell in cells]
            yield tuple(cells[best] for best in np.argmin(scores, axis=0))

    def _trial(self, pair: Pair) -> Trial:
        losses = self._losses(pair)
        error, brier, log_loss = (float(values.mean()) for values in losses.values())
        scored = losses[self.scoring]
        loss = scored.mean()
        if self.scoring != "accuracy":
            lead = scored - self._plainest_losses[self.scoring]
            loss += CAUTION * lead.std() / np.sqrt(len(lead))
        return Trial(pair, len(scored), 1 - error, brier, log_loss, float(loss))

    def _losses(self, pair: Pair) -> dict[str, Floats]:
        """Each validation point's loss by each scoring. The proper scores come after Platt."""
        quiet, fault = (self._fits[cell][label].log_densities for label, cell in enumerate(pair))
        log_odds = fault - quiet + self.log_prior_odds
        faulted = np.concatenate([fold.faulted for fold in self.folds])
        (slope,), intercept = fit_rising_sigmoid(log_odds[None], faulted, np.ones(len(faulted)))
        calibrated = slope * log_odds + intercept
        against = np.where(faulted, -calibrated, calibrated)
        return {
            "accuracy": ((log_odds > 0) != faulted).astype(float),
            "brier": expit(against) ** 2,
            "log_loss": softplus(against),
        }

    @cached_property
    def _plainest_losses(self) -> dict[str, Floats]:
        return self._losses((self.grid.plainest(),) * 2)


def split(classes: list[Floats], n_folds: int, most_rows: int | None) -> list[Fold]:
    """Deal each class's shuffled points into folds. A class's only point is in both parts."""
    folds = []
    for fold in range(n_folds):
        held = [points[fold::n_folds] for points in classes]
        rest = [
            np.delete(points, np.s_[fold::n_folds], axis=0) if len(points) > 1 else points
            for points in classes
        ]
        training = Training([points[:most_rows].copy() for points in rest])
        faulted = np.repeat([False, True], [len(points) for points in held])
        folds.append(Fold(training, np.vstack(held), faulted))
    return folds
