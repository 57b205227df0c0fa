"""What is published beside a slot's forecasts, to explain them."""

import polars as pl

from gridjob.forecasting.forecaster import Forecaster
from gridjob.settings import Settings
from gridjob.states.records import Records
from gridjob.states.state import State


def explanations(
    forecaster: Forecaster,
    records: Records,
    state: State,
    forecasts: pl.DataFrame,
    settings: Settings,
) -> dict[str, pl.DataFrame]:
    """Rows by table in gridjob_store, without their slot_id."""
    return {}
