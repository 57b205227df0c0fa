"""Dynamic time warping (DTW): the root of the summed squared gaps along the best alignment."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.learning.columns import DataError, joined
from gridjob.learning.kernels import chunks, kernel, thread_map

# One sequence is warped against this many others at once, side by side in SIMD registers.
LANES = 64
_ROWS_PER_TASK = 4 * LANES


class Sequences(NamedTuple):
    """Sequence `i` is `values[starts[i] : starts[i] + lengths[i]]`, and is not empty."""

    values: NDArray[Any]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def take(self, rows: slice | NDArray[np.int64]) -> "Sequences":
        return Sequences(self.values, self.starts[rows], self.lengths[rows])


def dtw_matrix(
    a: Iterable[Any], b: Iterable[Any] | None = None, *, empty: float = 0.0
) -> NDArray[np.float64]:
    """DTW between each sequence of `a` and each of `b` (of `a` itself, without `b`).

    An empty sequence counts as the single value `empty`.
    """
    sequences = list(a)
    n_first = len(sequences)
    sequences.extend(() if b is None else b)
    packed = _pack([s if len(s) else [empty] for s in sequences])
    first = packed.take(slice(n_first))
    second = None if b is None else packed.take(slice(n_first, None))
    squared, row_places, column_places = _warp_distinct(first, second)
    np.sqrt(squared, out=squared)
    out = np.empty((len(row_places), len(column_places)))
    thread_map(
        lambda rows: _spread(squared, row_places[rows], column_places, out[rows]),
        chunks(len(out), _ROWS_PER_TASK),
    )
    return out


def squared_dtw(a: Sequences, b: Sequences | None = None) -> NDArray[Any]:
    """Squared DTW, in the precision of the sequences' values."""
    squared, row_places, column_places = _warp_distinct(a, b)
    out = np.empty((len(row_places), len(column_places)), squared.dtype)
    _spread(squared, row_places, column_places, out)
    return out


def _pack(sequences: list[Any]) -> Sequences:
    lengths = np.array([len(s) for s in sequences], dtype=np.int64)
    values = joined(sequences)
    if not np.isfinite(values).all():
        raise DataError("A sequence holds NaN or infinity, for which DTW is undefined.")
    return Sequences(values, np.cumsum(lengths) - lengths, lengths)


def _warp_distinct(
    a: Sequences, b: Sequences | None
) -> tuple[NDArray[Any], NDArray[np.uint32], NDArray[np.uint32]]:
    """Squared DTW between the distinct sequences, and each given sequence's place in it."""
    rows, row_places = _distinct_by_length(a)
    columns, column_places = (rows, row_places) if b is None else _distinct_by_length(b)
    if b is not None and len(b.lengths) < min(len(a.lengths), 4 * LANES):
        # So few columns would leave lanes idle or padded.
        return np.ascontiguousarray(_warp_all(columns, rows, False).T), row_places, column_places
    return _warp_all(rows, columns, b is None), row_places, column_places


def _distinct_by_length(sequences: Sequences) -> tuple[Sequences, NDArray[np.uint32]]:
    """Sort by length, so that lanes need little padding, and keep repeated lone values once.

    Most feeders have had no alarm, so those repeats are the bulk of all rows.
    """
    first_values = sequences.values[sequences.starts]
    order = np.lexsort((first_values, sequences.lengths))
    is_new = sequences.lengths[order] > 1
    is_new |= np.diff(first_values[order], prepend=np.nan) != 0
    places = np.empty(len(order), np.uint32)
    places[order] = np.cumsum(is_new) - 1
    return sequences.take(order[is_new]), places


def _warp_all(rows: Sequences, columns: Sequences, symmetric: bool) -> NDArray[Any]:
    out = np.empty((len(rows.lengths), len(columns.lengths)), rows.values.dtype)

    def warp_block(block: slice) -> None:
        lengths = columns.lengths[block]
        steps = np.minimum(np.arange(lengths[-1])[:, None], lengths - 1)
        lanes = np.zeros((lengths[-1] + 1, LANES), out.dtype)
        lanes[1:, : len(lengths)] = columns.values[columns.starts[block] + steps]
        needed = slice(block.stop if symmetric else None)
        scratch = np.empty((2, lanes.size), out.dtype)
        _warp(*rows.take(needed), lanes.ravel(), lengths, *scratch, out, block.start)
        if symmetric:
            out[block, : block.start] = out[: block.start, block].T

    # Blocks end at the longest sequence, so the part-filled one is the cheapest. Longest first.
    ends = range(out.shape[1], 0, -LANES)
    thread_map(warp_block, [slice(max(end - LANES, 0), end) for end in ends])
    return out


@kernel(fastmath={"nnan", "nsz"})
def _warp(
    values: NDArray[Any],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    lanes: NDArray[Any],
    lane_lengths: NDArray[np.int64],
    above: NDArray[Any],
    costs: NDArray[Any],
    out: NDArray[Any],
    first_column: int,
) -> None:
    """Warp each sequence against all lanes. Step `j` of lane `l` is at `(j + 1) * LANES + l`."""
    for row in range(len(starts)):
        for cell in range(len(above)):
            above[cell] = np.inf
        for lane in range(LANES):
            above[lane] = 0
        for step in range(lengths[row]):
            value = values[starts[row] + step]
            for lane in range(LANES):
                costs[lane] = np.inf
            for left in range(len(lanes) - LANES):
                cell = left + LANES
                gap = value - lanes[cell]
                costs[cell] = gap * gap + min(min(above[cell], above[left]), costs[left])
            above, costs = costs, above
        for lane in range(len(lane_lengths)):
            out[row, first_column + lane] = above[lane_lengths[lane] * LANES + lane]


@kernel
def _spread(
    distinct: NDArray[Any],
    row_places: NDArray[np.uint32],
    column_places: NDArray[np.uint32],
    out: NDArray[Any],
) -> None:
    for row in range(len(row_places)):
        source = distinct[row_places[row]]
        for column in range(len(column_places)):
            out[row, column] = source[column_places[column]]
