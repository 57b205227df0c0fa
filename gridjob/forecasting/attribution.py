"""Sharing out a feeder's log-risk among its features, so that the parts add up exactly."""

import numpy as np
from scipy.special import softmax

from gridjob.arrays import Floats, Ints
from gridjob.states.fleet import Values

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)


def by_feature(parts: Floats, sources: Ints, n_features: int) -> Floats:
    """Sums of the columns that come from each feature."""
    totals = np.zeros((n_features, len(parts)))
    for source, part in zip(sources, parts.T, strict=True):
        totals[source] += part
    return totals.T


def traced(score: Floats, parts: Floats | Values) -> Floats:
    """An opaque score, traced to the columns that it rests on by a regression over the fleet."""
    centred, score = parts - parts.mean(axis=0, dtype=np.float64), score - score.mean()
    slopes = np.linalg.solve(centred.T @ centred + np.eye(parts.shape[1]), centred.T @ score)
    return summing_to(score, centred * slopes)


def following(score: Floats, parts: Floats) -> Floats:
    """Parts of a score that is a function of the sum of `parts`. Each has a mean of about 0."""
    parts, score = parts - parts.mean(axis=0), score - score.mean()
    total = parts.sum(axis=1)
    return summing_to(score, parts * (score @ total / (total @ total or 1)))


def against_the_fleet(parts: Floats) -> Floats:
    """Parts of log-risk, shifted to add up to the log of risk over the fleet's mean risk.

    The log of the mean risk is the integral, for t from 0 to 1, of the mean log-risk weighted by
    risk to the power t. That is linear in the parts, so it gives each its own baseline.
    """
    tilted = softmax(np.outer((_NODES + 1) / 2, parts.sum(axis=1)), axis=1)
    return parts - _NODE_WEIGHTS / 2 @ tilted @ parts


def summing_to(totals: Floats, parts: Floats) -> Floats:
    """What the parts leave over goes to each in proportion to its size."""
    sizes = np.abs(parts)
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
    return parts + shares * (totals - parts.sum(axis=1))[:, None]
