"""Reading Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.importing import limits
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
    _refuse_large_row_groups(path, {schema.names()[at] for at in header.positions.values()})
    return Sheet(path, header, _batches(path, scan, header, n_rows), n_rows)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from None


def _refuse_large_row_groups(path: Path, labels: set[str]) -> None:
    """Before any is read whole, since a few kilobytes can unpack to gigabytes in a single cell."""
    import pyarrow.parquet  # slow to load, and only this format needs it

    unit = "bytes of text in a row group when unpacked"
    try:
        with path.open("rb") as opened:
            file = pyarrow.parquet.ParquetFile(opened)
            for group in range(file.num_row_groups):
                for size in accumulate(_text_sizes(file, group, labels)):
                    limits.refuse_beyond(limits.ROW_GROUP_BYTES, size, unit, path.name)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from None


def _text_sizes(file: Any, group: int, labels: set[str]) -> Iterator[int]:
    footer = file.metadata.row_group(group)
    for chunk in map(footer.column, range(footer.num_columns)):
        label, size = chunk.path_in_schema, chunk.total_uncompressed_size
        if label in labels and "BYTE_ARRAY" in chunk.physical_type:
            yield size
            if "DELTA_BYTE_ARRAY" in chunk.encodings:
                # A value may repeat the one before at no cost, so only reading them tells.
                step = max(1, limits.BATCH_BYTES // max(size, 1))
                batches = file.iter_batches(step, [group], [label], use_threads=False)
                yield from (batch.get_total_buffer_size() for batch in batches)
        elif label.rsplit(".", 2)[0] in labels and chunk.num_values > footer.num_rows:
            yield 8 * chunk.num_values  # a list's items become text


def _text_bytes(batch: pl.DataFrame) -> pl.Series:
    """Of each row. A value that is repeated takes no room until the cells are worked on."""
    sizes = batch.select(
        pl.selectors.by_dtype(pl.String).str.len_bytes(),
        pl.selectors.by_dtype(pl.Binary).bin.size(),
        *(
            pl.lit(column).cat.len_bytes()
            for column in batch
            if isinstance(column.dtype, pl.Categorical | pl.Enum)
        ),
    )
    return sizes.cast(pl.Int64).sum_horizontal() if sizes.width else pl.Series([0])


def _batches(path: Path, scan: pl.LazyFrame, header: Header, n_rows: int) -> Iterator[pl.DataFrame]:
    named = scan.select(pl.nth(at).alias(name) for name, at in header.positions.items())
    typed = pl.selectors.numeric() | pl.selectors.datetime() | pl.selectors.date()
    as_text = (~typed).cast(pl.String).str.replace_all("\0", "", literal=True)
    step, total = CELLS_PER_BATCH // len(header.positions), 0
    for start in range(0, n_rows, step):
        with _readable(path):
            batch = named.slice(start, step).collect()
            sizes = _text_bytes(batch).to_numpy()
            total += sizes.sum()
            for limit, found, unit in (
                (limits.LINE_CHARACTERS, sizes.max(), "characters a row"),
                (limits.BATCH_BYTES, sizes.sum(), f"bytes of text in {CELLS_PER_BATCH:,} cells"),
                (limits.FILE_BYTES, total, "bytes when unpacked"),
            ):
                limits.refuse_beyond(limit, found, unit, path.name)
            batch = batch.with_columns(as_text)
        yield batch.with_row_index(ROW, start + 1).with_columns(pl.lit(False).alias(MISFIT))
