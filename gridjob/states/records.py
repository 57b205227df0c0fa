"""The input rows that could be known at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl


@dataclass(frozen=True)
class Records:
    """What the store hands to the computation. Nothing in it is later than `as_of`.

    `tables` has a frame for every input table, by name, even an empty one. Each has all of the
    table's known columns, then the user's own by name. Text is String, numbers are Float64 (never
    NaN or infinite), times are Datetime("us", "UTC"). Rows are in no particular order.

    A feed holds only rows before `as_of` and recorded by `as_of + wait_for_data`, as far back as
    was asked for. Feeders not yet in service are absent; retired ones are present. Any
    `restored_at`, `in_service_to` or other time in a feed that lies after `as_of` is null.

    `activity` outlines the whole history of each feed, however little of it is in `tables`: per
    UTC day on which it has rows, `first_at`, `last_at`, `n_rows`, and `recorded_at` (the earliest,
    null if any row has none).
    """

    as_of: datetime
    tables: Mapping[str, pl.DataFrame]
    activity: Mapping[str, pl.DataFrame]
