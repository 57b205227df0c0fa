"""Whether an older export is about to overwrite a newer one's corrections."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from gridjob.importing.sheet import FILE, ROW
from gridjob.importing.spool import Spool
from gridjob.inputs import InputTable

Parts = Sequence[tuple[InputTable, Spool]]


class Overwrite(NamedTuple):
    file: int
    row: int
    newer_file: int


def file_spans(parts: Parts) -> pl.DataFrame:
    """Each FILE, in order, with the `first` and `last` of its times."""
    spans = pl.concat(
        batch.group_by(FILE).agg(first=pl.min(str(table.clock)), last=pl.max(str(table.clock)))
        for table, rows in parts
        for batch in rows
    )
    return spans.group_by(FILE).agg(pl.min("first"), pl.max("last")).sort(FILE)


def stale_overwrite(source: InputTable, parts: Parts, first_file: int) -> Overwrite | None:
    """A row that differs from the one it replaces, though that one's file reaches a later time.

    Names do not show age: Feb comes before Jan, and 10 before 9. Files before `first_file` are logs
    that were split, and no rivals to a table's own files.
    """
    spans = file_spans(parts)
    suspects = {
        number
        for (early, first, last), (late, _, end) in combinations(spans.rows(), 2)
        if early >= first_file and first <= end < last
        for number in (early, late)
    }
    if not suspects:
        return None
    rows = pl.concat(_hashed(source, parts, suspects)).filter(pl.col("key").is_duplicated())
    rows = rows.join(spans.drop("first"), on=FILE)
    winners, newest = (rows.filter(pl.col(by) == pl.max(by).over("key")) for by in (FILE, "last"))
    stale = winners.join(newest, on=["key", "values"], how="anti").join(newest, on="key")
    found = stale.select(FILE, ROW, f"{FILE}_right").sort(pl.all())
    return Overwrite(*found.row(0)) if len(found) else None


def _hashed(source: InputTable, parts: Parts, files: set[int]) -> Iterator[pl.DataFrame]:
    """A log's outage keeps its key, whichever table it was sent to."""
    for table, rows in parts:
        shared = set.intersection(*(set(other.columns) for of, other in parts if of is table))
        identity = [table.clock if name == source.clock else name for name in source.identity]
        for batch in (batch.filter(pl.col(FILE).is_in(files)) for batch in rows):
            key = batch.select(name for name in identity if name in shared)
            values = batch.select(sorted(shared - {FILE, ROW}))
            yield batch.select(FILE, ROW).with_columns(
                key=key.hash_rows(), values=values.hash_rows()
            )
