"""The model card: what a model was trained on, how it did, and what it found."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

from gridjob.forecasting.forecaster import Forecaster
from gridjob.forecasting.panel import Panel
from gridjob.forecasting.prediction import Prediction
from gridjob.forecasting.work_effects import WorkEffects
from gridjob.settings import Settings
from gridjob.states.state import State
from gridjob.states.topics import topic_of

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "polars", "numba")


def model_card(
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
        horizons[str(days)] = {
            **reports.get(days, unchecked),
            "extended_from": extended_from,
            "work_effects": (forecaster.work or {}).get(base or 0, WorkEffects()).described(),
        }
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
        "weather": forecaster.hazard.card if forecaster.hazard else None,
        "features": [
            {"name": f.name, "label": f.label, "unit": f.unit, "group": f.group}
            for f in forecaster.features
        ],
        "importances": _importances(forecaster, now, settings.forecast.horizons_days[0]),
        "versions": dict(_versions()),
    }


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def _importances(forecaster: Forecaster, now: State, days: int) -> list[dict[str, Any]]:
    """Each feature's share in how the fleet's forecasts differ at the cut-off, largest first."""
    if not len(now.places):
        return []
    # The coming weather is no feature, and would take most of the time.
    sizes = (
        Prediction(replace(forecaster, hazard=None), now, [days]).contributions[days].std(axis=0)
    )
    sizes = sizes[: len(forecaster.features)]
    return [
        {
            "feature": f.name,
            "label": f.worded[0],
            "topic": topic_of(f).worded,
            "group": f.group,
            "share": float(size / sizes.sum()),
        }
        for size, f in sorted(zip(sizes, forecaster.features, strict=True), key=lambda p: -p[0])
        if size > 1e-9
    ]
