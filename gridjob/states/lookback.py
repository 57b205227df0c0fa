"""How far before a state each feed is read. Bounded, so that a run's cost does not grow with age."""

from collections.abc import Mapping
from datetime import timedelta

# Faults are few and say the most, so all of them are read.
LOOKBACK: Mapping[str, timedelta] = {
    "alarm_event": timedelta(days=365),
    "maintenance": timedelta(days=3 * 365),
    "grid_state": timedelta(days=28),
    "weather": timedelta(days=28),
}

# How far before its cut-off a model's earliest training state may lie.
TRAINING_SPAN = timedelta(days=5 * 365)
