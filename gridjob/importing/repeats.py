"""Rows that one import holds more than once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gridjob.importing.problems import Problems
from gridjob.importing.sheet import FILE, ROW
from gridjob.importing.spool import Spool
from gridjob.inputs import FAULT, InputTable

_PLACE = pl.col(FILE).cast(pl.UInt64) * 2**32 + pl.col(ROW)
CELLS_IN_MEMORY = 4_000_000


@dataclass(frozen=True)
class WithoutRepeats:
    rows: Spool
    n_repeats: int

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (batch.drop(FILE, ROW) for batch in self.rows)


def drop_repeats(
    rows: Spool, table: InputTable, files: Sequence[Problems], scratch: Path
) -> WithoutRepeats:
    """A later file corrects an earlier one. Within a file, its format says what to do."""
    repeated = _repeated_hashes(rows, table)
    if repeated.is_empty():
        return WithoutRepeats(rows, 0)
    # Rows that may be repeats are dealt into piles that each fit in memory.
    n_piles = 1 + 2 * len(repeated) * len(rows.columns) // CELLS_IN_MEMORY
    piles = [Spool(scratch) for _ in range(n_piles)]
    kept = Spool(scratch)
    for batch in rows:
        own = _hashes(batch, table)
        nearest = repeated.search_sorted(own).clip(upper_bound=len(repeated) - 1)
        is_suspect = repeated.gather(nearest) == own
        kept.append(batch.filter(~is_suspect))
        dealt = batch.filter(is_suspect).group_by(own.filter(is_suspect) % n_piles)
        for (number,), part in dealt:
            piles[number].append(part)
    n_bad = 0
    for pile in (pile for pile in piles if pile.n_rows):
        suspects = pl.concat(pile)
        identity = [name for name in table.identity if name in suspects.columns]
        settled = []
        for (number,), own_rows in suspects.group_by(FILE, maintain_order=True):
            good, bad = _settle(own_rows, identity, table, files[number])
            settled.append(good)
            n_bad += bad
        kept.append(pl.concat(settled).sort(_PLACE).unique(identity, keep="last"))
    return WithoutRepeats(kept, rows.n_rows - kept.n_rows - n_bad)


def _hashes(batch: pl.DataFrame, table: InputTable) -> pl.Series:
    return batch.select(name for name in table.identity if name in batch.columns).hash_rows()


def _repeated_hashes(rows: Iterable[pl.DataFrame], table: InputTable) -> pl.Series:
    """Sorted, once for every repeat."""
    parts = [_hashes(batch, table) for batch in rows]
    hashes = pl.concat([pl.Series("", dtype=pl.UInt64), *parts], rechunk=True)
    del parts
    hashes = hashes.sort()
    return hashes[1:].filter(hashes[1:] == hashes[:-1])


def _settle(
    rows: pl.DataFrame, identity: list[str], table: InputTable, file: Problems
) -> tuple[pl.DataFrame, int]:
    """One file's rows, less those that disagree, and how many those were."""
    rule = file.format.repeats
    values = [name for name in rows.columns if name not in (FILE, ROW)]
    distinct = rows.unique(values, keep="last", maintain_order=True)
    if rule == "combine":
        return _combined(distinct, identity), 0
    if rule == "last":
        return distinct, 0
    disputed = distinct.select(identity).filter(pl.struct(identity).is_duplicated())
    bad = rows.join(disputed, on=identity, how="semi", nulls_equal=True)
    advice = "Remove one, or give --repeats last if the later row is a correction"
    if table is FAULT:
        advice += ", or --repeats combine if they are steps of one outage"
    what = f"is in another row with the same {' and '.join(identity)} but other values. {advice}."
    file.add(bad[ROW], table.owner, what)
    return distinct.join(disputed, on=identity, how="anti", nulls_equal=True), len(bad)


def _combined(rows: pl.DataFrame, identity: list[str]) -> pl.DataFrame:
    """One row for the steps in which an outage was restored. An open step keeps it open."""

    def whole(name: str) -> pl.Expr:
        steps = pl.col(name)
        if name == "customers_out":
            return pl.when(steps.count() > 0).then(steps.sum())
        if name in ("restored_at", "recorded_at", "duration_s"):
            return pl.when(~steps.has_nulls()).then(steps.max())
        return steps.drop_nulls().last()

    others = (name for name in rows.columns if name not in identity)
    return rows.group_by(identity).agg(whole(name) for name in others).select(rows.columns)
