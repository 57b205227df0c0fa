"""The labelled states that the models are compared on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.errors import InputError

CAUTION = (
    "This is not a forecast. The states are shuffled in time and roughly balanced between faults "
    "and normal states, so these figures do not say how well future faults are predicted, and a "
    "score of 0.9 is not a 90% chance of a fault."
)
FEWEST_OF_A_CLASS = 20
# The larger class is thinned to this many times the smaller, or accuracy would say little.
MOST_IMBALANCE = 2
_KIND_NAMES = {
    "numeric": "Numbers",
    "nominal": "Categories",
    "circular": "Times within a cycle",
    "location": "Position",
    "sequence": "Series of events",
}


@dataclass(frozen=True)
class Sample:
    source: str  # a sentence on where the states come from
    states: pl.DataFrame
    faulted: Mask
    kinds: dict[str, Any]  # FeatureSpace's column arguments
    is_simulated: bool = False
    labels: dict[str, str] = field(default_factory=dict)  # plain names, by column

    def __post_init__(self) -> None:
        if min(self.n_faults, self.n_normal) < FEWEST_OF_A_CLASS:
            raise InputError(
                f"Found {self.n_faults:,} fault states and {self.n_normal:,} normal states. "
                f"A comparison needs at least {FEWEST_OF_A_CLASS} of each."
            )

    @property
    def n_faults(self) -> int:
        return int(self.faulted.sum())

    @property
    def n_normal(self) -> int:
        return len(self.faulted) - self.n_faults

    @property
    def features(self) -> dict[str, list[str]]:
        """The columns of each kind."""
        return {kind: list(names) for kind, names in self.kinds.items() if names}

    @property
    def plain_features(self) -> dict[str, list[str]]:
        """The same as a reader knows them. A file's columns keep their headers."""
        return {
            _KIND_NAMES[kind]: [self.labels.get(name, name) for name in names]
            for kind, names in self.features.items()
        }


def balanced_rows(faulted: Mask, most: int, seed: int) -> Ints:
    """A random choice of at most `most` rows, in which neither class swamps the other."""
    random = np.random.default_rng(seed)
    few, many = sorted((np.flatnonzero(faulted), np.flatnonzero(~faulted)), key=len)
    n_few = min(len(few), most // 2)
    # Too few are refused later, with the true counts.
    n_many = min(most - n_few, MOST_IMBALANCE * n_few) if len(few) >= FEWEST_OF_A_CLASS else None
    return np.sort(np.r_[random.permutation(few)[:n_few], random.permutation(many)[:n_many]])
