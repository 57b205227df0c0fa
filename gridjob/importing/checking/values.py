"""Values that cannot be, or that stand for "unknown"."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from math import inf

import polars as pl

from gridjob.importing.checking.findings import Finding, Level
from gridjob.importing.convert import NOT_NEGATIVE, OUTCOME_CHOICES
from gridjob.importing.time_columns import ENDS
from gridjob.inputs import FEEDER, INSPECTION, OUTCOMES, RANGES, InputTable
from gridjob.states.columns import as_labels
from gridjob.store.inputs.profile import Bounds, Odd
from gridjob.wording import listed

_NINES = [sign * (10.0**digits - 1) for digits in range(2, 10) for sign in (-1, 1)]
_SENTINELS = [*_NINES, -1.0, -9.0, -99.9, -999.9, 999.9, 9999.9, -32768.0, 32767.0, 65535.0]
_SENTINELS += [-(2.0**31), 2.0**31 - 1, 2.0**32 - 1]
_FIRST_DAYS = [datetime(year, 1, 1, tzinfo=UTC) for year in (1753, 1800, 1900, 1901, 1970)]
_FEWEST_VALUES = 20
# Outages and alarms have long tails, so only what lies this many spreads away is odd.
_SPREADS = 50


def _possible(table: InputTable, name: str) -> tuple[float, float] | None:
    if name not in table.columns:
        return None
    return (0, inf) if name in NOT_NEGATIVE else RANGES.get(name)


def bounds(table: InputTable, sample: pl.DataFrame) -> dict[str, Bounds]:
    """A number such as 999 or -1 is a sentinel only where it lies apart from the rest."""
    found = {}
    for column in sample.select(pl.selectors.float()):
        usual = column.filter(~column.is_in(_SENTINELS))
        low, high = _possible(table, column.name) or (-inf, inf)
        sentinels = []
        if len(usual) >= _FEWEST_VALUES:
            least, first, last = (float(usual.quantile(q) or 0) for q in (0, 0.01, 0.99))
            spread = last - first
            sentinels = [
                value
                for value in _SENTINELS
                if _lies_apart(value, usual, first - spread, last + spread)
                # A column of -1, 0 and 1 has no sentinel, and a temperature may just reach -1.
                or (value < 0 <= least and usual.n_unique() > 10 and not _is_mild(usual, last))
            ]
            if table is FEEDER and first > 10 * spread > 0:  # an install_year of 0
                sentinels.append(0.0)
            if spread and not _possible(table, column.name):
                low, high = first - _SPREADS * spread, last + _SPREADS * spread
        found[column.name] = Bounds(sentinels, low, high)
    return found


def _lies_apart(value: float, usual: pl.Series, low: float, high: float) -> bool:
    return not low <= value <= high and not (usual / value).is_between(0.5, 2).any()


def _is_mild(usual: pl.Series, last: float) -> bool:
    return last < 50 and 0 < (usual <= 2).sum() < len(usual) / 20


def of_numbers(table: InputTable, odd: Mapping[str, Odd]) -> Iterator[Finding]:
    for name, (n_sentinels, sentinel, n_outside, outside, least) in odd.items():
        # The sample may have lacked the feeders whose load does go below zero.
        if (n := int(n_sentinels)) and not (least or 0) <= sentinel / 2 < 0:
            message = (
                f'{name!r} holds {sentinel:.10g}, which seems to mean "unknown" but is learned '
                f"from as a number. Such cells: {n:,}. Leave them empty, or ignore the column."
            )
            yield Finding("problem", "sentinel", table.name, message, name, n)
        if n := int(n_outside):
            level: Level = "problem" if _possible(table, name) else "warning"
            what = "impossible values" if level == "problem" else "values far from its others"
            message = f"{name!r} has {what}, such as {outside:.10g}. Such cells: {n:,}."
            yield Finding(level, "implausible", table.name, message, name, n)


def of_outcomes(sample: pl.DataFrame) -> Iterator[Finding]:
    words = as_labels(sample["outcome"])
    if len(unknown := words.filter(~words.is_in(OUTCOMES))):
        message = (
            f"These outcomes open and close no defect: {listed(unknown.unique().sort(), 5)}. "
            f"In a query, turn them into {OUTCOME_CHOICES}."
        )
        yield Finding(
            "problem", "unknown_outcomes", INSPECTION.name, message, "outcome", len(unknown)
        )


def of_dates(table: InputTable, sample: pl.DataFrame) -> Iterator[Finding]:
    for column in sample.select(pl.selectors.datetime()):
        for day in _FIRST_DAYS:
            # In any time zone. An asset may well be dated by its year alone.
            n = int(column.is_between(day - timedelta(days=2), day + timedelta(days=1)).sum())
            years = timedelta(days=1100)
            near = int(column.is_between(day - years, day + years).sum())
            if n > 0.8 * near and (n > 2 or day.year < 1970):
                message = f'{column.name!r} holds {day:%F}, which seems to mean "unknown".'
                yield Finding("warning", "sentinel", table.name, message, column.name, n)
    for end, start in ENDS.items():
        if {end, start} <= {*sample.columns} and (n := int((sample[end] < sample[start]).sum())):
            message = f"Rows whose {end} is before their {start}: {n:,}."
            yield Finding("warning", "implausible", table.name, message, end, n)
    has_place = {"latitude", "longitude"} <= {*sample.columns}
    if has_place and (n := len(sample.filter(latitude=0, longitude=0))):
        message = f"Rows at latitude 0 and longitude 0: {n:,}. Leave an unknown position empty."
        yield Finding("problem", "sentinel", table.name, message, "latitude", n)
