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

# The columns of a table of days: count, exposure, 1 if it is known, and the count elsewhere.
_COUNT, _EXPOSURE, _DAYS, _OTHERS = range(4)

Reference = tuple[float, float, float]  # a count, its exposure, and its days

_kernel = njit(cache=True, error_model="numpy")
_inlined = njit(inline="always")  # a call costs more than a day's arithmetic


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
    return _scan_each(counts, exposure, ratio, threshold, fewest_days, 0.25 if is_timed else 1.0)


@_kernel
def _scan_each(
    counts: Floats,
    exposure: Floats,
    ratio: float,
    threshold: float,
    fewest_days: int,
    least_dispersion: float,
) -> list[tuple[int, int, int, float]]:
    n_series, n_days = counts.shape
    of_day, of_series = np.zeros(n_days), np.zeros(n_series)
    for row in range(n_series):
        for day in range(n_days):
            count = counts[row, day] * (exposure[row, day] > 0)
            of_day[day] += count
            of_series[row] += count
    daily, found = np.empty((n_days, 4)), []
    for row in range(n_series):
        if of_series[row] < (1 if ratio < 1 else _FEWEST_FOR_A_JUMP):
            continue
        for day in range(n_days):
            daily[day, _EXPOSURE], daily[day, _DAYS] = exposure[row, day], exposure[row, day] > 0
            daily[day, _COUNT] = counts[row, day] * daily[day, _DAYS]
            daily[day, _OTHERS] = of_day[day] - daily[day, _COUNT]
        if ratio < 1:  # a storm must not raise what is expected of the same weeks next year
            _cap(daily[:, _COUNT])
            _cap(daily[:, _OTHERS])
        dispersion = max(_dispersion(daily[:, _COUNT]), least_dispersion)
        if ratio < 1 and not _surely(of_series[row] / dispersion):  # so none is ever expected
            continue
        for start, end, expected in _scan(daily, ratio, threshold, fewest_days, dispersion):
            found.append((row, start, end, expected))
    return found


@_kernel
def _scan(
    daily: Floats, ratio: float, threshold: float, fewest_days: int, dispersion: float
) -> list[tuple[int, int, float]]:
    """Only days that are cleared join the reference, so a failure never comes to look usual."""
    n_days, log_ratio = len(daily), np.log(ratio)
    most = 1.001 * threshold / fewest_days  # of evidence from one day
    every, cleared = np.zeros((n_days + 1, 4)), np.zeros((n_days + 1, 4))  # running totals
    for day in range(n_days):
        for part in range(4):
            every[day + 1, part] = every[day, part] + daily[day, part]
    seasonal, expected, recent = np.zeros(n_days), np.zeros(n_days), np.zeros(4)
    seen, foreseen, calmest = 0.0, 0.0, np.inf
    found = []
    start, peak_day, score, peak = 0, 0, 0.0, 0.0
    for day in range(n_days):
        exposure, n_cleared = daily[day, _EXPOSURE], cleared[start, _COUNT]
        season, n_seen = _in_other_years(cleared, start, day, -365, ratio), n_cleared
        if not season[2]:  # what fails on the same dates twice is a season
            season = _in_other_years(every, start, day, -365, ratio)
        if not season[2] and ratio < 1:
            season, n_seen = _in_other_years(every, n_days, day, 365, ratio), every[n_days, _COUNT]
        seasonal[day] = _scaled(season, exposure, ratio) if season[2] else -1.0
        lately = _scaled((recent[0] + (ratio > 1), recent[1], recent[2]), exposure, ratio)
        days_cleared = cleared[start, _DAYS]
        ever = _scaled((n_cleared, cleared[start, _EXPOSURE], days_cleared), exposure, ratio)
        if ratio > 1:
            due = max(seasonal[day], lately, ever)
        elif season[2]:
            trend = min((seen + _TREND_PRIOR) / (foreseen + _TREND_PRIOR), 1.0)
            due = min(seasonal[day] * trend, _MOST_SEASONAL * ever or np.inf)
            due *= _surely(n_seen / dispersion)
        else:  # with the season unknown, the rate may sink to that of the calmest weeks so far
            if exposure and days_cleared >= _SEASON_DAYS:
                calmest = min(calmest, lately / exposure)
            floor = calmest * exposure if exposure else 0.0
            rate = min(lately, ever, max(floor, lately * _FASTEST_FADING ** (day - start)))
            due = rate * _FIRST_YEAR_MARGIN * _surely(n_cleared / dispersion)
            due *= _fading(cleared, start, day)
        if ratio < 1 and cleared[start, _OTHERS] > n_cleared:
            # A lull that the other areas share is no failure of this one.
            first = max(day + 1 - _SEASON_DAYS, 0)
            elsewhere = (every[day + 1, _OTHERS] - every[first, _OTHERS]) / (day + 1 - first)
            due = min(due, elsewhere * n_cleared / cleared[start, _OTHERS])
        expected[day] = due
        if ratio < 1 or min(n_cleared, days_cleared) >= _FEWEST_FOR_A_JUMP:
            evidence = (daily[day, _COUNT] * log_ratio + (1 - ratio) * due) / dispersion
            score += min(max(evidence, -threshold / 2), most)
        if score >= peak:
            peak, peak_day = score, day + 1
        if score > 0 and score > peak - threshold:
            continue

        end = peak_day if peak >= threshold else start
        if end > start and ratio < 1 and n_cleared <= _STRAYS:
            _forget_before(every, end)
            cleared[:], recent[:], seen, foreseen, calmest, start = 0, 0, 0.0, 0.0, np.inf, 0
        if end > start:
            found.append((start, end, expected[start:end].sum()))
        for past in range(start, day + 1):
            is_cleared = past >= end and daily[past, _DAYS] > 0
            for part in range(4):
                cleared[past + 1, part] = cleared[past, part] + is_cleared * daily[past, part]
                if is_cleared:
                    recent[part] = _RECENT * recent[part] + daily[past, part]
            if is_cleared and seasonal[past] >= 0:
                seen = _TREND * seen + daily[past, _COUNT]
                foreseen = _TREND * foreseen + seasonal[past]
        start, score, peak = day + 1, 0.0, 0.0
    if peak >= threshold:
        found.append((start, n_days, expected[start:].sum()))
    return found


