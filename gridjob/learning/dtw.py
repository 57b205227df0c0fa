"""Dynamic time warping (DTW): the root of the summed squared gaps along the best alignment."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.learning.columns import DataError, joined
from gridjob.learning.kernels import chunks, kernel, thread_map
from gridjob.learning.lanes import LANES, warp_step

_ROWS_PER_TASK = 256
_CELLS_PER_TASK = 1 << 24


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
    packed = _pack(sequences, empty)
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


def _pack(sequences: list[Any], empty: float) -> Sequences:
    try:
        filled = [s if len(s) else [empty] for s in sequences]
        values = joined(filled)
    except (TypeError, ValueError) as error:
        raise DataError(f"Each sequence must be a flat list of numbers. ({error})") from error
    lengths = np.array([len(s) for s in filled], dtype=np.int64)
    if not np.isfinite(values).all():
        raise DataError("A sequence holds NaN or infinity, for which DTW is undefined.")
    return Sequences(values, np.cumsum(lengths) - lengths, lengths)


def _warp_distinct(
    a: Sequences, b: Sequences | None
) -> tuple[NDArray[Any], NDArray[np.uint32], NDArray[np.uint32]]:
    """Squared DTW between the distinct sequences, and each given sequence's place in it."""
    rows, row_places = _distinct_by_length(a)
    columns, column_places = (rows, row_places) if b is None else _distinct_by_length(b)
    if b is not None and len(b.lengths) < min(len(a.lengths), 8 * LANES):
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
    longest = columns.lengths.max(initial=1)

    def warp_part(part: slice) -> None:
        scratch = np.zeros((2, longest * LANES), out.dtype)
        _warp(*rows, *columns, part.start, part.stop, symmetric, *scratch, out)

    # Parts end at the longest sequence, so the part-filled lanes are the cheapest. Longest first.
    size = LANES * (1 + _CELLS_PER_TASK // (LANES * longest * rows.lengths.sum(initial=1)))
    thread_map(warp_part, [slice(max(end - size, 0), end) for end in range(out.shape[1], 0, -size)])
    return out


@kernel
def _warp(
    values: NDArray[Any],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    column_values: NDArray[Any],
    column_starts: NDArray[np.int64],
    column_lengths: NDArray[np.int64],
    first_column: int,
    end_column: int,
    symmetric: bool,
    lanes: NDArray[Any],
    costs: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Warp each row against LANES columns at a time. Lane `l`'s step `j` is at `j * LANES + l`."""
    for end in range(end_column, first_column, -LANES):
        first = end - LANES if end - LANES > first_column else first_column
        n_steps = column_lengths[end - 1]
        for column in range(first, end):
            for step in range(column_lengths[column]):
                lanes[step * LANES + column - first] = column_values[column_starts[column] + step]
        for row in range(end if symmetric else len(starts)):
            for cell in range(n_steps * LANES):
                costs[cell] = np.inf
            for step in range(lengths[row]):
                corner = np.inf if step else 0.0
                warp_step(costs, lanes, n_steps, values[starts[row] + step], corner, np.inf)
            for column in range(first, end):
                out[row, column] = costs[(column_lengths[column] - 1) * LANES + column - first]
                if symmetric:
                    out[column, row] = out[row, column]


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
