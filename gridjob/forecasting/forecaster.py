"""A trained model: from a state of the grid to each feeder's forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.forecasting import flags
from gridjob.forecasting.attribution import against_the_fleet, by_feature, summing_to, traced
from gridjob.forecasting.combination import PUBLISHED, Combination
from gridjob.forecasting.design import Design
from gridjob.forecasting.drift import Reference, stability
from gridjob.forecasting.history import History
from gridjob.forecasting.level import FleetLevel, Level
from gridjob.forecasting.link import Link
from gridjob.forecasting.members import Regressions, with_history
from gridjob.forecasting.panel import Inputs
from gridjob.forecasting.precedents import PATTERNS, SIMILAR, Precedents
from gridjob.forecasting.recognisers import Recognisers
from gridjob.learning import storage
from gridjob.learning.blas import one_blas_thread
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.clock import YEAR_DAYS, Floats, Ints, Mask
from gridjob.states.features import Feature
from gridjob.states.fleet import Values
from gridjob.states.records import Records
from gridjob.states.state import State

FORMAT = 1
_MEMBERS = ("occ", "gmm", "history", "boosted")
_NUMBERS = (
    "probability",
    "probability_low",
    "probability_high",
    *(f"p_{member}" for member in _MEMBERS),
    "occ_raw",
    "gmm_raw",
    "expected_faults",
    "expected_faults_ordinary",
    "failure_rate_per_year",
)
_SCHEMA = {
    "feeder_id": pl.String,
    "horizon_days": pl.Int32,
    **dict.fromkeys(_NUMBERS, pl.Float64),
    "flags": pl.List(pl.String),
}
_NEW_DAYS, _LITTLE_DATA = 90, 100
# The part of an OCC or GMM risk that is taken to outlast the horizon it was calibrated for.
_LASTING_SHARE = 0.7
_Z_90 = 1.645

storage.storable("feature")(Feature)


@storage.storable("horizon_model")
@dataclass(frozen=True)
class HorizonModel:
    regressions: Regressions
    combination: Combination
    passed_check: bool


@storage.storable("forecaster")
@dataclass(frozen=True)
class Forecaster:
    """Expected faults are the fleet's level times each feeder's risk relative to the fleet."""

    features: tuple[Feature, ...]
    level: FleetLevel
    history: History  # untrained: the fallback, and one of the recognisers' features
    n_faults: int
    models: dict[int, HorizonModel] = field(default_factory=dict)
    design: Design | None = None
    recognisers: Recognisers | None = None
    precedents: Precedents | None = None
    reference: Reference | None = None
    card: dict[str, Any] = field(default_factory=dict)

    def state(self, records: Records, settings: Settings) -> State:
        return next(build_states(records, settings, [records.as_of], self.features))

    def forecast(self, records: Records, settings: Settings) -> pl.DataFrame:
        """A row for each horizon and feeder in service at `records.as_of`."""
        return self.predict(self.state(records, settings), settings.forecast.horizons_days)

    @one_blas_thread()
    def predict(self, state: State, horizons: tuple[int, ...]) -> pl.DataFrame:
        """The forecasts for a state, by rising horizon and then by feeder."""
        if not len(state.places):
            return pl.DataFrame(schema=_SCHEMA)
        inputs = Inputs.of(state, np.arange(len(state.places)))
        matrix = self.design.matrix(inputs.values) if self.design else inputs.values[:, :0]
        recognised, raw = self.recognise(inputs, matrix), {}
        if self.recognisers:
            raw = self.recognisers.raw(inputs, with_history(self.history, inputs, matrix))
        levels = self.level.levels(state.fleet, sorted({*horizons, *self.models}))

        frames, shorter = [], {}
        for days in sorted(horizons):
            numbers = self._numbers(days, levels, inputs, matrix, recognised)
            # A longer horizon holds every fault of a shorter one.
            shorter = {name: np.maximum(v, shorter.get(name, 0)) for name, v in numbers.items()}
            columns = {
                "feeder_id": state.feeder_ids,
                "horizon_days": days,
                **shorter,
                **{f"{name}_raw": score for name, score in raw.items()},
                "failure_rate_per_year": shorter["expected_faults"] * YEAR_DAYS / days,
                "flags": _listed(self._flags(state, days), len(state.places)),
            }
            frames.append(pl.DataFrame({name: columns.get(name) for name in _SCHEMA}).cast(_SCHEMA))  # type: ignore[arg-type]
        return pl.concat(frames)

    @one_blas_thread()
    def contributions(self, state: State, forecasts: pl.DataFrame) -> dict[int, Floats]:
        """By horizon, a row for each feeder and a column for each feature, in the state's order.

        `forecasts` is `predict`'s. A row adds up to ln(expected_faults / the fleet's mean of it).
        """
        if not len(state.places):
            return {}
        inputs = Inputs.of(state, np.arange(len(state.places)))
        matrix = self.design.matrix(inputs.values) if self.design else inputs.values[:, :0]
        recognised, result = self.recognise(inputs, matrix), {}
        for (days,), rows in forecasts.group_by("horizon_days", maintain_order=True):
            base = self.base_horizon(days)
            parts = self._parts(base, inputs, matrix, recognised)
            if base is not None and days > base:
                is_lasting = np.array([feature.is_lasting for feature in self.features])
                parts *= np.where(is_lasting, 1, base / days)
            expected = rows.sort("feeder_id")["expected_faults"].cast(pl.Float64).to_numpy()
            result[days] = summing_to(np.log(expected / expected.mean()), against_the_fleet(parts))
        return result

    def _parts(
        self, base: int | None, inputs: Inputs, matrix: Values, recognised: dict[str, Floats]
    ) -> Floats:
        if base is None or self.design is None:
            return self.history.contributions(inputs)
        regressions, combination = self.models[base].regressions, self.models[base].combination
        factors = {
            m: combination.weights[m] * combination.curves[m].slopes[0] for m in _MEMBERS[2:]
        }
        matrix = with_history(regressions.history, inputs, matrix)
        parts = factors["boosted"] * regressions.boosted.contributions(matrix)
        parts[:, -1] += factors["history"] * matrix[:, -1]
        if self.recognisers:
            columns = self.recognisers.view.columns(self.design)
            score = sum(
                combination.weights[m] * combination.curves[m].log_risk(recognised[m])
                for m in recognised
            )
            parts[:, columns] += traced(np.asarray(score), matrix[:, columns])
        history = regressions.history.contributions(inputs)
        history -= history.mean(axis=0)
        through = parts[:, -1] - parts[:, -1].mean()
        slope = through @ history.sum(axis=1) / (np.sum(history.sum(axis=1) ** 2) or 1)
        own = by_feature(parts[:, :-1], self.design.sources, len(self.features))
        return own + summing_to(through, slope * history)

    def patterns(self, state: State) -> pl.DataFrame:
        """feeder_id and pattern_id: the nearest of the card's patterns. Empty without an OCC."""
        if not (self.recognisers and self.precedents and len(state.places)):
            return pl.DataFrame(schema=PATTERNS)
        frame = self._viewed(Inputs.of(state, np.arange(len(state.places))))
        return self.precedents.patterns(self.recognisers, frame, state.feeder_ids)

    def similar_faults(self, state: State, rows: Ints | None = None) -> pl.DataFrame:
        """The three past faults most like each feeder, or each of these rows of the state."""
        rows = np.arange(len(state.places)) if rows is None else rows
        if not (self.recognisers and self.precedents and len(rows)):
            return pl.DataFrame(schema=SIMILAR)
        frame = self._viewed(Inputs.of(state, rows))
        return self.precedents.similar(self.recognisers, frame, state.feeder_ids.gather(rows))

    def _viewed(self, inputs: Inputs) -> pl.DataFrame:
        assert self.recognisers and self.design
        matrix = with_history(self.history, inputs, self.design.matrix(inputs.values))
        return self.recognisers.view.frame(inputs, matrix)

    def drift(self, state: State) -> pl.DataFrame:
        """feature, label, group and psi: above 0.25, the fleet is no longer as it was."""
        return stability(self.reference, self.features, state.values)

    def base_horizon(self, days: int) -> int | None:
        """The trained horizon that serves this one: itself, else the next shorter, else longer."""
        shorter = [trained for trained in self.models if trained <= days]
        return max(shorter, default=min(self.models, default=None))

    def recognise(self, inputs: Inputs, matrix: Values) -> dict[str, Floats]:
        if self.recognisers is None:
            return {}
        return self.recognisers.scores(inputs, with_history(self.history, inputs, matrix))

    def _numbers(
        self,
        days: int,
        levels: dict[int, Level],
        inputs: Inputs,
        matrix: Values,
        recognised: dict[str, Floats],
    ) -> dict[str, Floats]:
        base, level = self.base_horizon(days), levels[days]
        if base is None:
            history, combination = self.history, Combination.of_history()
            risks = _relative(combination.log_risks({"history": history.log_risk(inputs)}))
        else:
            regressions, combination = self.models[base].regressions, self.models[base].combination
            history = regressions.history
            risks = _relative(
                combination.log_risks(regressions.scores(inputs, matrix) | recognised)
            )
        links = combination.links

        if base is not None and days > base:
            # Beyond the trained horizon, an alarm train or a heat wave no longer counts.
            assert self.design
            is_lasting = np.array([feature.is_lasting for feature in self.features])
            scores = regressions.scores(inputs, matrix * is_lasting[self.design.sources])
            flat = {name: np.zeros(len(matrix)) for name in recognised}
            lasting = _relative(combination.log_risks(scores | flat))
            lasting |= {name: 1 + _LASTING_SHARE * (risks[name] - 1) for name in recognised}
            near = levels[base].total / level.total
            risks = {name: near * risks[name] + (1 - near) * lasting[name] for name in risks}
            links = {name: link.stretched(near) for name, link in links.items()}

        expected = level.total * risks[PUBLISHED]
        variance = level.log_variance + 1 / (history.shape + inputs.faults_seen)
        low, high = _range(links[PUBLISHED], expected, variance)
        return {
            "probability": links[PUBLISHED].probability(expected),
            "probability_low": low,
            "probability_high": high,
            **{f"p_{m}": links[m].probability(level.total * risks[m]) for m in combination.curves},
            "expected_faults": expected,
            "expected_faults_ordinary": level.ordinary * risks[PUBLISHED],
        }

    def _flags(self, state: State, days: int) -> dict[str, Mask | bool]:
        base = self.base_horizon(days)
        failed = base is not None and not self.models[base].passed_check
        return {
            flags.NEW_FEEDER: state.days_in_service < _NEW_DAYS,
            flags.NOVEL: self.design.is_novel(state.values) if self.design else False,
            flags.STALE_READINGS: state.lacks_readings,
            **{
                flags.SILENT[name]: not (feed.is_absent or feed.is_live)
                for name, feed in state.coverage.items()
            },
            flags.FALLBACK: base is None or failed,
            flags.FAILED_CHECK: failed,
            flags.LITTLE_DATA: self.n_faults < _LITTLE_DATA or self.recognisers is None,
            flags.NO_FAULTS: state.fleet.n_faults == 0,
            flags.EXTRAPOLATED: base not in (None, days),
        }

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


def _relative(log_risks: dict[str, Floats]) -> dict[str, Floats]:
    """Risks whose mean over the fleet is 1, so that expected faults add up to the fleet's level."""
    risks = {name: np.exp(scores - scores.max()) for name, scores in log_risks.items()}
    return {name: risk / risk.mean() for name, risk in risks.items()}


def _range(link: Link, expected: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The middle 90% of a log-normal belief about the feeder's true rate, as probabilities."""
    spread = np.sqrt(np.log1p(variance))
    low, high = (expected * np.exp(z * spread - spread**2 / 2) for z in (-_Z_90, _Z_90))
    return link.probability(low), link.probability(np.maximum(high, expected))


def _listed(raised: dict[str, Mask | bool], n_rows: int) -> pl.Series:
    """Each row's flags as a list."""
    codes: Ints = np.zeros(n_rows, np.int64)
    for bit, mask in enumerate(raised.values()):
        codes += np.asarray(mask) << bit
    distinct, rows = np.unique(codes, return_inverse=True)
    lists = [[name for bit, name in enumerate(raised) if code >> bit & 1] for code in distinct]
    return pl.Series(lists, dtype=pl.List(pl.String)).gather(rows)
