"""A data scientist's script: python -m benchmarks.rivals.expert FOLDER FROM TO OUTPUT.parquet

Decayed event rates against the fleet's, into a ridge logistic regression and LightGBM, averaged.
It forecasts the folder's first horizon, and writes nothing but those probabilities.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.rivals.forecasting import DAY, FREQUENCY, LABELS, between, read


def event_tables(folder: Path, config: dict) -> dict[str, pd.DataFrame]:
    """Faults, alarms and work, whole and for each of their six commonest kinds."""
    faults = read(folder, "faults", "occurred_at")
    faults = faults[~faults.cause.isin(config.get("faults", {}).get("exclude_causes", []))]
    tables = {}
    for name, table, kind in (
        ("faults", faults, "cause"),
        ("alarms", read(folder, "alarms", "occurred_at"), "kind"),
        ("work", read(folder, "maintenance", "performed_at"), "kind"),
    ):
        if table is not None:
            tables[name] = table
            if kind in table and table[kind].nunique() > 1:
                tables |= {
                    f"{name}={v}": table[table[kind] == v]
                    for v in table[kind].value_counts().index[:6]
                }
    return tables


def event_features(
    name: str,
    who: np.ndarray,
    age: np.ndarray,
    feeders: pd.DataFrame,
    days: np.ndarray,
    live: np.ndarray,
) -> dict:
    columns, n = {}, len(feeders)
    for half_life in (3, 30, 500) if "=" in name else (3, 14, 60, 240, 1000):
        seen, exposure = (
            np.bincount(who, 0.5 ** (age / half_life), n),
            1 - 0.5 ** (days / half_life),
        )
        fleet = seen[live].sum() / max(exposure[live].sum(), 1e-9)
        columns[f"{name}_{half_life}"] = np.log((seen + 1) / (fleet * exposure + 1))
        if name == "faults" and half_life <= 240:
            columns[f"fleet_{half_life}"] = np.log(fleet / half_life + 1e-6)
        for area in (
            ("substation", "district") if name == "faults" and half_life in (14, 240, 1000) else ()
        ):
            if area in feeders:
                group = feeders[area].fillna(feeders.feeder_id)
                near, near_exposure = (
                    pd.Series(v).groupby(group).transform("sum") - v
                    for v in (seen, exposure * live)
                )
                columns[f"{area}_{half_life}"] = np.log(
                    (near + 2) / (fleet * near_exposure + 2)
                ).to_numpy()
    latest = np.full(n, 2000.0)
    np.minimum.at(latest, who, age)
    return columns | {f"{name}_since": np.log1p(latest)}


def panel(folder: Path, config: dict, first: str, last: str) -> pd.DataFrame:
    feeders = pd.read_csv(folder / "feeders.csv", dtype={"feeder_id": str, "weather_area": str})
    for column in feeders.select_dtypes("number"):
        feeders[column] = (
            np.log1p(feeders[column]) if feeders[column].min() >= 0 else feeders[column]
        )
    place, tables = pd.Series(feeders.index, feeders.feeder_id), event_tables(folder, config)
    events = {
        name: (
            place[t.feeder_id].to_numpy(),
            *(t[c].dt.tz_convert(None).to_numpy() for c in ("at", "known")),
        )
        for name, t in tables.items()
    }
    readings, zone = read(folder, "grid_states", "observed_at"), config["timezone"]
    horizon, every = (
        config["forecast"]["horizons_days"][0] * DAY,
        FREQUENCY[config["schedule"]["score_every"]],
    )
    start = tables["faults"]["at"].min().tz_convert(zone)
    since, until = (
        pd.to_datetime(feeders.get(c, pd.Series(pd.NaT, feeders.index))).dt.tz_localize(zone)
        for c in ("in_service_from", "in_service_to")
    )
    weeks, slots = (
        pd.date_range((start + 28 * DAY).date(), last, freq=f, tz=zone) for f in ("W-MON", every)
    )
    rows = []
    for now in weeks.union(slots):
        live, moment = (
            (~(since > now) & ~(until <= now)).to_numpy(),
            now.tz_convert(None).to_datetime64(),
        )
        days = ((now - since.fillna(start).clip(lower=start)) / DAY).clip(lower=0).to_numpy()
        columns = {
            "exposure": np.log1p(days),
            "sin": np.sin(now.day_of_year / 58.1),
            "cos": np.cos(now.day_of_year / 58.1),
        }
        for name, (who, at, known) in events.items():
            past = (at < moment) & (known <= moment)
            columns |= event_features(
                name, who[past], (moment - at[past]) / np.timedelta64(1, "D"), feeders, days, live
            )
        row = feeders.assign(
            as_of=now, tested=now in slots and now >= pd.Timestamp(first, tz=zone)
        ).join(pd.DataFrame(columns))
        for window in (1, 3, 14) if readings is not None else ():
            means = (
                between(readings, now - window * DAY, now)
                .groupby("feeder_id")
                .mean(numeric_only=True)
            )
            row = row.join(means.add_prefix(f"mean{window}_"), on="feeder_id")
        row["fault"] = row.feeder_id.isin(between(tables["faults"], now, now + horizon).feeder_id)
        rows.append(row[live])
    return pd.concat(rows, ignore_index=True)


def forecasts(folder: Path, first: str, last: str) -> pd.DataFrame:
    config = tomllib.loads((folder / "gridjob.toml").read_text())
    rows = panel(folder, config, first, last)
    x = rows.drop(columns=[*LABELS, "as_of", "fault", "tested"], errors="ignore")
    x = pd.get_dummies(
        x.drop(columns=[c for c in x.select_dtypes(exclude="number") if x[c].nunique() > 30]),
        dtype=float,
    )
    x = x.fillna(x.median()).to_numpy(np.float32)
    horizon, tested = config["forecast"]["horizons_days"][0] * DAY, rows[rows.tested]
    period = tested.as_of.dt.tz_localize(None).dt.to_period(
        FREQUENCY[config["schedule"]["retrain_every"]][0]
    )
    parts, rng = [], np.random.default_rng(0)
    for _, part in tested.groupby(period):
        known = rows[rows.as_of + horizon <= part.as_of.min()]
        base_rate, kept = known.fault.mean(), min(1, 40000 / len(known))
        known = known[known.fault | (rng.random(len(known)) < kept)]
        weight = (
            np.where(known.fault, 1, 1 / kept)
            * 0.5 ** ((part.as_of.min() - known.as_of) / DAY / 700).to_numpy()
        )
        linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=200))
        linear.fit(x[known.index], known.fault, logisticregression__sample_weight=weight)
        trees = LGBMClassifier(
            n_estimators=250,
            learning_rate=0.03,
            num_leaves=8,
            min_child_samples=80,
            colsample_bytree=0.3,
            subsample=0.6,
            subsample_freq=1,
            reg_lambda=20,
            extra_trees=True,
            max_bin=63,
            verbose=-1,
            random_state=0,
        )
        trees.fit(x[known.index], known.fault, sample_weight=weight)
        both = np.mean(
            [model.predict_proba(x[part.index])[:, 1] for model in (linear, trees)], axis=0
        )
        parts.append(part[["as_of", "feeder_id", "fault"]].assign(base_rate=base_rate, expert=both))
    return pd.concat(parts).assign(as_of=lambda f: f.as_of.dt.tz_convert("UTC"))


if __name__ == "__main__":
    forecasts(Path(sys.argv[1]), *sys.argv[2:4]).to_parquet(sys.argv[4])
