"""The rows of one evaluation: by horizon, model and segment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.evaluation.auc import auc, auc_of_counts
from gridjob.evaluation.leaks import leak_warning
from gridjob.evaluation.metrics import MOST_BLOCKS, block_count, measure
from gridjob.evaluation.record import Closed, TrackRecord
from gridjob.evaluation.segments import ALL, NO_WORK, ORDINARY, RECENT
from gridjob.evaluation.sums import FORECASTS, IN_DETAIL, MODELS, WIDTH, Row, Sums
from gridjob.evaluation.verdict import verdict
from gridjob.evaluation.work import nearest_work
from gridjob.states.clock import DAY, LATEST, column_ticks

_COUNTS = ("n_forecasts", "n_faults", "n_blocks", "bin_forecasts", "bin_faults")
_DESCRIPTION: dict[str, Any] = {
    "horizon_days": pl.Int32,
    **dict.fromkeys(("model", "segment"), pl.String),
    **dict.fromkeys(("window_start", "window_end"), pl.Datetime("us", "UTC")),
    "n_fault_days": pl.Int64,
    **dict.fromkeys(("verdict_code", "verdict", "warning"), pl.String),
    "hindsight": pl.Boolean,
    "n_settings": pl.Int32,
}


def report(record: TrackRecord, closed: Closed, periods: Sequence[Sums]) -> pl.DataFrame:
    """The rows of one horizon. Every model has one for `all`, if only an empty one."""
    slots, horizon = closed.slots, closed.horizon_days * DAY
    at, hindsight = slots["at"].to_numpy(), slots["hindsight"].to_numpy()
    settings = slots["settings_hash"].rank("dense").to_numpy()
    rows, sources, covered = _rows(record, closed, periods)
    spans = [int(np.ptp(at[own])) if own.any() else 0 for own in covered.T]
    blocks = _blocks(periods, sources, covered, [span / horizon + 1 for span in spans])
    columns = measure(blocks, _whole_aucs(rows, blocks, periods))

    suspects = slots["suspects"].explode().drop_nulls().unique().sort().to_list()
    fault_days = _FaultDays(record, closed)
    described = []
    for number, ((model, segment), own) in enumerate(zip(rows, covered.T, strict=True)):
        days = fault_days.count(own, segment)
        found = {name: values[number] for name, values in columns.items()} | {"n_fault_days": days}
        long_enough = spans[number] >= horizon
        described.append(
            (
                *(closed.horizon_days, model, segment),
                *(at[own][[0, -1]].tolist() if own.any() else [None, None]),
                days,
                *verdict(found, any_closed=bool(periods), spans_two_horizons=long_enough),
                leak_warning(found, suspects),
                bool(hindsight[own].any()),
                len(np.unique(settings[own])),
            )
        )
    description = pl.DataFrame(described, schema=_DESCRIPTION, orient="row")
    return description.hstack([_column(name, values) for name, values in columns.items()])


def _rows(
    record: TrackRecord, closed: Closed, periods: Sequence[Sums]
) -> tuple[list[Row], Ints, Mask]:
    """The rows to show, the row of sums that each draws on, and by slot and row what it covers."""
    rows = [*record.rows, *((model, RECENT) for model in IN_DETAIL)]
    sources = np.array([*range(len(record.rows)), *(rows.index((m, ALL)) for m in IN_DETAIL)])
    none = np.zeros((0, len(record.rows)), bool)
    covered = np.vstack([none, *(period.has_forecasts for period in periods)])[:, sources]
    month = closed.slots["month"].to_numpy()
    covered[month <= month.max(initial=0) - 12, len(record.rows) :] = False
    shown = np.flatnonzero(covered.any(axis=0) | np.array([name == ALL for _, name in rows]))
    return [rows[number] for number in shown], sources[shown], covered[:, shown]


def _blocks(periods: Sequence[Sums], sources: Ints, covered: Mask, horizons: list[float]) -> Floats:
    """Sums by row, block and place. Each row's own periods are shared evenly among its blocks."""
    starts = np.cumsum([0, *(len(period.has_forecasts) for period in periods)])[:-1]
    used = np.logical_or.reduceat(covered, starts)
    n_periods = used.sum(axis=0)
    n_blocks = list(map(block_count, n_periods, horizons))
    places = (used.cumsum(axis=0) - 1) * n_blocks // n_periods.clip(min=1)
    blocks = np.zeros((len(sources), MOST_BLOCKS, WIDTH))
    for period, own, place in zip(periods, used, places, strict=True):
        blocks[own, place[own]] += period.totals[sources[own]]
    return blocks


