"""Dates and times as people write them, and local time across clock changes."""

import re
from datetime import UTC, datetime

import polars as pl

from gridjob.importing.sheet import as_text, is_missing
from gridjob.local_times import moments_of
from gridjob.settings.files import DateOrder
from gridjob.zones import zone_named

_ISO = r"^\d{4}-\d\d-\d\d"
_ISO_FORMATS = ("%FT%T%.f%#z", "%F %T%.f%#z", "%F %T%.f", "%FT%T%.f", "%F")
_SPELLING = r"""(?x) ^ (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?<a>[0-9]{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?<mark>[-/.\ ])\ ?
    (?<b>[0-9]{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\ ]+ (?<c>[0-9]{1,4})\.?
    (?: [t,:_\ ]+ (?<hour>[0-9]{1,2}) [:.] (?<minute>[0-5][0-9])
        (?: [:.] (?<second>[0-5][0-9]) (?:[.,] (?<fraction>[0-9]+))? )?
        \ ? (?:(?<half>[ap])m)?
        \ ? (?<utc>z|utc|gmt)?
        (?: (?<sign>[+-]) (?<zone_hour>[01]?[0-9]) :? (?<zone_minute>[0-5][0-9])? )?
    )? $"""
# Seconds or milliseconds from 2001 to 2030, which no other spelling resembles.
_UNIX = r"^(1[0-8][0-9]{8}(?:[0-9]{3})?)$"
_ENDS_IN_A_CLOCK = (
    r"""(?x) \d\.? [t,:_\ ]+ \d\d? [:.] \d\d (?:[:.]\d\d (?:[.,]\d+)?)? (?:\ [ap]m)? $"""
)
# The halves of the day, as the locales with a 12-hour clock write them.
_HALVES = {
    "am": r"a\.? ?m|vorm|π\.? ?μ|öö|ص|上午|午前|오전",
    "pm": r"p\.? ?m|nachm|μ\.? ?μ|ös|م|下午|午後|오후",
}
_OVER_12 = "(?:1[3-9]|2[0-9]|3[01])"  # a day that cannot be a month
_ZEROS = r"^00[-/.0: ]{6,}$"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_NAIVE = pl.Datetime("us")
_FIRST_YEAR, _LAST_YEAR = 1800, 2200
_FIRST_LOGS = 1990
_NEVER = 9999  # the year that databases give to an open end


def date_orders(text: pl.Series) -> set[DateOrder]:
    """The orders that these cells show beyond doubt: 25/03/2024 has its day first."""
    year = r"(?:[-/ ]\d{4}|/\d\d\b)"
    forms: dict[DateOrder, str] = {
        "dmy": rf"^{_OVER_12}[-/ ]\d\d?{year}",
        "mdy": rf"^\d\d?(?:[-/ ]{_OVER_12}{year}|\.{_OVER_12}\.\d{{4}})",
    }
    return {order for order, form in forms.items() if text.str.contains(form).any()}


def half_converted(text: pl.Series) -> tuple[str, str] | None:
    """A spreadsheet set to the other order swaps 03/04/2024, and leaves 25/04/2024 as text.

    If that seems to have happened, one of the swapped dates and one of those left.
    """
    slashed = text.filter(text.str.contains(r"^\d\d?/\d\d?/\d"))
    converted = text.filter(text.str.contains(_ISO))
    if min(len(slashed), len(converted)) < 3:
        return None
    could_not_swap = slashed.str.contains(rf"^(?:\d\d?/)?{_OVER_12}/").all()
    if could_not_swap and not converted.str.contains(rf"^\d{{4}}-\d\d-{_OVER_12}").any():
        return str(converted.min()), str(slashed.min())
    return None


def are_midnights(clock: pl.Series) -> bool:
    return (clock == clock.dt.truncate("1d")).all()


def join_date_and_time(dates: pl.Series, times: pl.Series) -> pl.Series:
    """One column of text from two. A workbook gives both as whole moments."""
    midnight = rf"(?i)[t ](?:0?0:00(?::00[.0]*)?|12:00(?::00)? ?(?:{_HALVES['am']})\.?)$"
    day = as_text(dates).str.replace(midnight, "")
    time = (
        as_text(times)
        .str.replace(r"^(?:1899-12-3[01]|19[07]0-01-01)[T ]", "")
        .str.replace(r"^(\d?\d)(\d\d)$", "$1:$2")
        .str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3")
    )
    parts = (pl.when(~is_missing(part)).then(part) for part in (day, time))
    text = pl.concat_str(*parts, separator=" ", ignore_nulls=True).replace("", None)
    return pl.select(text.alias(dates.name)).to_series()


