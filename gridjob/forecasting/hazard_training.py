"""Learning the daily hazard from observed weather and the faults of the same days."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import kl_div

from gridjob import priors
from gridjob.arrays import Floats, Ints
from gridjob.forecasting.climate import Climate
from gridjob.forecasting.day_regression import AreaDays, DayRegression, fit_poisson
from gridjob.forecasting.day_scores import DAY_SCORERS, DayScorer
from gridjob.forecasting.hazard import (
    REGRESSION,
    DayModel,
    Days,
    Hazard,
    conditions,
    surprise,
)
from gridjob.forecasting.season import day_of_year, days_apart
from gridjob.forecasting.sensitivity import FeederFaults, Sensitivity
from gridjob.settings import Settings
from gridjob.states.clock import local_days, time_column
from gridjob.states.daily_weather import weather_history
from gridjob.states.fleet import Values
from gridjob.states.records import Records
from gridjob.states.state import State

_SEASON_DAYS = 25  # the SD of the window over which a season's usual hazard is taken


def learn_hazard(
    records: Records, settings: Settings, now: State, matrix: Values, traits: Ints
) -> Hazard | None:
    """None with too little weather or too few faults. `traits` are columns of `matrix`."""
    history = weather_history(records, settings)
    if not len(now.places) or not (climate := Climate.fit(history)):
        return None
    observed = climate.standard(history.observed, history.columns)
    observed[climate.beyond_record(observed) > 1e-6] = np.nan  # the climate took them for errors
    rows, on = _area_days(settings, now, climate, observed)
    n_days = len(np.unique(rows.day))
    if n_days < priors.FEWEST_WEATHER_DAYS or len(on.row) < priors.FEWEST_FOR_HAZARD:
        return None

    given = conditions(rows.weather, rows.before, rows.day), rows.faults, rows.usual
    fitted = {name: kind.fit(*given, settings.forecast.seed) for name, kind in DAY_SCORERS.items()}
    scorers = {name: scorer for name, scorer in fitted.items() if scorer}
    weights, held_out = _weighed(rows, scorers)
    regression, calm, _ = DayRegression.fit(rows)
    model = DayModel(regression, scorers, weights)
    ((scores, parts, alone),) = model.scores(Days(rows.weather, rows.before, rows.day))
    model = replace(model, most=float(scores.max() + np.log(priors.MOST_OVER_WORST_DAY)))
    hazards = np.exp([scores, *alone.values()])
    seasonal, *seasonal_alone = _seasonal(rows, hazards, len(climate.areas))

    day = rows.day - history.first_day
    factors = hazards[0] / seasonal[rows.area, day_of_year(rows.day)]
    expected = calm * np.exp(regression.parts(rows.weather, rows.before).sum(axis=1))
    usual, past, seen, due = (
        np.bincount(day, part).astype(np.float64)
        for part in (rows.usual, rows.usual * factors, rows.faults, expected)
    )
    past /= np.where(usual > 0, usual, np.nan)
    ordinary = now.fleet.ordinary[now.fleet.ordinary > 0]
    card = {
        "n_days": n_days,
        "columns": _shares(climate, climate.by_column(parts)),
        "weights": model.weights,
        "held_out": held_out,
        "forecast_trust": _trust(climate),
    }
    return Hazard(
        climate=climate,
        model=model,
        seasonal=seasonal,
        sensitivity=Sensitivity.fit(now, matrix, traits, rows, climate.by_column(parts), on),
        past=past,
        high=max(float(np.nanquantile(past, 0.99)), priors.LEAST_EXTREME_FACTOR),
        noise=_noise(seen[usual > 0], due[usual > 0]),
        carry=_carry(seen, due, usual),
        most_ordinary=float(ordinary.max(initial=1) / usual[usual > 0].mean()),
        card=card,
        alone=dict(zip(alone, seasonal_alone, strict=True)),
    )


def _area_days(
    settings: Settings, now: State, climate: Climate, observed: Floats
) -> tuple[AreaDays, FeederFaults]:
    """Those with weather on which the fault feed was delivering, for the feeders now in service."""
    record, n_areas, n_days = now.fleet, *observed.shape[:2]
    days = climate.first_day + np.arange(n_days)
    area = np.append(climate.places(now.weather.areas), -1)[now.weather.area]
    fleet = now.after_work.fleet
    first = (fleet.first_day + fleet.start_day[now.places] - climate.first_day).clip(0, n_days)

    def in_service(amounts: Floats) -> Floats:
        starting = np.zeros((n_areas + 1, n_days + 1))
        np.add.at(starting, (area, first), amounts)
        return starting.cumsum(axis=1)[:, :-1]

    exposure = np.interp(
        days, record.first_day + np.arange(len(record.exposure)), record.exposure, 0, 0
    )
    watched = np.minimum(exposure / np.maximum(in_service(np.ones(len(area))).sum(axis=0), 1), 1)
    is_known = np.vstack([~np.isnan(observed).all(axis=2) & (watched > 0.5), days < days[0]])

    faults = now.faults()
    feeder, day = faults.feeder, local_days(time_column(faults.at), settings) - climate.first_day
    kept = (day >= first[feeder]) & (day < n_days)
    kept[kept] = is_known[area[feeder[kept]], day[kept]]
    feeder, day = feeder[kept], day[kept]
    so_far = np.pad((is_known * watched).cumsum(axis=1), ((0, 0), (1, 0)))
    served = so_far[area, -1] - so_far[area, first]
    mean_rate = (len(feeder) + 0.5) / max(served.sum(), 1)
    rate = (np.bincount(feeder, minlength=len(area)) + 0.5) / (served + 0.5 / mean_rate)

    usual = in_service(rate) * watched * is_known
    own_area, own_day = np.nonzero(usual)
    row = (np.cumsum(usual > 0) - 1).reshape(usual.shape)[area[feeder], day]
    # The very worst days count as the next worst, or one storm would set every slope.
    counts, totals = np.bincount(day, minlength=n_days), usual.sum(axis=0)
    ratios = counts / np.maximum(totals, 1e-9)
    most = np.quantile(ratios[totals > 0], priors.HAZARD_CAP_QUANTILE) if len(row) else 1
    worth = np.minimum(
        1, np.maximum(most * totals, priors.FEWEST_ON_MAJOR_DAY) / np.maximum(counts, 1)
    )
    weather = climate.completed(observed, climate.areas, days)
    rows = AreaDays(
        own_area,
        days[own_day],
        weather[own_area, own_day],
        weather[own_area, np.maximum(own_day - 1, 0)],
        np.bincount(row, worth[day], len(own_day)).astype(np.float64),
        usual[own_area, own_day],
    )
    return rows, FeederFaults(feeder, row, area, climate.first_day + first, rate)


def _weighed(
    rows: AreaDays, scorers: dict[str, DayScorer]
) -> tuple[dict[str, float], dict[str, float]]:
    """Each model's weight, from the later days, and the share of their deviance that it removes.

    For this the regression learns from the earlier days, and the scorers from other folds.
    """
    is_late = rows.day > np.quantile(rows.day, 1 - priors.HELD_OUT_SHARE)
    early, late = rows.take(~is_late), rows.take(is_late)
    regression, _, dispersion = DayRegression.fit(early)
    scores = {REGRESSION: regression.parts(late.weather, late.before).sum(axis=1)}
    for name, scorer in scorers.items():
        scores[name] = scorer.held_out(conditions(late.weather, late.before, late.day))

    # Days are compared within their fortnight, as the level follows anything slower.
    _, group = np.unique(late.day // 14, return_inverse=True)
    usual = late.usual * regression.weekdays[late.day % 7]

    def expected(score: Floats) -> Floats:
        own = usual * np.exp(score)
        return own * ((np.bincount(group, late.faults) + 0.1) / np.bincount(group, own))[group]

    terms = np.column_stack(list(scores.values()))
    start = weights = np.eye(len(scores))[0]
    sds, weight = np.full(len(start), priors.DAY_WEIGHT_SD), np.full(len(group), 1 / dispersion)
    for _ in range(4):
        due = expected(terms @ weights)
        means = np.array([np.bincount(group, due * t) / np.bincount(group, due) for t in terms.T])
        centred = terms - means.T[group]
        offset = due / np.exp(centred @ weights)
        weights, _ = fit_poisson(centred, late.faults, offset, weight, start, sds, 0 * sds)
    # The regression goes on to learn from these days, so they must not also make it steeper.
    weights = np.maximum(weights, 0) / max(weights.sum(), 1)
    scores["published"] = terms @ weights
    flat = kl_div(late.faults, expected(0 * usual)).sum()
    held_out = {
        name: float(1 - kl_div(late.faults, expected(score)).sum() / flat)
        for name, score in scores.items()
    }
    return dict(zip([REGRESSION, *scorers], weights.tolist(), strict=True)), held_out


def _seasonal(rows: AreaDays, hazards: Floats, n_areas: int) -> Floats:
    """Each one's mean by area and day of the year, and then for any other area."""
    days, day = np.unique(rows.day, return_inverse=True)
    near = np.exp(-((days_apart(days[:, None], np.arange(366)) / _SEASON_DAYS) ** 2) / 2) + 1e-4
    amounts = np.zeros((1 + len(hazards), n_areas + 1, len(days)))
    amounts[0, rows.area, day], amounts[1:, rows.area, day] = 1, hazards
    counts, sums = np.split(amounts @ near, [1])
    common = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    return (sums + 10 * common) / (counts + 10)


