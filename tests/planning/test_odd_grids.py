"""Every slot is explained, so no grid that can be scored may fail here."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from gridjob.importing.load import import_paths
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.simulation import simulate
from tests.conftest import backfill, query

SETTINGS = Settings(forecast={"horizons_days": [1, 3660]})
ODD = '50%s "off", {a}\\ \''


def bare(grid):
    return grid.feeders[["feeder_id"]], grid.faults["feeder_id", "occurred_at"]


def odd_text(grid):
    names = dict.fromkeys(("substation", "district", ODD), pl.lit(ODD))
    text = (pl.when(pl.int_range(pl.len()) % 2 == 0).then(v).alias(n) for n, v in names.items())
    return grid.feeders.with_columns(text), grid.faults.with_columns(cause=pl.lit(ODD))


CASES = {
    "only ids and times": bare,
    "one feeder": lambda grid: (grid.feeders[:1], grid.faults.filter(feeder_id="001")),
    "no faults": lambda grid: (grid.feeders, grid.faults[:0]),
    "one fault": lambda grid: (grid.feeders, grid.faults[:1]),
    "a silent fault feed": lambda grid: (grid.feeders, grid.faults[:12]),
    "zeros": lambda grid: (
        grid.feeders.with_columns(customers=0, length_km=0.0),
        grid.faults.with_columns(customers_out=0),
    ),
    "odd text": odd_text,
}


@pytest.mark.parametrize("case", CASES)
def test_every_view_reads_and_holds_no_nan(database, tmp_path, case):
    feeders, faults = CASES[case](simulate(21, date(2023, 1, 1), date(2024, 6, 30)))
    feeders.write_csv(tmp_path / "feeders.csv")
    faults.write_csv(tmp_path / "faults.csv")
    import_paths(database, SETTINGS, [tmp_path])
    backfill(Job(database, SETTINGS), date(2024, 6, 30), date(2024, 7, 1))
    views = ["current_priority", "forecast_reason", "feeder_per_km", "feeder_cause", "area_cause"]
    for view in (*views, "substation_risk", "district_risk", "grid_risk", "risk_change"):
        found = query(database, f"SELECT * FROM gridjob.{view}")
        assert any(row.as_of == datetime(2024, 7, 1, tzinfo=UTC) for row in found), view
        assert all(abs(cell) < 1e15 for row in found for cell in row if isinstance(cell, float))
