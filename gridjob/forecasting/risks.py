"""Each feeder's risk relative to the fleet, in one state."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.forecasting.combination import PUBLISHED, Combination
from gridjob.forecasting.horizon import relative, scored
from gridjob.forecasting.link import Link
from gridjob.forecasting.members.base import StateRows
from gridjob.forecasting.panel import Covariates
from gridjob.forecasting.work_effects import LogRisks, WorkEffects, ratios, steps_of
from gridjob.states.after_work import EFFECTS, Effect
from gridjob.states.clock import ticks
from gridjob.states.state import State

if TYPE_CHECKING:
    from gridjob.forecasting.forecaster import Forecaster

_Left = dict[Effect, dict[str, Floats]]  # by member: risk after that work, over risk before


class Risks(NamedTuple):
    """Within one horizon, over the fleet's level."""

    risks: dict[str, Floats]  # each member's, and the published one
    links: dict[str, Link]
    variance: Floats
    excited: Floats
    work: Floats  # a row for each of EFFECTS: its factor in the published risk
    before_work: Floats  # the published risk


class ScoredState:
    """A state's rows, with the scores of the members that serve all horizons."""

    def __init__(self, model: "Forecaster", state: State) -> None:
        self.model, self.state = model, state
        self.rows = model.rows_of(Covariates.of(state, np.arange(len(state.places))))
        self.shared = scored(model.shared, self.rows)
        self.is_lasting = np.array([feature.is_lasting for feature in model.features])

    @cached_property
    def steps(self) -> dict[Effect, tuple[Ints, StateRows, dict[str, Floats]]]:
        """For each kind of work that was done: the feeders, their steps, and the shared scores."""
        model, found = self.model, {}
        for effect in EFFECTS if model.work is not None else ():
            feeders, inputs = steps_of(self.state, effect)
            if len(feeders):
                rows = model.rows_of(inputs)
                found[effect] = feeders, rows, scored(model.shared, rows)
        return found


class HistoryRisks:
    """By fault history alone, for a model that has no trained horizon."""

    def __init__(self, given: ScoredState) -> None:
        self._given, self._rows = given, given.rows
        self._history, self._combination = given.model.history, Combination.of_history()
        self._effects = WorkEffects()

    @cached_property
    def own(self) -> Risks:
        risks, links = relative(self._log_risks), self._combination.links
        return self._with_work(risks, links, self._excited, self._left)

    @cached_property
    def lasting(self) -> Floats:
        """The published risk, once today's alarm train or weather has passed."""
        return self.own.before_work

    def parts(self, days: int) -> Floats:
        """Each feature's part in the log of the published risk."""
        return self._history.contributions(self._rows, self._history.log_risk(self._rows))

    def findable_share(self, days: int) -> Floats:
        return np.zeros(len(self._rows.matrix))

    def _score(self, rows: StateRows, shared: dict[str, Floats]) -> LogRisks:
        return self._combination.log_risks({"history": self._history.log_risk(rows)})

    @cached_property
    def _log_risks(self) -> LogRisks:
        return self._score(self._rows, self._given.shared)

    @cached_property
    def _excited(self) -> Floats:
        return np.zeros(len(self._rows.matrix))

    @cached_property
    def _left(self) -> _Left:
        return {
            effect: ratios(self._log_risks, feeders, self._score(after, shared))
            for effect, (feeders, after, shared) in self._given.steps.items()
        }

    def _with_work(
        self, risks: dict[str, Floats], links: dict[str, Link], excited: Floats, left: _Left
    ) -> Risks:
        """What work removed comes off last, so it leaves the total and moves no other feeder."""
        before, effects = risks[PUBLISHED], self._effects
        work = np.ones((len(EFFECTS), len(before)))
        risks = {name: risk * effects.corrections.get(name, 1) for name, risk in risks.items()}
        for effect, own in left.items():
            risks = {name: risks[name] * effects.factor(effect, own[name]) for name in risks}
            work[EFFECTS.index(effect)] = effects.factor(effect, own[PUBLISHED])
        return Risks(risks, links, self._history.variance(self._rows.inputs), excited, work, before)


