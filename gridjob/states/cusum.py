"""Page's cumulative sum test: stretches of days whose counts are far from the season's usual."""

import numpy as np
from numba import njit

from gridjob.arrays import Floats

# The test weighs the usual rate against this multiple of it.
FALL, JUMP = 0.04, 6.0
_SEASON_DAYS = 30  # either side of the same date in other years
_YEARS = 4
_STRAYS = 3  # so few rows before a fall, as from a mistyped year, do not begin the series
_FEWEST_FOR_A_JUMP = 30  # rows, and days, that show what is usual
_RECENT, _TREND = 0.5 ** (1 / 30), 0.5 ** (1 / 120)  # daily decay
_TREND_PRIOR = 10.0
_FIRST_YEAR_MARGIN, _FADING_DAYS = 0.7, 45
_FASTEST_FADING = 0.5 ** (1 / 10)  # of a season, per day
_MOST_SEASONAL = 2.0  # times the mean rate: one summer's heat waves need not come again

Reference = tuple[float, float, float]  # a count, its exposure, and its days


def stretches(
    counts: Floats,
    exposure: Floats,
    ratio: float,
    threshold: float,
    fewest_days: int,
    is_timed: bool = False,
) -> list[tuple[int, int, int, float]]:
    """Row, first day, end and expected count of each stretch that ran at `ratio` times the usual.

    The arrays have a row for each series and a column for each day. A stretch is found, and found
    to be over, once the log of the likelihood ratio passes `threshold`. That takes `fewest_days`.
    Only rows that come by a timetable can be steadier than chance.
    """
    counts = np.where(exposure > 0, counts, 0)
    total, found = counts.sum(axis=0), []
    for row in np.flatnonzero(counts.any(axis=1)).tolist():
        own = _scan(
            counts[row],
            exposure[row],
            total - counts[row],
            ratio,
            threshold,
            fewest_days,
            0.25 if is_timed else 1.0,
        )
        found += [(row, start, end, expected) for start, end, expected in own]
    return found


@njit(cache=True)
def _scan(
    counts: Floats,
    exposure: Floats,
    others: Floats,
    ratio: float,
    threshold: float,
    fewest_days: int,
    least_dispersion: float,
) -> list[tuple[int, int, float]]:
    """Only days that are cleared join the reference, so a failure never comes to look usual."""
    if ratio < 1:  # a storm must not raise what is expected of the same weeks next year
        counts, others = _capped(counts), _capped(others)
    n_days, dispersion = len(counts), max(_dispersion(counts), least_dispersion)
    most = 1.001 * threshold / fewest_days  # of evidence from one day
    daily = np.stack((counts, exposure, (exposure > 0) * 1.0, others))
    every, cleared = np.zeros((4, n_days + 1)), np.zeros((4, n_days + 1))  # running totals
    for part in range(4):
        every[part, 1:] = daily[part].cumsum()
    seasonal, expected, recent = np.zeros(n_days), np.zeros(n_days), np.zeros(4)
    seen, foreseen, calmest = 0.0, 0.0, np.inf
    found = []
    start, peak_day, score, peak = 0, 0, 0.0, 0.0
    for day in range(n_days):
        season, n_seen = _in_other_years(cleared, start, day, -1, ratio), cleared[0, start]
        if not season[2]:  # what fails on the same dates twice is a season
            season = _in_other_years(every, start, day, -1, ratio)
        if not season[2] and ratio < 1:
            season, n_seen = _in_other_years(every, n_days, day, 1, ratio), every[0, n_days]
        seasonal[day] = _scaled(season, exposure[day], ratio) if season[2] else -1.0
        lately = _scaled((recent[0] + (ratio > 1), recent[1], recent[2]), exposure[day], ratio)
        ever = _scaled(
            (cleared[0, start], cleared[1, start], cleared[2, start]), exposure[day], ratio
        )
        if ratio > 1:
            expected[day] = max(seasonal[day], lately, ever)
        elif season[2]:
            trend = min((seen + _TREND_PRIOR) / (foreseen + _TREND_PRIOR), 1.0)
            expected[day] = min(seasonal[day] * trend, _MOST_SEASONAL * ever or np.inf) * _surely(
                n_seen / dispersion
            )
        else:  # with the season unknown, the rate may sink to that of the calmest weeks so far
            if exposure[day] and cleared[2, start] >= _SEASON_DAYS:
                calmest = min(calmest, lately / exposure[day])
            floor = calmest * exposure[day] if exposure[day] else 0.0
            rate = min(lately, ever, max(floor, lately * _FASTEST_FADING ** (day - start)))
            expected[day] = rate * _FIRST_YEAR_MARGIN * _surely(cleared[0, start] / dispersion)
            expected[day] *= _fading(cleared, start, day)
        if ratio < 1 and cleared[3, start] > cleared[0, start]:
            # A lull that the other areas share is no failure of this one.
            first = max(day + 1 - _SEASON_DAYS, 0)
            elsewhere = (every[3, day + 1] - every[3, first]) / (day + 1 - first)
            expected[day] = min(expected[day], elsewhere * cleared[0, start] / cleared[3, start])
        if ratio < 1 or min(cleared[0, start], cleared[2, start]) >= _FEWEST_FOR_A_JUMP:
            evidence = (counts[day] * np.log(ratio) + (1 - ratio) * expected[day]) / dispersion
            score += min(max(evidence, -threshold / 2), most)
        if score >= peak:
            peak, peak_day = score, day + 1
        if score > 0 and score > peak - threshold:
            continue

        end = peak_day if peak >= threshold else start
        if end > start and ratio < 1 and cleared[0, start] <= _STRAYS:
            every[:] = np.maximum(every - every[:, end : end + 1], 0)
            cleared[:], recent[:], seen, foreseen, calmest, start = 0, 0, 0.0, 0.0, np.inf, 0
        if end > start:
            found.append((start, end, expected[start:end].sum()))
        for past in range(start, day + 1):
            is_cleared = past >= end and exposure[past] > 0
            for part in range(4):
                cleared[part, past + 1] = cleared[part, past] + is_cleared * daily[part, past]
                if is_cleared:
                    recent[part] = _RECENT * recent[part] + daily[part, past]
            if is_cleared and seasonal[past] >= 0:
                seen, foreseen = _TREND * seen + counts[past], _TREND * foreseen + seasonal[past]
        start, score, peak = day + 1, 0.0, 0.0
    if peak >= threshold:
        found.append((start, n_days, expected[start:].sum()))
    return found


