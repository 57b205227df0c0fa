"""The search for the GMM's embedding dimension, components and shrinkage."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from gridjob.arrays import Floats, Mask
from gridjob.learning.calibration import fit_rising_sigmoid, softplus
from gridjob.learning.gmm_grid import Cell, SearchGrid, descend
from gridjob.learning.gmm_vote import Scale, compress_tails
from gridjob.learning.kernels import thread_map
from gridjob.learning.mixture import Mixture

STRIDES = (1 / 4, 1 / 8, 1 / 16)  # one round of the halving search each
LEADERS = 2  # trials whose neighbours are tried in each round
FINALISTS = 8  # trials that are judged again, on every fold
# With few faults some cell always beats the simplest by luck, so a trial's loss is raised by
# this many standard errors of its lead.
PENALTY_IN_ERRORS = 1.5
# A trial more than this many standard errors behind the best one gets no vote.
MOST_ERRORS_BEHIND = 2.0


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

    def head(self, n_rows: int | None) -> "Training":
        return Training([points[:n_rows].copy() for points in self.classes])

    @cached_property
    def _pooled(self) -> Floats:
        centred = np.vstack([points - points.mean(axis=0) for points in self.classes])
        return centred.T @ centred / len(centred)


class Fold(NamedTuple):
    training: Training
    validation: Floats
    faulted: Mask


class Trial(NamedTuple):
    """What the search keeps of a pair of mixtures, which would themselves fill the memory."""

    cells: tuple[Cell, ...]  # for normal states and for faults
    scale: Scale | None
    losses: Floats  # of each validation point, by the search's scoring
    accuracy: float
    brier: float
    log_loss: float

    def error_of_lead(self, other: "Trial") -> float:
        return float((self.losses - other.losses).std() / np.sqrt(len(self.losses)))

    def is_close_behind(self, best: "Trial") -> bool:
        if len(self.losses) != len(best.losses):  # It was not among the finalists.
            return False
        lag = self.losses.mean() - best.losses.mean()
        return bool(lag <= MOST_ERRORS_BEHIND * self.error_of_lead(best))


@dataclass
class Search:
    grid: SearchGrid
    training: Training
    folds: list[Fold]
    log_prior_odds: float
    shared: bool
    selection: str
    scoring: str
    exhaustive: bool
    n_init: int
    max_iter: int
    seed: int

    _chosen: dict[Cell, tuple[Cell, ...]] = field(default_factory=dict)  # by BIC or AIC
    _trials: dict[Cell, Trial] = field(default_factory=dict, init=False)

    def run(self) -> list[Trial]:
        """Every trial, best first."""
        first_fold = replace(self, folds=self.folds[:1])
        if self.exhaustive:
            return list(first_fold._rank(self._judged.cells()).values())
        if prod([len(values) for values in self._judged]) <= FINALISTS:
            return list(self._rank(self._judged.cells()).values())
        # Survey the grid, then look round the leaders in steps that halve.
        ranking = first_fold._rank(self._judged.survey())
        for stride in STRIDES:
            leaders = list(ranking)[:LEADERS]
            ranking = first_fold._rank(
                c for at in leaders for c in self._judged.neighbours(at, stride)
            )
        final = self._rank(list(ranking)[:FINALISTS]) if len(self.folds) > 1 else {}
        return [*final.values(), *(trial for at, trial in ranking.items() if at not in final)]

    def mixture(self, cell: Cell) -> Mixture:
        return Mixture(
            cell.n_components,
            shared=self.shared,
            pooling=cell.pooling,
            n_init=self.n_init,
            max_iter=self.max_iter,
            random_state=self.seed,
        )

    @property
    def _judged(self) -> SearchGrid:
        """The axes that validation decides. Likelihoods in different dimensions do not compare,
        so BIC and AIC take over the components only."""
        if self.selection == "validation":
            return self.grid
        return self.grid._replace(n_components=self.grid.n_components[:1])

    def _rank(self, cells: Iterable[Cell]) -> dict[Cell, Trial]:
        """Try `cells`, and rank them among all that were tried before."""
        slowest_first = sorted({*cells, self.grid.simplest()} - set(self._trials), reverse=True)
        self._trials.update(zip(slowest_first, thread_map(self._try, slowest_first), strict=True))
        simplest = self._trials[self.grid.simplest()]
        penalty = 0 if self.scoring == "accuracy" else PENALTY_IN_ERRORS

        def order(item: tuple[Cell, Trial]) -> tuple[float, float, Cell]:
            cell, trial = item
            return trial.losses.mean() + penalty * trial.error_of_lead(simplest), trial.brier, cell

        return dict(sorted(self._trials.items(), key=order))

    def _fit(self, training: Training, cell: Cell, label: int) -> Mixture:
        return self.mixture(cell).fit(training.points(cell, label), training.prior(cell))

    def _pair(self, cell: Cell) -> tuple[Cell, ...]:
        if self.selection == "validation":
            return cell, cell
        if cell not in self._chosen:
            self._chosen[cell] = tuple(self._most_informative(cell, label) for label in (0, 1))
        return self._chosen[cell]

    def _most_informative(self, cell: Cell, label: int) -> Cell:
        def criterion(k: int) -> float:
            mixture = self._fit(self.training, cell._replace(n_components=k), label)
            return mixture.information(self.selection)

        counts = self.grid.n_components
        best = min(counts, key=criterion) if self.exhaustive else descend(counts, criterion)
        return cell._replace(n_components=best)

    def _try(self, cell: Cell) -> Trial:
        cells = self._pair(cell)
        quiet, fault = (
            np.concatenate(
                [
                    self._fit(fold.training, own, label).score_samples(
                        fold.validation[:, : cell.n_dimensions]
                    )
                    for fold in self.folds
                ]
            )
            for label, own in enumerate(cells)
        )
        faulted = np.concatenate([fold.faulted for fold in self.folds])
        scale, log_odds = None, fault - quiet + self.log_prior_odds
        if self.scoring != "accuracy":
            compressed = compress_tails(fault - quiet)
            (slope,), intercept = fit_rising_sigmoid(
                compressed[None], faulted, np.ones(len(faulted))
            )
            log_odds = slope * compressed + intercept
            # The validation set's own fault rate is no part of the model.
            scale = Scale(float(slope), intercept - log_odds_of(faulted))
        against = np.where(faulted, -log_odds, log_odds)
        losses = {
            "accuracy": ((log_odds > 0) != faulted).astype(float),
            "brier": expit(against) ** 2,
            "log_loss": softplus(against),
        }
        error, brier, log_loss = (float(values.mean()) for values in losses.values())
        return Trial(cells, scale, losses[self.scoring], 1 - error, brier, log_loss)


def log_odds_of(faulted: Mask) -> float:
    return float(np.log(faulted.sum() / (~faulted).sum()))


def split(classes: list[Floats], n_folds: int, most_rows: int | None) -> list[Fold]:
    """Deal each class's shuffled points into folds. A class's only point is in both parts."""
    folds = []
    for fold in range(n_folds):
        held = [points[fold::n_folds] for points in classes]
        rest = [
            np.delete(points, np.s_[fold::n_folds], axis=0) if len(points) > 1 else points
            for points in classes
        ]
        faulted = np.repeat([False, True], [len(points) for points in held])
        folds.append(Fold(Training(rest).head(most_rows), np.vstack(held), faulted))
    return folds
