"""The rivals' states, declared for gridjob."""

from benchmarks.rivals.states import CIRCULAR, LOCATION, NOMINAL, NUMERIC, SEQUENCE
from gridjob import FeatureSpace

SPACE = FeatureSpace(NUMERIC, NOMINAL, CIRCULAR, tuple(LOCATION), [SEQUENCE])
