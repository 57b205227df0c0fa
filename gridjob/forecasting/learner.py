"""Fitting, checking and combining the members on a panel."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.evaluation.leaks import suspected_leaks
from gridjob.forecasting.checks import beats_history, held_out_metrics
from gridjob.forecasting.combination import Combination, usual_weights
from gridjob.forecasting.design import Design
from gridjob.forecasting.drift import reference_bands
from gridjob.forecasting.forecaster import Forecaster
from gridjob.forecasting.horizon import HorizonModel, scored
from gridjob.forecasting.link import Link
from gridjob.forecasting.members import PER_HORIZON, SHARED
from gridjob.forecasting.members.base import FitTask, Member, StateRows
from gridjob.forecasting.members.boosted import promising
from gridjob.forecasting.panel import Panel
from gridjob.forecasting.patterns import named_patterns
from gridjob.forecasting.precedents import Precedents, before_latest_faults
from gridjob.forecasting.work_effects import learn_work_effects
from gridjob.states.fleet import Values
from gridjob.states.state import State

_PART_LEAST_DAYS = 21
_MOST_COLUMNS = 130

Reports = dict[int, dict[str, Any]]


class Split(NamedTuple):
    """Times to learn from and later times to check on, a whole horizon apart."""

    early: Mask
    held_out: Mask


def splits_of(panel: Panel) -> dict[int, Split]:
    """For each horizon that has enough to learn from and to check on."""
    return {days: split for days in panel.closed if (split := _split(panel, days))}


def _split(panel: Panel, days: int) -> Split | None:
    closed = panel.closed[days]
    times, least = np.flatnonzero(closed), max(days / 2, _PART_LEAST_DAYS) / panel.step_days
    usual = min(priors.HELD_OUT_SHARE * len(times), priors.HELD_OUT_MOST_DAYS / panel.step_days)
    # Where the last months were quiet, as in a seasonal grid's winter, reach further back.
    for n_held_out in range(int(np.ceil(max(usual, least))), len(times)):
        start = panel.ages[times[-n_held_out]]
        split = Split(closed & (panel.ages >= start + days), closed & (panel.ages <= start))
        if split.early.sum() < least or panel.n_faults(split.early, days) < priors.FEWEST_TO_LEARN:
            return None
        if panel.n_faults(split.held_out, days) >= priors.FEWEST_TO_CHECK:
            return split
    return None


class Learner:
    """Members learn from early times, and are checked, calibrated and weighed on later ones.

    Each horizon's own members then learn again from all times.
    """

    def __init__(
        self, untrained: Forecaster, now: State, panel: Panel, splits: dict[int, Split], seed: int
    ) -> None:
        self.untrained, self.now, self.panel = untrained, now, panel
        self.splits, self.seed = splits, seed
        self.design, matrix = self._designed()
        self.rows = StateRows(panel.inputs, matrix, self.design.sources)

    def learn(self) -> tuple[Forecaster, Reports]:
        panel = self.panel
        early = {
            days: _per_horizon(self._task(days, split.early, {}, {}))
            for days, split in self.splits.items()
        }
        shared = self._shared(early)
        unseen = panel.rows(np.any([split.held_out for split in self.splits.values()], axis=0))
        shared_scores = scored(shared, self.rows.take(unseen))
        models, reports = {}, {}
        for days, split in self.splits.items():
            rows = panel.rows(split.held_out)
            scores = scored(early[days], self.rows.take(rows))
            scores |= {name: s[unseen.searchsorted(rows)] for name, s in shared_scores.items()}
            models[days], reports[days] = self._checked(days, early[days], scores)
        reference = reference_bands(self.now.features, panel)
        learned = replace(self.untrained, design=self.design, reference=reference)
        learned = replace(learned, models=models, shared=shared)
        return replace(learned, work=learn_work_effects(panel, models, learned.log_risks)), reports

    def with_precedents(
        self, forecaster: Forecaster, feeders: pl.DataFrame
    ) -> tuple[Forecaster, list[dict[str, Any]]]:
        """And the patterns among them, for the card."""
        if not (occ := forecaster.occ):
            return forecaster, []
        rows = before_latest_faults(self.panel, min(forecaster.models))
        states = occ.encode(self.rows.take(rows))
        precedents = Precedents.of(occ.classifier, states, self.panel, rows, self.seed)
        ids, patterns = named_patterns(
            precedents.pattern_ids, self.now.features, feeders, self.panel, rows
        )
        return replace(forecaster, precedents=replace(precedents, pattern_ids=ids)), patterns

    def _designed(self) -> tuple[Design, Values]:
        panel, features = self.panel, self.now.features
        design = Design.fit(features, panel.inputs.values, panel.weight)
        matrix = design.matrix(panel.inputs.values)
        if len(design.terms) <= _MOST_COLUMNS:
            return design, matrix
        # Fitting costs the square of the columns. Our own features go first, then predictive ones.
        days = min(self.splits)
        rows = panel.rows(self.splits[days].early)
        counts = panel.counts(rows, days)
        early = StateRows(panel.inputs, matrix, design.sources).take(rows)
        expected = counts.expected(self.untrained.history.log_risk(early))
        own = [features[source] for source in design.sources]
        favoured = np.array([(f.column is None) + f.is_fleet_wide / 2 for f in own])
        kept = promising(early.matrix, favoured, counts, expected, _MOST_COLUMNS)
        return design.keeping(kept), matrix.T[kept].T

    def _task(
        self, days: int, times: Mask, earlier: dict[str, Member], checked: dict[str, Member]
    ) -> FitTask:
        given = self.now.features, self.design, self.panel, self.rows, self.untrained.history
        return FitTask(*given, self.seed, days, times, earlier, checked)

    def _shared(self, early: dict[int, dict[str, Member]]) -> dict[str, Member]:
        """From times whose outcomes precede every check, for the horizon nearest 20 days."""
        panel = self.panel
        shared: dict[str, Member] = {}
        checks_begin = max(panel.ages[split.held_out][0] for split in self.splits.values())
        for days in sorted(self.splits, key=lambda days: abs(np.log(days / 20))):
            times = panel.closed[days] & (panel.ages >= checks_begin + days)
            for name, kind in SHARED.items():
                if name not in shared and (
                    member := kind.fit(self._task(days, times, early[days], {}))
                ):
                    shared[name] = member
        return shared

    def _checked(
        self, days: int, early: dict[str, Member], scores: dict[str, Floats]
    ) -> tuple[HorizonModel, dict[str, Any]]:
        panel, held_out = self.panel, self.splits[days].held_out
        rows, outcomes = panel.rows(held_out), panel.outcomes[days]
        counts, faulted = panel.counts(rows, days), outcomes.faulted[rows]
        faults = replace(counts, faults=outcomes.faults[rows])
        usual = usual_weights(panel.n_faults(panel.closed[days], days))
        passed = beats_history(scores, usual, counts)
        members, link = self._refitted(days, early)
        combination = Combination.fit(
            scores, usual if passed else None, counts, faults, faulted, link
        )
        model = HorizonModel(members, combination, None, passed)
        matrix = model.regression.history.appended_to(self.rows.take(rows))
        sources = [self.now.features[source] for source in self.design.sources]
        flat = replace(counts, faults=faulted.astype(np.float64)).expected(np.zeros(len(rows)))
        report = {
            "check_passed": passed,
            "why_not": None if passed else "It did worse than fault history on held-out records.",
            "weights": combination.weights,
            "held_out": {
                "days_before_cutoff": int(panel.ages[held_out][0]),
                "n_faults": round(panel.n_faults(held_out, days)),
                "metrics": held_out_metrics(combination, scores, faults, faulted),
            },
            "suspected_leaks": suspected_leaks(sources, matrix, faulted, counts.weight, flat),
        }
        return model, report

    def _refitted(self, days: int, early: dict[str, Member]) -> tuple[dict[str, Member], Link]:
        """On all times. The link too, since the held-out ones show too few large bursts."""
        panel, outcomes = self.panel, self.panel.outcomes[days]
        task, rows = self._task(days, panel.closed[days], {}, early), panel.rows(panel.closed[days])
        refitted = _per_horizon(task)
        members = {name: refitted.get(name, member) for name, member in early.items()}
        faults = replace(panel.counts(rows, days, favour_recent=True), faults=outcomes.faults[rows])
        log_risk = members["boosted"].log_risk(task.rows)
        link = Link().fitted(log_risk, faults, outcomes.faulted[rows], burst_sd=priors.BURST_SD)
        return members, link


def _per_horizon(task: FitTask) -> dict[str, Member]:
    for name, kind in PER_HORIZON.items():
        if member := kind.fit(task):
            task.earlier[name] = member
    return task.earlier
