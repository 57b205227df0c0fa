"""How often each score was given and how often a fault followed, which is all that AUC needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridjob.states.clock import Floats, Ints, Mask

_HALF = int(np.float32(0.5).view(np.int32))
# Of a stored probability's 24 significant bits, this leaves 11.
_ROUNDED_BITS = 13


@dataclass(frozen=True)
class ScoreCounts:
    keys: Ints  # rising: the model's number, then the score's place among all possible scores
    forecasts: Ints
    faults: Ints

    @classmethod
    def empty(cls) -> Self:
        return cls(*np.zeros((3, 0), dtype=np.int64))

    @classmethod
    def of(cls, scores: Floats, faulted: Mask, *, exact: bool) -> Self:
        """`scores` has a row for each model, with NaN where the model gave none."""
        model, feeder = np.nonzero(~np.isnan(scores))
        given = scores[model, feeder].astype(np.float32)
        # A float's bits rise with its value. Mirrored at a half, they are as fine near 1 as near 0.
        bits = np.abs(np.minimum(given, 1 - given)).view(np.int32).astype(np.int64)
        places = np.where(given > 0.5, 2 * _HALF - bits, bits) >> (0 if exact else _ROUNDED_BITS)
        return cls._gathered(model << 32 | places, np.ones_like(places), faulted[feeder] * 1)

    @classmethod
    def _gathered(cls, keys: Ints, forecasts: Ints, faults: Ints) -> Self:
        order = np.argsort(keys, kind="stable")  # linear on two sorted runs
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        if len(firsts) == len(keys):
            return cls(keys, forecasts[order], faults[order])
        return cls(keys[firsts], *(np.add.reduceat(c[order], firsts) for c in (forecasts, faults)))

    def __add__(self, other: Self) -> Self:
        return self._gathered(
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.forecasts, other.forecasts]),
            np.concatenate([self.faults, other.faults]),
        )

    def auc(self, model: int) -> float:
        own = slice(*self.keys.searchsorted([model << 32, (model + 1) << 32]))
        return float(auc(self.forecasts[own], self.faults[own]))


def auc(forecasts: Floats | Ints, faults: Floats | Ints) -> Floats:
    """From counts by rising score along the last axis. Ties count half; NaN with one outcome."""
    quiet = forecasts - faults
    wins = (faults * (quiet.cumsum(axis=-1) - quiet / 2)).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return wins / (faults.sum(axis=-1) * quiet.sum(axis=-1))