class TrainedRisks(HistoryRisks):
    """By the model of one trained horizon."""

    def __init__(self, given: ScoredState, days: int) -> None:
        super().__init__(given)
        self.days, self._model = days, given.model.models[days]
        self._history, self._combination = self._model.regression.history, self._model.combination
        self._effects = (given.model.work or {}).get(days, self._effects)

    def extended(self, near: float) -> Risks:
        """For a longer horizon, with the share `near` of its faults in the trained one."""
        given, own = self._given, self.own
        soon = {name: near * risk for name, risk in relative(self._log_risks).items()}
        later = self._model.lasting_risks(self._lasting_log_risks, given.shared)
        risks = {name: soon[name] + (1 - near) * later[name] for name in soon}
        left: _Left = {}
        for effect, (feeders, after, _) in given.steps.items():
            worked = self._model.lasting_log_risks(after, given.is_lasting)
            left[effect] = {
                name: ratio + soon[name] / risks[name] * (self._left[effect][name] - ratio)
                for name, ratio in ratios(self._lasting_log_risks, feeders, worked).items()
            }
        # p_occ and p_gmm must rest on their own score and the fleet alone.
        usual = np.average(own.variance, weights=risks[PUBLISHED])
        links = {
            name: link.stretched(near, usual if name in given.shared else own.variance)
            for name, link in own.links.items()
        }
        return self._with_work(risks, links, own.excited * soon[PUBLISHED] / risks[PUBLISHED], left)

    @cached_property
    def lasting(self) -> Floats:
        return relative(self._lasting_log_risks)[PUBLISHED]

    def parts(self, days: int) -> Floats:
        return self._parts * np.where(self._given.is_lasting, 1, min(self.days / days, 1))

    def findable_share(self, days: int) -> Floats:
        """The part of each feeder's expected faults that a visit could find the cause of.

        It is what the forecast would lose if the feeder's alarms since its last visit or fault
        were no more than its usual, and its condition were unremarkable. Standing risk is the rest.
        """
        model, state, share = self._given.model, self._given.state, super().findable_share(days)
        visits = state.after_work.done(("visit",), ticks(state.as_of) + 1)
        rows = model.rows_of(self._rows.inputs.with_work(state, np.arange(len(share)), visits))
        boosted = self._model.members["boosted"]
        log_risk = boosted.log_risk(rows)
        is_sign = np.array([feature.is_findable for feature in model.features])[rows.sources]
        is_alarm = np.array([feature.is_of_alarm_train for feature in model.features])[rows.sources]
        for calm in (
            np.where(is_alarm, np.minimum(rows.matrix, 0), rows.matrix),
            rows.matrix * (is_alarm | ~is_sign),
        ):
            lost = np.minimum(boosted.log_risk(rows._replace(matrix=calm)) - log_risk, 0)
            share = 1 - (1 - share) * np.exp(lost)
        return share * min(self.days / days, 1)

    def _score(self, rows: StateRows, shared: dict[str, Floats]) -> LogRisks:
        return self._model.log_risks(rows, shared)

    @cached_property
    def _excited(self) -> Floats:
        return self._model.regression.excitation_share(self._rows)

    @cached_property
    def _lasting_log_risks(self) -> LogRisks:
        return self._model.lasting_log_risks(self._rows, self._given.is_lasting)

    @cached_property
    def _parts(self) -> Floats:
        weights, parts = self._combination.weights, np.zeros(self._rows.inputs.values.shape)
        for name, member in (self._model.members | self._given.model.shared).items():
            if weights[name]:
                parts += member.contributions(self._rows, weights[name] * self._log_risks[name])
        return parts
