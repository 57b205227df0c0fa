"""The one measure of a feed's health: rows that count, against the number expected.

It is taken for the grid and for each district or weather area, from what was known at the time.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.inputs import (
    ALARM,
    ALL_FEEDS,
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    READINGS,
    WEATHER_FORECAST,
    Feed,
)
from gridjob.settings import Settings
from gridjob.slots import day_start
from gridjob.states.activity import activity, activity_known_from, districts
from gridjob.states.assets import AssetHistory
from gridjob.states.clock import DAY, LATEST, TICK, column_ticks, moment, ticks
from gridjob.states.columns import places
from gridjob.states.coverage import Coverage, Gap, Kind
from gridjob.states.cusum import FALL, JUMP, stretches
from gridjob.states.faults import is_counted
from gridjob.states.knowledge import known_from
from gridjob.states.records import Records

_THRESHOLD = 7.5  # the log of the odds that it takes
_FEWEST_JUMP_DAYS = 5  # storms pass
_MOST_DAYS = 20 * 365  # before the last row
_NOISIEST = 2  # so many feeders' alarms are their own problem, not their area's

_HAS_CAUSE = (pl.col("cause").str.strip_chars() != "").fill_null(False)

_Found = tuple[int, int, int, Kind]  # the series, its first day and its end


def coverage(records: Records, feed: Feed, settings: Settings) -> Coverage:
    """One feed's coverage at `records.as_of`."""
    return Health(records, feed, settings).at(records.as_of)


def coverages(records: Records, settings: Settings) -> dict[str, Coverage]:
    """That of each feed in the records."""
    return {name: own.at(records.as_of) for name, own in healths(records, settings).items()}


def healths(records: Records, settings: Settings) -> dict[str, "Health"]:
    """One for each feed in the records."""
    feeds = (feed for feed in ALL_FEEDS if feed == FAULT or feed.name in records.activity)
    feeders = districts(records.tables, settings)
    return {feed.name: Health(records, feed, settings, feeders) for feed in feeds}


def _order(gap: Gap) -> tuple[datetime, str]:
    return gap.start, gap.area or ""


class _Rows:
    """A feed's activity as arrays in order of time. Series 0 is the grid, and the areas follow."""

    def __init__(
        self, feed: Feed, rows: pl.DataFrame, areas: pl.Series, settings: Settings
    ) -> None:
        rows = rows.sort("first_at")
        self.series = places(rows["area"], areas).astype(np.int64) + 1
        self.first, self.last = column_ticks(rows["first_at"]), column_ticks(rows["last_at"])
        self.known_from = activity_known_from(feed, rows, settings)
        self.n_active, self.n_rows = (rows[n].to_numpy() * 1.0 for n in ("n_active", "n_rows"))
        self._day, self._n_series = self.first // DAY, len(areas) + 1

    def daily(self, amounts: Floats, days: Ints, now: int) -> Floats:
        rows = slice(*self._day.searchsorted([days[0], days[-1] + 1]))
        cell = self.series[rows] * len(days) + (self._day[rows] - days[0])
        known = amounts[rows] * (self.known_from[rows] <= now)
        counts = np.bincount(cell, known, self._n_series * len(days)).astype(np.float64, copy=False)
        counts = counts.reshape(-1, len(days))
        counts[0] = counts[1:].sum(axis=0)
        return counts


