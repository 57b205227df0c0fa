"""No forecast depends on weather that was observed, or forecast, after its slot."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from gridjob.forecasting.training import train
from gridjob.settings import Settings
from gridjob.simulation import PRESETS, simulate
from gridjob.states.build import build_states
from tests.records import records_at

SETTINGS = Settings.model_validate({"forecast": {"horizons_days": [3]}})
SLOT = datetime(2023, 7, 3, tzinfo=UTC)


def test_only_forecasts_issued_before_a_slot_move_it():
    mechanisms = replace(PRESETS["stormy"], faults_per_year=8, stray_alarms_per_year=1)
    tables = simulate(
        40, date(2022, 1, 1), date(2023, 8, 1), 1, mechanisms, forecast_days=7
    ).tables()
    model = train(records_at(tables, SLOT - timedelta(days=2), SETTINGS), SETTINGS)

    def expected(gales_from=None):
        changed = dict(tables)
        for name, clock in (("weather", "observed_at"), ("weather_forecast", "issued_at")):
            gale = pl.when(pl.col(clock) >= gales_from).then(31.0) if gales_from else pl.lit(None)
            changed[name] = tables[name].with_columns(gust_m_s=pl.coalesce(gale, "gust_m_s"))
        # As in a backfill, the records reach beyond the slot.
        records = records_at(changed, SLOT + timedelta(days=14), SETTINGS)
        (state,) = build_states(records, SETTINGS, [SLOT], model.features)
        return model.predict(state, [3])["expected_faults"].to_numpy()

    plain = expected()
    np.testing.assert_array_equal(expected(SLOT), plain)
    assert expected(SLOT - timedelta(hours=7)).sum() > 2 * plain.sum()
