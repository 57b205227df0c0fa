"""Which models are compared, and with what settings."""

import re
from dataclasses import dataclass
from typing import Any

from gridjob.comparison.sample import Sample
from gridjob.errors import InputError
from gridjob.learning.gmm import GMMClassifier, paper_settings
from gridjob.learning.occ import PAPER_SETTINGS, OCCClassifier
from gridjob.learning.space import FeatureSpace

TABLE_1 = (
    *("occ-15", "occ-30", "occ-100"),
    *("gmm-validation-shared", "gmm-validation-separate", "gmm-bic-shared", "gmm-bic-separate"),
)
_NAME = re.compile(r"occ-[1-9][0-9]{0,2}|gmm-(validation|bic|aic)-(shared|separate)")
_CURVE = (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40)
# Full pooling gives every component one covariance, which is the shared model over again.
_PARTIAL_POOLING = (0.0, 0.5)
# The printed method compares every state with every other.
_MOST_STATES_AS_PRINTED = 5000


@dataclass(frozen=True)
class Plan:
    models: tuple[str, ...] = TABLE_1
    n_runs: int = 5
    seed: int = 0
    as_printed: bool = False
    max_dimensions: int = 50
    max_components: int = 20
    embedding: str = "pseudo_euclidean"

    def __post_init__(self) -> None:
        for name in self.models:
            if not _NAME.fullmatch(name):
                raise InputError(
                    f"There is no model {name!r}. Write occ-K for 1 to 999 clusters, as in occ-30, "
                    "or gmm-SELECTION-COVARIANCE, with validation, bic or aic, then shared or "
                    "separate."
                )

    def require_room_for(self, sample: Sample) -> None:
        if self.as_printed and len(sample.states) > _MOST_STATES_AS_PRINTED:
            raise InputError(
                f"--paper takes at most {_MOST_STATES_AS_PRINTED:,} states, and the sample has "
                f"{len(sample.states):,}. Lower --max-states."
            )

    @property
    def method(self) -> str:
        settings = "the paper's printed settings" if self.as_printed else "gridjob's settings"
        return (
            f"Models use {settings}. Each run, {self.n_runs} in all, splits the states anew: "
            "70% to train, 15% to validate and 15% to test."
        )

    @property
    def curve_model(self) -> str | None:
        """The model whose accuracy is traced against the embedding dimension."""
        return next((name for name in self.models if name.startswith("gmm")), None)

    @property
    def curve_dimensions(self) -> list[int]:
        steps = range(1, self.max_dimensions) if self.as_printed else _CURVE
        return [*(d for d in steps if d < self.max_dimensions), self.max_dimensions]

    def estimator(self, model: str, sample: Sample, run: int) -> OCCClassifier | GMMClassifier:
        space = FeatureSpace(**sample.kinds)
        if self.as_printed:
            space.set_params(scaling="range", count_events=False)
        family, *details = model.split("-")
        if family == "occ":
            settings: dict[str, Any] = dict(PAPER_SETTINGS) if self.as_printed else {}
            settings["n_clusters"] = int(details[0])
            return OCCClassifier(space, random_state=self.seed + run, **settings)
        selection, covariance = details
        settings = paper_settings(covariance) if self.as_printed else {"covariance": covariance}
        if covariance == "separate":
            settings.setdefault("pooling", _PARTIAL_POOLING)
        settings |= {"selection": selection, "embedding": self.embedding}
        dimensions, components = (
            range(1, n + 1) for n in (self.max_dimensions, self.max_components)
        )
        return GMMClassifier(
            space, dimensions, components, random_state=self.seed + run, **settings
        )