def _whole_aucs(rows: list[Row], blocks: Floats, periods: Sequence[Sums]) -> Floats:
    """For `all`, and for any segment that holds just the same forecasts. Otherwise NaN."""
    if not periods:
        return np.full(len(rows), np.nan)
    if periods[0].histogram.size:
        counts = np.zeros(periods[0].histogram.shape, np.int64)
        for period in periods:
            counts += period.histogram
        values = auc_of_counts(counts.sum(axis=1), counts[:, 1]).tolist()
    else:
        *scores, faulted = np.hstack([period.scores for period in periods])
        values = [auc(own, faulted > 0) for own in scores]
    aucs = dict(zip(MODELS, values, strict=True))
    sizes = dict(zip(rows, blocks[..., FORECASTS].sum(axis=(1, 2)), strict=True))
    is_whole = [sizes[m, segment] == sizes[m, ALL] and segment != ORDINARY for m, segment in rows]
    return np.where(is_whole, [aucs[model] for model, _ in rows], np.nan)


def _column(name: str, values: Floats) -> pl.Series:
    flat = pl.Series(name, values.ravel(), nan_to_null=True)
    flat = flat.cast(pl.Int64) if name in _COUNTS else flat
    return flat.reshape(values.shape).arr.to_list() if values.ndim > 1 else flat


class _FaultDays:
    """Counts the feeder-days with a fault: one fault seen by thirty forecasts is still one."""

    def __init__(self, record: TrackRecord, closed: Closed) -> None:
        at, horizon = closed.slots["at"].to_numpy(), closed.horizon_days * DAY
        times = column_ticks(record.faults["occurred_at"])
        listed_until = column_ticks(record.faults["listed_until"], missing=LATEST)
        # The range of slots whose forecasts each fault is an outcome of.
        first = at.searchsorted(times - horizon, "right")
        end = at.searchsorted(np.minimum(times, listed_until - horizon), "right")
        faults = record.faults.with_columns(first=first, end=end).filter(first < end)
        faults = faults.join(record.segments, on="feeder_id")
        self._ranges = faults.select("first", "end", "district_number").to_numpy().T
        feeder = faults["feeder_id"].rank("dense").to_numpy().astype(np.int64)
        self._feeder_day = np.unique(faults["day"].to_numpy() << 32 | feeder, return_inverse=True)[
            1
        ]
        self._members: dict[str, NDArray[Any]] = {
            ORDINARY: np.flatnonzero(~faults["is_major"].to_numpy())
        }
        for column in record.segments.columns[1:]:
            groups = faults.select(column).with_row_index().drop_nulls().group_by(column).all()
            members = {name: rows.to_numpy() for name, rows in zip(*groups, strict=True)}
            self._members |= dict.fromkeys(record.segments[column], np.zeros(0, int)) | members
        # A forecast that no work followed lies wholly between the work before and after the fault.
        before, after = (
            nearest_work(faults, "occurred_at", record.work, later=later) for later in (False, True)
        )
        self._between_work = self._ranges.copy()
        first, end, _ = self._between_work
        np.maximum(first, at.searchsorted(column_ticks(before), "right"), out=first)
        np.minimum(end, at.searchsorted(column_ticks(after, LATEST) - horizon, "right"), out=end)
        self._is_known = closed.is_known
        self._seen: dict[tuple[bytes, bool], Mask] = {}

    def count(self, slots: Mask, segment: str) -> int:
        if (key := (slots.tobytes(), segment == NO_WORK)) not in self._seen:
            judged = np.pad((self._is_known & slots[:, None]).cumsum(axis=0), [(1, 0), (0, 0)])
            first, end, district = self._between_work if segment == NO_WORK else self._ranges
            self._seen[key] = judged[end, district] > judged[first, district]
        own = self._members.get(segment, slice(None))
        return int(np.count_nonzero(np.bincount(self._feeder_day[own][self._seen[key][own]])))
