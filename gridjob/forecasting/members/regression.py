"""A feeder's log-risk as a formula: its standing risk, its circumstances, and excitations.

Standing risk is what the asset's data suggest, updated by the feeder's own record as in the history
model. Circumstances multiply it. A train of alarms or a recent fault is an excitation: a source of
faults of its own. It adds to the risk instead, so it lifts a sound feeder by the larger factor.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.attribution import by_feature, following, summing_to
from gridjob.forecasting.members.base import StateRows
from gridjob.forecasting.members.history import History
from gridjob.forecasting.members.nonlinear import Linearised, Nonlinear, find_nonlinear
from gridjob.forecasting.members.prior import Prior
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.poisson import Counts
from gridjob.learning.storage import storable
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

# Prior means and SDs of: the power of the feeder's own record, the log of the number of
# faults at which that weighs as much as the asset's data, and an offset to what those suggest.
_RECORD = 1.0, np.log(priors.GAMMA_SHAPE), 0.0
_RECORD_SD = priors.RECORD_SD, priors.LOG_SHAPE_SD, priors.RECORD_SD
_TERM_SEARCHES, _MOST_STEPS = 2, 12
# The prior learns from the third step on, and a fit has settled after the fifth at the earliest.
_FIRST_INFORMED, _FIRST_SETTLED = 2, 4
_LEAST_GAIN = 0.1  # in log-likelihood, of a step that calls for another


@storable("regression_roles", "sources is_standing is_fleet_wide excitations")
class Roles(NamedTuple):
    """What each column of the design matrix is. The last is fault history's log-risk."""

    sources: Ints  # its feature
    is_standing: Mask
    is_fleet_wide: Mask
    excitations: list[Ints]  # the columns that are signs of each

    @classmethod
    def of(cls, features: tuple[Feature, ...], sources: Ints) -> Self:
        own = [features[source] for source in sources]
        signs = [
            [
                column
                for column, f in enumerate(own)
                if f.table == table and f.measure in ("rate", "surge", "count") and not f.is_lasting
            ]
            for table in ("alarm_event", "fault")
        ]
        return cls(
            sources,
            np.array([f.is_lasting and (f.is_of_asset or f.measure == "peers") for f in own]),
            np.array([feature.is_fleet_wide for feature in own]),
            [np.array(columns) for columns in signs if columns],
        )


class _Parameters(NamedTuple):
    record: Floats
    excitations: list[Floats]
    coefficients: Floats  # of the columns, then of the hinge and interaction terms


class _Rows(NamedTuple):
    """What the parameters act on."""

    terms: Values  # the columns, then the hinge and interaction terms
    peer_log_risk: Floats
    faults_seen: Floats
    faults_expected: Floats


class _Pieces(NamedTuple):
    expected: Floats  # faults so far, by the asset's data
    record: Floats
    standing: Floats
    excitations: Floats  # a row for each, as a multiple of the rest of the risk
    log_risk: Floats


