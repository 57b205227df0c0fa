"""Numbers as people write them.

Most spellings can mean one thing only: 12,5 and 1.234,5 and 1 234.5. A single mark before exactly
three digits cannot, so 1.234 and 1,234 are read by the decimal mark that other numbers show.
"""

import polars as pl

from gridjob.importing.options import DecimalMark
from gridjob.importing.sheet import is_missing

_DOUBTFUL = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{0} ']\d{{3}})+)(?:{1}\d*)?(?:[eE][+-]?\d+)?$"
_SPELLING = {"point": _GROUPED.format(",", r"\."), "comma": _GROUPED.format(".", ",")}


def _plain(text: pl.Series) -> pl.Series:
    """With ordinary digits and spaces, and the minus sign in front."""
    return (
        text.str.replace_all("[\u00b2\u00b3\u00b9\u2070-\u209f]", "^")  # 10² is not 102
        .str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace(r"^\(([\d., ']+)\)$|^([\d., ']+)-$", "-${1}${2}")
    )


def read_numbers(cells: pl.Series, mark: DecimalMark | None) -> tuple[pl.Series, pl.Series]:
    """The numbers, and which cells hold something else. What is not finite is missing."""
    numbers = cells.cast(pl.Float64, strict=False)
    unread = numbers.is_null() & cells.is_not_null()
    if cells.dtype.is_temporal():
        return numbers.clear(len(cells)), cells.is_not_null()
    if cells.dtype == pl.String and (mark == "comma" or unread.any()):
        text = _plain(cells)
        by_point = text.str.replace_all("[, ']", "").cast(pl.Float64, strict=False)
        by_comma = text.str.replace_all("[. ']", "").str.replace(",", ".", literal=True)
        fits_point, fits_comma = (text.str.contains(form) for form in _SPELLING.values())
        numbers = pl.select(
            pl.when(fits_comma & (~fits_point | (mark == "comma")))
            .then(by_comma.cast(pl.Float64, strict=False))
            .when(fits_point)
            .then(by_point)
            .otherwise(numbers)
        ).to_series()
        unread = numbers.is_null() & ~is_missing(cells)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series(), unread


def decimal_marks(text: pl.Series) -> set[DecimalMark]:
    """The decimal marks that these cells show beyond doubt."""
    shown: dict[DecimalMark, str] = {"point": ".", "comma": ","}
    marks = set()
    for mark, sign in shown.items():
        ending = rf"\d[{sign}](?:\d\d?|\d{{4,}})\)?-?$|(?:^-?0|\d{{4}}|[., ]\d{{3}})[{sign}]\d+$"
        # A few are enough, and they may be dates or other text.
        likely = _plain(text.filter(text.str.contains(ending)).head(100))
        if likely.str.contains(_SPELLING[mark]).any():
            marks.add(mark)
    return marks


def is_doubtful(text: pl.Series) -> pl.Series:
    return _plain(text).str.contains(_DOUBTFUL).fill_null(False)


def is_code(text: pl.Series) -> pl.Series:
    """Digits that a number would not keep: leading zeros, or more than a float holds."""
    return text.str.contains(r"^(?:0[0-9]+|[0-9]{16,})$")


def without_doubt(numbers: pl.Series) -> pl.Series:
    """Numbers as text that means the same under either decimal mark, and shows neither."""
    return numbers.cast(pl.String).str.replace(r"^([^e]*)$", "${1}e0")
