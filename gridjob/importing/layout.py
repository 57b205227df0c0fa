"""Rows that belong to a report's layout and hold no record: totals, units, footers."""

from pathlib import Path

import polars as pl

from gridjob.importing.headers import Header
from gridjob.importing.sheet import ROW
from gridjob.inputs import InputTable
from gridjob.wording import listed

_TOTAL = r"(?i)^(?:(?:grand |sub-?)?total[es]?|summ?e?|gesamt)(?: ?[:(].*| for .*| rows.*)?$"
_FOOTER = r"""(?ix) ^(?: \(?[\d,.]+\ (?:rows?|records?)\b | page\ \d | end\ of\ | ```
    | (?:report\ )?(?:generated|exported|printed|created)\b
    | (?:source|notes?|applied\ filters): )"""
_UNIT = r"^[\[(-]"
_LIKE_A_DATE = r"\d[-/. ]\w+[-/., ]+\d|[a-zA-Z]{3}\S* ?\d|\d{8}"


def without_layout(
    batch: pl.DataFrame, table: InputTable, header: Header
) -> tuple[pl.DataFrame, list[int]]:
    """The other rows, and the numbers of such rows. One with an id and a date is never such."""
    suspects = batch
    owner = pl.col(table.owner).cast(pl.String)
    if table.clock:
        is_text = batch[table.clock].dtype == pl.String
        dates = batch[table.clock].unique()
        if is_text:
            dates = dates.filter(dates.str.contains(_LIKE_A_DATE))
        suspects = batch.filter(~pl.col(table.clock).is_in(dates.implode()).fill_null(False))
    cells = [pl.col(name).cast(pl.String) for name in header.positions]
    first, text = pl.coalesce(cells), pl.concat_str(cells, separator=" ", ignore_nulls=True)
    n_filled = pl.sum_horizontal(cell.is_not_null() for cell in cells)
    is_total = (first if table.clock else pl.coalesce(owner, first)).str.contains(_TOTAL)
    # A subtotal stands under its group's name, as "Total feeder" does.
    subtotals = [f"total {label.lower()}" for label in header.labels.values()]
    is_total |= pl.any_horizontal(cell.str.to_lowercase().is_in(subtotals) for cell in cells)
    is_units = (
        (pl.col(ROW) == header.row + 1)
        & (owner.is_null() | owner.str.contains(_UNIT))
        & ~text.str.contains(r"(?:^|[^a-zA-Z^])\d")
    )
    rows = suspects.filter(
        is_total
        | is_units
        | (owner == header.labels[table.owner])
        | text.str.contains(r"^[-=+ ]{3,}$")
        | ((n_filled <= 2) & first.str.contains(_FOOTER))
    )[ROW]
    return batch.filter(~pl.col(ROW).is_in(rows.implode())), rows.to_list()


def layout_warning(path: Path, rows: list[int]) -> str:
    where = f"{'row' if len(rows) == 1 else 'rows'} {listed(rows, 5)}"
    return f"{path.name}: passed over totals, units, headers or footers in {where}."