@storable("regression", "history roles nonlinear parameters")
@dataclass(frozen=True)
class Regression:
    history: History
    roles: Roles
    nonlinear: list[Nonlinear]
    parameters: Floats

    @classmethod
    def fit(
        cls,
        history: History,
        roles: Roles,
        inputs: Covariates,
        matrix: Values,
        counts: Counts,
        start: "Regression | None",
    ) -> "Regression":
        """`start` saves the first steps. Its nonlinear terms must earn their place again."""
        prior = _prior(roles)
        model = cls(
            history, roles, [], start.parameters[: len(prior.mean)] if start else prior.mean
        )
        for search in range(_TERM_SEARCHES + 1):
            first_step = _FIRST_SETTLED if start or search else 0
            rows = model._rows(inputs, matrix)
            model, prior = model._improved(prior, rows, counts, first_step)
            if search == _TERM_SEARCHES or not (nonlinear := model._lacking(prior, rows, counts)):
                break
            prior = Prior.joined(
                [prior, Prior.normal(np.zeros(len(nonlinear)), priors.NONLINEAR_SD)]
            )
            parameters = np.r_[model.parameters, np.zeros(len(nonlinear))]
            model = replace(model, nonlinear=model.nonlinear + nonlinear, parameters=parameters)
        return model

    @property
    def strengths(self) -> Floats:
        """Roughly how much each column matters."""
        _, excitations, coefficients = self._split
        strengths = np.abs(coefficients[: len(self.roles.sources)])
        for columns, own in zip(self.roles.excitations, excitations, strict=True):
            strengths[columns] += np.abs(own[2:]) / 2
        for term, coefficient in zip(self.nonlinear, coefficients[len(strengths) :], strict=True):
            strengths[[column for column, _ in term.factors]] += abs(coefficient)
        strengths[-1] = 1
        return strengths

    def log_risk(self, inputs: Covariates, matrix: Values) -> Floats:
        return self._pieces(self._rows(inputs, matrix)).log_risk

    def excitation_share(self, rows: StateRows) -> Floats:
        """The part of each feeder's risk that comes from excitations."""
        pieces = self._pieces(self._rows(rows.inputs, self.history.appended_to(rows)))
        return 1 - 1 / (1 + pieces.excitations.sum(axis=0))

    def contributions(self, inputs: Covariates, matrix: Values) -> Floats:
        """Each feature's part in each row's log-risk, up to a constant."""
        rows, roles, width = self._rows(inputs, matrix), self.roles, matrix.shape[1]
        pieces, (record, excitations, coefficients) = self._pieces(rows), self._split
        columns = matrix * coefficients[:width]
        standing = self.history.peer_contributions(inputs)
        standing += by_feature(columns * roles.is_standing, roles.sources, standing.shape[1])
        standing[:, roles.sources[-1]] += record[0] * pieces.record
        columns *= ~roles.is_standing

        for term, part in zip(
            self.nonlinear, (rows.terms[:, width:] * coefficients[width:]).T, strict=True
        ):
            # What sets a feeder apart in a heat wave is its load, not the heat.
            own = [column for column, _ in term.factors if not roles.is_fleet_wide[column]]
            for column in own:
                columns[:, column] += part / len(own)

        calm = np.exp(np.array([t[0] + t[1] * pieces.standing for t in excitations]))
        calm = calm.reshape(pieces.excitations.shape)
        without, with_signs = (1 + part.sum(axis=0) for part in (calm, pieces.excitations))
        signs, shares = np.zeros_like(columns), (calm + pieces.excitations) / (without + with_signs)
        for chosen, own_excitation, share in zip(
            roles.excitations, excitations, shares, strict=True
        ):
            signs[:, chosen] = matrix[:, chosen] * own_excitation[2:] * share[:, None]
        columns += summing_to(np.log(with_signs / without), signs)
        standing = following(pieces.standing + np.log(without), standing)
        return standing + by_feature(columns, roles.sources, standing.shape[1])

    def _rows(self, inputs: Covariates, matrix: Values) -> _Rows:
        added = [term.column(matrix) for term in self.nonlinear]
        terms = np.vstack([matrix.T, *added]).T if added else matrix
        peers = self.history.peer_log_risk(inputs)
        return _Rows(terms, peers, inputs.faults_seen, inputs.faults_expected)

    @cached_property
    def _split(self) -> _Parameters:
        sizes = [
            len(_RECORD),
            *(len(priors.EXCITATION) + len(columns) for columns in self.roles.excitations),
        ]
        record, *excitations, coefficients = np.split(self.parameters, np.cumsum(sizes))
        return _Parameters(record, excitations, coefficients)

    def _pieces(self, rows: _Rows) -> _Pieces:
        (power, log_shape, offset), excitations, coefficients = self._split
        is_standing = np.append(self.roles.is_standing, np.zeros(len(self.nonlinear), bool))
        weights = np.zeros((2 + len(excitations), len(coefficients)), np.float32)
        weights[0], weights[1] = coefficients * is_standing, coefficients * ~is_standing
        for row, columns, own in zip(weights[2:], self.roles.excitations, excitations, strict=True):
            row[columns] = own[2:]
        asset, circumstances, *signs = (weights @ rows.terms.T).astype(np.float64)

        asset += rows.peer_log_risk
        expected, shape = np.exp(asset + offset) * rows.faults_expected, np.exp(log_shape)
        record = np.log((shape + rows.faults_seen) / (shape + expected))
        standing = asset + power * record
        logs = [t[0] + t[1] * standing + sign for t, sign in zip(excitations, signs, strict=True)]
        sizes = np.exp(np.minimum(logs, 20)).reshape(len(excitations), len(standing))
        log_risk = standing + circumstances + np.log1p(sizes.sum(axis=0))
        return _Pieces(expected, record, standing, sizes, log_risk)

    def _jacobian(self, rows: _Rows, pieces: _Pieces) -> Values:
        """How each row's log-risk moves with each parameter."""
        (power, log_shape, _), excitations, coefficients = self._split
        shape, shares = np.exp(log_shape), pieces.excitations / (1 + pieces.excitations.sum(axis=0))
        by_standing = 1 + np.array([own[1] for own in excitations]) @ shares
        believed = pieces.expected / (shape + pieces.expected)
        by_shape = shape / (shape + rows.faults_seen) - 1 + believed
        record = pieces.record, power * by_shape, -power * believed
        parts, terms = [by_standing * part for part in record], rows.terms.T
        for columns, share in zip(self.roles.excitations, shares, strict=True):
            parts += [share, share * pieces.standing, terms[columns] * share.astype(np.float32)]
        jacobian = np.vstack([*parts, terms], dtype=np.float32)
        standing = len(jacobian) - len(coefficients) + np.flatnonzero(self.roles.is_standing)
        jacobian[standing] *= (by_standing * (1 - power * believed)).astype(np.float32)
        return jacobian.T

    def _improved(
        self, prior: Prior, rows: _Rows, counts: Counts, first_step: int
    ) -> tuple["Regression", Prior]:
        """Gauss-Newton steps, between which the prior learns which coefficients are large."""
        model, pieces = self, self._pieces(rows)
        for step_number in range(first_step, _MOST_STEPS):
            gradient, curvature = counts.slopes(model._jacobian(rows, pieces), pieces.log_risk)
            apart = model.parameters - prior.mean
            if step_number >= _FIRST_INFORMED:
                prior = prior.informed(curvature, gradient + curvature @ apart)
            step = np.linalg.solve(
                curvature + np.diag(1 / prior.variance), gradient - apart / prior.variance
            )
            before = counts.gain(pieces.log_risk) - prior.penalty(model.parameters)
            for fraction in 0.5 ** np.arange(8):
                tried = replace(model, parameters=model.parameters + fraction * step)
                its = tried._pieces(rows)
                gained = counts.gain(its.log_risk) - prior.penalty(tried.parameters) - before
                if gained >= 0:
                    model, pieces = tried, its
                    break
            if step_number >= _FIRST_SETTLED and gained < _LEAST_GAIN:
                break
        return model, prior

    def _lacking(self, prior: Prior, rows: _Rows, counts: Counts) -> list[Nonlinear]:
        is_fleet_wide, pieces = self.roles.is_fleet_wide, self._pieces(rows)
        order = np.argsort(-self.strengths, kind="stable")
        fit = Linearised(pieces.log_risk, self._jacobian(rows, pieces), 1 / prior.variance)
        matrix = rows.terms[:, : len(order)]
        return find_nonlinear(matrix, order[~is_fleet_wide[order]], is_fleet_wide, counts, fit)


def _prior(roles: Roles) -> Prior:
    parts = [Prior.normal(_RECORD, _RECORD_SD)]
    for columns in roles.excitations:
        parts.append(Prior.normal(priors.EXCITATION, priors.EXCITATION_SD))
        parts.append(Prior.sparse(np.full(len(columns), 0.5 / len(columns)), priors.SIGN_SCALE))
    return Prior.joined([*parts, Prior.sparse(np.zeros(len(roles.sources)), priors.EFFECT_SCALE)])
