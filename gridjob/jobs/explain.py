"""What is published beside a slot's forecasts, to explain them."""

import polars as pl

from gridjob.forecasting.forecaster import Forecaster
from gridjob.planning.slot_rows import planning_rows, with_precedents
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
    if not len(state.places):
        return {}
    contributions = forecaster.contributions(state, forecasts)
    levels = forecaster.levels(state, contributions)
    variances = {days: levels[days].log_variance for days in contributions}
    tables = planning_rows(records, state, forecasts, contributions, variances, settings)
    patterns, similar = forecaster.patterns(state), forecaster.similar_faults(state)
    return tables | with_precedents(tables["feeder_outlook"], patterns, similar)


def by_earlier_model(
    model_id: int, forecaster: Forecaster, records: Records, settings: Settings
) -> dict[str, pl.DataFrame]:
    """What the previous slot's model makes of today's records: it tells data from retraining."""
    forecasts = forecaster.forecast(records, settings)
    probability = pl.col("probability").cast(pl.Float32)
    rows = forecasts.select("feeder_id", "horizon_days", probability, model_id=model_id)
    return {"earlier_model_forecast": rows}
