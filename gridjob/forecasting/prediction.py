"""What a model makes of one state. Each part is worked out once, and only if it is asked for."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting import flags
from gridjob.forecasting.attribution import against_the_fleet, summing_to
from gridjob.forecasting.combination import PUBLISHED
from gridjob.forecasting.days_ahead import DaysAhead, WeatherFactor
from gridjob.forecasting.fleet_ahead import FleetAhead
from gridjob.forecasting.horizon import beyond
from gridjob.forecasting.level import Level
from gridjob.forecasting.link import likely_range
from gridjob.forecasting.precedents import Likeness
from gridjob.forecasting.risks import HistoryRisks, Risks, ScoredState, TrainedRisks
from gridjob.learning.blas import one_blas_thread
from gridjob.learning.regions import membership
from gridjob.members import MEMBER_COLUMNS
from gridjob.states.after_work import EFFECTS
from gridjob.states.clock import YEAR_DAYS
from gridjob.states.state import State

if TYPE_CHECKING:
    from gridjob.forecasting.forecaster import Forecaster

OUTLOOK_DAYS = 7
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


class Daily(NamedTuple):
    """A row for each 24 hours from the state's time, and a column for each feeder."""

    expected: Floats
    usual: Floats  # in the same season's usual weather
    is_forecast: Mask  # whether a weather forecast was used
    log_variance: Floats  # of each day's level, which all feeders share


class Horizon(NamedTuple):
    level: Level  # in the coming weather
    risks: Risks
    weather: WeatherFactor
    numbers: dict[str, Floats]  # by column of the forecasts


