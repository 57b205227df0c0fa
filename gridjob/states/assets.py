"""Feeders as they were: today's values, with the changes since then undone."""

from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np
import polars as pl

from gridjob.errors import InputError
from gridjob.inputs import ASSET_CHANGE, FEEDER, UNDATED
from gridjob.settings import Settings
from gridjob.states.clock import ticks
from gridjob.states.knowledge import known_at, known_from, without_later_times

_TRUTHS = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}


class AssetHistory:
    def __init__(self, feeders: pl.DataFrame, changes: pl.DataFrame, settings: Settings) -> None:
        self._feeders, self._settings = feeders, settings
        known = pl.Series("known_from", known_from(ASSET_CHANGE, changes, settings))
        self._changes = changes.hstack([known])
        if len(changes):
            spelled = {name.lower(): name for name in feeders.columns if name not in UNDATED}
            attribute = pl.col("attribute").str.strip_chars().str.to_lowercase()
            # Whoever knows of a change also knows the value that it replaced.
            earliest = pl.col("known_from").cum_min(reverse=True).over("feeder_id", "attribute")
            self._changes = (
                self._changes.with_columns(
                    attribute.replace_strict(spelled, default=None, return_dtype=pl.String)
                )
                .drop_nulls("attribute")
                .sort("changed_at", "known_from", "old_value")
                .with_columns(earliest)
            )
        self.attributes = set(self._changes["attribute"])
        self._known_from = np.sort(self._changes["known_from"].to_numpy())

    def version_at(self, now: int) -> int:
        """How many changes were known. The feeders are the same for as long as this is."""
        return int(self._known_from.searchsorted(now, side="right"))

    def changes_at(self, now: int) -> pl.DataFrame:
        """The changes that were known. With `feeders_at(now)`, they lead further back."""
        changes = self._changes[:, :-1]
        is_all = self.version_at(now) == len(changes)
        return changes if is_all else changes.filter(self._changes["known_from"] <= now)

    def feeders_at(self, now: int, only: str | None = None) -> pl.DataFrame:
        """With `only`, no other attribute is taken back."""
        feeders = self._feeders
        if self.version_at(now) == len(self._changes):
            return feeders
        undone = self._changes.filter(pl.col("known_from") > now)
        undone = undone.filter(attribute=only) if only else undone
        for (name,), changes in undone.group_by("attribute"):
            first = changes.unique("feeder_id", keep="first")
            old = self._typed(first, feeders[str(name)])
            was = pl.col("feeder_id").replace_strict(
                first["feeder_id"], old, default=pl.col(str(name)), return_dtype=old.dtype
            )
            feeders = feeders.with_columns(was.alias(str(name)))
        return feeders

    def _typed(self, changes: pl.DataFrame, column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            return changes["old_value"]

        def time(text: str) -> datetime:
            at = datetime.fromisoformat(text)
            return at.replace(tzinfo=at.tzinfo or self._settings.zone).astimezone(UTC)

        parse: Callable[[str], object] = time if column.dtype.is_temporal() else _number
        values = []
        for feeder_id, text in changes.select("feeder_id", "old_value").rows():
            try:
                values.append(None if text is None else parse(text.strip()))
            except (ValueError, OverflowError):
                wanted = "a date such as 1987-06-30" if parse is time else "a number such as 12.5"
                raise InputError(
                    f"asset_change, feeder {feeder_id!r}: the old_value of {column.name} must be "
                    f"{wanted}, not {text!r}. Correct that row."
                ) from None
        return pl.Series(values, dtype=column.dtype)


def assets_at(
    feeders: pl.DataFrame, changes: pl.DataFrame, as_of: datetime, settings: Settings
) -> dict[str, pl.DataFrame]:
    """The feeders and their changes as known at `as_of`, from later ones."""
    is_listed = known_at(FEEDER, feeders, as_of, settings)
    history = AssetHistory(
        feeders if is_listed.all() else feeders.filter(is_listed), changes, settings
    )
    return {
        FEEDER.name: without_later_times(FEEDER, history.feeders_at(ticks(as_of)), as_of),
        ASSET_CHANGE.name: history.changes_at(ticks(as_of)),
    }


def _number(text: str) -> float | None:
    number = _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
    return number if abs(number) < float("inf") else None
