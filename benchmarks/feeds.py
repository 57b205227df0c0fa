"""Feed health: how often healthy slots are flagged, and how soon damage is found.

Real grids come from the folders in GRIDJOB_REAL_DATA.
"""

import os
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from gridjob.inputs import FEEDS
from gridjob.settings import Settings, load_settings
from gridjob.simulation import PRESETS, Damage, Mechanisms, simulate
from gridjob.simulation.damage import KINDS
from gridjob.states.health import Health
from tests.records import read_folder, records_at

FIRST, LAST = date(2022, 1, 1), date(2025, 12, 31)
END = datetime(2026, 1, 1, tzinfo=UTC)
SEEDS = range(200, 210)  # not those that the constants were chosen on
GRIDS = {name: PRESETS[name] for name in ("default", "seasonal", "mostly_quiet", "frequent")}
GRIDS |= {"stormy": Mechanisms(storms=1.0)}


def flagged(tables, settings, first, last):
    """For each weekly slot, which feeds have failed anywhere."""
    slots = [first + timedelta(days=days) for days in range(0, (last - first).days, 7)]
    records = records_at(tables, last, settings)
    feeds = [Health(records, feed, settings) for feed in FEEDS]
    return np.array([[bool(feed.at(slot).open_gaps) for feed in feeds] for slot in slots])


def false_alarms():
    found = {}
    for name, mechanisms in GRIDS.items():
        grids = [simulate(200, FIRST, LAST, seed, mechanisms).tables() for seed in SEEDS]
        for label, years in ("first 16 months", (1 / 12, 4 / 3)), ("later", (4 / 3, 4)):
            first, last = (END - timedelta(days=round(365 * (4 - year))) for year in years)
            parts = [flagged(tables, Settings(), first, last) for tables in grids]
            found[f"simulated {name}, {label}"] = np.concatenate(parts)
    if real := os.environ.get("GRIDJOB_REAL_DATA"):
        for window in sorted(Path(real).glob("*/window.txt")):
            settings = load_settings(window.parent / "gridjob.toml")
            days = (datetime.fromisoformat(day) for day in window.read_text().split())
            first, last = (day.replace(tzinfo=UTC) for day in days)
            tables = read_folder(window.parent, settings)
            found[window.parent.name] = flagged(tables, settings, first, last)
    print_table(
        "Weekly slots flagged on undamaged records",
        ["grid", "slots", "any feed", *(feed.name for feed in FEEDS)],
        (
            (name, len(flags), *(f"{s:.1%}" for s in (flags.any(axis=1).mean(), *flags.mean(0))))
            for name, flags in found.items()
        ),
    )


def delay(grid, kind, in_one_area, start):
    """Days until the damage is flagged, or infinity if a year is not enough."""
    feed, settings = KINDS[kind], Settings()
    area = grid.feeders["weather_area" if feed.name == "weather" else "district"][0]
    tables = grid.damaged(Damage(kind, start.date(), LAST, area if in_one_area else None)).tables()
    health = Health(records_at(tables, END, settings), feed, settings)
    return next((d for d in range(1, 366) if health.at(start + timedelta(d)).open_gaps), np.inf)


def delays():
    grids = [simulate(200, FIRST, LAST, seed) for seed in SEEDS]
    starts = [END - timedelta(days=366 + 36 * place) for place in range(len(SEEDS))]
    rows = []
    for kind in (kind for kind, feed in KINDS.items() if feed in FEEDS):
        row = [kind]
        for in_one_area in False, True:
            days = [delay(g, kind, in_one_area, s) for g, s in zip(grids, starts, strict=True)]
            row += [f"{np.median(days):.0f}", f"{max(days):.0f}"]
        rows.append(row)
    header = ["damage", "grid: median", "longest", "one area: median", "longest"]
    print_table("Days to detection, on simulated grids of 200 feeders", header, rows)


if __name__ == "__main__":
    false_alarms()
    delays()
