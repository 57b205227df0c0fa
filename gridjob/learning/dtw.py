"""Dynamic time warping (DTW): the root of the summed squared gaps along the best alignment."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.learning.columns import DataError, joined
from gridjob.learning.kernels import kernel, thread_map

# Sequences warped side by side. With fewer, the compiler cannot use SIMD instructions.
LANES = 64
_CELLS_PER_TASK = 1 << 24


class Sequences(NamedTuple):
    """Sequence `i` is `values[starts[i] : starts[i] + lengths[i]]`, and is not empty."""

    values: NDArray[Any]
    starts: Ints
    lengths: Ints

    def take(self, rows: slice | Ints) -> "Sequences":
        return Sequences(self.values, self.starts[rows], self.lengths[rows])


def dtw_matrix(a: Iterable[Any], b: Iterable[Any] | None = None, *, empty: float = 0.0) -> Floats:
    """The DTW distance between each sequence of `a` and each of `b`.

    Parameters
    ----------
    a, b : iterables of flat lists of finite numbers. Without `b`, `a` is compared with itself.
    empty : an empty sequence counts as this single value.

    Returns
    -------
    ndarray of shape (len(a), len(b))
    """
    sequences = list(a)
    n_first = len(sequences)
    sequences.extend(() if b is None else b)
    packed = _pack(sequences, empty)
    first = packed.take(slice(n_first))
    second = None if b is None else packed.take(slice(n_first, None))
    squared = squared_dtw(first, second)
    return np.sqrt(squared, out=squared)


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


def squared_dtw(a: Sequences, b: Sequences | None = None) -> NDArray[Any]:
    """Squared DTW, in the precision of the sequences' values."""
    rows, row_places = _distinct_by_length(a)
    columns, column_places = (rows, row_places) if b is None else _distinct_by_length(b)
    if b is not None and len(b.lengths) < min(len(a.lengths), 2 * LANES):
        # So few columns would leave lanes idle or padded.
        squared = _warp_all(columns, rows, False).T
    else:
        squared = _warp_all(rows, columns, b is None)
    return squared.take(column_places, axis=1).take(row_places, axis=0)


def _distinct_by_length(sequences: Sequences) -> tuple[Sequences, Ints]:
    """Sort by length, so that lanes need little padding, and keep repeated lone values once.

    Most feeders have had no alarm, so those repeats are the bulk of all rows.
    """
    first_values = sequences.values[sequences.starts]
    order = np.lexsort((first_values, sequences.lengths))
    is_new = sequences.lengths[order] > 1
    is_new |= np.diff(first_values[order], prepend=np.nan) != 0
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return sequences.take(order[is_new]), places


def _warp_all(rows: Sequences, columns: Sequences, symmetric: bool) -> NDArray[Any]:
    out = np.empty((len(rows.lengths), len(columns.lengths)), rows.values.dtype)
    longest = columns.lengths.max(initial=1)

    def warp_part(part: slice) -> None:
        scratch = np.zeros((3, (longest + 1) * LANES), out.dtype)
        _warp(*rows, *columns, part.start, part.stop, symmetric, scratch[0], scratch[1:], out)

    # Parts end at the longest sequence, so the part-filled lanes are the cheapest. Longest first.
    size = LANES * (1 + _CELLS_PER_TASK // (LANES * longest * rows.lengths.sum(initial=1)))
    thread_map(warp_part, [slice(max(end - size, 0), end) for end in range(out.shape[1], 0, -size)])
    return out


@kernel(fastmath={"nnan", "nsz"})
def _warp(
    values: NDArray[Any],
    starts: Ints,
    lengths: Ints,
    column_values: NDArray[Any],
    column_starts: Ints,
    column_lengths: Ints,
    first_column: int,
    end_column: int,
    symmetric: bool,
    lanes: NDArray[Any],
    recurrence: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Warp each row against LANES columns at a time. Lane `l`'s step `j` is at `j * LANES + l`.

    `recurrence` holds the last two rows of DTW costs, which begin with one step of boundary.
    """
    for end in range(end_column, first_column, -LANES):
        first = end - LANES if end - LANES > first_column else first_column
        n_steps = column_lengths[end - 1]
        for column in range(first, end):
            for step in range(column_lengths[column]):
                lanes[step * LANES + column - first] = column_values[column_starts[column] + step]
        for row in range(end if symmetric else len(starts)):
            costs = recurrence[0]
            for cell in range((n_steps + 1) * LANES):
                costs[cell] = np.inf if cell >= LANES else 0.0
            for step in range(lengths[row]):
                previous, costs = recurrence[step % 2], recurrence[1 - step % 2]
                value = values[starts[row] + step]
                for cell in range(LANES):
                    costs[cell] = np.inf
                for cell in range(n_steps * LANES):
                    gap = value - lanes[cell]
                    least = min(previous[cell + LANES], previous[cell])
                    costs[cell + LANES] = gap * gap + min(least, costs[cell])
            for column in range(first, end):
                out[row, column] = costs[column_lengths[column] * LANES + column - first]
                if symmetric:
                    out[column, row] = out[row, column]
