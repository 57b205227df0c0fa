"""The rows of evaluations: by horizon, model and segment."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.evaluation.fault_days import FaultDays
from gridjob.evaluation.forecasts import ForecastReader
from gridjob.evaluation.leaks import leak_warning
from gridjob.evaluation.metrics import MOST_BLOCKS, block_counts, measure
from gridjob.evaluation.periods import Periods
from gridjob.evaluation.published import PublishedSlots
from gridjob.evaluation.record import Closed, TrackRecord
from gridjob.evaluation.scores import aucs
from gridjob.evaluation.segments import ALL, NO_WORK, ORDINARY, RECENT
from gridjob.evaluation.sums import FAULTS, FORECASTS, IN_DETAIL, MODELS, Row, Sums
from gridjob.evaluation.verdict import verdict
from gridjob.states.clock import DAY

Columns = dict[str, Any]  # arrays of numbers, and lists of texts

_COUNTS = ("n_forecasts", "n_faults", "n_blocks", "bin_forecasts", "bin_faults")
_SINGLE_PRECISION = ("_low", "_high", "_curve")
_TIMES = ("as_of", "window_start", "window_end")


class Reporter:
    """Makes one evaluation after another, each from the sums of the one before."""

    def __init__(
        self, history: PublishedSlots, stored: Mapping[int, bytes], forecasts: ForecastReader
    ) -> None:
        self._periods = {days: Periods(stored, forecasts) for days in history.horizons}
        self._fault_days = {days: FaultDays(history, days) for days in history.horizons}

    def sums(self, record: TrackRecord) -> dict[int, Sums | None]:
        """By hash, those behind the record that was reported last. None if stored as they are."""
        horizons = (self._periods[closed.horizon_days] for closed in record.closed)
        return {
            key: own if key in periods.changed else None
            for periods in horizons
            for key, own in periods.sums.items()
        }

    def report(self, record: TrackRecord, closed: Closed) -> Columns:
        """The rows of one horizon. Every model has one for `all`, if only an empty one."""
        history, days = record.history, closed.horizon_days
        periods = self._periods[days]
        periods.update(record, closed)
        sums = list(periods.sums.values())
        rows, sources, covered = _rows(record, closed, sums)
        first, last = _windows(history.at[closed.slots], covered)
        spans = np.where(covered.any(axis=1), last.view(int) - first.view(int), 0) / (days * DAY)
        edges = _block_edges(sums, covered, spans + 1)
        whole = _whole_aucs(
            rows, periods.running[edges[:, [0, -1]].T, sources, FORECASTS:FAULTS], sums
        )
        columns: Columns = measure(periods.running, sources, edges, whole)

        segments = record.layout.row_segments[sources]
        columns["n_fault_days"] = self._fault_days[days].count(record, closed, segments, covered)
        suspects = [name for name, own in history.suspects.items() if own[closed.slots].any()]
        columns |= _words(columns, spans >= 1, suspects, any_closed=bool(sums))
        settings = history.settings_numbers[closed.slots]
        return columns | {
            "as_of": np.full(len(rows), history.at[record.slot], "datetime64[us]"),
            "horizon_days": np.full(len(rows), days),
            "model": [model for model, _ in rows],
            "segment": [segment for _, segment in rows],
            "window_start": first,
            "window_end": last,
            "hindsight": (covered & history.hindsight[closed.slots]).any(axis=1),
            "n_settings": sum(
                ((covered & (settings == own)).any(axis=1) for own in np.unique(settings)),
                np.zeros(len(rows), int),
            ),
        }


def as_frame(reports: Sequence[Columns]) -> pl.DataFrame:
    return pl.DataFrame([_column(name, [own[name] for own in reports]) for name in reports[0]])


def _column(name: str, parts: list[Any]) -> pl.Series:
    if isinstance(parts[0], list):
        return pl.Series(name, list(chain(*parts)), pl.String)
    values = np.concatenate(parts)
    flat = pl.Series(name, values.ravel(), nan_to_null=True)
    if name in _TIMES:
        return flat.dt.replace_time_zone("UTC")
    if name in _COUNTS:
        flat = flat.cast(pl.Int64)
    elif name.endswith(_SINGLE_PRECISION):
        flat = flat.cast(pl.Float32)
    return flat.reshape(values.shape).arr.to_list() if values.ndim > 1 else flat


def _rows(record: TrackRecord, closed: Closed, sums: list[Sums]) -> tuple[list[Row], Ints, Mask]:
    """The rows to show, the row of sums that each draws on, and the slots that each covers."""
    rows = [*record.layout.rows, *((model, RECENT) for model in IN_DETAIL)]
    sources = np.array(
        [*range(len(record.layout.rows)), *(rows.index((m, ALL)) for m in IN_DETAIL)]
    )
    none = np.zeros((len(record.layout.rows), 0), bool)
    covered = np.concatenate([none, *(period.has_forecasts for period in sums)], axis=1)[sources]
    month = record.history.months[closed.slots]
    covered[len(record.layout.rows) :, month <= month.max(initial=0) - 12] = False
    has_work, has_slots = record.is_work.any(), covered.any(axis=1)
    shown = [
        number
        for number, (_, name) in enumerate(rows)
        if name == ALL or (has_slots[number] and (has_work or name != NO_WORK))
    ]
    return [rows[number] for number in shown], sources[shown], covered[shown]


def _windows(at: Ints, covered: Mask) -> tuple[Any, Any]:
    """The times of each row's first and last slot, or NaT."""
    times = np.append(at.astype("datetime64[us]"), np.datetime64("NaT"))
    ends = np.ones((len(covered), 1), bool)
    first, from_last = (
        np.hstack([own, ends]).argmax(axis=1) for own in (covered, covered[:, ::-1])
    )
    return times[first], times[len(at) - 1 - from_last]


