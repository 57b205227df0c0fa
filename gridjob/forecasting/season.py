"""The time of year, of days counted from 1970."""

import numpy as np

from gridjob.arrays import Floats, Ints
from gridjob.states.clock import YEAR_DAYS


def waves(days: Floats | Ints) -> Floats:
    """A constant, then the sines and the cosines of the year and of the half-year."""
    turns = 2 * np.pi / YEAR_DAYS * np.outer(days, [1, 2])
    return np.column_stack([np.ones(len(days)), np.sin(turns), np.cos(turns)])


def day_of_year(days: Ints) -> Ints:
    return (days % YEAR_DAYS).astype(np.int64)


def days_apart(days: Ints, other: Ints) -> Floats:
    """In the calendar, whatever the year."""
    apart = np.abs(days % YEAR_DAYS - other % YEAR_DAYS)
    return np.minimum(apart, YEAR_DAYS - apart)
