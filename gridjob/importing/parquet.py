"""Reading Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from gridjob.errors import InputError
from gridjob.importing.headers import Header, HeaderFinder
from gridjob.importing.sheet import CELLS_PER_BATCH, MISFIT, ROW, Sheet


def read_parquet(path: Path, finder: HeaderFinder, lists: bool) -> Sheet:
    with _readable(path):
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema, n_rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    # pandas saves its row numbers under such a name.
    labels = [None if label.startswith("__index_level_") else label for label in schema]
    header = finder.find([labels], path.name)
    if not header:
        raise finder.not_found([labels], path.name)
    for at in header.positions.values():
        label, kind = schema.names()[at], schema.dtypes()[at]
        if lists and isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric():
            items = pl.nth(at).cast(pl.List(pl.String)).list.join(", ")
            scan = scan.with_columns(pl.concat_str(pl.lit("["), items, pl.lit("]")).alias(label))
        elif kind.is_nested() or kind == pl.Duration:
            raise InputError(
                f"{path.name}, column {label}: {kind} is not a number, a time or text. "
                "Convert the column, or leave it out with --skip."
            )
    return Sheet(path, header, _batches(path, scan, header, n_rows), n_rows)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from None


def _batches(path: Path, scan: pl.LazyFrame, header: Header, n_rows: int) -> Iterator[pl.DataFrame]:
    named = scan.select(pl.nth(at).alias(name) for name, at in header.positions.items())
    typed = pl.selectors.numeric() | pl.selectors.datetime() | pl.selectors.date()
    cells = named.with_columns((~typed).cast(pl.String).str.replace_all("\0", "", literal=True))
    step = CELLS_PER_BATCH // len(header.positions)
    for start in range(0, n_rows, step):
        with _readable(path):
            batch = cells.slice(start, step).collect()
        yield batch.with_row_index(ROW, start + 1).with_columns(pl.lit(False).alias(MISFIT))
