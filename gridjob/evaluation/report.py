"""The rows of one evaluation: by horizon, model and segment."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from gridjob.evaluation.archive import Archive
from gridjob.evaluation.evidence import Closed, Evidence, Ledger
from gridjob.evaluation.metrics import MOST_BLOCKS, block_count, measure
from gridjob.evaluation.ranking import ScoreCounts
from gridjob.evaluation.segments import ALL, ORDINARY, RECENT
from gridjob.evaluation.tally import FORECASTS, IN_DETAIL, MODELS, WIDTH, Total, Totals
from gridjob.evaluation.verdict import leak_warning, verdict
from gridjob.states.clock import DAY, Floats, Ints, column_ticks

Key = tuple[str, str]  # model and segment

_COUNTS = ("n_forecasts", "n_faults", "n_blocks", "bin_forecasts", "bin_faults")
_DESCRIPTION: dict[str, Any] = {
    "horizon_days": pl.Int32,
    **dict.fromkeys(("model", "segment"), pl.String),
    **dict.fromkeys(("window_start", "window_end"), pl.Datetime("us", "UTC")),
    "n_fault_days": pl.Int64,
    **dict.fromkeys(("verdict_code", "verdict", "warning"), pl.String),
    "hindsight": pl.Boolean,
}


def report(evidence: Evidence, archive: Archive) -> pl.DataFrame:
    archive.begin_evaluation()
    fault_days = _FaultDays(evidence)
    return pl.concat(
        _for_horizon(evidence, closed, archive, fault_days) for closed in evidence.closed
    )


def _for_horizon(
    evidence: Evidence, closed: Closed, archive: Archive, fault_days: "_FaultDays"
) -> pl.DataFrame:
    ledger, horizon = evidence.ledger, closed.horizon_days * DAY
    periods, scores = archive.pooled(evidence, closed)
    rows = _by_row(periods, ledger, closed)
    times = [np.concatenate([ledger.at[:0], *(t.slots for t in row)]) for row in rows.values()]
    spans = [int(at[-1] - at[0]) if len(at) else 0 for at in times]
    blocks = np.zeros((len(rows), MOST_BLOCKS, WIDTH))
    for own, totals, span in zip(blocks, rows.values(), spans, strict=True):
        count = block_count(len(totals), span / horizon + 1)
        for place, total in enumerate(totals):
            own[place * count // len(totals)] += total.sums
    columns = measure(blocks, _exact_aucs(list(rows), blocks, scores))

    suspects = ledger.suspects(closed.slots)
    described = []
    for number, ((model, segment), at, span) in enumerate(zip(rows, times, spans, strict=True)):
        days = fault_days.within(at, horizon, segment)
        found = {name: values[number] for name, values in columns.items()} | {"n_fault_days": days}
        judgement = verdict(found, any_closed=bool(periods), spans_two_horizons=span >= horizon)
        window = at[[0, -1]].tolist() if len(at) else [None, None]
        hindsight = bool(evidence.has_hindsight[ledger.at.searchsorted(at)].any())
        warning = leak_warning(found, suspects)
        described.append(
            (closed.horizon_days, model, segment, *window, days, *judgement, warning, hindsight)
        )
    description = pl.DataFrame(described, schema=_DESCRIPTION, orient="row")
    return description.hstack([_column(name, values) for name, values in columns.items()])


def _by_row(periods: list[Totals], ledger: Ledger, closed: Closed) -> dict[Key, list[Total]]:
    """Each row's totals in time order. Every model has a row for `all`, if only an empty one."""
    rows: dict[Key, list[Total]] = defaultdict(list, {(model, ALL): [] for model in MODELS})
    for totals in periods:
        for key, total in totals.items():
            rows[key].append(total)
    if periods:
        since = ledger.at[ledger.month > ledger.month[closed.slots[-1]] - 12][0]
        for model in IN_DETAIL:
            if recent := [total for total in rows[model, ALL] if total.slots[0] >= since]:
                rows[model, RECENT] = recent
    return dict(sorted(rows.items()))


def _exact_aucs(keys: list[Key], blocks: Floats, scores: ScoreCounts) -> Floats:
    """For `all`, and for any segment that holds just the same forecasts. Otherwise NaN."""
    sizes = dict(zip(keys, blocks[..., FORECASTS].sum(axis=(1, 2)), strict=True))
    aucs = {model: scores.auc(number) for number, model in enumerate(MODELS)}
    is_whole = [sizes[m, segment] == sizes[m, ALL] and segment != ORDINARY for m, segment in keys]
    return np.where(is_whole, [aucs[model] for model, _ in keys], np.nan)


def _column(name: str, values: Floats) -> pl.Series:
    flat = pl.Series(name, values.ravel(), nan_to_null=True)
    flat = flat.cast(pl.Int64) if name in _COUNTS else flat
    return flat.reshape(values.shape).arr.to_list() if values.ndim > 1 else flat


class _FaultDays:
    """Counts the feeder-days with a fault: one fault seen by thirty forecasts is still one."""

    def __init__(self, evidence: Evidence) -> None:
        faults = evidence.faults.with_columns(
            feeder_day=pl.struct("feeder_id", "day").rank("dense")
        ).join(evidence.segments, on="feeder_id", maintain_order="left")
        self._at = column_ticks(faults["occurred_at"])
        self._feeder_day = faults["feeder_day"].to_numpy()
        self._members = {ORDINARY: ~faults["is_major"].to_numpy()} | {
            name: (faults[column.name] == name).fill_null(False).to_numpy()
            for column in evidence.segments.drop("feeder_id")
            for name in column.drop_nulls().unique()
        }
        self._counted: dict[tuple[bytes, int, str], int] = {}

    def within(self, starts: Ints, horizon: int, segment: str) -> int:
        key = starts.tobytes(), horizon, segment if segment in self._members else ALL
        if key not in self._counted:
            size = len(self._at) + 1
            opened, closed = (
                np.bincount(self._at.searchsorted(edges), minlength=size)
                for edges in (starts, starts + horizon)
            )
            seen = ((opened - closed).cumsum()[:-1] > 0) & self._members.get(segment, True)
            self._counted[key] = int(np.count_nonzero(np.bincount(self._feeder_day[seen])))
        return self._counted[key]
