"""Ids, and what typing and spreadsheets do to them."""

from dataclasses import dataclass

import polars as pl

from gridjob.importing import limits
from gridjob.importing.problems import CheckedBatch

# What exports write in an empty cell. Unlike NA or None, no name or cause is spelled so.
NO_TEXT = ["NULL", "(null)", "<Null>", r"\N", "#N/A", "#REF!"]
_ROUNDED_ID = r"^\d[.,]\d+E\+\d\d$"
_FOOTNOTE = r"^[*†‡]+\s*|\s*[*†‡¹²³⁰⁴-⁹]+$"


def loosely(ids: pl.Series) -> pl.Series:
    """Ids without what typing and spreadsheets change in them."""
    spaced = ids.str.replace_all(_FOOTNOTE, "").str.to_lowercase().str.replace_all(r"[\s_-]+", " ")
    return spaced.str.replace_all(r"^0+|\.0$", "")


@dataclass(frozen=True)
class KnownFeeders:
    ids: pl.Series
    is_list: bool  # else they were inferred, and rows may bring new ones


def without_footnotes(batch: CheckedBatch, ids: pl.Series, known: KnownFeeders | None) -> pl.Series:
    """ALDER 11* is ALDER 11, unless a feeder is known by that very id."""
    bare = ids.str.replace_all(_FOOTNOTE, "")
    is_marked = ((bare != ids) & (bare != "")).fill_null(False)
    if known is not None:
        is_marked &= ~ids.is_in(known.ids.implode()).fill_null(False)
    what = (
        "is read without its footnote mark, as are others like it. If it is a feeder of its "
        "own, list it in feeders.csv."
    )
    batch.warn(is_marked, ids.name, what)
    return bare.zip_with(is_marked, ids)


def check_ids(batch: CheckedBatch, ids: pl.Series) -> None:
    distinct = ids.unique()
    for is_bad, what in (
        (distinct.is_in(NO_TEXT), "is no id. Fill it in, or remove the row."),
        (
            distinct.str.contains(_ROUNDED_ID),
            "was rounded by a spreadsheet. Export it again, with the column as text.",
        ),
        (
            distinct.str.len_chars() > limits.KEY_CHARACTERS,
            f"is over {limits.KEY_CHARACTERS} characters long.",
        ),
    ):
        if is_bad.any():
            batch.flag(ids.is_in(distinct.filter(is_bad).implode()), ids.name, what)


def check_feeders(batch: CheckedBatch, ids: pl.Series, known: KnownFeeders) -> None:
    unknown = ~ids.is_in(known.ids.implode()) & ~ids.is_in(NO_TEXT)
    if not unknown.any():
        return
    # An export that went through a spreadsheet would otherwise split each feeder's history.
    alike = loosely(ids).is_in(loosely(known.ids).implode())
    batch.flag(
        unknown & alike,
        ids.name,
        "is not a known feeder, though one differs from it only in leading zeros, letter "
        "case, spacing or a footnote mark. Spell it as before (in a spreadsheet, format the "
        "column as text), or give --add-feeders if it is another feeder.",
    )
    batch.flag(
        unknown & ~alike & known.is_list,
        ids.name,
        "is not a known feeder. Correct the id or add it to feeders.csv, then import again.",
    )
