"""Grids with little but faults, drawn from rates that a test chooses."""

import numpy as np
import polars as pl

from gridjob.forecasting.training import train
from gridjob.settings import Settings
from tests.records import START, TIME, day, records_at

MONTH = Settings(forecast={"horizons_days": [30]})
PROBABILITIES = ["probability", "probability_low", "probability_high", "p_history"]


def times(days):
    micros = (np.asarray(days) * 86_400e6 + START.timestamp() * 1e6).astype(np.int64)
    return pl.Series(micros).cast(TIME)


def ids(numbers):
    return pl.Series([f"{number:04}" for number in numbers], dtype=pl.String)


def events(feeders, days):
    return pl.DataFrame({"feeder_id": ids(feeders), "occurred_at": times(days)})


def drawn(rates, seed=0, **columns):
    """`rates` is faults a year, by day and feeder. `columns` go into the feeder table."""
    random = np.random.default_rng(seed)
    counts = random.poisson(rates / 365.25)
    days, feeders = (part.repeat(counts[counts > 0]) for part in np.nonzero(counts))
    return {
        "feeder": pl.DataFrame({"feeder_id": ids(range(rates.shape[1])), **columns}),
        "fault": events(feeders, days + random.random(len(days))),
    }


def uneven(n_days, n_feeders, mean=2.0):
    return np.tile(np.random.default_rng(1).gamma(2, mean / 2, n_feeders), (n_days, 1))


def trained(tables, on_day, settings=MONTH):
    """The model, and its forecasts for that day."""
    records = records_at(tables, day(on_day), settings)
    forecaster = train(records, settings)
    return forecaster, forecaster.forecast(records, settings)


def forecast(forecaster, tables, on_day, settings=MONTH):
    return forecaster.forecast(records_at(tables, day(on_day), settings), settings)


def flagged(forecasts, flag):
    return forecasts["flags"].list.contains(flag)


def assert_valid(forecasts):
    for name in PROBABILITIES:
        stored = forecasts[name].cast(pl.Float32).to_numpy()
        assert ((stored > 0) & (stored < 1)).all(), name
    assert (forecasts["probability_low"] <= forecasts["probability"]).all()
    assert (forecasts["probability"] <= forecasts["probability_high"]).all()
    assert np.isfinite(forecasts["expected_faults"].to_numpy()).all()
    why_not = flagged(forecasts, "little_data")
    for name in ("p_occ", "p_gmm"):
        assert (forecasts[name].is_between(0, 1, closed="none").fill_null(False) | why_not).all()
    rising = pl.col("probability", "expected_faults").diff().over("feeder_id").fill_null(0) >= 0
    assert all(forecasts.select(rising.all()).row(0))
