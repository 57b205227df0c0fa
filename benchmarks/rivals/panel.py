"""A feeder-by-slot panel of window counts and means, as it is usually built in pandas."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd

DAY = pd.Timedelta(days=1)
_IDS = {"feeder_id": str, "weather_area": str}
_CLOCKS = {
    "faults": "occurred_at",
    "alarms": "occurred_at",
    "maintenance": "performed_at",
    "grid_states": "observed_at",
    "weather": "observed_at",
}


def read_tables(folder: Path) -> dict[str, pd.DataFrame]:
    tables = {"feeders": pd.read_csv(folder / "feeders.csv", dtype=_IDS)}
    for name, clock in _CLOCKS.items():
        table = pd.read_csv(folder / f"{name}.csv", dtype=_IDS)
        table["at"] = table["known"] = pd.to_datetime(table.pop(clock), utc=True)
        if "recorded_at" in table:
            table["known"] = pd.to_datetime(table.pop("recorded_at"), utc=True)
        tables[name] = table.sort_values("at", ignore_index=True)
    tables["faults"] = tables["faults"].query("cause != 'planned'")
    return tables


def _between(table: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    return table.iloc[slice(*table["at"].searchsorted([start, end]))]


def panel(tables: dict[str, pd.DataFrame], slots: Sequence[datetime]) -> pd.DataFrame:
    """One row per feeder in service and slot, with the features known then."""
    feeders, first = tables["feeders"], tables["faults"]["at"].min()
    since, until = (
        pd.to_datetime(feeders[f"in_service_{end}"], utc=True) for end in ("from", "to")
    )
    rows = []
    for now in map(pd.Timestamp, slots):
        exposure = (now - since.fillna(first).clip(lower=first)) / DAY
        row = feeders.assign(as_of=now, day_of_year=now.day_of_year, exposure=exposure)
        for name in ("faults", "alarms", "maintenance"):
            for days in (7, 30, 90, 365, 9999):
                past = _between(tables[name], now - days * DAY, now)
                counts = past[past.known <= now].feeder_id.value_counts()
                row[f"{name}_{days}"] = row.feeder_id.map(counts).fillna(0)
        for key, name in (("feeder_id", "grid_states"), ("weather_area", "weather")):
            means = _between(tables[name], now - 7 * DAY, now).groupby(key).mean(numeric_only=True)
            row = row.join(means.add_prefix("mean_"), on=key)
        rows.append(row[~(since > now) & ~(until <= now)])
    return pd.concat(rows, ignore_index=True)
