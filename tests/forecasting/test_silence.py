"""Time after the fault feed's last row is never taken for time without faults."""

import numpy as np
import pytest

from gridjob.forecasting.training import train
from tests.forecasting.plain_grid import MONTH, drawn
from tests.records import day, records_at


@pytest.mark.parametrize("faults_a_year", [1.0, 0.04])  # plenty on record, and under five
@pytest.mark.parametrize("silent_years", [8, 27, 60])
def test_the_forecast_does_not_fade_with_the_silence(faults_a_year, silent_years):
    rates = np.full((730, 50), faults_a_year)
    rates[:, 0] *= 10
    tables = drawn(rates)
    soon, late = (
        train(records, MONTH).forecast(records, MONTH)["expected_faults"]
        for years in (4, silent_years)
        for records in [records_at(tables, day(730 + 365.25 * years), MONTH)]
    )
    times = tables["fault"]["occurred_at"]
    watched_days = (times.max() - times.min()).days
    assert late.sum() == pytest.approx(len(times) * 30 / watched_days, rel=0.25)
    assert late.sum() == pytest.approx(soon.sum(), rel=0.25)
    assert late.arg_max() == soon.arg_max() and late.max() > 1.3 * late.min()
