"""The rows of one evaluation: by horizon, model and segment."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gridjob.evaluation import segments
from gridjob.evaluation.archive import Archive
from gridjob.evaluation.evidence import Closed, Evidence
from gridjob.evaluation.metrics import MOST_BLOCKS, block_count, measure
from gridjob.evaluation.segments import ALL, ORDINARY, RECENT
from gridjob.evaluation.tally import FORECASTS, IN_DETAIL, MODELS, WIDTH
from gridjob.evaluation.verdict import leak_warning, verdict
from gridjob.states.clock import DAY, Floats, Ints, column_ticks

_COUNTS = ("n_forecasts", "n_faults", "n_blocks", "bin_forecasts", "bin_faults")


@dataclass
class _Row:
    """The periods that one model and segment has forecasts in."""

    slots: list[Ints] = field(default_factory=list)
    sums: list[Floats] = field(default_factory=list)


def report(evidence: Evidence, archive: Archive) -> pl.DataFrame:
    archive.begin_evaluation()
    return pl.concat(_for_horizon(evidence, closed, archive) for closed in evidence.closed)


def _for_horizon(evidence: Evidence, closed: Closed, archive: Archive) -> pl.DataFrame:
    ledger, horizon = evidence.ledger, closed.horizon_days * DAY
    periods, scores = archive.pooled(evidence, closed)
    rows = defaultdict(_Row, {(model, ALL): _Row() for model in MODELS})
    for slots, sums in periods:
        if ledger.month[slots[0]] > ledger.month[closed.slots[-1]] - 12:
            sums = sums | {(m, RECENT): sums[m, ALL] for m in IN_DETAIL if (m, ALL) in sums}
        for key, values in sums.items():
            rows[key].slots.append(slots)
            rows[key].sums.append(values)

    keys = sorted(rows)
    blocks = np.zeros((len(keys), MOST_BLOCKS, WIDTH))
    fault_days = _FaultDays(evidence, horizon)
    about = []
    for number, (model, segment) in enumerate(keys):
        row = rows[model, segment]
        slots = np.concatenate([closed.slots[:0], *row.slots])
        if segment in (segments.LIVE, segments.BACKFILLED):
            slots = slots[ledger.is_live[slots] == (segment == segments.LIVE)]
        span = int(np.ptp(ledger.at[slots])) if len(slots) else 0
        count = block_count(len(row.sums), span / horizon + 1)
        for place, values in enumerate(row.sums):
            blocks[number, place * count // len(row.sums)] += values
        about.append((slots, span, fault_days.seen_by(slots, segment)))

    # A segment that holds all of a model's forecasts shows the same AUC as `all`.
    sizes = dict(zip(keys, blocks[..., FORECASTS].sum(axis=(1, 2)), strict=True))
    aucs = {model: scores.auc(number) for number, model in enumerate(MODELS)}
    is_whole = [sizes[m, s] == sizes[m, ALL] and s != ORDINARY for m, s in keys]
    columns = measure(blocks, np.where(is_whole, [aucs[model] for model, _ in keys], np.nan))

    suspects = ledger.suspects(closed.slots)
    described = []
    for number, ((model, segment), (slots, span, days)) in enumerate(zip(keys, about, strict=True)):
        found = {name: values[number] for name, values in columns.items()} | {"n_fault_days": days}
        judgement = verdict(found, any_closed=bool(periods), spans_two_horizons=span >= horizon)
        window = [ledger.moments[slots[end]] if len(slots) else None for end in (0, -1)]
        hindsight = bool(evidence.has_hindsight[slots].any())
        warning = leak_warning(found, suspects)
        described.append(
            (closed.horizon_days, model, segment, *window, days, *judgement, warning, hindsight)
        )
    time = pl.Datetime("us", "UTC")
    schema = {
        "horizon_days": pl.Int32,
        **dict.fromkeys(("model", "segment"), pl.String),
        **dict.fromkeys(("window_start", "window_end"), time),
        "n_fault_days": pl.Int64,
        **dict.fromkeys(("verdict_code", "verdict", "warning"), pl.String),
        "hindsight": pl.Boolean,
    }
    return pl.DataFrame(described, schema=schema, orient="row").with_columns(
        _column(name, values) for name, values in columns.items()
    )


def _column(name: str, values: Floats) -> pl.Series:
    flat = pl.Series(name, values.ravel(), nan_to_null=True)
    flat = flat.cast(pl.Int64) if name in _COUNTS else flat
    return flat.reshape(values.shape).arr.to_list() if values.ndim > 1 else flat


class _FaultDays:
    """Counts the feeder-days with a fault: one fault seen by thirty forecasts is still one."""

    def __init__(self, evidence: Evidence, horizon: int) -> None:
        faults = evidence.faults.with_columns(
            feeder_day=pl.struct("feeder_id", "day").rank("dense")
        ).join(evidence.segments, on="feeder_id", maintain_order="left")
        self._starts, self._horizon = evidence.ledger.at, horizon
        self._at = column_ticks(faults["occurred_at"])
        self._feeder_day = faults["feeder_day"].to_numpy()
        self._members = {ORDINARY: ~faults["is_major"].to_numpy()} | {
            name: (faults[column.name] == name).fill_null(False).to_numpy()
            for column in evidence.segments.drop("feeder_id")
            for name in column.drop_nulls().unique()
        }
        self._counted: dict[tuple[bytes, str], int] = {}

    def seen_by(self, slots: Ints, segment: str) -> int:
        key = slots.tobytes(), segment
        if key not in self._counted:
            starts, size = self._starts[slots], len(self._at) + 1
            opened, closed = (
                np.bincount(self._at.searchsorted(edges), minlength=size)
                for edges in (starts, starts + self._horizon)
            )
            seen = ((opened - closed).cumsum()[:-1] > 0) & self._members.get(segment, True)
            self._counted[key] = int(np.count_nonzero(np.bincount(self._feeder_day[seen])))
        return self._counted[key]
