"""Tallies of weeks and months, kept so that an evaluation reads only the forecasts that are new.

Each is filed under a digest of all that went into it, so a stale one is never found and a lost one
is made again. Slots are added in time order, so the sums do not depend on what was on file.
"""

import io
import zlib
from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
import polars as pl

from gridjob.evaluation import segments
from gridjob.evaluation.evidence import Closed, Evidence, Marks, digest
from gridjob.evaluation.ranking import ScoreCounts
from gridjob.evaluation.tally import FORECAST_COLUMNS, Tally, Total, Totals, tally_slot
from gridjob.states.clock import Ints, column_ticks
from gridjob.states.outcomes import outcomes

# Up to so many forecasts for a horizon, every distinct score is kept for the AUC.
EXACT_UP_TO = 200_000
_PARTS = ("totals", "scores")
_ROWS_PER_READ = 200_000
_WEEKLY_BELOW_DAYS = 15
# A backfill finds what came before a late fault among the tallies of its last few evaluations.
_EVALUATIONS_IN_MEMORY = 6


class Shelf(Protocol):
    """Where forecasts are read and tallies are kept."""

    def forecasts(
        self, slot_ids: Sequence[int], horizon_days: int, columns: Sequence[str]
    ) -> pl.DataFrame: ...
    def load(self, keys: Collection[str]) -> dict[str, bytes]: ...
    def save(self, key: str, content: bytes) -> None: ...
    def __contains__(self, key: str) -> bool: ...


@dataclass(frozen=True)
class Period:
    """A week or a month of closed slots."""

    slots: Ints  # places in the ledger
    marks: Marks  # a row for each slot
    horizon_days: int
    exact: bool
    rules: str

    def key(self, length: int | None = None) -> str:
        """The key of the period's first so many slots."""
        return digest(self.rules, self.horizon_days, self.exact, self.marks[:length])