@njit(cache=True)
def _in_other_years(
    totals: Floats, n_days: int, day: int, direction: int, ratio: float
) -> Reference:
    """The totals around this date in the nearest earlier years, or in all later ones."""
    count, exposure, days, n_years = 0.0, 0.0, 0.0, 0
    before = days_before = 0.0
    day += 365 * direction
    while day < n_days if direction > 0 else day >= 0 and n_years < _YEARS:
        low, high = min(max(day - _SEASON_DAYS, 0), n_days), min(day + _SEASON_DAYS + 1, n_days)
        if totals[2, high] - totals[2, low] >= _SEASON_DAYS:
            count += totals[0, high] - totals[0, low]
            exposure += totals[1, high] - totals[1, low]
            days += totals[2, high] - totals[2, low]
            before += totals[0, min(day, high)] - totals[0, low]
            days_before += totals[2, min(day, high)] - totals[2, low]
            n_years += 1
        day += 365 * direction
    if ratio < 1 and 0 < days_before < days:
        # Where the season turns quickly, or a storm struck, go by the calmer side of the date.
        calmer = days * min(before / days_before, (count - before) / (days - days_before))
        count = min(count, calmer + np.sqrt(calmer) + 1)
    return count, exposure, days


@njit(cache=True)
def _fading(totals: Floats, start: int, day: int) -> float:
    """A feed stops at once, and a season fades. So a clear decline up to `start` is carried on."""
    edges = np.maximum(start - _FADING_DAYS * np.arange(3), 0)
    later, earlier = totals[0][edges[:2]] - totals[0][edges[1:]]
    days_later, days_earlier = totals[2][edges[:2]] - totals[2][edges[1:]]
    foreseen = earlier * days_later / max(days_earlier, 1.0)
    if foreseen - later <= 2 * np.sqrt(foreseen + later):
        return 1.0
    return ((later + 1) / (foreseen + 1)) ** (1 + (day - start) / _FADING_DAYS)


@njit(cache=True)
def _capped(counts: Floats) -> Floats:
    return np.minimum(counts, 2 * np.median(counts[counts > 0]) + 1) if counts.any() else counts


@njit(cache=True)
def _scaled(reference: Reference, exposure: float, ratio: float) -> float:
    """A day's count. A register may grow faster than its grid, so take the more cautious rate."""
    count, then, days = reference
    if not days or not exposure:
        return 0.0
    per_day, per_feeder = count / days, count / then * exposure
    return min(per_day, per_feeder) if ratio < 1 else max(per_day, per_feeder)


@njit(cache=True)
def _surely(count: float) -> float:
    """The part of a rate that is left after one and a half standard errors."""
    return max(1 - 1.5 / np.sqrt(max(count, 1.0)), 0.0)


@njit(cache=True)
def _dispersion(counts: Floats) -> float:
    """Variance over mean, from neighbouring weeks: 1 for chance events, less for a timetable."""
    total, n_pairs = 2.0, 2
    for day in range(0, len(counts) - 13, 7):
        one, other = counts[day : day + 7].sum(), counts[day + 7 : day + 14].sum()
        if one + other > 0:
            total += min((one - other) ** 2 / (one + other), 50.0)
            n_pairs += 1
    return total / n_pairs
