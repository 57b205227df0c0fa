"""Which known row each row of a file is, and which known rows the file lacks.

Frames here have `owner`, `at`, `kind` (the rest of a row's identity, or ""), `key` (its event_id,
or null) and `id`. A file's rows have `row` in place of `id`.
"""

from datetime import timedelta

import polars as pl

_DAY = timedelta(days=1)
_LONGEST_MOVE = timedelta(days=31)
_PLACE = ("owner", "kind", "at")
_AT = pl.col("at")


def unit_of(times: pl.Series) -> str | None:
    """The minute or the second, if none of the times is finer."""
    return next((u for u in ("1m", "1s") if (times == times.dt.truncate(u)).all()), None)


def _paired(new: pl.DataFrame, known: pl.DataFrame, *on: pl.Expr) -> pl.DataFrame:
    """One to one, in order of time. The known row's columns end in _was."""
    keys = pl.struct(*on)
    turn = pl.int_range(pl.len()).over("on")
    new, known = (
        rows.sort("at").with_columns(on=keys).with_columns(turn=turn) for rows in (new, known)
    )
    pairs = new.join(known, on=["on", "turn"], suffix="_was", nulls_equal=True)
    return pairs.drop("on", "turn")


def match(new: pl.DataFrame, known: pl.DataFrame, follow: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pairs, with the time and key that each is to have, and the pairs that are in doubt.

    Up to `follow` doubtful pairs count as pairs.
    """
    keys = known["key"].drop_nulls()
    near = known.filter(_AT.is_between(new["at"].min() - _DAY, new["at"].max() + _DAY))  # type: ignore[operator]
    pairs = _paired(new, near, *map(pl.col, (*_PLACE, "key")))

    def rest(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        return rows.join(pairs, on=name, how="anti")

    def with_own_key(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.drop_nulls("key").filter(pl.col("key").is_unique())

    keyed = _paired(rest(with_own_key(new), "row"), rest(with_own_key(known), "id"), pl.col("key"))
    moved = (_AT - pl.col("at_was")).abs()
    is_far = (moved > _LONGEST_MOVE) | ((moved > _DAY) & (pl.col("owner") != pl.col("owner_was")))
    doubts = keyed.filter(is_far)
    # Each year or district may number its tickets afresh. Rows that stayed put show it is not so.
    is_trusted = len(doubts) <= max(follow, pairs["key"].count()) and keys.is_unique().all()
    if doubts.is_empty() or is_trusted:
        doubts = doubts.clear()
    else:
        keyed = keyed.filter(~is_far, pl.col("owner") == pl.col("owner_was"))
    pairs = pl.concat([pairs, keyed])

    unit = unit_of(new["at"])
    units = {unit, unit_of(near["at"]) if len(near) > 1 else None}
    coarser = next((u for u in ("1m", "1s") if u in units), None)
    for at in (_AT, *((_AT.dt.truncate(coarser), _AT.dt.round(coarser)) if coarser else ())):
        found = _paired(rest(new, "row"), rest(near, "id"), pl.col("owner"), pl.col("kind"), at)
        pairs = pl.concat([pairs, found])
    if unit:
        was = pl.col("at_was")
        is_cut = (was.dt.truncate(unit) == _AT) | (was.dt.round(unit) == _AT)
        pairs = pairs.with_columns(at=pl.when(is_cut).then(was).otherwise(_AT))
    pairs = pairs.with_columns(key=pl.coalesce("key", "key_was"))
    return pairs, doubts if keys.is_unique().all() else doubts.clear()


def lacking(
    new: pl.DataFrame, known: pl.DataFrame, districts: pl.DataFrame
) -> tuple[pl.DataFrame, int]:
    """The known rows that a file covers but lacks, and how many it repeats. Both have `id`.

    `districts` has each `owner` and its `district`.
    """
    lacked = known.filter(
        _AT.is_between(new["at"].min(), new["at"].max()),
        pl.col("kind").is_in(new["kind"].unique().implode()),
    ).join(new, on="id", how="anti")
    if unit := unit_of(new["at"]):  # two rows of one minute have become one
        cut = [pl.col("owner"), pl.col("kind"), _AT.dt.truncate(unit)]
        lacked = lacked.join(new.filter(pl.col("key").is_null()), on=cut, how="anti")
    lacked = lacked.filter(_start(new, lacked.join(new, on="owner", how="semi")) <= _AT)
    n_repeated = len(new.join(known, on="id", how="semi"))

    # Feeders that the file never names are another file's, unless their rows are very few.
    absent = lacked.join(new, on="owner", how="anti")
    own = districts.join(new, on="owner", how="semi").drop_nulls()
    if len(own):
        others = districts.drop_nulls().join(own, on="district", how="anti")
        absent = absent.join(others, on="owner", how="anti")
    if len(absent) > max(2, 0.03 * n_repeated) or len(absent) >= n_repeated:
        absent = absent.clear()
    return pl.concat([lacked.join(new, on="owner", how="semi"), absent]).sort("at"), n_repeated


def moved_faults(new: pl.DataFrame, known: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """Known faults that a file gives at another time, even from just outside its period.

    True if that goes for nearly all of the file, as under another time zone or with dates alone.
    """
    if not new.select(_AT.max() - _AT.min() > 7 * _DAY).item():  # a storm's next day looks so too
        return known.clear(), False
    added, others = new.join(known, on="id", how="anti"), known.join(new, on="id", how="anti")
    moved = beside(others, added, _DAY)
    n_moved = len(beside(added, others, _DAY))
    if n_moved >= max(5, 0.8 * len(new), 0.8 * len(moved)):
        return moved, True
    is_repeat = 2 * len(added) < len(new)
    return beside(others, added, timedelta(hours=3)) if is_repeat else known.clear(), False


def beside(rows: pl.DataFrame, others: pl.DataFrame, within: timedelta) -> pl.DataFrame:
    """The rows that have one of the others on their feeder, at about their time."""
    times = others.select("owner", "at", near=True).sort("at")
    found = rows.sort("at").join_asof(
        times, on="at", by="owner", strategy="nearest", tolerance=within, check_sortedness=False
    )
    return found.filter("near").drop("near")


def _start(new: pl.DataFrame, lacked: pl.DataFrame) -> pl.Expr:
    """Where a file's period begins. A few old rows, such as outages still open, come before it."""
    first = new["at"].sort().head(1 + len(new) // 5)
    skipped = lacked["at"].sort().search_sorted(first).cast(pl.Int64)
    gain = skipped - 3 * pl.int_range(len(first), eager=True)
    return pl.lit(first[gain.arg_max() or 0])
