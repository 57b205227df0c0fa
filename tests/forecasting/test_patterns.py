"""How failure patterns are named and put into words."""

import numpy as np
import pytest

from gridjob.forecasting.patterns import described
from gridjob.states.features import Feature
from gridjob.units import name_and_unit

FEATURES = (
    Feature("a3", "alarms in 3 days", "alarms", "alarms", "alarm_event", "count", 3),
    Feature("a7", "alarms in 7 days", "alarms", "alarms", "alarm_event", "count", 7),
    Feature("km", "length", "km", "asset", "feeder", "number", 0, "length_km"),
    Feature("t", "mean temp_c in 28 days", "", "weather", "weather", "mean", 28, "temp_c"),
)


def test_patterns_have_names_and_those_without_signs_are_one():
    fleet = np.array([[0, 1, 5, 10], [2, 3, 11, 20]] * 50, float)
    # A burst on long feeders; only warm weather; and short, quiet feeders.
    kinds = np.array([[8, 9, 20, 15], [1, 2, 8, 30], [0, 0, 4, 15]], float)
    clusters = np.repeat([0, 1, 2], [20, 15, 15])
    ids, (plain, burst) = described(clusters, FEATURES, kinds[clusters], fleet)
    assert ids.tolist() == [2] * 20 + [1] * 30
    assert (plain["name"], plain["share"]) == ("No marked signs", 0.6)
    assert burst["name"] == "Burst of alarms, long feeders"
    assert burst["description"] == (
        "Before these faults, the feeders averaged 8 alarms in 3 days, 8 times the usual. "
        "Length averaged 20 km, above the usual."
    )


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("temperature_c", "temperature", "°C"),
        ("avg_wind_speed_m_s", "avg wind speed", "m/s"),
        ("avg_humidity_%", "avg humidity", "%"),
        ("Load (kW)", "Load", "kW"),
        ("rating_a", "rating", "A"),
        ("current_phase_a", "current phase a", ""),
        ("poles_per_km", "poles per km", ""),
        ("grade_c", "grade c", ""),
        ("km", "km", ""),
    ],
)
def test_a_unit_is_read_from_a_header_only_where_it_is_one(header, name, unit):
    assert name_and_unit(header) == (name, unit)
