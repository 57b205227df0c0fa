"""The planner's worst-feeder list done properly: each feeder's fault rate, shrunk to its peers'."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from gridjob import priors
from gridjob.arrays import Floats
from gridjob.forecasting.attribution import following
from gridjob.forecasting.members.base import FitTask, StateRows
from gridjob.forecasting.panel import Covariates
from gridjob.learning.storage import storable
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

# The log of the prior's shape, then powers of the substation's rate, the district's and length.
_PRIOR_MEAN = np.array([np.log(priors.GAMMA_SHAPE), *priors.PEER_POWERS])
_PRIOR_SD = np.array([priors.LOG_SHAPE_SD, *[priors.PEER_POWER_SD] * 3])
_BOUNDS = [(-3.0, 5.0), (0.0, 1.0), (0.0, 1.0), (0.0, 1.0)]


@storable("history", "parameters columns usual_length record")
@dataclass(frozen=True)
class History:
    """Gamma-Poisson: (shape + faults seen) / (shape / peers' rate + faults expected)."""

    parameters: Floats
    columns: list[int | None]
    usual_length: float
    record: int | None  # the feature that stands for the feeder's own record

    @classmethod
    def untrained(cls, features: tuple[Feature, ...], inputs: Covariates) -> Self:
        lasting = {
            (feature.table, feature.column): index
            for index, feature in enumerate(features)
            if feature.is_lasting and feature.measure in ("peers", "number")
        }
        keys = [("fault", "substation"), ("fault", "district"), ("feeder", "length_km")]
        columns = [lasting.get(key) for key in keys]
        lengths = inputs.values[:, columns[2]] if columns[2] is not None else np.zeros(0)
        lengths = lengths[lengths > 0]
        rates = [i for i, f in enumerate(features) if (f.table, f.measure) == ("fault", "rate")]
        record = max((i for i in rates if not features[i].value), default=None)
        return cls(_PRIOR_MEAN, columns, float(np.median(lengths)) if len(lengths) else 1.0, record)

    @classmethod
    def fit(cls, task: FitTask) -> Self:
        start, inputs, counts = task.history, task.rows.inputs, task.counts
        peers = start._peers(inputs)
        seen, expected = inputs.faults_seen, inputs.faults_expected

        def loss(parameters: Floats) -> tuple[float, Floats]:
            shape, scale = np.exp(parameters[0]), np.exp(parameters[0] - peers @ parameters[1:])
            scores = np.log((shape + seen) / (scale + expected))
            errors = counts.weighted - counts.weight * counts.expected(scores)
            shrunk = scale / (scale + expected)
            slopes = np.r_[errors @ (shape / (shape + seen) - shrunk), (errors * shrunk) @ peers]
            apart = (parameters - _PRIOR_MEAN) / _PRIOR_SD
            return apart @ apart / 2 - counts.gain(scores), apart / _PRIOR_SD - slopes

        best = minimize(loss, _PRIOR_MEAN, jac=True, bounds=_BOUNDS, options={"ftol": 1e-5})
        return cls(best.x, start.columns, start.usual_length, start.record)

    def log_risk(self, rows: StateRows) -> Floats:
        inputs = rows.inputs
        scale = self.shape * np.exp(-self.peer_log_risk(inputs))
        return np.log((self.shape + inputs.faults_seen) / (scale + inputs.faults_expected))

    def variance(self, inputs: Covariates) -> Floats:
        """The posterior variance of each feeder's rate, over its squared mean."""
        return 1 / (self.shape + inputs.faults_seen)

    def peer_log_risk(self, inputs: Covariates) -> Floats:
        """What its substation, district and length suggest, before its own record is read."""
        return self._peers(inputs) @ self.parameters[1:]

    def peer_contributions(self, inputs: Covariates) -> Floats:
        parts, peers = np.zeros(inputs.values.shape), self._peers(inputs) * self.parameters[1:]
        for column, part in zip(self.columns, peers.T, strict=True):
            if column is not None:
                parts[:, column] = part
        return parts

    def contributions(self, rows: StateRows, log_risk: Floats) -> Floats:
        parts = self.peer_contributions(rows.inputs)
        if self.record is not None:
            parts[:, self.record] = self.log_risk(rows) - parts.sum(axis=1)
        return following(log_risk, parts)

    def column(self, rows: StateRows) -> Values:
        """This log-risk, as a column beside the design matrix's."""
        return self.log_risk(rows).astype(np.float32)

    def appended_to(self, rows: StateRows) -> Values:
        """The design matrix, with this log-risk as its last column."""
        return np.vstack([rows.matrix.T, self.column(rows)]).T

    @property
    def shape(self) -> float:
        """How many faults of its own a feeder needs to weigh as much as its peers."""
        return float(np.exp(self.parameters[0]))

    def _peers(self, inputs: Covariates) -> Floats:
        peers = np.full((len(inputs.values), 3), np.nan, order="F")
        for place, column in enumerate(self.columns):
            if column is not None:
                peers[:, place] = inputs.values[:, column]
        peers[:, 2] = np.log(np.clip(peers[:, 2] / self.usual_length, 0.05, 20))
        return np.where(np.isnan(peers), 0, peers)
