"""Whose earlier events each feeder inherits through renames, splits and merges."""

from collections import defaultdict
from itertools import groupby

import numpy as np
import polars as pl

from gridjob.arrays import Ints, Mask
from gridjob.errors import InputError
from gridjob.inputs import SUCCESSION
from gridjob.settings import Settings
from gridjob.states.clock import EARLIEST, LATEST
from gridjob.states.knowledge import known_from

# An origin's events before a time, and when that claim on them became known.
Claim = tuple[int, int, int]


class Lineage:
    """Legacies: `heir` has `share` of `origin`'s events from `before`, as from `known_from`.

    Feeders are places in `ids`. What a feeder gave away is a legacy with a negative share.
    """

    def __init__(
        self, successions: pl.DataFrame, ids: pl.Series, since: Ints, settings: Settings
    ) -> None:
        held: defaultdict[int, defaultdict[Claim, float]] = defaultdict(lambda: defaultdict(float))
        links = _links(successions, settings) if len(successions) else []
        place = {name: number for number, name in enumerate(ids if links else ())}
        for at, together in groupby(links, key=lambda link: link[0]):
            # Applied at once, so that two feeders can swap their names.
            passed = []
            for _, old_id, new_id, known, share, is_given_up in together:
                if old_id not in place or new_id not in place:
                    continue
                old, new = place[old_id], place[new_id]
                known = max(known, int(since[old]), int(since[new]))
                claims = {(old, LATEST, EARLIEST): 1.0, **held[old]}
                for (origin, before, known_before), part in sorted(claims.items()):
                    claim = origin, min(before, at), max(known, known_before)
                    passed.append((new, claim, part * share))
                    if is_given_up:
                        passed.append((old, claim, -part * share))
            for heir, claim, part in passed:
                held[heir][claim] += part
        legacies = sorted(
            (heir, *claim, part) for heir in held for claim, part in held[heir].items() if part
        )
        table = np.array([legacy[:4] for legacy in legacies], np.int64).reshape(-1, 4)
        self.heir, self.origin, self.before, self.known_from = table.T
        self.share = np.array([legacy[4] for legacy in legacies])

    def __len__(self) -> int:
        return len(self.heir)

    def copies(self, feeder: Ints, at: Ints) -> tuple[Ints, Ints]:
        """Each pair of an event and a legacy that holds it, as places among both."""
        rows = np.flatnonzero(np.isin(feeder, self.origin))
        events = pl.DataFrame({"row": rows, "origin": feeder[rows], "at": at[rows]})
        legacies = pl.DataFrame(
            {"legacy": np.arange(len(self)), "origin": self.origin, "before": self.before}
        )
        pairs = events.join(legacies, on="origin").filter(pl.col("at") < pl.col("before"))
        pairs = pairs.sort("legacy", "row")
        return pairs["row"].to_numpy(), pairs["legacy"].to_numpy()

    def inherited(self, now: int) -> Mask:
        """The legacies, known at `now`, that bring another feeder's history."""
        return (self.known_from <= now) & (self.share > 0) & (self.heir != self.origin)

    def earliest(self, starts: Ints, now: int) -> Ints:
        """For each feeder, the earliest start among itself and those that it inherits from."""
        if not len(self):
            return starts
        chosen, starts = self.inherited(now), starts.copy()
        np.minimum.at(starts, self.heir[chosen], starts[self.origin[chosen]])
        return starts


def _links(
    successions: pl.DataFrame, settings: Settings
) -> list[tuple[int, str, str, int, float, bool]]:
    """In order of time. Successors with no share divide equally what the others leave."""
    share, change = pl.col("share"), ("predecessor_id", "changed_at", "known")
    links = (
        successions.with_columns(known=pl.Series(known_from(SUCCESSION, successions, settings)))
        .drop_nulls("predecessor_id")
        .sort("changed_at", "predecessor_id", "feeder_id", "known", "share")
        .unique(["changed_at", "predecessor_id", "feeder_id"], keep="first", maintain_order=True)
    )
    # Thirds written as 0.34 add up to a little more than the whole.
    for bad in links.filter((share <= 0) | (share.sum().over(change) > 1.02 + 1e-9)).rows(
        named=True
    ):
        raise InputError(
            f"succession: the shares of {bad['predecessor_id']!r} on {bad['changed_at']:%Y-%m-%d} "
            "must each be above 0, and add up to at most 1. Write 40% as 0.4."
        )
    left = (1 - share.sum()).clip(0) / share.null_count()
    return links.select(
        pl.col("changed_at").dt.epoch("us"),
        "predecessor_id",
        "feeder_id",
        "known",
        (share / share.sum().clip(1)).fill_null(left).over(change),
        is_given_up=share.is_not_null(),
    ).rows()
