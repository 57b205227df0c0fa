"""Arrays as the columns of lists that the planning tables store."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Mask


def lists(values: NDArray[np.generic], kept: Mask | None = None) -> pl.Series:
    """Each row's values, or those that are kept, in one flat list."""
    items = pl.Series(values.ravel())
    kind, shape = pl.List(items.dtype), (len(values), values[0].size)
    if kept is None:
        return items.reshape(shape).cast(kind)
    items.scatter(np.flatnonzero(~np.broadcast_to(kept, values.shape)), None)
    return items.reshape(shape).cast(kind).list.drop_nulls()
