"""How a failure pattern is put into words."""

import numpy as np

from gridjob.forecasting.precedents import _trait
from gridjob.states.features import Feature


def test_a_time_that_is_counted_only_so_far_is_not_quoted_as_exact():
    since = Feature("since", "time since a fault", "days", "fault history", "fault", "since", 120)
    own, fleet = np.array([10.0, 17, 30]), np.array([50.0, 120, 120])
    assert _trait(since, own, fleet)["text"] == "time since a fault 17 days (usual is at least 120)"
