"""Columns of moments as local clock readings and back, by the rules of gridjob.zones."""

from datetime import timedelta, timezone

import polars as pl

from gridjob.zones import changes, offsets

_CLOCK = pl.Datetime("us")


def _offsets(times: pl.Series, zone: str, edges: list[int]) -> pl.Series:
    """For each time, the offset that holds after as many changes as it has passed edges."""
    seconds = (times.dt.epoch("us") // 1_000_000).fill_null(0)
    passed = pl.Series(edges, dtype=pl.Int64).search_sorted(seconds, side="right")
    return (pl.Series(offsets(zone)) * 1_000_000).cast(pl.Duration("us")).gather(passed)


def local_clock(moments: pl.Series, zone: str) -> pl.Series:
    """What the zone's clocks read at each moment."""
    return moments.cast(_CLOCK) + _offsets(moments, zone, [c.at for c in changes(zone)])


def local_text(moments: pl.Series, zone: str) -> pl.Series:
    """As 2024-07-01T00:00:00+02:00."""
    ahead = _offsets(moments, zone, [c.at for c in changes(zone)]).dt.total_seconds()
    names = {s: timezone(timedelta(seconds=s)).tzname(None)[3:] or "+00:00" for s in offsets(zone)}
    suffix = ahead.replace_strict(names, return_dtype=pl.String)
    return local_clock(moments, zone).dt.to_string("%FT%T") + suffix


def moments_of(clock: pl.Series, zone: str) -> tuple[pl.Series, pl.Series]:
    """The moment of each reading by the offset before a nearby change, and by the one after it.

    The first is the earlier where the clocks repeat a reading, and the later where they skip it.
    """
    first, second = (
        clock - _offsets(clock, zone, [c.at + edge(c.before, c.after) for c in changes(zone)])
        for edge in (max, min)
    )
    return first.dt.replace_time_zone("UTC"), second.dt.replace_time_zone("UTC")
