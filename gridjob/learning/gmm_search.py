"""The search for the GMM's embedding dimension, components and shrinkage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.learning.calibration import PlattCalibrator
from gridjob.learning.kernels import thread_map
from gridjob.learning.mixture import Mixture

Floats = NDArray[np.float64]

SURVEYED_DIMENSIONS = 7
SURVEYED_COMPONENTS = 5
LEADERS = 2  # how many of the best trials have their neighbours tried in each round
STRIDES = (1 / 4, 1 / 8, 1 / 16)  # each round's step, as a share of the place along an axis
CAUTION = 1.0  # standard errors


class Cell(NamedTuple):
    """One setting for a class's mixture."""

    n_dimensions: int
    pooling: float
    ridge: float
    n_components: int


class Grid(NamedTuple):
    """The values to search, each list rising."""

    n_dimensions: list[int]
    pooling: list[float]
    ridge: list[float]
    n_components: list[int]

    def survey(self) -> list[Cell]:
        """A coarse cover of dimensions and components, with pooled and unpooled covariances."""
        dimensions = _spread(self.n_dimensions, SURVEYED_DIMENSIONS)
        components = _spread(self.n_components, SURVEYED_COMPONENTS)
        least_pooled = self.plainest()._replace(pooling=self.pooling[0])
        return [self.plainest()._replace(n_dimensions=d) for d in dimensions] + [
            least_pooled._replace(n_dimensions=d, n_components=k)
            for d, k in product(dimensions, components)
        ]

    def plainest(self) -> Cell:
        """The cell nearest to a linear discriminant on everything."""
        ridge = self.ridge[len(self.ridge) // 2]
        return Cell(self.n_dimensions[-1], self.pooling[-1], ridge, self.n_components[0])

    def neighbours(self, cell: Cell, stride: float) -> Iterator[Cell]:
        for name, values, value in zip(self._fields, self, cell, strict=True):
            place = values.index(value)
            step = max(1, int(place * stride))
            for other in (max(place - step, 0), min(place + step, len(values) - 1)):
                yield cell._replace(**{name: values[other]})


class Fit(NamedTuple):
    """What the search keeps of a mixture. The mixtures themselves would fill the memory."""

    log_densities: Floats  # at the validation points
    information: float


class Trial(NamedTuple):
    """A cell for each class, judged together on the validation points."""

    cells: tuple[Cell, ...]
    accuracy: float
    log_loss: float
    loss: float  # what the search minimises


@dataclass
class Search:
    classes: list[Floats]  # each class's training points, faults last
    log_prior_odds: float
    validation: Floats
    faulted: NDArray[np.bool_]  # for each validation point
    grid: Grid
    shared: bool
    selection: str
    scoring: str
    seed: int

    fits: dict[Cell, list[Fit]] = field(default_factory=dict, init=False)
    trials: dict[tuple[Cell, ...], Trial] = field(default_factory=dict, init=False)

    def exhaustive(self, n_init: int) -> list[Trial]:
        """Every cell's trial, best first."""
        return self._try((Cell(*values) for values in product(*self.grid)), n_init)

    def halving(self) -> list[Trial]:
        """Survey the grid, then look round the leaders in steps that halve. Best first."""
        ranking = self._try(self.grid.survey(), n_init=1)
        for stride in STRIDES:
            leaders = [cell for trial in ranking[:LEADERS] for cell in trial.cells]
            near = (other for cell in leaders for other in self.grid.neighbours(cell, stride))
            ranking = self._try(near, n_init=1)
        return ranking

    def mixture(self, cell: Cell, label: int, n_init: int) -> Mixture:
        mixture = Mixture(
            cell.n_components,
            shared=self.shared,
            pooling=cell.pooling,
            n_init=n_init,
            random_state=self.seed,
        )
        points = self.classes[label][:, : cell.n_dimensions]
        return mixture.fit(points, covariance_prior(cell, self._pooled))

    def _try(self, cells: Iterable[Cell], n_init: int) -> list[Trial]:
        def fit(cell: Cell) -> list[Fit]:
            mixtures = [self.mixture(cell, label, n_init) for label in (0, 1)]
            points = self.validation[:, : cell.n_dimensions]
            return [Fit(m.score_samples(points), m.information(self.selection)) for m in mixtures]

        new = sorted(set(cells) - set(self.fits), reverse=True)  # the slowest first
        self.fits.update(zip(new, thread_map(fit, new), strict=True))
        pairs = list(self._pairs())
        for pair in pairs:
            if pair not in self.trials:
                self.trials[pair] = self._trial(pair)
        return sorted((self.trials[pair] for pair in pairs), key=lambda t: (t.loss, t.log_loss))

    def _pairs(self) -> Iterator[tuple[Cell, ...]]:
        if self.selection == "validation":
            yield from ((cell, cell) for cell in sorted(self.fits))
            return
        # Likelihoods in different dimensions do not compare, so BIC and AIC pick components only.
        for _, group in groupby(sorted(self.fits), key=lambda cell: cell[:-1]):
            cells = list(group)
            scores = [[fit.information for fit in self.fits[cell]] for cell in cells]
            yield tuple(cells[best] for best in np.argmin(scores, axis=0))

    def _trial(self, pair: tuple[Cell, ...]) -> Trial:
        right, losses = self._judge(pair)
        accuracy, log_loss = float(right.mean()), float(losses.mean())
        if self.scoring == "accuracy":
            return Trial(pair, accuracy, log_loss, -accuracy)
        # With few faults some cell always beats the plainest by luck, so ask for a clear lead.
        standard_error = (losses - self._plainest_losses).std() / np.sqrt(len(losses))
        return Trial(pair, accuracy, log_loss, log_loss + CAUTION * standard_error)

    def _judge(self, pair: tuple[Cell, ...]) -> tuple[NDArray[np.bool_], Floats]:
        """Whether each validation point is classed rightly, and its log-loss after Platt."""
        quiet, fault = (self.fits[cell][label].log_densities for label, cell in enumerate(pair))
        log_odds = fault - quiet + self.log_prior_odds
        calibrated = PlattCalibrator().fit(log_odds, self.faulted).decision_function(log_odds)
        losses = np.logaddexp(0, np.where(self.faulted, -calibrated, calibrated))
        return (log_odds > 0) == self.faulted, losses

    @cached_property
    def _plainest_losses(self) -> Floats:
        return self._judge((self.grid.plainest(),) * 2)[1]

    @cached_property
    def _pooled(self) -> Floats:
        return pooled_covariance(self.classes)


def pooled_covariance(classes: list[Floats]) -> Floats:
    """The covariance of the points about their own class's mean."""
    centred = np.vstack([points - points.mean(axis=0) for points in classes])
    return centred.T @ centred / len(centred)


def covariance_prior(cell: Cell, pooled: Floats) -> Floats:
    d = cell.n_dimensions
    return cell.pooling * pooled[:d, :d] + cell.ridge * np.eye(d)


def _spread(values: list[int], count: int) -> list[int]:
    """At most `count` of the values, the ends included, closer together at the low end."""
    if len(values) <= count:
        return values
    places = np.rint(np.linspace(0, 1, count) ** 1.7 * (len(values) - 1))
    return [values[int(place)] for place in np.unique(places)]
