"""The words for the coming weather as a reason."""

from datetime import date, timedelta

import numpy as np

from gridjob.arrays import Floats, Mask
from gridjob.forecasting.days_ahead import DaysAhead
from gridjob.planning.evidence import Evidence, plain
from gridjob.units import name_and_unit, with_unit

_BAD_DAY = 1.5  # times the usual faults
_ALIKE = 0.03  # a smaller log-factor is the average feeder's
# The average feeder's forecast holds the weather already, so a factor is only the difference.
_COMPARED = ("hits it less than", "hits it about as hard as", "hits it harder than")


def about_weather(
    ahead: DaysAhead, today: int, horizons: list[int], log_factors: Floats
) -> tuple[Evidence, Floats, Mask]:
    """Of each area's worst forecast day, if that is a bad one.

    Also, by horizon and feeder, the log-factors that the words apply to, and whether they warn of
    a bad day.
    """
    within = np.array([ahead.shares(0, days) > 0 for days in horizons])
    factors = ahead.factors.mean(axis=2) / ahead.calendar * ahead.is_forecast * within[-1]
    worst, is_bad = factors.argmax(axis=1), factors.max(axis=1) >= _BAD_DAY
    subjects = ["the weather expected in its area"]
    chosen, (value, usual) = np.zeros(len(worst), np.int64), np.zeros((2, len(worst)))
    for area in np.flatnonzero(is_bad):
        header, *numbers = (part[area, worst[area]] for part in ahead.signs)
        name, unit = map(plain, name_and_unit(str(header)))
        day = date(1970, 1, 1) + timedelta(today + int(worst[area]))
        chosen[area] = len(subjects)
        value[area], usual[area] = (float(f"{number:.4g}") for number in np.round(numbers, 1))
        sign = f"{name} of {with_unit('%1$s', unit)} is forecast for {day}; "
        sign += f"usual is {with_unit('%2$s', unit)}"
        if value[area] == usual[area]:
            sign = f"bad weather is forecast for {day}"
        subjects.append(
            f"{sign}; that day should bring its area {factors[area].max():.1f} times the usual "
            "faults, and"
        )
    templates = [f"{subject} {how} the average feeder" for subject in subjects for how in _COMPARED]
    is_meant = (within[:, worst] | ~is_bad)[:, ahead.area]
    parts = log_factors * is_meant
    parts *= (parts * parts.sum(axis=0) > 0) & (np.abs(parts) >= _ALIKE)
    chosen = len(_COMPARED) * chosen[ahead.area] + 1 + np.sign(parts.sum(axis=0)).astype(np.int64)
    evidence = Evidence(templates, chosen, value[ahead.area], usual[ahead.area])
    return evidence, parts, is_meant & is_bad[ahead.area]
