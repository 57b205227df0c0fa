"""A trained model: from a state of the grid to each feeder's forecast."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting import flags
from gridjob.forecasting.attribution import against_the_fleet, summing_to
from gridjob.forecasting.combination import PUBLISHED, Combination
from gridjob.forecasting.days_ahead import DaysAhead, WeatherFactor
from gridjob.forecasting.design import Design
from gridjob.forecasting.drift import Bands, stability
from gridjob.forecasting.hazard import Hazard
from gridjob.forecasting.horizon import HorizonModel, beyond, relative, scored
from gridjob.forecasting.level import FleetLevel, Level
from gridjob.forecasting.link import Link, likely_range
from gridjob.forecasting.members.base import Member, StateRows
from gridjob.forecasting.members.history import History
from gridjob.forecasting.members.occ import OCCMember
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.precedents import PATTERNS, SIMILAR, Precedents
from gridjob.forecasting.work_effects import LogRisks, WorkEffects, ratios, steps_of
from gridjob.learning import storage
from gridjob.learning.blas import one_blas_thread
from gridjob.learning.regions import membership
from gridjob.learning.space import Encoded
from gridjob.members import MEMBER_COLUMNS
from gridjob.settings import Settings
from gridjob.states.after_work import EFFECTS, Effect
from gridjob.states.build import build_states
from gridjob.states.clock import DAY, YEAR_DAYS, ticks
from gridjob.states.daily_weather import DAYS_AHEAD
from gridjob.states.features import Feature
from gridjob.states.records import Records
from gridjob.states.state import State

FORMAT = 2  # migration 0010 converts the first
_NUMBERS = (
    "probability",
    "probability_low",
    "probability_high",
    *MEMBER_COLUMNS,
    "occ_raw",
    "gmm_raw",
    "expected_faults",
    "expected_faults_ordinary",
    "failure_rate_per_year",
)
_SCHEMA: dict[str, Any] = {
    "feeder_id": pl.String,
    "horizon_days": pl.Int32,
    **dict.fromkeys(_NUMBERS, pl.Float64),
    "flags": pl.List(pl.String),
}

OUTLOOK_DAYS = 7


class Daily(NamedTuple):
    """A row for each 24 hours from the state's time, and a column for each feeder."""

    expected: Floats
    usual: Floats  # in the same season's usual weather
    is_forecast: Mask  # whether a weather forecast was used
    log_variance: Floats  # of each day's level, which all feeders share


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
    """Expected faults are the fleet's level times each feeder's risk relative to the fleet.

    What work removed comes off afterwards, so that it leaves the total and moves no other feeder.
    """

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

    @one_blas_thread()
    def predict(self, state: State, horizons: tuple[int, ...]) -> pl.DataFrame:
        """The forecasts for a state, by rising horizon and then by feeder."""
        if not len(state.places):
            return pl.DataFrame(schema=_SCHEMA)
        workings = self._workings(state)
        levels = workings.levels(horizons)
        frames = []
        shorter: dict[str, Floats] = {}
        level_before = 0.0
        for days in sorted(horizons):
            numbers, level = self._numbers(days, levels, workings), levels[days].total
            shorter = beyond(shorter, numbers, level_before, level) if shorter else numbers
            level_before = level
            columns = {
                "feeder_id": state.feeder_ids,
                "horizon_days": days,
                **shorter,
                **_raw_scores(workings.shared),
                "failure_rate_per_year": shorter["expected_faults"] * YEAR_DAYS / days,
                "flags": _listed(self._flags(workings, days), len(state.places)),
            }
            frames.append(pl.DataFrame({name: columns.get(name) for name in _SCHEMA}).cast(_SCHEMA))  # type: ignore[arg-type]
        return pl.concat(frames)

    @one_blas_thread()
    def contributions(self, state: State, forecasts: pl.DataFrame) -> dict[int, Floats]:
        """By horizon, a row for each feeder and a column for each feature, in the state's order.

        Further columns follow, one for each of EFFECTS: the log of what that work has left. The
        last is the log of the coming weather's factor over the fleet's.
        `forecasts` is `predict`'s. A row adds up to ln(expected_faults / the fleet's mean of it).
        """
        if not len(state.places):
            return {}
        workings, result = self._workings(state), {}
        rows = workings.rows
        for (days,), own in forecasts.group_by("horizon_days", maintain_order=True):
            if (base := self.base_horizon(days)) is None:
                parts = self.history.contributions(rows, self.history.log_risk(rows))
            else:
                parts = self._published_parts(self.models[base], workings)
                parts *= np.where(self._is_lasting, 1, min(base / days, 1))
            expected = own.sort("feeder_id")["expected_faults"].cast(pl.Float64).to_numpy()
            risks = self._risks(days, workings.levels([days]), workings)
            weather = workings.weather(risks, 0, days)
            factors = np.log(np.vstack([risks.work, weather.feeders / weather.fleet])).T
            rest = np.log(expected / expected.mean()) - factors.sum(axis=1)
            result[days] = np.hstack([summing_to(rest, against_the_fleet(parts)), factors])
        return result

    @one_blas_thread()
    def findable_share(self, state: State, days: int) -> Floats:
        """The part of each feeder's expected faults that a visit could find the cause of.

        It is what the forecast would lose if the feeder's alarms since its last visit or fault
        were no more than its usual, and its condition were unremarkable. Standing risk is the rest.
        """
        share = np.zeros(len(state.places))
        if (base := self.base_horizon(days)) is None or not len(state.places):
            return share
        visits = state.after_work.done(("visit",), ticks(state.as_of) + 1)
        inputs = self._workings(state).rows.inputs.with_work(state, np.arange(len(share)), visits)
        rows, boosted = self.rows_of(inputs), self.models[base].members["boosted"]
        log_risk = boosted.log_risk(rows)
        is_sign = np.array([feature.is_findable for feature in self.features])[rows.sources]
        is_alarm = np.array([feature.is_of_alarm_train for feature in self.features])[rows.sources]
        for calm in (
            np.where(is_alarm, np.minimum(rows.matrix, 0), rows.matrix),
            rows.matrix * (is_alarm | ~is_sign),
        ):
            lost = np.minimum(boosted.log_risk(rows._replace(matrix=calm)) - log_risk, 0)
            share = 1 - (1 - share) * np.exp(lost)
        return share * min(base / days, 1)

    @one_blas_thread()
    def lasting_rate(self, state: State) -> Floats:
        """Each feeder's faults a year, once today's alarm train or weather has passed."""
        days, workings = round(YEAR_DAYS), self._workings(state)
        levels = workings.levels([days])
        risks = self._risks(days, levels, workings)
        risk = risks.before_work
        if (base := self.base_horizon(days)) is not None:
            lasting = self.models[base].lasting_log_risks(workings.rows, self._is_lasting)
            risk = relative(lasting)[PUBLISHED]
        return levels[days].total * YEAR_DAYS / days * risk * risks.work[EFFECTS.index("renewal")]

    @one_blas_thread()
    def daily(self, state: State) -> Daily:
        """The next seven days. Each is shared among feeders by the nearest trained horizon."""
        expected, usual = np.zeros((2, OUTLOOK_DAYS, len(state.places)))
        result = Daily(expected, usual, expected > 0, np.zeros(OUTLOOK_DAYS))
        if not len(state.places):
            return result
        workings = self._workings(state)
        days = list(range(1, OUTLOOK_DAYS + 1))
        levels = workings.levels(days)
        # A model of 0.1.0 would put all that past weather adds on a horizon's last day.
        plain = levels if self.hazard else self.level.levels(state.fleet, days)
        totals = np.diff([0, *(plain[day].total for day in days)])
        for day, total in enumerate(totals):
            risks = self._risks(self.base_horizon(day + 1) or 1, levels, workings)
            weather = workings.weather(risks, day, day + 1)
            expected[day] = total * risks.risks[PUBLISHED] * weather.feeders
            usual[day] = total * risks.risks[PUBLISHED] * weather.usual
            result.is_forecast[day] = weather.is_forecast
            unknown = weather.variance + weather.noise
            result.log_variance[day] = plain[1].estimation_variance + unknown
        return result

    def rows_of(self, inputs: Covariates) -> StateRows:
        if self.design:
            return StateRows(inputs, self.design.matrix(inputs.values), self.design.sources)
        return StateRows(inputs, inputs.values[:, :0], np.zeros(0, np.int64))

    def log_risks(self, base: int | None, inputs: Covariates) -> LogRisks:
        """Each member's and the published one, by a trained horizon's model or by history."""
        rows = self.rows_of(inputs)
        return self._log_risks(base, rows, scored(self.shared, rows))

    def patterns(self, state: State) -> pl.DataFrame:
        """feeder_id and pattern_id: the nearest of the card's patterns. Empty without an OCC."""
        if not (self.occ and self.precedents and len(state.places)):
            return pl.DataFrame(schema=PATTERNS)
        states = self._workings(state).encoded
        return self.precedents.patterns(self.occ.classifier, states, state.feeder_ids)

    def similar_faults(self, state: State, rows: Ints | None = None) -> pl.DataFrame:
        """The three past faults most like each feeder, or each of these rows of the state."""
        rows = np.arange(len(state.places)) if rows is None else rows
        if not (self.occ and self.precedents and len(rows)):
            return pl.DataFrame(schema=SIMILAR)
        states = self._workings(state).encoded[rows]
        return self.precedents.similar(self.occ.classifier, states, state.feeder_ids.gather(rows))

    def levels(self, state: State, horizons: Iterable[int]) -> dict[int, Level]:
        """The fleet's level for these horizons and the trained ones."""
        workings = self._workings(state)
        levels = workings.levels(horizons)
        if not workings.ahead:
            return levels
        return {
            days: workings.weather(self._risks(days, levels, workings), 0, days).applied_to(level)
            for days, level in levels.items()
        }

    def days_ahead(self, state: State) -> DaysAhead | None:
        """The coming weather's factors. None if the model has learned nothing of the weather."""
        return self._workings(state).ahead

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

    @cached_property
    def _latest(self) -> list["_Workings"]:
        """The latest state's workings, which its explanations use again."""
        return []

    @property
    def _is_lasting(self) -> Mask:
        return np.array([feature.is_lasting for feature in self.features])

    def _workings(self, state: State) -> "_Workings":
        workings = next((w for w in self._latest if w.state is state), None) or _Workings(
            self, state
        )
        self._latest[:] = [workings]
        return workings

    def _published_parts(self, model: HorizonModel, workings: "_Workings") -> Floats:
        rows, weights = workings.rows, model.combination.weights
        log_risks, parts = (
            model.log_risks(rows, workings.shared),
            np.zeros(rows.inputs.values.shape),
        )
        for name, member in (model.members | self.shared).items():
            parts += member.contributions(rows, weights[name] * log_risks[name])
        return parts

    def _log_risks(self, base: int | None, rows: StateRows, shared: dict[str, Floats]) -> LogRisks:
        if base is None:
            return Combination.of_history().log_risks({"history": self.history.log_risk(rows)})
        return self.models[base].log_risks(rows, shared)

    def _risks(self, days: int, levels: dict[int, Level], workings: "_Workings") -> "_Risks":
        if days in workings.risks:
            return workings.risks[days]
        rows, shared, base = workings.rows, workings.shared, self.base_horizon(days)
        log_risks = self._log_risks(base, rows, shared)
        risks = relative(log_risks)
        if base is None:
            history, combination = self.history, Combination.of_history()
            excited = np.zeros(len(rows.matrix))
        else:
            model = self.models[base]
            history, combination = model.regression.history, model.combination
            excited = model.regression.excitation_share(rows)
        links, variance = combination.links, history.variance(rows.inputs)
        left = {
            effect: ratios(log_risks, feeders, self._log_risks(base, after, scores))
            for effect, (feeders, after, scores) in workings.steps.items()
        }

        if base is not None and days > base:
            lasting = model.lasting_risks(rows, shared, self._is_lasting)
            near = min(levels[base].total / levels[days].total, 1)
            excited = excited * near * risks[PUBLISHED]
            soon = {name: near * risk for name, risk in risks.items()}
            risks = {name: soon[name] + (1 - near) * lasting[name] for name in risks}
            excited /= risks[PUBLISHED]
            for effect, (feeders, after, _) in workings.steps.items():
                calm, worked = (model.lasting_log_risks(r, self._is_lasting) for r in (rows, after))
                for name, later in ratios(calm, feeders, worked).items():
                    left[effect][name] = later + soon[name] / risks[name] * (
                        left[effect][name] - later
                    )
            # p_occ and p_gmm must rest on their own score and the fleet alone.
            usual = np.average(variance, weights=risks[PUBLISHED])
            links = {
                name: link.stretched(near, usual if name in shared else variance)
                for name, link in links.items()
            }

        before_work = risks[PUBLISHED]
        effects = (self.work or {}).get(base or 0, WorkEffects())
        work = np.ones((len(EFFECTS), len(variance)))
        risks = {name: risk * effects.corrections.get(name, 1) for name, risk in risks.items()}
        for effect, own in left.items():
            risks = {name: risks[name] * effects.factor(effect, own[name]) for name in risks}
            work[EFFECTS.index(effect)] = effects.factor(effect, own[PUBLISHED])
        workings.risks[days] = _Risks(risks, links, variance, excited, work, before_work)
        return workings.risks[days]

    def _numbers(
        self, days: int, levels: dict[int, Level], workings: "_Workings"
    ) -> dict[str, Floats]:
        own = self._risks(days, levels, workings)
        weather = workings.weather(own, 0, days)
        level, uneven = weather.applied_to(levels[days]), weather.feeders / weather.fleet
        # p_occ and p_gmm rest on their own scores, of the feeder and of the fleet's coming days.
        alone = workings.ahead.by_each_alone(own.before_work, days) if workings.ahead else {}
        risks = {
            m: risk * (alone.get(m, weather.usual) / weather.fleet if m in self.shared else uneven)
            for m, risk in own.risks.items()
        }
        links = {m: link.widened(weather.variance + weather.noise) for m, link in own.links.items()}
        expected = level.total * risks[PUBLISHED]
        low, high = likely_range(
            links[PUBLISHED], expected, own.variance, own.excited, level.estimation_variance
        )
        return {
            "probability": links[PUBLISHED].probability(expected),
            "probability_low": low,
            "probability_high": high,
            **{
                f"p_{m}": links[m].probability(level.total * risks[m])
                for m in risks
                if m != PUBLISHED
            },
            "expected_faults": expected,
            "expected_faults_ordinary": level.ordinary * risks[PUBLISHED],
        }

    def _flags(self, workings: "_Workings", days: int) -> dict[str, Mask | bool]:
        state, ahead = workings.state, workings.ahead
        base = self.base_horizon(days)
        failed = base is not None and not self.models[base].passed_check
        return {
            flags.NEW_FEEDER: state.days_in_service < priors.NEW_FEEDER_DAYS,
            flags.NOVEL: self.design.is_novel(state.values) if self.design else False,
            flags.CARRIED_HISTORY: state.carries_history,
            flags.STALE_READINGS: state.lacks_readings,
            **{flags.SILENT[name]: stale for name, stale in state.stale.items()},
            flags.FALLBACK: base is None or failed,
            flags.FAILED_CHECK: failed,
            flags.LITTLE_DATA: self.n_faults < priors.ENOUGH_FAULTS or self.occ is None,
            flags.NO_FAULTS: state.fleet.n_faults == 0,
            flags.EXTRAPOLATED: base not in (None, days),
            flags.EXTREME_WEATHER: ahead.any_of(ahead.is_extreme, 0, days) if ahead else False,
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


class _Risks(NamedTuple):
    """Of one horizon, relative to the fleet's level."""

    risks: dict[str, Floats]
    links: dict[str, Link]
    variance: Floats
    excited: Floats
    work: Floats  # a row for each of EFFECTS: its factor in the published risk
    before_work: Floats  # the published risk


class _Workings:
    """What a forecast and its explanations both need of one state."""

    def __init__(self, model: Forecaster, state: State) -> None:
        # A copy, so that no cycle of references keeps a large state alive.
        self._model, self.state = replace(model), state
        inputs = Covariates.of(state, np.arange(len(state.places)))
        self.rows = model.rows_of(inputs)
        self.shared = scored(model.shared, self.rows)
        self._levels: dict[tuple[int, ...], dict[int, Level]] = {}
        self.risks: dict[int, _Risks] = {}

    @cached_property
    def steps(self) -> dict[Effect, tuple[Ints, StateRows, dict[str, Floats]]]:
        """For each kind of work that was done: the feeders, their steps, and the shared scores."""
        model, found = self._model, {}
        for effect in EFFECTS if model.work is not None else ():
            feeders, inputs = steps_of(self.state, effect)
            if len(feeders):
                rows = model.rows_of(inputs)
                found[effect] = feeders, rows, scored(model.shared, rows)
        return found

    @cached_property
    def encoded(self) -> Encoded:
        assert self._model.occ
        return self._model.occ.encode(self.rows)

    @cached_property
    def ahead(self) -> DaysAhead | None:
        if not (hazard := self._model.hazard) or not len(self.state.places):
            return None
        days, level = next(iter(self.levels(self._model.models or [1]).items()))
        return hazard.ahead(self.state, self.rows.matrix, level.total / days)

    def weather(self, risks: _Risks, start: int, end: int) -> WeatherFactor:
        """Between these many days from now."""
        if self.ahead:
            return self.ahead.between(risks.before_work, start, end)
        return WeatherFactor(np.ones(len(self.state.places)))

    def levels(self, asked: Iterable[int]) -> dict[int, Level]:
        """In usual weather, for these horizons and the trained ones.

        In a model of 0.1.0, what past weather adds to a trained horizon it adds to longer ones.
        """
        horizons = tuple(sorted({*asked, *self._model.models}))
        if horizons not in self._levels:
            model, state = self._model, self.state
            levels, added = {}, 0.0
            # Further ahead the plain record is the better guide: it holds a season's slow weather.
            if model.hazard and model.cleaned_level and horizons[0] < DAYS_AHEAD:
                short = [days for days in horizons if days < DAYS_AHEAD]
                levels = model.cleaned_level.levels(model.hazard.cleaned(state), short)
            if longer := [days for days in horizons if days not in levels]:
                levels |= model.level.levels(state.fleet, longer)
            for days, level in levels.items():
                if days in model.models and (effect := model.models[days].weather) and model.design:
                    weather = model.design.fleet_weather(
                        model.features, state.values, self.rows.matrix
                    )
                    added = level.total * (effect.factor(ticks(state.as_of) / DAY, weather) - 1)
                levels[days] = level.scaled(1 + added / level.total)
            self._levels[horizons] = levels
        return self._levels[horizons]


def _raw_scores(shared: dict[str, Floats]) -> dict[str, Floats]:
    """The paper's uncalibrated scores, from 0 to 1."""
    if "occ" not in shared:
        return {}
    return {"occ_raw": membership(1 - shared["occ"]), "gmm_raw": expit(shared["gmm"])}


def _listed(raised: dict[str, Mask | bool], n_rows: int) -> pl.Series:
    """Each row's flags as a list."""
    codes: Ints = np.zeros(n_rows, np.int64)
    for bit, mask in enumerate(raised.values()):
        codes += np.asarray(mask) << bit
    distinct, rows = np.unique(codes, return_inverse=True)
    lists = [[name for bit, name in enumerate(raised) if code >> bit & 1] for code in distinct]
    return pl.Series(lists, dtype=pl.List(pl.String)).gather(rows)
