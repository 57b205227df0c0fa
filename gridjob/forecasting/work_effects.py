"""What work takes off a forecast. It is a factor of at most 1, so work never raises risk.

The model scores a feeder with and without the work. An effect's strength is the share of that
difference which the work really removes: crews miss defects, and new cable lies in the old ground.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from gridjob import priors
from gridjob.arrays import Floats, Ints
from gridjob.forecasting.combination import PUBLISHED
from gridjob.forecasting.panel import Covariates, Panel
from gridjob.learning.storage import storable
from gridjob.states.after_work import EFFECTS, Effect
from gridjob.states.clock import YEAR_DAYS
from gridjob.states.state import State

LogRisks = dict[str, Floats]  # each member's, and the published one
Scorer = Callable[[Covariates], dict[int, LogRisks]]  # by horizon
Left = dict[Effect, dict[str, Floats]]  # by member, the share of each row's risk that work left

_STRENGTHS = np.linspace(0.0125, 0.9875, 40)


def steps_of(state: State, effect: Effect) -> tuple[Ints, Covariates]:
    """Each feeder that had such work, once for every step of it."""
    steps = list(state.after_work.steps(effect))
    inputs = Covariates.joined([Covariates.after(state, step) for step in steps])
    return np.concatenate([step.rows for step in steps]), inputs


def ratios(before: LogRisks, rows: Ints, after: LogRisks) -> dict[str, Floats]:
    """Risk after work over risk before. The lowest step counts, so more work undoes nothing."""
    result = {name: np.ones(len(log_risk)) for name, log_risk in before.items()}
    for name, log_risk in after.items():
        np.minimum.at(result[name], rows, np.exp(log_risk - before[name][rows]))
    return result


@storable("work_effects", "strengths learned corrections")
@dataclass(frozen=True)
class WorkEffects:
    strengths: dict[str, float] = field(default_factory=lambda: dict(priors.WORK_STRENGTHS))
    learned: tuple[str, ...] = ()  # the effects that the records had a say in
    # By member. The fleet's level already reflects the usual work, which must not come off twice.
    corrections: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, panel: Panel, days: int, before: LogRisks, left: Left) -> Self:
        """`before` is of the panel's rows without work."""
        # The panel leaves recent work out, so later times would say nothing or mislead.
        times = panel.closed[days] & (panel.ages >= priors.RECENT_WORK_DAYS)
        if not times.any():
            return cls()
        rows = panel.rows(times)
        counts = panel.counts(rows, days)

        def factor(strengths: Mapping[str, float], name: str = PUBLISHED) -> Floats:
            effects = cls(dict(strengths))
            return np.prod([effects.factor(e, left[e][name][rows]) for e in EFFECTS], axis=0)

        strengths, learned = dict(priors.WORK_STRENGTHS), []
        for effect in EFFECTS:
            a, b = priors.WORK_PRIOR_WEIGHT * np.array([strengths[effect], 1 - strengths[effect]])
            prior = (a - 1) * np.log(_STRENGTHS) + (b - 1) * np.log1p(-_STRENGTHS)
            others = before[PUBLISHED][rows] + np.log(factor(strengths | {effect: 0}))
            gains = counts.gains_of_cuts(others, 1 - left[effect][PUBLISHED][rows], _STRENGTHS)
            if np.ptp(gains) >= priors.LEAST_WORK_EVIDENCE:
                strengths[effect] = float(softmax(prior + gains) @ _STRENGTHS)
                learned.append(effect)

        ages = panel.ages[panel.time[rows]]
        weight, corrections = counts.weight * (ages < ages.min() + YEAR_DAYS), {}
        for name, log_risk in before.items():
            risk = weight * np.exp(counts.relative(log_risk[rows]))
            corrections[name] = float(risk.sum() / (risk @ factor(strengths, name)))
        return cls(strengths, tuple(learned), corrections)

    def factor(self, effect: Effect, ratio: Floats) -> Floats:
        return 1 - self.strengths[effect] * (1 - ratio)

    def described(self) -> dict[str, Any]:
        """For the model card."""
        return {
            effect: {
                "strength": round(self.strengths[effect], 3),
                "prior": priors.WORK_STRENGTHS[effect],
                "is_learned": effect in self.learned,
            }
            for effect in EFFECTS
        } | {"level_correction": round(self.corrections.get(PUBLISHED, 1.0), 4)}


def learn_work_effects(
    panel: Panel, horizons: Iterable[int], score: Scorer
) -> dict[int, WorkEffects]:
    if not (worked := panel.worked):
        return {days: WorkEffects() for days in horizons}
    before, after = score(panel.inputs.with_rows(worked.rows, worked.without)), {}
    for effect, inputs in worked.after.items():
        changed = np.flatnonzero(inputs.differ_from(worked.without))
        after[effect] = worked.rows[changed], score(inputs.take(changed))
    effects = {}
    for days in horizons:
        left = {effect: ratios(before[days], rows, s[days]) for effect, (rows, s) in after.items()}
        effects[days] = WorkEffects.fit(panel, days, before[days], left)
    return effects
