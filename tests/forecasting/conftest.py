from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest

from gridjob.forecasting.training import train
from gridjob.settings import Settings
from gridjob.simulation import simulate
from tests.records import records_at


@pytest.fixture(scope="session")
def simulated():
    """A model from two years of a simulated grid with every feed, under default settings."""
    settings, cutoff = Settings(), datetime(2024, 1, 1, tzinfo=UTC)
    grid = simulate(300, date(2022, 1, 1), date(2024, 3, 1), seed=7)
    tables = grid.tables()
    records = records_at(tables, cutoff, settings)
    model = train(records, settings)
    state = model.state(records, settings)
    forecasts = model.predict(state, settings.forecast.horizons_days)
    return SimpleNamespace(**locals())
