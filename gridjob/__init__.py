"""Calibrated per-feeder fault probabilities. Models load on first use, so commands start fast."""

from importlib import import_module
from typing import Any

_HOMES = {
    "BetaCalibrator": "calibration",
    "FeatureSpace": "space",
    "GMMClassifier": "gmm",
    "IsotonicCalibrator": "calibration",
    "OCCClassifier": "occ",
    "PlattCalibrator": "calibration",
    "PrototypeEmbedding": "embedding",
    "PseudoEuclideanEmbedding": "embedding",
    "dtw_matrix": "dtw",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridjob' has no attribute {name!r}")
    return getattr(import_module(f"gridjob.learning.{_HOMES[name]}"), name)