@_inlined
def _in_other_years(totals: Floats, n_days: int, day: int, step: int, ratio: float) -> Reference:
    """The totals around this date in the nearest earlier years, or in all later ones."""
    count, exposure, days, n_years = 0.0, 0.0, 0.0, 0
    before = days_before = 0.0
    day += step
    while day < n_days if step > 0 else day >= 0 and n_years < _YEARS:
        low, high = min(max(day - _SEASON_DAYS, 0), n_days), min(day + _SEASON_DAYS + 1, n_days)
        if totals[high, _DAYS] - totals[low, _DAYS] >= _SEASON_DAYS:
            count += totals[high, _COUNT] - totals[low, _COUNT]
            exposure += totals[high, _EXPOSURE] - totals[low, _EXPOSURE]
            days += totals[high, _DAYS] - totals[low, _DAYS]
            before += totals[min(day, high), _COUNT] - totals[low, _COUNT]
            days_before += totals[min(day, high), _DAYS] - totals[low, _DAYS]
            n_years += 1
        day += step
    if ratio < 1 and 0 < days_before < days:
        # Where the season turns quickly, or a storm struck, go by the calmer side of the date.
        calmer = days * min(before / days_before, (count - before) / (days - days_before))
        count = min(count, calmer + np.sqrt(calmer) + 1)
    return count, exposure, days


@_inlined
def _fading(totals: Floats, start: int, day: int) -> float:
    """A feed stops at once, and a season fades. So a clear decline up to `start` is carried on."""
    first, middle = max(start - 2 * _FADING_DAYS, 0), max(start - _FADING_DAYS, 0)
    later = totals[start, _COUNT] - totals[middle, _COUNT]
    earlier = totals[middle, _COUNT] - totals[first, _COUNT]
    days_later = totals[start, _DAYS] - totals[middle, _DAYS]
    foreseen = earlier * days_later / max(totals[middle, _DAYS] - totals[first, _DAYS], 1.0)
    if foreseen - later <= 2 * np.sqrt(foreseen + later):
        return 1.0
    return float(((later + 1) / (foreseen + 1)) ** (1 + (day - start) / _FADING_DAYS))


@_kernel
def _forget_before(totals: Floats, day: int) -> None:
    for part in range(4):
        before = totals[day, part]
        for row in range(len(totals)):
            totals[row, part] = max(totals[row, part] - before, 0)


@_kernel
def _cap(counts: Floats) -> None:
    """At one more than twice the median of those above 0. They are whole, so none need sorting."""
    highest, n_above = 0, 0
    for count in counts:
        highest, n_above = max(highest, int(count)), n_above + (count > 0)
    n_days = np.zeros(highest + 1, np.int64)
    for count in counts:
        n_days[int(count)] += 1
    lower, upper, n_up_to = 0, 0, 0
    while 2 * n_up_to <= n_above and upper < highest:
        upper += 1
        lower += 2 * n_up_to < n_above
        n_up_to += n_days[upper]
    for day in range(len(counts)):
        counts[day] = min(counts[day], lower + upper + 1)


@_inlined
def _scaled(reference: Reference, exposure: float, ratio: float) -> float:
    """A day's count. A register may grow faster than its grid, so take the more cautious rate."""
    count, then, days = reference
    if not days or not exposure:
        return 0.0
    per_day, per_feeder = count / days, count / then * exposure
    return min(per_day, per_feeder) if ratio < 1 else max(per_day, per_feeder)


@_inlined
def _surely(count: float) -> float:
    """The part of a rate that is left after one and a half standard errors."""
    return max(1 - 1.5 / np.sqrt(max(count, 1.0)), 0.0)


@_kernel
def _dispersion(counts: Floats) -> float:
    """Variance over mean, from neighbouring weeks: 1 for chance events, less for a timetable."""
    total, n_pairs = 2.0, 2
    for first in range(0, len(counts) - 13, 7):
        one = other = 0.0
        for day in range(first, first + 7):
            one, other = one + counts[day], other + counts[day + 7]
        if one + other > 0:
            total += min((one - other) ** 2 / (one + other), 50.0)
            n_pairs += 1
    return total / n_pairs
