"""A short forecast is scaled to the grid's faults in whole years."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest

from gridjob.planning.appraisal import _to_a_year

NOW = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(("days", "yearly", "years"), [(725, 274, "2 years"), (600, 365, "1 year")])
def test_records_that_nearly_fill_a_year_count_for_it(days, yearly, years):
    """A fault a day in the last year, and one every other day before it."""
    ages = [*range(1, 366), *range(367, days + 1, 2)]
    faults = pl.DataFrame({"feeder_id": "a", "occurred_at": [NOW - timedelta(n) for n in ages]})
    stakes = [SimpleNamespace(feeder_id="a", expected_faults=10)]
    grid = SimpleNamespace(as_of=NOW, horizon_days=30, faults=faults, stakes=stakes)
    scale, basis = _to_a_year(grid)
    assert 10 * scale == pytest.approx(yearly, abs=1.5)
    assert f"over {years}." in basis
