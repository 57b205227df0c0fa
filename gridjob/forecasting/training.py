"""Training: from the records known at a cut-off to a checked, calibrated Forecaster."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from gridjob.forecasting.checks import beats_history, held_out_metrics, suspected_leaks
from gridjob.forecasting.combination import Combination
from gridjob.forecasting.design import Design
from gridjob.forecasting.drift import Reference
from gridjob.forecasting.forecaster import Forecaster, HorizonModel
from gridjob.forecasting.history import History
from gridjob.forecasting.level import FleetLevel
from gridjob.forecasting.members import Regressions, with_history
from gridjob.forecasting.panel import Inputs, Panel, build_panel
from gridjob.forecasting.precedents import Precedents, before_latest_faults, described
from gridjob.forecasting.recognisers import Recognisers, View, balanced_sample
from gridjob.learning.blas import one_blas_thread
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.clock import Mask
from gridjob.states.features import plan_features
from gridjob.states.fleet import Values
from gridjob.states.records import Records
from gridjob.states.state import State

_FEWEST_TO_LEARN, _FEWEST_TO_CHECK, _FEWEST_NORMAL = 15, 8, 10
_HELD_OUT_SHARE, _HELD_OUT_MOST_DAYS, _PART_LEAST_DAYS = 0.3, 365, 21
# Horizons to extend from, when those that were asked for are all long.
_SHORT_HORIZONS = (7, 30)
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "polars", "numba")


class _Split(NamedTuple):
    """Times to learn from and later times to check on, a whole horizon apart."""

    early: Mask
    held_out: Mask


@one_blas_thread()
def train(records: Records, settings: Settings) -> Forecaster:
    """The model for `records.as_of`. With too little to learn from, it is a flagged fallback."""
    features = plan_features(records, settings)
    (now,) = build_states(records, settings, [records.as_of], features)
    forecaster = Forecaster(
        features=features,
        level=FleetLevel.fit(now.fleet),
        history=History.untrained(features, Inputs.of(now, np.arange(len(now.places)))),
        n_faults=now.fleet.n_faults,
    )
    asked = list(settings.forecast.horizons_days)
    helpers = [days for days in _SHORT_HORIZONS if 2 * days < asked[0] > _SHORT_HORIZONS[-1]]
    panel = build_panel(records, settings, now, [*helpers[-1:], *asked])
    reports: dict[int, dict[str, Any]] = {}
    if panel is not None:
        splits = {days: split for days in panel.closed if (split := _split(panel, days))}
        if splits:
            with threadpool_limits(1, "openmp"):
                forecaster, reports = _learned(forecaster, panel, splits, settings.forecast.seed)
    card = _card(forecaster, now, panel, reports, settings)
    card |= {"importances": _importances(forecaster, now, asked[0]), "patterns": []}
    if panel and forecaster.recognisers and forecaster.design:
        rows = before_latest_faults(panel, min(forecaster.models))
        inputs = panel.inputs.take(rows)
        precedents = Precedents.of(forecaster.recognisers, forecaster._viewed(inputs), panel, rows)
        sources = forecaster.design.sources[
            forecaster.recognisers.view.columns(forecaster.design)[:-1]
        ]
        told = {*sources.tolist(), forecaster.history.record} - {None}
        told = sorted(i for i in told if features[i].group not in ("season", "weather"))
        card["patterns"] = described(
            precedents.pattern_ids, features, told, inputs.values, now.values
        )
        forecaster = replace(forecaster, precedents=precedents)
    return replace(forecaster, card=card)


def _importances(forecaster: Forecaster, now: State, days: int) -> list[dict[str, Any]]:
    """Each feature's share in how the fleet's forecasts differ at the cut-off, largest first."""
    if not len(now.places):
        return []
    sizes = forecaster.contributions(now, forecaster.predict(now, (days,)))[days].std(axis=0)
    return [
        {"feature": f.name, "label": f.label, "group": f.group, "share": float(size / sizes.sum())}
        for size, f in sorted(zip(sizes, forecaster.features, strict=True), key=lambda p: -p[0])
        if size > 1e-9
    ]


def _split(panel: Panel, days: int) -> _Split | None:
    closed = panel.closed[days]
    times, least = np.flatnonzero(closed), max(days / 2, _PART_LEAST_DAYS) / panel.step_days
    usual = min(_HELD_OUT_SHARE * len(times), _HELD_OUT_MOST_DAYS / panel.step_days)
    # Where the last months were quiet, as in a seasonal grid's winter, reach further back.
    for n_held_out in range(int(np.ceil(max(usual, least))), len(times)):
        start = panel.ages[times[-n_held_out]]
        split = _Split(closed & (panel.ages >= start + days), closed & (panel.ages <= start))
        if split.early.sum() < least or panel.n_faults(split.early, days) < _FEWEST_TO_LEARN:
            return None
        if panel.n_faults(split.held_out, days) >= _FEWEST_TO_CHECK:
            return split
    return None


def _learned(
    forecaster: Forecaster, panel: Panel, splits: dict[int, _Split], seed: int
) -> tuple[Forecaster, dict[int, dict[str, Any]]]:
    features, inputs = forecaster.features, panel.inputs
    design = Design.fit(features, inputs.values, panel.weight)
    matrix = design.matrix(inputs.values)
    early = {
        days: Regressions.fit(
            forecaster.history, panel, matrix, panel.rows(split.early), days, seed
        )
        for days, split in splits.items()
    }
    recent = panel.rows(panel.ages <= panel.ages[-1] + 365)
    forecaster = replace(
        forecaster,
        design=design,
        reference=Reference.of(features, inputs.values[recent], panel.weight[recent]),
        recognisers=_recognisers(forecaster, design, panel, matrix, splits, early, seed),
    )

    unseen = panel.rows(np.any([split.held_out for split in splits.values()], axis=0))
    recognised = forecaster.recognise(inputs.take(unseen), matrix[unseen])
    models, reports = {}, {}
    for days, split in splits.items():
        rows, outcomes = panel.rows(split.held_out), panel.outcomes[days]
        scores = early[days].scores(inputs.take(rows), matrix[rows])
        scores |= {name: score[unseen.searchsorted(rows)] for name, score in recognised.items()}
        counts, faulted = panel.counts(rows, days), outcomes.faulted[rows]
        faults = replace(counts, faults=outcomes.faults[rows])
        passed = beats_history(scores, counts)
        combination = Combination.fit(scores, counts, faults, faulted, passed)

        closed = panel.rows(panel.closed[days])
        final = Regressions.fit(early[days].history, panel, matrix, closed, days, seed)
        models[days] = HorizonModel(final, combination, passed)
        reports[days] = {
            "check_passed": passed,
            "why_not": None if passed else "It did worse than fault history on held-out records.",
            "weights": combination.weights,
            "held_out": {
                "days_before_cutoff": int(panel.ages[split.held_out][0]),
                "n_faults": round(panel.n_faults(split.held_out, days)),
                "metrics": held_out_metrics(combination, scores, faults, faulted),
            },
            "suspected_leaks": suspected_leaks(
                features,
                design,
                with_history(final.history, inputs.take(rows), matrix[rows]),
                final.boosted.coefficients,
                faulted,
                counts.weight,
            ),
        }
    return replace(forecaster, models=models), reports


def _recognisers(
    forecaster: Forecaster,
    design: Design,
    panel: Panel,
    matrix: Values,
    splits: dict[int, _Split],
    early: dict[int, Regressions],
    seed: int,
) -> Recognisers | None:
    """One OCC and one GMM for all horizons, from times whose outcomes precede every check."""
    checks_begin = max(panel.ages[split.held_out][0] for split in splits.values())
    for days in sorted(splits, key=lambda days: abs(np.log(days / 20))):
        rows = panel.rows(panel.closed[days] & (panel.ages >= checks_begin + days))
        faulted = panel.outcomes[days].faulted
        if min(faulted[rows].sum(), (~faulted[rows]).sum()) < _FEWEST_NORMAL:
            continue
        rows = balanced_sample(panel, rows, days, seed)
        if min(faulted[rows].sum(), (~faulted[rows]).sum()) < 2:
            continue
        inputs = panel.inputs.take(rows)
        strengths = np.abs(early[days].boosted.coefficients)
        view = View.choose(forecaster.features, design, strengths, inputs)
        states = view.frame(inputs, with_history(forecaster.history, inputs, matrix[rows]))
        return Recognisers.fit(view, states, faulted[rows], seed)
    return None


def _card(
    forecaster: Forecaster,
    now: State,
    panel: Panel | None,
    reports: dict[int, dict[str, Any]],
    settings: Settings,
) -> dict[str, Any]:
    horizons = {}
    for days in settings.forecast.horizons_days:
        base = forecaster.base_horizon(days)
        unchecked = {
            "check_passed": False,
            "why_not": "The records hold too few closed horizons or faults to learn and check on.",
            "weights": reports[base]["weights"] if base else {"history": 1.0},
            "held_out": None,
            "suspected_leaks": reports[base]["suspected_leaks"] if base else [],
        }
        extended_from = None if base == days else base
        horizons[str(days)] = {**reports.get(days, unchecked), "extended_from": extended_from}
    spans = now.coverage["fault"].spans
    return {
        "cutoff": now.as_of.isoformat(),
        "window_start": spans[0][0].isoformat() if spans else None,
        "window_end": spans[-1][1].isoformat() if spans else None,
        "seed": settings.forecast.seed,
        "n_feeders": len(now.places),
        "n_faults": now.fleet.n_faults,
        "n_rows": round(panel.weight.sum()) if panel else 0,
        "n_rows_sampled": len(panel.weight) if panel else 0,
        "horizons": horizons,
        "features": [
            {"name": f.name, "label": f.label, "unit": f.unit, "group": f.group}
            for f in forecaster.features
        ],
        "versions": {name: version(name) for name in _LIBRARIES},
    }
