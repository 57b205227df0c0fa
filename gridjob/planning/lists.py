"""Arrays as the columns of lists that the planning tables store."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Mask


def lists(values: NDArray[np.generic], kept: Mask | None = None) -> pl.Series:
    """Each row's values, or those that are kept, in one flat list."""
    rows = values.reshape(len(values), -1)
    if kept is None:
        return pl.Series(rows).arr.to_list()
    dropped = np.flatnonzero(~np.broadcast_to(kept, values.shape))
    items = pl.Series(rows.ravel()).scatter(dropped, None)
    return items.reshape(rows.shape).arr.to_list().list.drop_nulls()
