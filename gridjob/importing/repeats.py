"""Rows that one import holds more than once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from gridjob.importing.problems import Problems
from gridjob.importing.sheet import FILE, ROW
from gridjob.inputs import InputTable

_CONTENT = "GRIDJOB CONTENT"
_PLACE = pl.col(FILE).cast(pl.UInt64) * 2**32 + pl.col(ROW)


@dataclass(frozen=True)
class WithoutRepeats:
    rows: Iterable[pl.DataFrame]
    dropped: pl.Series  # places
    n_repeats: int

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for batch in self.rows:
            if len(self.dropped):
                first, last = batch[[0, -1]].select(_PLACE).to_series()
                here = self.dropped.filter(self.dropped.is_between(first, last))
                batch = batch.filter(~_PLACE.is_in(here.implode()))
            yield batch.drop(FILE, ROW)


def drop_repeats(
    rows: Iterable[pl.DataFrame], table: InputTable, files: Sequence[Problems], keep_last: bool
) -> WithoutRepeats:
    """A later file corrects an earlier one. Within a file, rows that disagree are bad rows."""
    suspects = _suspects(rows, table)
    if suspects is None:
        return WithoutRepeats(rows, pl.Series(dtype=pl.UInt64), 0)
    identity = [name for name in table.identity if name in suspects.columns]
    disagree = (pl.col(_CONTENT).min() != pl.col(_CONTENT).max()).over(*identity, FILE)
    is_bad = suspects.select(disagree & (not keep_last)).to_series()
    bad, good = suspects.filter(is_bad), suspects.filter(~is_bad)
    for (number,), rows_of_file in bad.group_by(FILE):
        files[number].add(
            rows_of_file[ROW],
            table.owner,
            f"is in another row with the same {' and '.join(identity)} but other values. "
            "Remove one, or give --keep-last.",
        )
    earlier = good.filter(~pl.struct(identity).is_last_distinct())
    dropped = pl.concat([bad, earlier]).select(_PLACE).to_series()
    return WithoutRepeats(rows, dropped, len(earlier))


def _suspects(rows: Iterable[pl.DataFrame], table: InputTable) -> pl.DataFrame | None:
    """Rows whose identity has the same hash as another's. Only hashes of the rest are held."""

    def identities(batch: pl.DataFrame) -> pl.DataFrame:
        return batch.select(name for name in table.identity if name in batch.columns)

    parts = [identities(batch).hash_rows() for batch in rows]
    if not parts:
        return None
    hashes = pl.concat(parts, rechunk=True)
    del parts
    hashes = hashes.sort()
    repeated = hashes[1:].filter(hashes[1:] == hashes[:-1])
    del hashes
    if repeated.is_empty():
        return None
    found = []
    for batch in rows:
        own = identities(batch).hash_rows()
        nearest = repeated.search_sorted(own).clip(upper_bound=len(repeated) - 1)
        suspect = batch.filter(repeated.gather(nearest) == own)
        content = suspect.drop(FILE, ROW).hash_rows().alias(_CONTENT)
        found.append(identities(suspect).with_columns(suspect[FILE], suspect[ROW], content))
    return pl.concat(found)
