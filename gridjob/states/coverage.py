"""When and where a feed was delivering. Any other time is unknown, not quiet."""

from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gridjob.arrays import Floats, Ints, Mask
from gridjob.states.clock import DAY, LATEST, ticks

Span = tuple[datetime, datetime]
Kind = Literal["declared", "silent", "no_cause", "jump"]

_PROBLEMS: dict[Kind, str] = {
    "declared": "In a declared gap",
    "silent": "Silent, or nearly,",
    "no_cause": "Causes missing",
    "jump": "Far more alarms than usual, with no faults to match,",
}


class Gap(NamedTuple):
    start: datetime
    end: datetime  # the coverage's as_of, if it has not ended
    kind: Kind
    area: str | None = None  # None: the whole grid

    @property
    def place(self) -> str:
        return "" if self.area is None else f" in {self.area or 'feeders with no district'}"


@dataclass(frozen=True)
class Coverage:
    """What was known at `as_of` about one feed. Without `in_area`, it speaks of the whole grid."""

    as_of: datetime
    begins: datetime | None = None  # None: the feed has never had a row that counts
    last_row_at: datetime | None = None
    gaps: tuple[Gap, ...] = ()  # in order of start
    # The area of each of the records' feeders, in order of id. It is "" for none.
    areas: pl.Series = field(default_factory=pl.Series, compare=False)

    @property
    def is_absent(self) -> bool:
        return self.begins is None

    @property
    def is_live(self) -> bool:
        """Whether the feed was delivering right up to `as_of`."""
        return bool(self.spans) and self.spans[-1][1] == self.as_of

    @property
    def open_gaps(self) -> list[Gap]:
        """Those that last until `as_of`: the grid's if it has any, or else the areas'."""
        gaps = [gap for gap in self.gaps if gap.end == self.as_of]
        return [gap for gap in gaps if gap.area is None] or gaps

    def problem(self, zone: tzinfo) -> str | None:
        """The open gaps in words."""
        said = [
            f"{_PROBLEMS[gap.kind]}{gap.place} since {gap.start.astimezone(zone).date()}."
            for gap in self.open_gaps
        ]
        return " ".join(said) or None

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        """The stretches of time in which no row means that nothing happened."""
        if self.begins is None:
            return ()
        spans, start = [], self.begins
        for gap in self.gaps:
            if gap.area is None:
                spans.append((start, gap.start))
                start = max(start, gap.end)
        return tuple((a, b) for a, b in [*spans, (start, self.as_of)] if a < b)

    def in_area(self, area: str) -> "Coverage":
        own = (gap._replace(area=None) for gap in self.gaps if gap.area in (None, area))
        return replace(self, gaps=tuple(own))

    @cached_property
    def areas_with_gaps(self) -> list[tuple[Mask, "Coverage"]]:
        """The feeders and the coverage of each area that has gaps of its own."""
        return [(members, self.in_area(name)) for name, members in self._members.items()]

    def knows(self, feeders: NDArray[np.integer], start: Ints | int, end: Ints | int) -> Mask:
        """Whether all of start <= time < end is known for each feeder. -1 is one in no area."""
        known = np.zeros(len(feeders), dtype=bool)
        for first, last in self.spans:
            known |= (ticks(first) <= start) & (end <= ticks(last))
        for members, own in self.areas_with_gaps:
            known &= ~np.append(members, False)[feeders] | own.knows(feeders, start, end)
        return known

    def covers(self, start: datetime, end: datetime) -> bool:
        """The same for the grid as a whole."""
        return bool(self.knows(np.array([-1]), ticks(start), ticks(end))[0])

    def shares(self, edges: Ints) -> Floats:
        """The known part, in days, of each interval between neighbouring edges."""
        known = np.zeros(len(edges) - 1)
        for first, last in self.spans:
            within = np.minimum(np.maximum(edges, ticks(first)), ticks(last))
            known += (within[1:] - within[:-1]) / float(DAY)
        return known

    def hides(self, feeders: Ints, at: Ints) -> Mask:
        """Which rows, of these feeders at these times, lie in a gap."""
        hidden = np.zeros(len(at), dtype=bool)
        earliest = at.min(initial=LATEST)
        for gap in (gap for gap in self.gaps if ticks(gap.end) > earliest):
            inside = (ticks(gap.start) <= at) & (at < ticks(gap.end))
            hidden |= inside if gap.area is None else inside & self._members[gap.area][feeders]
        return hidden

    @cached_property
    def _members(self) -> dict[str, Mask]:
        """The feeders of each area that has gaps of its own."""
        names = sorted({gap.area for gap in self.gaps if gap.area is not None})
        return {name: (self.areas == name).to_numpy() for name in names}
