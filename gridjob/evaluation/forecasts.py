"""Published forecasts as arrays, read many slots at a time and held within a limit."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.evaluation.published import PublishedSlots
from gridjob.evaluation.sums import MODELS
from gridjob.states.columns import places

_MOST_READ, _MOST_HELD = 200_000, 3_000_000  # forecasts, of about 36 bytes each

# Gives slot_id, feeder_id and the named columns, for some slot ids and a horizon.
Read = Callable[[Sequence[int], int, Sequence[str]], pl.DataFrame]


class Forecasts(NamedTuple):
    """Of one slot and horizon, for the feeders in the records, in their order."""

    feeders: NDArray[np.int32]
    probabilities: NDArray[np.float32]  # by model and forecast
    ordinary_share: NDArray[np.float32]  # of the expected faults


class ForecastReader:
    """They are held because a late fault or a new major event day has slots summed again."""

    def __init__(self, history: PublishedSlots, read: Read, last: int) -> None:
        """`last` is the last slot to be evaluated."""
        self._history, self._read, self._last = history, read, last
        self._held: dict[tuple[int, int], Forecasts] = {}
        size = len(history.feeder_ids) + 1
        self._most_read, self._most_held = _MOST_READ // size + 1, _MOST_HELD // size + 1

    def each(self, days: int, slots: Sequence[int], newest: int) -> Iterator[Forecasts]:
        """Slots after the `newest` that has closed are read ahead, for the evaluations to come."""
        for done, slot in enumerate(slots):
            if (days, slot) not in self._held:
                ended = self._history.ended(days, self._last)
                wanted = chain(slots[done:], ended[ended > newest].tolist())
                missing = (own for own in wanted if (days, own) not in self._held)
                self._load(days, list(islice(missing, self._most_read)))
            yield self._held[days, slot]

    def _load(self, days: int, slots: list[int]) -> None:
        for key in list(islice(self._held, max(len(self._held) + len(slots) - self._most_held, 0))):
            del self._held[key]
        ids = self._history.slots["slot_id"].gather(slots).to_list()
        columns = *MODELS.values(), "expected_faults", "expected_faults_ordinary"
        rows = self._read(ids, days, columns)
        rows = rows.with_columns(place=places(rows["feeder_id"], self._history.feeder_ids))
        rows = rows.filter(pl.col("place") >= 0).sort("slot_id", "place")
        share = (rows["expected_faults_ordinary"] / rows["expected_faults"]).fill_nan(1).clip(0, 1)
        feeders, shares = rows["place"].to_numpy(), share.to_numpy()
        chances = np.array([rows[column].to_numpy() for column in MODELS.values()]).clip(0, 1)
        starts, ends = rows["slot_id"].to_numpy().searchsorted([ids, np.add(ids, 1)])
        for slot, own in zip(slots, map(slice, starts, ends), strict=True):
            self._held[days, slot] = Forecasts(feeders[own], chances[:, own], shares[own])