class Archive:
    def __init__(self, shelf: Shelf, rules: str) -> None:
        self._shelf, self._rules = shelf, rules
        self._memory: ChainMap[str, Any] = ChainMap()
        self._in_use: set[str] = set()

    def begin_evaluation(self) -> None:
        self._memory.maps = [{}, *self._memory.maps[: _EVALUATIONS_IN_MEMORY - 1]]
        self._in_use = set()

    def put_away(self) -> set[str]:
        """Shelve what the next evaluation will start from. Returns the keys worth keeping."""
        for key in self._in_use & self._memory.keys():
            self._shelve(key, self._memory[key])
        return self._in_use

    def pooled(self, evidence: Evidence, closed: Closed) -> tuple[list[Totals], ScoreCounts]:
        """The totals of each period, oldest first, and the score counts of them all together."""
        periods = self._periods(evidence, closed)
        keys = [period.key() for period in periods]
        # Score counts are large, so they are also kept added up to each of the last closed periods.
        running = [f"{key} scores" for key in accumulate(keys, digest, initial="running")]
        checkpoints = running[-3:-1]
        self._in_use |= {f"{key} {part}" for key in keys for part in _PARTS} | set(checkpoints)

        totals = self._recall([f"{key} totals" for key in keys])
        done, scores = 0, ScoreCounts.empty()
        for length in range(len(periods) - 1, 0, -1):
            if found := self._recall([running[length]]):
                done, scores = length, found[running[length]]
                break
        for number, (period, key) in enumerate(zip(periods, keys, strict=True)):
            if number < done and f"{key} totals" in totals:
                continue
            tally = self._tally(period, evidence)
            totals[f"{key} totals"] = self._memory[f"{key} totals"] = tally.totals
            if period is periods[-1]:
                self._memory[f"{key} scores"] = tally.scores
            else:
                self._shelve(f"{key} scores", tally.scores)
            if number >= done:
                scores += tally.scores
                if running[number + 1] in checkpoints:
                    self._memory[running[number + 1]] = scores
        return [totals[f"{key} totals"] for key in keys], scores

    def _periods(self, evidence: Evidence, closed: Closed) -> list[Period]:
        ledger, slots = evidence.ledger, closed.slots
        # A feeder that enters service leaves the tallies of earlier slots as they are.
        since = column_ticks(evidence.records.tables["feeder"]["in_service_from"])
        order = np.argsort(since)
        fleet = since[order].searchsorted(ledger.at[slots], side="right")
        labels = evidence.segments.hash_rows().to_numpy()[order].cumsum()
        labels = np.concatenate([np.zeros(1, np.uint64), labels])[fleet]
        marks = np.column_stack([closed.marks, labels])
        exact = bool(fleet.sum() <= EXACT_UP_TO)
        number = (ledger.week if closed.horizon_days < _WEEKLY_BELOW_DAYS else ledger.month)[slots]
        cuts = np.flatnonzero(np.diff(number)) + 1
        parts = zip(np.split(slots, cuts), np.split(marks, cuts), strict=True)
        return [
            Period(own, own_marks, closed.horizon_days, exact, self._rules)
            for own, own_marks in parts
            if len(own)
        ]

    def _tally(self, period: Period, evidence: Evidence) -> Tally:
        """Carries on from the longest start of the period that is on file."""
        done, tally = 0, Tally({}, ScoreCounts.empty())
        for length in range(len(period.slots), 0, -1):
            keys = [f"{period.key(length)} {part}" for part in _PARTS]
            if len(found := self._recall(keys, keep=False)) == len(keys):
                done, tally = length, Tally(*(found[key] for key in keys))
                break
        ledger = evidence.ledger
        for slot, judged in self._judged(period.slots[done:], evidence, period.horizon_days):
            origin = segments.LIVE if ledger.is_live[slot] else segments.BACKFILLED
            tally += tally_slot(
                judged, [origin, segments.season(ledger.month[slot])], exact=period.exact
            )
        return tally

    def _judged(
        self, slots: Ints, evidence: Evidence, horizon_days: int
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each slot's forecasts with their outcomes and segments."""
        ledger = evidence.ledger
        per_read = max(1, _ROWS_PER_READ // max(1, evidence.segments.height))
        for start in range(0, len(slots), per_read):
            batch = slots[start : start + per_read].tolist()
            rows = self._shelf.forecasts(ledger.ids[batch].tolist(), horizon_days, FORECAST_COLUMNS)
            windows = rows.join(ledger.slots.select("slot_id", "as_of"), on="slot_id")
            judged = (
                outcomes(
                    windows.with_columns(horizon_days=horizon_days),
                    evidence.records,
                    evidence.settings,
                )
                # The faults of a feeder that was struck from the list are not counted.
                .join(evidence.segments, on="feeder_id")
                .sort("feeder_id")
                .partition_by("slot_id", as_dict=True)
            )
            for slot in batch:
                if (frame := judged.get((ledger.ids[slot],))) is not None:
                    yield slot, frame

    def _recall(self, keys: Sequence[str], *, keep: bool = True) -> dict[str, Any]:
        found = {key: self._memory[key] for key in keys if key in self._memory}
        if shelved := [key for key in keys if key not in found and key in self._shelf]:
            found |= {key: _unpacked(content) for key, content in self._shelf.load(shelved).items()}
        if keep:
            self._memory.update(found)
        return found

    def _shelve(self, key: str, item: Totals | ScoreCounts) -> None:
        if key not in self._shelf:
            self._shelf.save(key, _packed(item))


def _packed(item: Totals | ScoreCounts) -> bytes:
    content = io.BytesIO()
    if isinstance(item, ScoreCounts):
        counts = [np.diff(item.keys, prepend=0), item.forecasts, item.faults]
        np.savez(content, counts=np.array(counts))
    else:
        np.savez(
            content,
            names=np.array(list(item), dtype=str),
            sums=np.array([total.sums for total in item.values()]),
            ends=np.cumsum([len(total.slots) for total in item.values()], dtype=int),
            slots=np.array([at for total in item.values() for at in total.slots.tolist()]),
        )
    return zlib.compress(content.getvalue(), level=1)


def _unpacked(content: bytes) -> Totals | ScoreCounts:
    with np.load(io.BytesIO(zlib.decompress(content)), allow_pickle=False) as arrays:
        if "counts" in arrays:
            steps, forecasts, faults = arrays["counts"]
            return ScoreCounts(steps.cumsum(), forecasts, faults)
        totals = map(Total, np.split(arrays["slots"], arrays["ends"][:-1]), arrays["sums"])
        return dict(zip(map(tuple, arrays["names"].tolist()), totals, strict=True))
