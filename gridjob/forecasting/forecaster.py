"""A trained model, and its stored form. What it makes of a state is a Prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.forecasting.design import Design
from gridjob.forecasting.drift import Bands, stability
from gridjob.forecasting.hazard import Hazard
from gridjob.forecasting.horizon import HorizonModel, scored
from gridjob.forecasting.level import FleetLevel
from gridjob.forecasting.members.base import Member, StateRows
from gridjob.forecasting.members.history import History
from gridjob.forecasting.members.occ import OCCMember
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.precedents import Precedents
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.work_effects import LogRisks, WorkEffects
from gridjob.learning import storage
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.features import Feature
from gridjob.states.records import Records
from gridjob.states.state import State

FORMAT = 2  # migration 0010 converts the first

storage.storable(
    "feature", "name label unit group table measure days column value levels", defaults={"lag": 0}
)(Feature)


@storage.storable(
    "forecaster",
    "features level history n_faults models design shared precedents reference card",
    defaults={"work": None, "hazard": None, "cleaned_level": None},
)
@dataclass(frozen=True)
class Forecaster:
    features: tuple[Feature, ...]
    level: FleetLevel
    history: History  # untrained: the fallback, and a feature of the OCC and the GMM
    n_faults: int
    models: dict[int, HorizonModel] = field(default_factory=dict)
    design: Design | None = None
    shared: dict[str, Member] = field(default_factory=dict)  # the members that serve all horizons
    precedents: Precedents | None = None
    reference: list[Bands | None] | None = None
    card: dict[str, Any] = field(default_factory=dict)
    work: dict[int, WorkEffects] | None = None  # by trained horizon; None in a model of 0.1.0
    hazard: Hazard | None = None
    cleaned_level: FleetLevel | None = None  # of what the hazard leaves unexplained

    def state(self, records: Records, settings: Settings) -> State:
        return next(build_states(records, settings, [records.as_of], self.features))

    def forecast(self, records: Records, settings: Settings) -> pl.DataFrame:
        """A row for each horizon and feeder in service at `records.as_of`."""
        return self.predict(self.state(records, settings), settings.forecast.horizons_days)

    def predict(self, state: State, horizons: tuple[int, ...]) -> pl.DataFrame:
        return Prediction(self, state, horizons).forecasts

    def rows_of(self, inputs: Covariates) -> StateRows:
        if self.design:
            return StateRows(inputs, self.design.matrix(inputs.values), self.design.sources)
        return StateRows(inputs, inputs.values[:, :0], np.zeros(0, np.int64))

    def log_risks(self, inputs: Covariates) -> dict[int, LogRisks]:
        """Each member's and the published one, by trained horizon."""
        rows = self.rows_of(inputs)
        shared = scored(self.shared, rows)
        return {days: model.log_risks(rows, shared) for days, model in self.models.items()}

    def drift(self, state: State) -> pl.DataFrame:
        """feature, label, group and psi: above 0.25, the fleet is no longer as it was."""
        return stability(self.reference, self.features, state.values)

    def base_horizon(self, days: int) -> int | None:
        """The trained horizon that serves this one: itself, else the next shorter, else longer."""
        shorter = [trained for trained in self.models if trained <= days]
        return max(shorter, default=min(self.models, default=None))

    @property
    def occ(self) -> OCCMember | None:
        """Its dissimilarity also finds the past faults that are like a feeder."""
        member = self.shared.get("occ")
        return member if isinstance(member, OCCMember) else None

    def to_plain(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A JSON document and the arrays that it names."""
        document, arrays = storage.to_plain(self)
        return {"format": FORMAT, "forecaster": document}, arrays

    @staticmethod
    def from_plain(document: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Forecaster":
        if document.get("format") != FORMAT:
            raise storage.UnreadableModelError(
                f"The stored model has format {document.get('format')!r}; "
                f"this release reads format {FORMAT}."
            )
        return storage.from_plain(document["forecaster"], arrays)