def says_utc(header: str) -> bool:
    """Start (UTC), start_utc and StartUTC do, but not Start (UTC+1)."""
    return bool(re.search(r"(?:UTC|GMT|(?<![A-Za-z])(?i:utc|gmt))(?![A-Za-z]| ?[+-] ?\d)", header))


def in_utc(cells: pl.Series) -> pl.Series:
    """With UTC marked on each time of day that has no zone, so that a rejects file keeps it."""
    if cells.dtype == pl.Datetime:
        return cells if are_midnights(cells) else cells.dt.convert_time_zone("UTC")
    if cells.dtype != pl.String:
        return cells
    distinct = cells.unique()
    clocks = distinct.filter(plain_times(distinct).str.contains(_ENDS_IN_A_CLOCK))
    return cells.replace(clocks, clocks + " Z")


def plain_times(text: pl.Series) -> pl.Series:
    """In lower case, with marks between the parts, and with am or pm after the clock."""
    text = (
        text.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all("[\u200e\u200f]", "")
        .str.replace(r"^(\d+) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]", "$1-$2-$3 ")
        .str.replace_all(r"\s+", " ")
        .str.strip_chars_end()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)( |$)", "$1-$2-$3$4")
        .str.replace(r"^(\d\d)([a-z]{3})(\d{2,4})", "$1-$2-$3")
        .str.replace(r"\b(\d\d?) ?h ?(\d\d)\b", "$1:$2")
        .str.replace(r"(:\d\d) ?(?:h|hrs?|uhr)\b\.?", "$1")
    )
    for half, words in _HALVES.items():
        text = text.str.replace(rf"(^| )(?:{words})\.? ?(\d\d?:[\d:]+)", f"${{1}}${{2}} {half}")
        text = text.str.replace(rf"(\d) ?(?:{words})\.?($|[ +-]|z|utc|gmt)", f"$1 {half}$2")
    return text.str.replace(r"( \d\d?) ([ap]m)\b", "$1:00 $2")


def read_times(cells: pl.Series, order: DateOrder | None, zone: str = "UTC") -> pl.DataFrame:
    """For each cell: `clock`, `is_utc` (else it is local), `unread`, `ambiguous`, `short_year`."""
    if cells.dtype.is_temporal():
        is_utc = getattr(cells.dtype, "time_zone", None) is not None
        times = pl.DataFrame({"clock": cells.cast(_NAIVE)}).with_columns(
            is_utc=is_utc, unread=False, ambiguous=False, short_year=False
        )
    else:
        text = cells.cast(pl.String).rename("text")
        distinct = text.unique().drop_nulls()
        read = _read_iso(distinct)
        if read is None:
            read = _read_spelled(distinct, order, zone)
        times = text.to_frame().join(read, on="text", how="left", maintain_order="left")
    year = pl.col("clock").dt.year()
    plausible = year.is_between(_FIRST_YEAR, _LAST_YEAR)
    return times.select(
        pl.when(plausible).then("clock").alias("clock"),
        pl.col("is_utc", "ambiguous", "short_year").fill_null(False),
        (pl.col("unread") | ~(plausible | (year == _NEVER))).fill_null(False).alias("unread"),
    )


def in_doubtful_years(times: pl.DataFrame) -> pl.Series:
    """Which of read_times' rows have a two-digit year that no log of events is likely to reach.

    67 is 2024 in Thailand, and 45 in the Islamic calendar.
    """
    is_recent = times["clock"].dt.year().is_between(_FIRST_LOGS, datetime.now(UTC).year + 1)
    return times["short_year"] & ~is_recent


def _read_iso(text: pl.Series) -> pl.DataFrame | None:
    """The quick way, for a column that a program wrote in one ISO 8601 form."""
    if not text.str.contains(_ISO).all():
        return None
    for form in _ISO_FORMATS:
        if text.head(1).str.to_datetime(form, strict=False).has_nulls():
            continue
        clock = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if not clock.has_nulls():
            return pl.DataFrame({"text": text, "clock": clock.cast(_NAIVE)}).with_columns(
                is_utc=form.endswith("z"), unread=False, ambiguous=False, short_year=False
            )
    return None


