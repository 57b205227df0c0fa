"""Reading one column of a pandas or polars frame, without needing pandas."""

from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.errors import InputError


class DataError(InputError, ValueError):
    """Bad data or settings for a model. It is a ValueError because scikit-learn expects one."""


def numbers(frame: Any, name: str) -> NDArray[np.float64]:
    """The column as floats. Missing and infinite values become NaN."""
    column = _column(frame, name)
    try:
        if isinstance(column, pl.Series):
            values = column.cast(pl.Float64).to_numpy()
        else:
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Column {name!r} must hold numbers. If it holds categories, declare it as nominal. "
            f"({error})"
        ) from error
    return np.where(np.isfinite(values), values, np.nan)


def categories(frame: Any, name: str) -> tuple[list[str], NDArray[np.int64]]:
    """The column's distinct values as text, and each row's place among them. Missing is ""."""
    values = _objects(_column(frame, name))
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    rows = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
    return [_label(value) for value in places], rows


def events(frame: Any, name: str) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[Any]]:
    """A column of lists: all finite values in row order, each row's count, and missing rows."""
    column = _column(frame, name)
    try:
        if isinstance(column, pl.Series) and isinstance(column.dtype, pl.List):
            missing = column.is_null().to_numpy()
            counts = column.list.len().fill_null(0).to_numpy().astype(np.int64)
            values = column.filter(counts > 0).explode().cast(pl.Float64).to_numpy()
        else:
            cells = _objects(column)
            missing = np.array([cell is None for cell in cells], dtype=bool)
            lists = [() if cell is None else cell for cell in cells]
            if any(isinstance(cell, str) for cell in lists):
                raise TypeError("found text")
            counts = np.fromiter(map(len, lists), np.int64, len(lists))
            values = np.array(list(chain.from_iterable(lists)), dtype=np.float64)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise DataError(
            f"Column {name!r} must hold a list of numbers in each row. ({error})"
        ) from error
    finite = np.isfinite(values)
    if not finite.all():
        owners = np.repeat(np.arange(len(counts)), counts)
        values, counts = values[finite], np.bincount(owners[finite], minlength=len(counts))
    return values, counts, missing


def _column(frame: Any, name: str) -> Any:
    if not hasattr(frame, "columns"):
        raise DataError("A feature space with declared columns needs a pandas or polars frame.")
    if name not in frame.columns:
        raise DataError(f"The feature space declares column {name!r}, which the data lacks.")
    return frame[name]


def _objects(column: Any) -> list[Any]:
    """Python values, with None for every kind of missing."""
    if isinstance(column, pl.Series):
        return (column.fill_nan(None) if column.dtype.is_float() else column).to_list()
    return column.to_numpy(dtype=object, na_value=None).tolist()


def _label(value: Any) -> str:
    if value is None:
        return ""
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
