"""The words for the coming weather as a reason."""

from datetime import date, timedelta

import numpy as np

from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.planning.evidence import Evidence, plain
from gridjob.states.clock import Mask

_BAD_DAY = 1.5  # times the usual faults


def about_weather(ahead: DaysAhead, today: int, horizons: list[int]) -> tuple[Evidence, Mask, Mask]:
    """Of each area's worst forecast day, if that is a bad one.

    Also, by horizon and feeder, whether the words apply; and by feeder, whether it is a bad day.
    """
    within = np.array([ahead.shares(0, days) > 0 for days in horizons])
    factors = ahead.factors.mean(axis=2) / ahead.calendar * ahead.is_forecast * within[-1]
    worst, is_bad = factors.argmax(axis=1), factors.max(axis=1) >= _BAD_DAY
    templates = ["the weather expected in its area, and how it fares in such weather"]
    chosen, (value, usual) = np.zeros(len(worst), np.int64), np.zeros((2, len(worst)))
    for area in np.flatnonzero(is_bad):
        name, *numbers = (part[area, worst[area]] for part in ahead.signs)
        day = date(1970, 1, 1) + timedelta(today + int(worst[area]))
        chosen[area] = len(templates)
        value[area], usual[area] = (float(f"{number:.4g}") for number in np.round(numbers, 1))
        templates.append(
            f"{plain(name).replace('_', ' ')} of %1$s is forecast for {day}; usual is %2$s; "
            f"its area can expect {factors[area].max():.1f} times the usual faults that day"
        )
    evidence = Evidence(templates, chosen[ahead.area], value[ahead.area], usual[ahead.area])
    return evidence, (within[:, worst] | ~is_bad)[:, ahead.area], is_bad[ahead.area]