def _noise(seen: Floats, due: Floats) -> float:
    """The squared coefficient of variation of the fleet's daily rate, beyond Poisson chance."""
    return float(np.clip((((seen - due) ** 2 - seen) / due).sum() / due.sum(), 0.01, 1))


def _carry(seen: Floats, due: Floats, usual: Floats) -> Floats:
    pairs = (usual[1:] > 0) & (usual[:-1] > 0)
    if not pairs.any():
        return np.zeros(2)
    excess = surprise(seen, due, usual)[:-1][pairs]
    terms = np.column_stack([np.ones(len(excess)), excess])
    seen, due = seen[1:][pairs], due[1:][pairs]
    weight = 1 / (1 + _noise(seen, due) * due)
    sds, least = np.array([1, priors.CARRY_SD]), np.array([-50.0, 0])
    best, _ = fit_poisson(terms, seen, due, weight, np.zeros(2), sds, least)
    return np.array([best[1], np.average(excess, weights=due)])


def _shares(climate: Climate, parts: Floats) -> dict[str, float]:
    """Each weather column's share in how days differ."""
    sizes = parts.std(axis=0)
    return dict(zip(climate.columns, (sizes / (sizes.sum() or 1)).tolist(), strict=True))


def _trust(climate: Climate) -> list[dict[str, Any]]:
    return [
        {
            "lead_days": lead,
            "source": "archived forecasts" if n_days >= priors.FORECAST_PRIOR_DAYS else "prior",
            "n_archived_days": int(n_days),
            "correlation": float(np.sqrt(np.maximum(1 - trust[2] ** 2, 0)).mean()),
        }
        for lead, (trust, n_days) in enumerate(zip(climate.trust, climate.n_archived, strict=True))
    ]
