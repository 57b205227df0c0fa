"""A forward test of the daily hazard beside a regression on forecast weather.

It runs, in memory, on each folder in GRIDJOB_REAL_DATA that has weather forecasts.
"""

import os
import sys
from itertools import groupby
from pathlib import Path

import pandas as pd

from benchmarks.rivals import weather as rival
from benchmarks.timing import print_table
from gridjob.forecasting.training import train
from gridjob.settings import load_settings
from gridjob.states.build import build_states
from tests.records import read_folder, records_at

COLUMNS = ("probability", "p_occ", "p_gmm")


def forward(tables, settings, times):
    """With a model for each quarter. Each is also scored as if no forecast had ever been issued."""
    without = {name: table for name, table in tables.items() if name != "weather_forecast"}
    parts, cards = [], []
    for _, quarter in groupby(times, lambda time: time.tz_convert(settings.timezone).quarter):
        slots = [time.to_pydatetime() for time in quarter]
        model = train(records_at(tables, slots[0], settings), settings)
        cards.append(model.card["weather"])
        states = (
            build_states(records_at(own, slots[-1], settings), settings, slots, model.features)
            for own in (tables, without)
        )
        for state, blind in zip(*states, strict=True):
            seen, unseen = (model.predict(own, rival.HORIZONS) for own in (state, blind))
            columns = seen.select("feeder_id", "horizon_days", *COLUMNS).to_dict(as_series=False)
            columns["without forecasts"] = unseen["probability"].to_numpy()
            parts.append(pd.DataFrame(columns).assign(as_of=state.as_of))
    return pd.concat(parts), cards


def main():
    if "GRIDJOB_REAL_DATA" not in os.environ:
        print("Skipping: GRIDJOB_REAL_DATA is not set.")
        sys.exit()
    for path in sorted(Path(os.environ["GRIDJOB_REAL_DATA"]).glob("*/weather_forecasts.csv")):
        folder = path.parent
        settings = load_settings(folder / "gridjob.toml")
        theirs = rival.forecasts(folder, *(folder / "window.txt").read_text().split())
        times = sorted(theirs.as_of.unique())
        ours, cards = forward(read_folder(folder, settings), settings, times)
        table = theirs.merge(ours, validate="1:1")
        assert len(table) == len(theirs)
        print_table(
            f"{folder.name}: {len(table):,} forecasts",
            ["days", "model", "skill", "deviance", "observed/expected"],
            (
                (days, name, *(f"{score:.4f}" for score in rival.scores(part, name).values()))
                for days, part in table.groupby("horizon_days")
                for name in (*COLUMNS, "without forecasts", "weather", "season")
            ),
        )
        weights, alone = (
            pd.DataFrame([card[key] for card in cards]).mean() for key in ("weights", "held_out")
        )
        print_table(
            "The models of a day's conditions, over all quarters",
            ["model", "weight", "held-out deviance removed"],
            ((name, f"{weights.get(name, 1):.2f}", f"{own:.2f}") for name, own in alone.items()),
        )


if __name__ == "__main__":
    main()
