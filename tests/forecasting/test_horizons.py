import numpy as np
import pytest

from gridjob.forecasting.horizon import beyond


def test_the_days_that_a_longer_horizon_adds_are_never_free_of_risk():
    week = {"probability": np.array([0.8, 0.02]), "expected_faults": np.array([1.9, 0.02])}
    month = {"probability": np.array([0.6, 0.08]), "expected_faults": np.array([1.0, 0.09])}
    raised = beyond(week, month, 0.025, 0.1)
    # Half of the average feeder's 0.075 faults in the added days.
    assert raised["expected_faults"] == pytest.approx([1.9375, 0.09])
    assert raised["probability"] == pytest.approx([1 - 0.2 * np.exp(-0.0375), 0.08])