def _block_edges(sums: list[Sums], covered: Mask, horizons: Floats) -> Ints:
    """Between periods, for each row. Its own periods are shared evenly among its blocks."""
    starts = np.cumsum([0, *(period.has_forecasts.shape[1] for period in sums)])[:-1]
    used = np.logical_or.reduceat(covered, starts, axis=1)
    n_periods = used.sum(axis=1)
    n_blocks = block_counts(n_periods, horizons)
    blocks = (used.cumsum(axis=1) - 1) * n_blocks[:, None] // n_periods.clip(min=1)[:, None]
    # Periods before the row's first count as block -1.
    shape = len(covered), MOST_BLOCKS + 1
    places = np.arange(shape[0])[:, None] * shape[1] + np.maximum(blocks, -1) + 1
    return np.bincount(places.ravel(), minlength=shape[0] * shape[1]).reshape(shape).cumsum(axis=1)


def _whole_aucs(rows: list[Row], counts: Floats, sums: list[Sums]) -> Floats:
    """For `all`, and for any segment that holds just the same forecasts. Otherwise NaN.

    `counts` are the running counts of forecasts before and after each row's record, by cell.
    """
    if not sums:
        return np.full(len(rows), np.nan)
    of_model = dict(zip(MODELS, aucs([period.scores for period in sums]), strict=True))
    sizes = dict(zip(rows, (counts[1] - counts[0]).sum(axis=1).tolist(), strict=True))
    is_whole = [sizes[m, segment] == sizes[m, ALL] and segment != ORDINARY for m, segment in rows]
    return np.where(is_whole, [of_model[model] for model, _ in rows], np.nan)


def _words(columns: Columns, is_long: Mask, suspects: list[str], *, any_closed: bool) -> Columns:
    numbers = {name: values.tolist() for name, values in columns.items() if values.ndim == 1}
    rows = [dict(zip(numbers, row, strict=True)) for row in zip(*numbers.values(), strict=True)]
    verdicts = [
        verdict(row, any_closed=any_closed, spans_two_horizons=long)
        for row, long in zip(rows, is_long.tolist(), strict=True)
    ]
    return {
        "verdict_code": [code for code, _ in verdicts],
        "verdict": [sentence for _, sentence in verdicts],
        "warning": [leak_warning(row, suspects) for row in rows],
    }