class Health:
    """A feed's records, ready to be asked about many moments."""

    def __init__(
        self, records: Records, feed: Feed, settings: Settings, feeders: pl.DataFrame | None = None
    ) -> None:
        """`feeders` are the records' `districts`, for a caller that has them."""
        self._records, self._feed, self._settings = records, feed, settings
        self._feeders = districts(records.tables, settings) if feeders is None else feeders
        self._districts = self._feeders["area"]
        self._since = column_ticks(self._feeders["in_service_from"])
        self._until = np.maximum(column_ticks(self._feeders["in_service_to"], LATEST), self._since)
        owners = records.activity[feed.name]["area"] if feed.is_by_area else self._districts
        self._names = owners.unique().sort()
        self._series = self._series_of(self._districts)
        self._weather_areas: tuple[int, pl.Series, Ints] | None = None
        self._rows = (
            self._faults
            if feed == FAULT
            else _Rows(feed, records.activity[feed.name], self._names, settings)
        )

    def first_day(self, otherwise: int) -> int:
        """The earliest UTC day, counted from 1970, on which the feed can be found to begin."""
        return int(self._rows.first.min(initial=otherwise * DAY)) // DAY

    def lagged(self, as_of: datetime, lag: timedelta) -> Coverage:
        """As if every row had come `lag` later. No younger row has any say in it."""
        # Activity is summed up by UTC day, so only whole days can be told apart.
        then = self.at(moment(ticks(as_of - lag) // DAY * DAY), known_by=as_of)
        gaps = tuple(
            gap._replace(
                start=gap.start + lag, end=as_of if gap.end == then.as_of else gap.end + lag
            )
            for gap in then.gaps
        )
        return Coverage(as_of, then.begins and then.begins + lag, gaps=gaps, areas=then.areas)

    def at(self, as_of: datetime, known_by: datetime | None = None) -> Coverage:
        now, rows, areas = ticks(as_of), self._rows, self._districts
        known = (rows.known_from <= ticks(known_by or as_of)) & (rows.first < now)
        if self._feed.is_by_area:
            areas, of_feeders = self._areas_at(now)
            is_used = np.zeros(len(self._names) + 1, dtype=bool)
            is_used[of_feeders[(self._since <= now) & (now < self._until)]] = True
            known &= is_used[rows.series]
        if not known.any():
            return Coverage(as_of, areas=areas)
        last = int(rows.last[known].max())
        oldest = rows.first.searchsorted(last - _MOST_DAYS * DAY, side="right")
        first = int(rows.first[oldest + known[oldest:].argmax()])
        days = np.arange(first // DAY, (now - 1) // DAY + 1)

        gaps = list(self._declared(as_of))
        if self._feed == WEATHER_FORECAST:
            gaps += self._overdue(known, as_of)
            return Coverage(
                as_of, moment(first), moment(last), tuple(sorted(gaps, key=_order)), areas
            )
        watched = Coverage(as_of, moment(days[0] * DAY), gaps=tuple(sorted(gaps)))
        sizes = is_used[:, None] * 1.0 if self._feed.is_by_area else self._in_service(days)
        if self._feed in READINGS:
            sizes = np.minimum(sizes, 1)
        exposure = sizes * watched.shares(np.append(days, days[-1] + 1) * DAY)
        exposure[0] = exposure[1:].sum(axis=0)
        for series, start, end, kind in self._failures(
            days, exposure, ticks(known_by or as_of), known
        ):
            own = known & (rows.series == series if series else True)
            start, end = (days[0] + start) * DAY, (days[0] + end) * DAY
            if kind != "jump":  # from the last row before to the first row after
                start = rows.last[own & (rows.first < start)].max(initial=first - 1) + 1
                end = rows.first[own & (rows.first >= end)].min(initial=now)
            area = self._names[series - 1] if series else None
            gap = Gap(moment(start), moment(min(end, now)), kind, area)
            if not series and start <= first and end < now:  # only strays came before
                first = int(end)
            else:
                gaps.append(gap)
        found = Coverage(as_of, moment(first), gaps=tuple(sorted(gaps, key=_order)))
        # A handful of rows gives no rate to test against, but no quiet season lasts a year.
        if found.is_live and now - last > max(365 * DAY, last - first):
            gaps.append(Gap(moment(last + 1), as_of, "silent"))
        gaps.sort(key=_order)
        return Coverage(as_of, moment(first), moment(last), tuple(gaps), areas)

    def _overdue(self, known: Mask, as_of: datetime) -> list[Gap]:
        """Only the newest forecast matters, and many utilities keep no others to count."""
        rows, zone = self._rows, self._settings.zone
        oldest = as_of.astimezone(zone).date() - timedelta(self._feed.fewest_silent_days)
        newest = {
            self._names[int(series) - 1]: moment(rows.last[known & (rows.series == series)].max())
            for series in np.unique(rows.series[known])
        }
        late = {area: at for area, at in newest.items() if at < day_start(oldest, zone)}
        if late == newest:
            return [Gap(max(late.values()) + TICK, as_of, "silent")]
        return [Gap(at + TICK, as_of, "silent", area) for area, at in late.items()]

    def _failures(self, days: Ints, exposure: Floats, now: int, known: Mask) -> Iterator[_Found]:
        """Each test takes what it finds out of `exposure`, so that nothing is found twice."""
        active = self._rows.daily(self._rows.n_active * known, days, now)
        n_areas = np.count_nonzero(active[1:].any(axis=1))
        # The more areas, the likelier that one of them looks odd by chance.
        levels = [(slice(0, 1), _THRESHOLD), (slice(1, None), _THRESHOLD + np.log(n_areas) / 2)]
        levels = levels[: 1 + (n_areas > 1)]
        fewest = self._feed.fewest_silent_days

        def taken(series: int, start: int, end: int, kind: Kind) -> _Found:
            exposure[series or slice(None), start:end] = 0
            return series, start, end, kind

        for rows, threshold in levels:
            for row, start, end, _ in stretches(
                active[rows], exposure[rows], FALL, threshold, fewest, self._feed in READINGS
            ):
                yield taken(rows.start + row, start, end, "silent")

        if self._feed == FAULT and self._excluded_before(now, now) and self._has_blank_causes:
            filled = self._with_cause.daily(self._with_cause.n_active, days, now)
            for rows, threshold in levels if (filled < active).any() else ():
                for row, start, end, _ in stretches(
                    filled[rows], exposure[rows], FALL, threshold, fewest
                ):
                    if self._excluded_before(days[start] * DAY, now):
                        yield taken(rows.start + row, start, end, "no_cause")

        if self._feed == ALARM:
            alarms = self._rows.daily(self._rows.n_rows, days, now)
            # Areas first, since one of them can multiply the grid's count.
            for rows, threshold in reversed(levels):
                alarms[0] = (alarms * (exposure > 0))[1:].sum(axis=0)
                exposure[0] = exposure[1:].sum(axis=0)
                # Alarms come in bursts, so it takes more to show a jump.
                found = stretches(
                    alarms[rows], exposure[rows], JUMP, 2 * threshold, _FEWEST_JUMP_DAYS
                )
                for row, start, end, expected in found:
                    series = rows.start + row
                    faults = self._faults.daily(self._faults.n_active, days, now)[series]
                    usual = faults[max(start - 365, 0) : start].mean() * (end - start)
                    excess = alarms[series, start:end].sum() / expected
                    is_matched = faults[start:end].sum() > 2 + usual * excess / 2
                    if not is_matched and self._is_widespread(
                        series, days[start:end], expected, now
                    ):
                        yield taken(series, start, end, "jump")

    def _declared(self, as_of: datetime) -> Iterator[Gap]:
        zone = self._settings.zone
        for gap in self._settings.gaps:
            start, end = (day_start(d, zone) for d in (gap.first_day, gap.last_day + timedelta(1)))
            if gap.feed == self._feed.name and start < as_of:
                yield Gap(start, min(end, as_of), "declared")

    def _in_service(self, days: Ints) -> Floats:
        """How many feeders each area had as each day began."""
        changed_at, sizes = self._sizes
        lasting = np.diff((days * DAY).searchsorted(changed_at), prepend=0, append=len(days))
        return np.repeat(sizes, lasting, axis=1)

    def _series_of(self, areas: pl.Series) -> Ints:
        return places(areas, self._names).astype(np.int64) + 1

    def _areas_at(self, now: int) -> tuple[pl.Series, Ints]:
        """Each feeder's weather area and its series. They change only with the register."""
        version, column = self._assets.version_at(now), self._feed.owner
        if self._weather_areas is None or self._weather_areas[0] != version:
            areas = self._assets.feeders_at(now, only=column)[column].fill_null("")
            self._weather_areas = version, areas, self._series_of(areas)
        return self._weather_areas[1:]

    def _excluded_before(self, before: int, now: int) -> bool:
        """Causes matter only to a grid that leaves some out."""
        at, known = self._excluded
        return bool(((at < before) & (known <= now)).any())

    def _is_widespread(self, series: int, days: Ints, expected: float, now: int) -> bool:
        """Whether the alarms within reach of features are still many without the noisiest few."""
        feeder, at, known = self._alarms
        start = max(days[0] * DAY, now - ticks(ALARM.lookback))
        end = min((days[-1] + 1) * DAY, now)
        within = slice(*at.searchsorted([start, end]))
        feeder = feeder[within][known[within] <= now]
        feeder = feeder[self._series[feeder] == series] if series else feeder
        others = np.sort(np.bincount(feeder))[:-_NOISIEST].sum()
        return bool(others > 2 * expected * max(end - start, 0) / (len(days) * DAY))

    @cached_property
    def _sizes(self) -> tuple[Ints, Floats]:
        """The UTC midnights at which areas change size, and their sizes before and from each."""
        times = -(-np.r_[self._since, self._until] // DAY) * DAY
        # No day before the feed's first is asked about.
        changed_at, change = np.unique(
            times.clip(self._rows.first[0] // DAY * DAY), return_inverse=True
        )
        steps = np.zeros((len(self._names) + 1, len(changed_at) + 1))
        signs = np.repeat([1, -1], len(self._since))
        np.add.at(steps, (np.tile(self._series, 2), change + 1), signs)
        return changed_at, steps.cumsum(axis=1)

    @cached_property
    def _assets(self) -> AssetHistory:
        tables = self._records.tables
        feeders = tables[FEEDER.name].sort("feeder_id")
        return AssetHistory(feeders, tables[ASSET_CHANGE.name], self._settings)

    @cached_property
    def _faults(self) -> _Rows:
        return self._of_faults(is_counted(self._settings))

    @cached_property
    def _with_cause(self) -> _Rows:
        return self._of_faults(is_counted(self._settings) & _HAS_CAUSE)

    @cached_property
    def _has_blank_causes(self) -> bool:
        return not self._records.tables[FAULT.name].select(_HAS_CAUSE.all()).item()

    def _of_faults(self, chosen: pl.Expr) -> _Rows:
        faults = self._records.tables[FAULT.name].filter(chosen)
        counted = activity(FAULT, faults, self._feeders, self._settings)
        return _Rows(FAULT, counted, self._names, self._settings)

    @cached_property
    def _excluded(self) -> tuple[Ints, Ints]:
        rows = self._records.tables[FAULT.name].filter(~is_counted(self._settings))
        return column_ticks(rows["occurred_at"]), known_from(FAULT, rows, self._settings)

    @cached_property
    def _alarms(self) -> tuple[NDArray[np.int32], Ints, Ints]:
        rows = self._records.tables[ALARM.name]
        feeder = places(rows["feeder_id"], self._feeders["feeder_id"])
        at = column_ticks(rows["occurred_at"])
        known = known_from(ALARM, rows, self._settings)
        counted = np.flatnonzero((feeder >= 0) & (at >= self._since[feeder]))
        counted = counted[np.argsort(at[counted])]
        return feeder[counted], at[counted], known[counted]
