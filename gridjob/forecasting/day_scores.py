"""Models that score a day's conditions, and join the daily hazard with learned weights."""

from typing import Protocol, Self

from gridjob.arrays import Floats
from gridjob.forecasting.conditions import GMMConditions, OCCConditions


class DayScorer(Protocol):
    """`conditions` has a row for each day in a weather area, and nothing unknown.

    Its columns are that day's standardised weather, the day before's, and the sine and cosine of
    the time of year.
    """

    @classmethod
    def fit(cls, conditions: Floats, faults: Floats, usual: Floats, seed: int) -> Self | None:
        """`usual` is each row's faults at the long-run rate. None if there is too little."""

    def log_factor(self, conditions: Floats) -> Floats:
        """The log of each row's expected faults over `usual`."""

    def held_out(self, conditions: Floats) -> Floats:
        """The same for rows that `fit` was given, by classifiers that did not learn from them."""


DAY_SCORERS: dict[str, type[DayScorer]] = {"occ": OCCConditions, "gmm": GMMConditions}
