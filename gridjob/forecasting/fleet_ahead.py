"""What lies ahead of the fleet as a whole, in one state: its level, and the weather's factors."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gridjob.arrays import Floats
from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.forecasting.hazard_now import HazardNow
from gridjob.forecasting.level import Level, LevelPosterior
from gridjob.states.clock import DAY, ticks
from gridjob.states.daily_weather import DAYS_AHEAD
from gridjob.states.fleet import Values
from gridjob.states.state import State

if TYPE_CHECKING:
    from gridjob.forecasting.forecaster import Forecaster


class FleetAhead:
    def __init__(self, model: "Forecaster", state: State, matrix: Values) -> None:
        self._model, self._state, self._matrix = model, state, matrix

    def levels(self, asked: Iterable[int]) -> dict[int, Level]:
        """In usual weather, for these horizons and the trained ones.

        In a model of 0.1.0, what past weather adds to a trained horizon it adds to longer ones.
        """
        model, state = self._model, self._state
        levels, added = self._usual(sorted({*asked, *model.models})), 0.0
        for days, level in levels.items():
            if days in model.models and (effect := model.models[days].weather) and model.design:
                weather = model.design.fleet_weather(model.features, state.values, self._matrix)
                added = level.total * (effect.factor(ticks(state.as_of) / DAY, weather) - 1)
            levels[days] = level.scaled(1 + added / level.total)
        return levels

    def by_day(self, n_days: int) -> tuple[Floats, float]:
        """Each coming day's level in usual weather, and the variance of its log's estimate."""
        levels = self._usual(list(range(1, n_days + 1)))
        totals = np.diff([0, *(level.total for level in levels.values())])
        return totals, levels[1].estimation_variance

    @cached_property
    def weather(self) -> DaysAhead | None:
        if not self._model.hazard:
            return None
        days = min(self._model.models, default=1)
        rate = self._usual([days])[days].total / days
        return self._hazard.ahead(self._matrix, rate)

    def _usual(self, horizons: list[int]) -> dict[int, Level]:
        # Further ahead the plain record is the better guide: it holds a season's slow weather.
        short = [days for days in horizons if days < DAYS_AHEAD and self._model.hazard]
        longer = horizons[len(short) :]
        levels = self._of_cleaned_record.levels(short) if short else {}
        return levels | (self._of_record.levels(longer) if longer else {})

    @cached_property
    def _hazard(self) -> HazardNow:
        assert self._model.hazard
        return HazardNow(self._model.hazard, self._state)

    @cached_property
    def _of_record(self) -> LevelPosterior:
        return self._model.level.given(self._state.fleet)

    @cached_property
    def _of_cleaned_record(self) -> LevelPosterior:
        assert self._model.cleaned_level
        return self._model.cleaned_level.given(self._hazard.cleaned)
