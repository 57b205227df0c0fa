"""Arrays as the columns of lists that the planning tables store."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Mask


def lists(values: NDArray[np.generic], kept: Mask | None = None) -> pl.Series:
    """Each row's values, or those that are kept, in one flat list."""
    shape = len(values), values[0].size
    if kept is None:
        items = pl.Series(values.ravel())
        return items.reshape(shape).cast(pl.List(items.dtype))
    kept = np.broadcast_to(kept, values.shape)
    lengths, packed = kept.reshape(shape).sum(axis=1), np.zeros(shape, values.dtype)
    packed[np.arange(shape[1]) < lengths[:, None]] = values[kept]
    return lists(packed).list.head(pl.lit(pl.Series(lengths)))