def _read_spelled(text: pl.Series, order: DateOrder | None, zone: str) -> pl.DataFrame:
    spelled = plain_times(text)
    for name, from_utc in _zone_names(zone).items():
        spelled = spelled.str.replace(rf" {name}$", from_utc)
    parts = spelled.str.extract_groups(_SPELLING).struct.unnest()
    day, ambiguous = _day(order)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = pl.duration(minutes=sign * (60 * _int("zone_hour") + _int("zone_minute")))
    millis = text.str.extract(_UNIX).str.pad_end(13, "0").cast(pl.Int64)
    since_1970 = (millis * 1000).cast(_NAIVE)
    read = parts.select(
        text=text,
        clock=pl.coalesce(day + _time_of_day() - offset, since_1970),
        is_utc=pl.col("utc").is_not_null()
        | pl.col("sign").is_not_null()
        | since_1970.is_not_null(),
        ambiguous=ambiguous,
        short_year=~pl.any_horizontal(pl.col("a", "c").str.contains("[0-9]{3}")),
    )
    return read.with_columns(
        unread=pl.col("clock").is_null() & ~is_missing(text) & ~text.str.contains(_ZEROS)
    )


def _zone_names(zone: str) -> dict[str, str]:
    """The offsets of PST and PDT, say. Another zone's names can mean several things."""
    # Records keep the names of their day, which the zone may have given up since.
    years = range(1990, datetime.now(UTC).year + 1)
    seasons = (datetime(y, month, 1, tzinfo=zone_named(zone)) for y in years for month in (1, 7))
    return {f"{at:%Z}".lower(): f"{at:%z}" for at in seasons if f"{at:%Z}".isalpha()}


def _int(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64).fill_null(0)


def _day(order: DateOrder | None) -> tuple[pl.Expr, pl.Expr]:
    """The date that the parts a, b and c spell, and whether another order would change it."""
    a, b, c, mark = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("mark")
    a_is_word, b_is_word = a.str.contains("[a-z]"), b.str.contains("[a-z]")
    short_year = c.str.len_bytes() <= 2
    year_first = ~a_is_word & ((a.str.len_bytes() == 4) | (short_year & (order == "ymd")))
    month_first = ~year_first & ~b_is_word & (a_is_word | (order == "mdy"))
    year = pl.when(year_first).then(a).otherwise(c).cast(pl.Int64, strict=False)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    # Records lie in the past: 65 is 1965.
    latest = datetime.now(UTC).year + 10
    full_year = pl.when(year < 100).then(latest - (latest - year) % 100).otherwise(year)
    month_number = month.replace_strict(
        _MONTH_NUMBERS, default=month.cast(pl.Int64, strict=False), return_dtype=pl.Int64
    )
    date = pl.concat_str(full_year, month_number, day, separator="-").str.to_datetime(
        "%Y-%m-%d", time_unit="us", strict=False
    )
    # Nobody writes the month first with points, but 24-03-25 may well start with its year.
    swappable = (a.str.zfill(2) != b.str.zfill(2)) | (short_year & (mark == "-"))
    in_digits = ~(year_first | a_is_word | b_is_word)
    return date, in_digits & (mark != ".") & swappable & (order in (None, "ymd"))


def _time_of_day() -> pl.Expr:
    hour, half = _int("hour"), pl.col("half")
    within_hour = pl.duration(
        minutes=_int("minute"),
        seconds=_int("second"),
        microseconds=pl.col("fraction").fill_null("").str.pad_end(6, "0").str.head(6).cast(int),
    )
    is_end_of_day = (hour == 24) & (within_hour == pl.duration(seconds=0))
    hours = (
        pl.when(half.is_null() & ((hour < 24) | is_end_of_day))
        .then(hour)
        .when(half.is_not_null() & (hour <= 12))
        .then(hour % 12 + 12 * (half == "p").cast(int))
    )
    return pl.duration(hours=hours) + within_hour


def moments(times: pl.DataFrame, zone: str) -> tuple[pl.Series, pl.Series]:
    """The earliest and latest moment that each of read_times' rows can be.

    They differ in the hour that repeats when clocks go back, and are null in the one skipped.
    """
    first, second = moments_of(times["clock"], zone)
    clock = pl.col("clock")
    # Where clocks go forward at midnight, that day starts when they have.
    start_of_day = pl.when(clock == clock.dt.truncate("1d")).then(first)
    earliest, latest = times.select(
        pl.when("is_utc")
        .then(clock.dt.replace_time_zone("UTC"))
        .when(first <= second)
        .then(moment)
        .otherwise(start_of_day)
        .alias(name)
        for name, moment in (("earliest", first), ("latest", second))
    )
    return earliest, latest