class Prediction:
    """Expected faults are the fleet's level, times each feeder's risk relative to the fleet, times
    the coming weather's factor.

    Of a state with no feeder in service, ask only for `forecasts` and `daily`.
    """

    def __init__(self, model: "Forecaster", state: State, horizons: Iterable[int]) -> None:
        self.model, self.state, self._days = model, state, sorted(horizons)

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """By rising horizon and then by feeder."""
        if not (size := len(self.state.places)):
            return pl.DataFrame(schema=_SCHEMA)
        numbers = [horizon.numbers for horizon in self.horizons.values()]
        columns = {
            "feeder_id": pl.concat([self.state.feeder_ids] * len(numbers)),
            "horizon_days": np.repeat(self._days, size),
            **{name: np.concatenate([own[name] for own in numbers]) for name in numbers[0]},
            "flags": _listed([self._flags(days) for days in self._days], size),
        }
        return pl.DataFrame({name: columns.get(name) for name in _SCHEMA}, _SCHEMA)

    @cached_property
    @one_blas_thread()
    def horizons(self) -> dict[int, Horizon]:
        """By rising number of days."""
        levels, raw = self._fleet.levels(self._days), _raw_scores(self.scored.shared)
        found: dict[int, Horizon] = {}
        shorter: dict[str, Floats] = {}
        level_before = 0.0
        for days in self._days:
            risks = self._risks(days, levels)
            weather = self._weather(risks, 0, days)
            level = weather.applied_to(levels[days])
            numbers = self._numbers(days, level, risks, weather)
            shorter = (
                beyond(shorter, numbers, level_before, levels[days].total) if shorter else numbers
            )
            level_before = levels[days].total
            rate = {"failure_rate_per_year": shorter["expected_faults"] * YEAR_DAYS / days}
            found[days] = Horizon(level, risks, weather, shorter | raw | rate)
        return found

    @cached_property
    @one_blas_thread()
    def contributions(self) -> dict[int, Floats]:
        """By horizon, a row for each feeder and a column for each feature, in the state's order.

        Further columns follow, one for each of EFFECTS: the log of what that work has left. The
        last is the log of the coming weather's factor over the fleet's.
        A row adds up to ln(expected_faults / the fleet's mean of it).
        """
        result = {}
        for days, (_, risks, weather, numbers) in self.horizons.items():
            parts, expected = self._serving(days).parts(days), numbers["expected_faults"]
            factors = np.log(np.vstack([risks.work, weather.feeders / weather.fleet])).T
            rest = np.log(expected / expected.mean()) - factors.sum(axis=1)
            result[days] = np.hstack([summing_to(rest, against_the_fleet(parts)), factors])
        return result

    @cached_property
    @one_blas_thread()
    def lasting_rate(self) -> Floats:
        """Each feeder's faults a year, once today's alarm train or weather has passed."""
        days = round(YEAR_DAYS)
        levels = self._fleet.levels([days])
        risks = self.horizons[days].risks if days in self._days else self._risks(days, levels)
        risk = self._serving(days).lasting * risks.work[EFFECTS.index("renewal")]
        return levels[days].total * YEAR_DAYS / days * risk

    @cached_property
    @one_blas_thread()
    def daily(self) -> Daily:
        """The next seven days. Each is shared among feeders by the nearest trained horizon."""
        expected, usual = np.zeros((2, OUTLOOK_DAYS, len(self.state.places)))
        result = Daily(expected, usual, expected > 0, np.zeros(OUTLOOK_DAYS))
        if not len(self.state.places):
            return result
        totals, variance = self._fleet.by_day(OUTLOOK_DAYS)
        for day, total in enumerate(totals):
            risks = self._serving(day + 1).own
            weather = self._weather(risks, day, day + 1)
            expected[day] = total * risks.risks[PUBLISHED] * weather.feeders
            usual[day] = total * risks.risks[PUBLISHED] * weather.usual
            result.is_forecast[day] = weather.is_forecast
            result.log_variance[day] = variance + weather.variance + weather.noise
        return result

    @property
    @one_blas_thread()
    def days_ahead(self) -> DaysAhead | None:
        """The coming weather's factors. None if the model has learned nothing of the weather."""
        return self._fleet.weather

    @one_blas_thread()
    def findable_share(self, days: int) -> Floats:
        return self._serving(days).findable_share(days)

    def likeness(self) -> Likeness | None:
        """None without an OCC."""
        if not ((occ := self.model.occ) and (precedents := self.model.precedents)):
            return None
        return precedents.like(occ.classifier, occ.encode(self.scored.rows), self.state.feeder_ids)

    @cached_property
    def scored(self) -> ScoredState:
        return ScoredState(self.model, self.state)

    @cached_property
    def _fleet(self) -> FleetAhead:
        return FleetAhead(self.model, self.state, self.scored.rows.matrix)

    @cached_property
    def _by_base(self) -> dict[int | None, HistoryRisks]:
        if not self.model.models:
            return {None: HistoryRisks(self.scored)}
        return {days: TrainedRisks(self.scored, days) for days in self.model.models}

    def _serving(self, days: int) -> HistoryRisks:
        return self._by_base[self.model.base_horizon(days)]

    def _risks(self, days: int, levels: dict[int, Level]) -> Risks:
        base = self._serving(days)
        if isinstance(base, TrainedRisks) and days > base.days:
            return base.extended(min(levels[base.days].total / levels[days].total, 1))
        return base.own

    def _weather(self, risks: Risks, start: int, end: int) -> WeatherFactor:
        """Between these many days from now."""
        if ahead := self.days_ahead:
            return ahead.between(risks.before_work, start, end)
        return WeatherFactor(np.ones(len(self.state.places)))

    def _numbers(
        self, days: int, level: Level, own: Risks, weather: WeatherFactor
    ) -> dict[str, Floats]:
        # p_occ and p_gmm rest on their own scores, of the feeder and of the fleet's coming days.
        alone = self.days_ahead.by_each_alone(own.before_work, days) if self.days_ahead else {}
        factors = {m: alone.get(m, weather.usual) for m in self.model.shared}
        risks = {
            m: risk * (factors.get(m, weather.feeders) / weather.fleet)
            for m, risk in own.risks.items()
        }
        links = {m: link.widened(weather.variance + weather.noise) for m, link in own.links.items()}
        risk, link = risks.pop(PUBLISHED), links[PUBLISHED]
        expected = level.total * risk
        low, high = likely_range(
            link, expected, own.variance, own.excited, level.estimation_variance
        )
        return {
            "probability": link.probability(expected),
            "probability_low": low,
            "probability_high": high,
            **{f"p_{m}": links[m].probability(level.total * risks[m]) for m in risks},
            "expected_faults": expected,
            "expected_faults_ordinary": level.ordinary * risk,
        }

    def _flags(self, days: int) -> dict[str, Mask | bool]:
        model, state, ahead = self.model, self.state, self.days_ahead
        base = model.base_horizon(days)
        failed = base is not None and not model.models[base].passed_check
        return {
            flags.NEW_FEEDER: state.days_in_service < priors.NEW_FEEDER_DAYS,
            flags.NOVEL: self._is_novel,
            flags.CARRIED_HISTORY: state.carries_history,
            flags.STALE_READINGS: state.lacks_readings,
            **{flags.SILENT[name]: stale for name, stale in state.stale.items()},
            flags.FALLBACK: base is None or failed,
            flags.FAILED_CHECK: failed,
            flags.LITTLE_DATA: model.n_faults < priors.ENOUGH_FAULTS or model.occ is None,
            flags.NO_FAULTS: state.fleet.n_faults == 0,
            flags.EXTRAPOLATED: base not in (None, days),
            flags.EXTREME_WEATHER: ahead.any_of(ahead.is_extreme, 0, days) if ahead else False,
        }

    @cached_property
    def _is_novel(self) -> Mask | bool:
        return self.model.design.is_novel(self.state.values) if self.model.design else False


def _raw_scores(shared: dict[str, Floats]) -> dict[str, Floats]:
    """The paper's uncalibrated scores, from 0 to 1."""
    if "occ" not in shared:
        return {}
    return {"occ_raw": membership(1 - shared["occ"]), "gmm_raw": expit(shared["gmm"])}


def _listed(by_horizon: list[dict[str, Mask | bool]], n_feeders: int) -> pl.Series:
    """Each row's flags as a list."""
    codes: Ints = np.zeros((len(by_horizon), n_feeders), np.int64)
    for own, raised in zip(codes, by_horizon, strict=True):
        for bit, mask in enumerate(raised.values()):
            own += np.asarray(mask) << bit
    distinct, rows = np.unique(codes.ravel(), return_inverse=True)
    names = list(by_horizon[0])
    lists = [[name for bit, name in enumerate(names) if code >> bit & 1] for code in distinct]
    return pl.Series(lists, dtype=pl.List(pl.String)).gather(rows)
