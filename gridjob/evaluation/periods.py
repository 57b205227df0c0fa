"""Sums by week or month, so that an evaluation reads only forecasts whose outcomes are new.

Each is kept under a hash of all that went into it, so a stale one is never found and a lost one is
made again. Slots are added in time order, so the sums do not depend on what had been kept.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from gridjob.arrays import Ints
from gridjob.evaluation.record import Closed, TrackRecord, digest, hashes, sum_before
from gridjob.evaluation.sums import Sums, sum_slots
from gridjob.states.clock import LATEST, column_ticks

# Up to so many forecasts for a horizon, every score is kept for the AUC.
EXACT_UP_TO = 200_000
_WEEKLY_BELOW_DAYS = 15
_MOST_ROWS, _MOST_SLOTS = 200_000, 100  # summed at once

# Gives the forecasts of each pair of slot_id and horizon_days.
ReadForecasts = Callable[[Sequence[int], Sequence[int]], pl.DataFrame]


def sum_periods(
    record: TrackRecord, kept: dict[int, Sums], read: ReadForecasts
) -> list[dict[int, Sums]]:
    """For each horizon, the sums of its periods by their hash, oldest first."""
    keys, sums, new = [], {}, []
    for closed in record.closed:
        slot_hashes, exact = _slot_hashes(record, closed)
        period = closed.slots["week" if closed.horizon_days < _WEEKLY_BELOW_DAYS else "month"]
        edges = np.flatnonzero(np.diff(period.to_numpy(), prepend=-1, append=-1))
        belongs_to: list[int | None] = [None] * len(slot_hashes)
        own = []
        for start, end in pairwise(edges):
            # A period that has only gained slots carries on from the sums of its earlier ones.
            running = slot_hashes[start:end].cumsum().tolist()
            done = next((n for n in range(len(running), 0, -1) if running[n - 1] in kept), 0)
            own.append(key := running[-1])
            if done:
                sums[key] = kept[running[done - 1]]
            belongs_to[start + done : end] = [key] * (len(running) - done)
        keys.append(own)
        slots = closed.slots.select("slot_id", "as_of", "^segment_.*$").with_columns(
            key=pl.Series(belongs_to, dtype=pl.Int64), horizon_days=closed.horizon_days, exact=exact
        )
        new.append(slots.drop_nulls("key"))
    for key, slot in _summed(record, pl.concat(new), read):
        sums[key] = sums[key] + slot if key in sums else slot
    return [{key: sums[key] for key in own} for own in keys]


def _slot_hashes(record: TrackRecord, closed: Closed) -> tuple[Ints, bool]:
    """Of all that goes into each slot's sums, and whether those keep every score."""
    at, feeders = closed.slots["at"].to_numpy() + 1, record.feeders
    since = column_ticks(feeders["in_service_from"])
    until = column_ticks(feeders["in_service_to"], missing=LATEST)
    exact = bool(
        (at.searchsorted(until, "right") - at.searchsorted(since, "right")).sum() <= EXACT_UP_TO
    )
    # A feeder that enters service leaves the sums of earlier slots as they are.
    described = hashes(record.segments.with_columns(feeders["district"]))
    parts = pl.DataFrame({"outcomes": closed.hashes, "feeders": sum_before(since, described, at)})
    return hashes(parts.with_columns(layout=pl.lit(digest(record.rows, exact)))), exact


def _summed(
    record: TrackRecord, slots: pl.DataFrame, read: ReadForecasts
) -> Iterator[tuple[int, Sums]]:
    at_once = min(_MOST_SLOTS, _MOST_ROWS // (record.feeders.height + 1) + 1)
    for batch in slots.iter_slices(at_once):
        forecasts = read(batch["slot_id"].to_list(), batch["horizon_days"].to_list())
        numbered = forecasts.join(batch.with_row_index("number"), on=["slot_id", "horizon_days"])
        judged = record.judge(numbered).sort("number", "feeder_id")
        yield from zip(
            batch["key"], sum_slots(judged, batch["exact"].to_list(), record.rows), strict=True
        )
