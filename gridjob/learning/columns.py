"""Reading one column of a pandas or polars frame, without needing pandas."""

from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints
from gridjob.errors import InputError


class DataError(InputError, ValueError):
    """Bad data or settings for a model. It is a ValueError because scikit-learn expects one."""


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} takes whole numbers from {least} up, not {value!r}.")


def numbers(frame: Any, name: str) -> Floats:
    """The column as floats. Missing and infinite values become NaN."""
    column = _column(frame, name)
    try:
        values = _floats(column)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Column {name!r} must hold numbers. If it holds categories, declare it as nominal. "
            f"({error})"
        ) from error
    return np.where(np.isfinite(values), values, np.nan)


def categories(frame: Any, name: str) -> tuple[list[str], Ints]:
    """The column's distinct values as text, and each row's place among them. Missing is ""."""
    values = _objects(_column(frame, name))
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise DataError(f"Column {name!r} must hold one category in each row. ({error})") from error
    rows = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return [_label(value) for value in places], rows


def events(frame: Any, name: str) -> tuple[Floats, Ints, NDArray[Any]]:
    """A column of lists: the finite values sorted in each row, the counts, and missing rows."""
    column = _column(frame, name)
    try:
        if isinstance(column, pl.Series) and isinstance(column.dtype, pl.List):
            lengths = column.list.len().to_numpy()
            missing, counts = np.isnan(lengths), np.nan_to_num(lengths).astype(np.int64)
            values = _floats(column.filter(counts > 0).explode())
        else:
            cells = _objects(column)
            missing = np.array([cell is None for cell in cells], dtype=bool)
            lists = [() if cell is None else cell for cell in cells]
            counts = np.fromiter(map(len, lists), np.int64, len(lists))
            values = joined(lists)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Column {name!r} must hold a list of numbers in each row. ({error})"
        ) from error
    owners, finite = np.repeat(np.arange(len(counts)), counts), np.isfinite(values)
    values, owners = values[finite], owners[finite]
    counts = np.bincount(owners, minlength=len(counts))
    if ((np.diff(values) < 0) & (np.diff(owners) == 0)).any():
        rows = pl.DataFrame({"owner": owners, "value": values})
        values = rows.sort("owner", "value")["value"].to_numpy()
    return values, counts, missing


def joined(lists: list[Any]) -> Floats:
    """The numbers of many lists or arrays, end to end."""
    if any(isinstance(values, str) for values in lists):
        raise TypeError("found text")
    filled = [values for values in lists if len(values)]
    if filled and isinstance(filled[0], np.ndarray):
        values = np.concatenate(filled)
        if values.ndim > 1 or values.dtype.kind in "mM":
            raise TypeError(f"found {values.ndim}-dimensional arrays of {values.dtype}")
        return values.astype(np.float64)
    return np.fromiter(chain.from_iterable(filled), np.float64)


def pieces(frame: Any, size: int) -> list[Any]:
    """The frame, cut into runs of at most `size` rows."""
    _check_frame(frame)
    rows = frame if isinstance(frame, pl.DataFrame) else frame.iloc
    return [rows[start : start + size] for start in range(0, max(len(frame), 1), size)]


def _check_frame(frame: Any) -> None:
    if not isinstance(frame, pl.DataFrame) and not (hasattr(frame, "iloc") and frame.ndim == 2):
        raise DataError(
            "A feature space with declared columns needs a pandas or polars DataFrame, "
            f"not a {type(frame).__name__}."
        )


def _column(frame: Any, name: str) -> Any:
    _check_frame(frame)
    n_found = list(frame.columns).count(name)
    if n_found != 1:
        raise DataError(
            f"The feature space declares column {name!r}, which the data "
            + (f"has {n_found} times." if n_found else "lacks.")
        )
    return frame[name]


def _floats(column: Any) -> Floats:
    is_polars = isinstance(column, pl.Series)
    if column.dtype.is_temporal() if is_polars else column.dtype.kind in "mM":
        # Their unit is hidden in the type, so it could change between fitting and scoring.
        raise TypeError("convert times and durations to numbers first, such as days")
    if is_polars:
        return column.cast(pl.Float64).to_numpy()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _objects(column: Any) -> list[Any]:
    """Python values, with None for every kind of missing."""
    if isinstance(column, pl.Series):
        has_nan = column.dtype.is_float() and np.isnan(column.to_numpy()).any()
        return (column.fill_nan(None) if has_nan else column).to_list()
    return column.to_numpy(dtype=object, na_value=None).tolist()


def _label(value: Any) -> str:
    if value is None:
        return ""
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
