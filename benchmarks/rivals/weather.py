"""An outage-prediction model as utilities build them, forward-tested on an input folder.

A Poisson regression of the fleet's daily faults on season and forecast weather, one for each day
ahead, shared out by each feeder's shrunk fault history. `season` is the same without the weather.
It needs daily slots and one weather area.
"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance

HORIZONS = (1, 3)
DAY = pd.Timedelta(days=1)


def weather_terms(folder: Path, days: pd.DatetimeIndex, zone: str) -> list[np.ndarray]:
    """For each day ahead, thresholds on what was forecast for each day and the day before it."""
    table = pd.read_csv(folder / "weather_forecasts.csv").drop(columns="weather_area")
    issued, valid = (local_days(table.pop(c), zone) for c in ("issued_at", "valid_at"))
    table = ((table - table.mean()) / table.std()).assign(
        day=valid - DAY, lead=(valid - issued).dt.days - 2
    )
    terms = []
    for lead in range(max(HORIZONS)):
        z = (
            table[table.lead == lead]
            .set_index("day")
            .drop(columns="lead")
            .reindex(days)
            .fillna(0)
            .to_numpy()
        )
        before = np.vstack([z[:1], z[:-1]])
        bends = [np.maximum(v, 0) for v in (z - 1, -z - 1, z - 2, before - 1, -before - 1)]
        terms.append(np.hstack([z, *bends, np.abs(z - before)]).clip(-6, 6))
    return terms


def local_days(times: pd.Series, zone: str) -> pd.Series:
    return pd.to_datetime(times, utc=True).dt.tz_convert(zone).dt.tz_localize(None).dt.normalize()


def shares(faulted: np.ndarray, in_service: np.ndarray) -> np.ndarray:
    """Each feeder's rate over the fleet's, from earlier days, with storms played down."""
    counts, result = faulted.sum(axis=1), np.zeros(faulted.shape)
    seen, expected = np.zeros((2, faulted.shape[1]))
    for day, live in enumerate(in_service):
        result[day] = live * (seen + 0.35) / (expected + 0.7)
        result[day] *= live.sum() / max(result[day].sum(), 1e-9)
        weight = min(1, 3 * counts[: day + 1].mean() / max(counts[day], 1))
        seen = seen * 0.5 ** (1 / 600) + weight * faulted[day]
        expected = expected * 0.5 ** (1 / 600) + weight * live * counts[day] / max(live.sum(), 1)
    return result


def daily_rates(terms: np.ndarray, rate: np.ndarray, slots: np.ndarray, lead: int) -> np.ndarray:
    """Faulted feeders per feeder, `lead` days after each slot, from a fit before the first."""
    past = np.arange(60, slots[0])
    usual, cap = rate[past].mean(), np.quantile(rate[past], 0.995)
    model = PoissonRegressor(alpha=0.03, max_iter=300)
    model.fit(
        terms[past],
        np.minimum(rate[past], cap) / usual,
        sample_weight=0.5 ** ((slots[0] - past) / 700),
    )
    fitted, weights = (
        np.minimum(model.predict(terms) * usual, 1.5 * cap),
        0.5 ** (np.arange(120, 0, -1) / 30),
    )
    capped = np.minimum(rate, 2.5 * fitted)
    lately = [
        (capped[s - 120 : s] @ weights + 10 * usual) / (fitted[s - 120 : s] @ weights + 10 * usual)
        for s in slots
    ]
    return 1.05 * fitted[slots + lead] * lately


def forecasts(folder: Path, first: str, last: str) -> pd.DataFrame:
    zone = tomllib.loads((folder / "gridjob.toml").read_text())["timezone"]
    feeders = pd.read_csv(folder / "feeders.csv", dtype={"feeder_id": str})
    faults = pd.read_csv(folder / "faults.csv", dtype={"feeder_id": str})
    day = local_days(faults.occurred_at, zone)
    days = pd.date_range(day.min(), day.max())
    in_service = days.to_numpy()[:, None] >= pd.to_datetime(feeders.in_service_from).to_numpy()
    faulted = (
        pd.crosstab(day, faults.feeder_id)
        .reindex(index=days, columns=feeders.feeder_id, fill_value=0)
        .to_numpy()
        > 0
    )
    rate, share = (
        faulted.sum(axis=1) / np.maximum(in_service.sum(axis=1), 1),
        shares(faulted, in_service),
    )
    turn = days.day_of_year.to_numpy()[:, None] * 2 * np.pi / 365.25 * [1, 2]
    season = np.c_[np.sin(turn), np.cos(turn), days.day_of_week >= 5]
    models = {
        "season": [season] * max(HORIZONS),
        "weather": [np.c_[season, t] for t in weather_terms(folder, days, zone)],
    }
    tested, parts = np.flatnonzero((days >= first) & (days <= last)), []
    for _, quarter in pd.Series(tested).groupby(days[tested].to_period("Q")):
        slots = quarter.to_numpy()
        totals = {
            name: np.cumsum(
                [daily_rates(t, rate, slots, lead) for lead, t in enumerate(terms)], axis=0
            )
            for name, terms in models.items()
        }
        slot, feeder = np.nonzero(in_service[slots])
        for horizon in HORIZONS:
            parts.append(
                pd.DataFrame(
                    {
                        "as_of": days[slots[slot]].tz_localize(zone).tz_convert("UTC"),
                        "horizon_days": horizon,
                        "feeder_id": feeders.feeder_id.to_numpy()[feeder],
                        "fault": np.any(
                            [faulted[slots[slot] + lead, feeder] for lead in range(horizon)], axis=0
                        ),
                        **{
                            name: 1
                            - (1 + 0.3 * total[horizon - 1, slot] * share[slots[slot], feeder])
                            ** (-1 / 0.3)
                            for name, total in totals.items()
                        },
                    }
                )
            )
    return pd.concat(parts, ignore_index=True)


def scores(table: pd.DataFrame, column: str) -> dict[str, float]:
    """Skill against the horizon's own fault rate, and deviance of each slot's faulted feeders."""
    totals = table.groupby("as_of")[["fault", column]].sum()
    return {
        "skill": 1
        - log_loss(table.fault, table[column])
        / log_loss(table.fault, np.full(len(table), table.fault.mean())),
        "deviance": mean_poisson_deviance(totals.fault, totals[column]),
        "observed/expected": totals.fault.sum() / totals[column].sum(),
    }
