"""What a utility would use instead, forward-tested on an input folder.

The fleet's base rate, each feeder's shrunk fault history (the worst-feeder list), and scikit-learn
gradient boosting on window counts and means.
"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

DAY = pd.Timedelta(days=1)
FREQUENCY = {"day": "D", "week": "W-MON", "month": "MS", "quarter": "QS", "year": "YS"}
LABELS = ["feeder_id", "name", "weather_area", "in_service_from", "in_service_to", "substation"]


def read(folder: Path, name: str, clock: str) -> pd.DataFrame | None:
    path = folder / f"{name}.csv"
    if not path.exists():
        return None
    table = pd.read_csv(path, dtype={"feeder_id": str, "weather_area": str})
    table["at"] = pd.to_datetime(table.pop(clock), utc=True)
    table["known"] = (
        pd.to_datetime(table.pop("recorded_at"), utc=True)
        if "recorded_at" in table
        else table["at"]
    )
    return table.sort_values("at", ignore_index=True)


def between(table: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    return table.iloc[slice(*table["at"].searchsorted([start, end]))]


def panel(folder: Path, config: dict, last: str) -> pd.DataFrame:
    """One row per feeder in service and slot: features known then, and the outcome."""
    feeders = pd.read_csv(folder / "feeders.csv", dtype={"feeder_id": str, "weather_area": str})
    faults = read(folder, "faults", "occurred_at")
    if "cause" in faults:
        faults = faults[~faults.cause.isin(config.get("faults", {}).get("exclude_causes", []))]
    events = {
        "faults": faults,
        "alarms": read(folder, "alarms", "occurred_at"),
        "work": read(folder, "maintenance", "performed_at"),
    }
    readings = {
        "feeder_id": read(folder, "grid_states", "observed_at"),
        "weather_area": read(folder, "weather", "observed_at"),
    }
    zone, horizon = config["timezone"], config["forecast"]["horizons_days"][0] * DAY
    first = faults["at"].min().tz_convert(zone)
    since = pd.to_datetime(
        feeders.get("in_service_from", pd.Series(pd.NaT, feeders.index))
    ).dt.tz_localize(zone)
    until = pd.to_datetime(
        feeders.get("in_service_to", pd.Series(pd.NaT, feeders.index))
    ).dt.tz_localize(zone)
    rows = []
    for now in pd.date_range(
        (first + 28 * DAY).date(), last, freq=FREQUENCY[config["schedule"]["score_every"]], tz=zone
    ):
        row = feeders.assign(
            as_of=now,
            day_of_year=now.day_of_year,
            exposure=(now - since.fillna(first).clip(lower=first)) / DAY,
        )
        for name, table in events.items():
            for days in (7, 30, 90, 365, 9999) if table is not None else ():
                past = between(table, now - days * DAY, now)
                row[f"{name}_{days}"] = row.feeder_id.map(
                    past[past.known <= now].feeder_id.value_counts()
                ).fillna(0)
        for key, table in readings.items():
            if table is not None:
                means = between(table, now - 7 * DAY, now).groupby(key).mean(numeric_only=True)
                row = row.join(means.add_prefix("mean_"), on=key)
        row["fault"] = row.feeder_id.isin(between(faults, now, now + horizon).feeder_id)
        rows.append(row[~(since > now) & ~(until <= now)])
    return pd.concat(rows, ignore_index=True)


def history(rows: pd.DataFrame, known: pd.DataFrame, prior: float) -> np.ndarray:
    def relative(part: pd.DataFrame) -> pd.Series:
        fleet = part.groupby("as_of").faults_9999.transform("sum") / part.groupby(
            "as_of"
        ).exposure.transform("sum")
        return (part.faults_9999 + prior) / (fleet * part.exposure + prior)

    scale = -np.log1p(-known.fault.mean()) / relative(known).mean()
    return -np.expm1(-scale * relative(rows).to_numpy())


def forecasts(folder: Path, first: str, last: str) -> pd.DataFrame:
    config = tomllib.loads((folder / "gridjob.toml").read_text())
    rows = panel(folder, config, last)
    features = rows.drop(columns=[*LABELS, "as_of", "fault"], errors="ignore").dropna(
        axis=1, how="all"
    )
    for column in features.select_dtypes(exclude="number"):
        features[column] = (
            features[column].astype("category") if features[column].nunique() < 200 else 0
        )
    horizon = config["forecast"]["horizons_days"][0] * DAY
    tested = rows[rows.as_of >= pd.Timestamp(first, tz=config["timezone"])]
    period = tested.as_of.dt.tz_localize(None).dt.to_period(
        FREQUENCY[config["schedule"]["retrain_every"]][0]
    )
    parts = []
    for _, part in tested.groupby(period):
        known = rows[rows.as_of + horizon <= part.as_of.min()]
        usable = features.loc[known.index].dropna(axis=1, how="all")
        model = HistGradientBoostingClassifier(
            learning_rate=0.05,
            max_iter=400,
            max_depth=4,
            min_samples_leaf=50,
            l2_regularization=1,
            early_stopping=True,
            random_state=0,
        )
        model.fit(usable, known.fault)
        prior = min(
            (0.5, 1, 2, 4, 8),
            key=lambda a, known=known: log_loss(known.fault, history(known, known, a)),
        )
        parts.append(part[["as_of", "feeder_id", "fault"]].assign(
            base_rate=known.fault.mean(),
            history=history(part, known, prior),
            boosting=model.predict_proba(features.loc[part.index, usable.columns])[:, 1],
        ))  # fmt: skip
    return pd.concat(parts).assign(as_of=lambda f: f.as_of.dt.tz_convert("UTC"))
