"""Rows that one import holds more than once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import polars as pl

from gridjob.importing.problems import CheckedFile
from gridjob.importing.sheet import FILE, PLACE, ROW
from gridjob.importing.spool import Spool
from gridjob.inputs import FAULT, InputTable

CELLS_IN_MEMORY = 4_000_000
_SHARED_KEY = (
    "is also on another feeder, or at another time. Give --repeats last if the last row is the "
    "correction. If they are separate faults, load the column under another name, as with "
    "--column event=HEADER."
)


@dataclass(frozen=True)
class WithoutRepeats:
    rows: Spool
    n_repeats: int
    superseded: Spool  # by a later file

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (batch.drop(FILE, ROW) for batch in self.rows)


def drop_repeats(
    rows: Spool, table: InputTable, files: Sequence[CheckedFile], scratch: Path
) -> WithoutRepeats:
    """A later file corrects an earlier one. Within a file, its format says what to do."""
    superseded, n_updates = Spool(scratch), 0
    has_keys = table is FAULT and "event_id" in rows.columns
    if has_keys and rows.n_rows:
        rows, n_updates = _latest_updates(rows, files, scratch)
    repeated = _repeated_hashes(rows, table)
    if repeated.is_empty():
        return WithoutRepeats(rows, n_updates, superseded)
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
        identity = table.identity_among(suspects.columns)
        identity += ["event_id"] * has_keys
        settled = []
        for (number,), own_rows in suspects.group_by(FILE, maintain_order=True):
            # The steps of one outage may each have an id.
            same = table.identity if has_keys and files[number].format.repeats == "combine" else ()
            good, bad = _settle(own_rows, list(same) or identity, table, files[number])
            settled.append(good)
            n_bad += bad
        versions = pl.concat(settled).sort(PLACE).unique([*identity, FILE], keep="last")
        is_last = pl.col(FILE) == pl.max(FILE).over(identity)
        kept.append(versions.filter(is_last))
        superseded.append(versions.filter(~is_last))
    return WithoutRepeats(kept, n_updates + rows.n_rows - kept.n_rows - n_bad, superseded)


def _latest_updates(spool: Spool, files: Sequence[CheckedFile], scratch: Path) -> tuple[Spool, int]:
    """One row for each ticket of a file, with its latest values, and how many rows that spares."""
    kept, n_spared = Spool(scratch), 0
    for (number,), rows in pl.concat(spool).group_by(FILE, maintain_order=True):
        file = files[number]
        is_update = pl.col("event_id").is_not_null() & pl.col("event_id").is_duplicated()
        is_update &= file.format.repeats != "combine"
        kept.append(rows.filter(~is_update))
        updates = rows.filter(is_update)
        start = pl.col(FAULT.clock)
        end = pl.col("restored_at") if "restored_at" in rows.columns else pl.when(False).then(start)
        if file.format.repeats == "refuse":
            # Only a row that is still open, before one that is closed, can name the wrong feeder.
            is_final = end.is_not_null() | (
                pl.col(ROW) > pl.col(ROW).filter(end.is_not_null()).max()
            )
            are_several = (
                (pl.col("feeder_id").filter(is_final.fill_null(True)).n_unique() > 1)
                | (start.max() - start.min() > timedelta(days=1))
                | (start.max() > end.min()).fill_null(False)
            )
            several = updates.group_by("event_id").agg(is_so=are_several).filter("is_so")
            file.add(updates.join(several, on="event_id", how="semi")[ROW], "event_id", _SHARED_KEY)
            updates = updates.join(several, on="event_id", how="anti")
        # Exports may list the newest update first, so times say more than the rows' order.
        times = [name for name, kind in rows.schema.items() if kind.is_temporal()]
        order = [pl.col(name) for name in times if name == "recorded_at"]
        order += [end.is_not_null()] if "restored_at" in times else []
        order += [pl.col(name) for name in times if name not in FAULT.columns]
        latest = updates.sort(*order, ROW).group_by("event_id").agg(pl.all().drop_nulls().last())
        kept.append(latest.select(rows.columns))
        n_spared += len(updates) - len(latest)
    return kept, n_spared


def _hashes(batch: pl.DataFrame, table: InputTable) -> pl.Series:
    return batch.select(table.identity_among(batch.columns)).hash_rows()


def _repeated_hashes(rows: Iterable[pl.DataFrame], table: InputTable) -> pl.Series:
    """Sorted, once for every repeat."""
    parts = [_hashes(batch, table) for batch in rows]
    hashes = pl.concat([pl.Series("", dtype=pl.UInt64), *parts], rechunk=True)
    del parts
    hashes = hashes.sort()
    return hashes[1:].filter(hashes[1:] == hashes[:-1])


def _settle(
    rows: pl.DataFrame, identity: list[str], table: InputTable, file: CheckedFile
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
