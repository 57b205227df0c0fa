"""Numbers as people write them.

Most spellings can mean one thing only: 12,5 and 1.234,5 and 1 234.5. A single mark before exactly
three digits cannot, so 1.234 and 1,234 are read by the decimal mark that other numbers show.
"""

from datetime import date

import polars as pl

from gridjob.importing.sheet import as_text, is_missing, only
from gridjob.settings.files import DecimalMark
from gridjob.units import unit_in_cells

MILES = "length_mi"
_KM_PER_MILE = 1.609344
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_ONLY_COMMA = r"^-?[0-9]+(?:,[0-9]+)?$"
_GROUPED = r"^[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{0} ']\d{{3}})+)(?:{1}\d*)?(?:[eE][+-]?\d+)?$"
_CLOCK_LENGTH = r"""(?x) ^
    (?: (?<date>1899-12-31|1900-0[12]-[0-9]{2})\  | (?<days>[0-9]{1,4})\ ?(?:d|days?,?)?\  )?
    (?<hours>[0-9]{1,5}) : (?<minutes>[0-5][0-9])
    (?: : (?<seconds>[0-5][0-9](?:\.[0-9]+)?) )? $"""
_SPELLING = {"point": _GROUPED.format(",", r"\."), "comma": _GROUPED.format(".", ",")}


def _plain(text: pl.Series) -> pl.Series:
    """With ordinary digits and spaces, the minus sign in front, and no percent sign."""
    return (
        text.str.replace_all("[\u00b2\u00b3\u00b9\u2070-\u209f]", "^")  # 10² is not 102
        .str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace(r"(\d) ?%$", "$1")
        .str.replace(r"^\(([\d., ']+)\)$|^([\d., ']+)-$", "-${1}${2}")
    )


def read_numbers(cells: pl.Series, mark: DecimalMark | None) -> tuple[pl.Series, pl.Series]:
    """The numbers, and which cells hold something else. What is not finite is missing."""
    if mark == "comma" and cells.dtype == pl.String and cells.str.contains(_ONLY_COMMA).all():
        cells, mark = cells.str.replace(",", ".", literal=True), "point"  # the quick way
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
        if (is_percent := cells.str.ends_with("%").fill_null(False)).any():
            numbers = (numbers / 100).round(12).zip_with(is_percent, numbers)
        unread = numbers.is_null() & ~is_missing(cells)
    return pl.select(pl.when(numbers.is_finite()).then(numbers)).to_series(), unread


def without_unit(text: pl.Series) -> pl.Series:
    """12 mm is 12 in a column named rain_mm. Any other unit may need converting, and stays."""
    if not (unit := unit_in_cells(text.name)):
        return text
    spelled = rf"(?i)^([-+]?[\d.,' ]*\d)\s?°?{unit}$"
    return text.str.replace(spelled, "$1") if text.head(1000).str.contains(spelled).any() else text


def in_kilometres(feeders: pl.DataFrame) -> pl.DataFrame:
    """With length_km in place of a length in miles."""
    if MILES not in feeders.columns:
        return feeders
    given = pl.col("length_km") if "length_km" in feeders.columns else None
    converted = (pl.col(MILES) * _KM_PER_MILE).round(6)
    return feeders.with_columns(length_km=pl.coalesce(given, converted)).drop(MILES)


def read_clock_lengths(cells: pl.Series) -> pl.Series:
    """Seconds, where a length is written 1:30 (hours and minutes), 1:30:00 or 2d 01:30:00."""
    parts = cells.cast(pl.String).str.extract_groups(_CLOCK_LENGTH).struct.unnest()
    # Exports of workbooks give a length as a moment so long after the last day of 1899.
    workbook_days = pl.col("date").str.to_date("%F", strict=False) - date(1899, 12, 31)
    days = pl.coalesce(pl.col("days").cast(int), workbook_days.dt.total_days(), 0)
    minutes = (24 * days + pl.col("hours").cast(int)) * 60 + pl.col("minutes").cast(int)
    return parts.select(60 * minutes + pl.col("seconds").cast(float).fill_null(0)).to_series()


def decimal_marks(text: pl.Series, known: set[DecimalMark]) -> set[DecimalMark]:
    """The known decimal marks, and those that these cells show beyond doubt."""
    shown: dict[DecimalMark, str] = {"point": ".", "comma": ","}
    marks = set(known)
    for mark, sign in shown.items():
        if mark in marks or not text.str.contains(sign, literal=True).any():
            continue
        ending = rf"\d[{sign}](?:\d\d?|\d{{4,}})\)?-?$|(?:^-?0|\d{{4}}|[., ]\d{{3}})[{sign}]\d+$"
        # A few are enough, and they may be dates or other text.
        likely = _plain(text.filter(text.str.contains(ending)).head(100))
        if likely.str.contains(_SPELLING[mark]).any():
            marks.add(mark)
    return marks


def shown_mark(*columns: pl.Series) -> DecimalMark | None:
    """The decimal mark, if the columns show one and only one."""
    return only({mark for text in columns for mark in decimal_marks(text, set())})


def marks_of_counts(text: pl.Series) -> set[DecimalMark]:
    """In a count, beside the likes of 519, the mark in 1,124 can only be for thousands."""
    if not text.str.contains(r"^[1-9][0-9]*$").any():
        return set()
    ambiguous = text.filter(is_ambiguous(text))
    other: dict[DecimalMark, str] = {"point": ",", "comma": "."}
    return {mark for mark in other if ambiguous.str.contains(other[mark], literal=True).any()}


def is_ambiguous(text: pl.Series) -> pl.Series:
    return _plain(text).str.contains(_AMBIGUOUS).fill_null(False)


def is_code(text: pl.Series) -> pl.Series:
    """Digits that a number would not keep: leading zeros, or more than a float holds."""
    return text.str.contains(r"^(?:0[0-9]+|[0-9]{16,})$")


def unambiguous_text(numbers: pl.Series) -> pl.Series:
    """Numbers as text that means the same under either decimal mark, and shows neither."""
    return as_text(numbers).str.replace(r"^([^e]*\.[^e]*)$", "${1}e0")
