"""What the report says about one horizon."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from markupsafe import Markup

from gridjob import wording
from gridjob.reports import answers, labels, plots
from gridjob.reports.contents import Contents
from gridjob.settings.planning import OTHER_CAUSES, UNKNOWN_CAUSES

_MOST_RISERS = 10


@dataclass(frozen=True)
class HorizonSummary:
    contents: Contents
    days: int

    def rows(self, table: str) -> list[Any]:
        return [row for row in self.contents.grid[table] if row.horizon_days == self.days]

    @cached_property
    def ranking(self) -> list[Any]:
        return [row for row in self.contents.ranking if row.horizon_days == self.days]

    @cached_property
    def changes(self) -> dict[str, Any]:
        return {row.feeder_id: row for row in self.rows("changes")}

    @cached_property
    def per_km(self) -> dict[str, Any]:
        return {row.feeder_id: row for row in self.rows("per_km")}

    @cached_property
    def models(self) -> dict[str, Any]:
        """The record of each model that has one, in the order in which they are shown."""
        found = {row.model: row for row in self.rows("calibration") if row.segment == "all"}
        return {
            name: found[name]
            for name in labels.MODELS
            if name in found and (name == "published" or found[name].n_forecasts)
        }

    @cached_property
    def segments(self) -> dict[str, Any]:
        rows = self.rows("calibration")
        return {r.segment: r for r in rows if r.model == "published" and r.segment != "all"}

    @cached_property
    def freshness(self) -> answers.Answer:
        return answers.freshness(self.contents.slot, self.contents.health)

    @property
    def n_live(self) -> int:
        """How many of the judged forecasts were published at the time."""
        live = self.segments.get("live")
        return live.n_forecasts if live else 0

    @cached_property
    def trust(self) -> answers.Answer:
        return answers.trust(self.models, self.n_live, self.flags, len(self.ranking))

    @cached_property
    def flags(self) -> dict[str, int]:
        """How many feeders carry each flag, the commonest first."""
        return dict(Counter(flag for row in self.ranking for flag in row.flags).most_common())

    @cached_property
    def shared_flags(self) -> list[str]:
        """Those on every feeder. Said once, they leave a feeder's own flags easy to see."""
        return [flag for flag, count in self.flags.items() if count == len(self.ranking)]

    @property
    def has_own_flags(self) -> bool:
        return len(self.flags) > len(self.shared_flags)

    def weak_segments(self) -> list[Any]:
        """Those that went wrong in a way that the record as a whole did not."""
        whole = self.models["published"].verdict_code if self.segments else None
        return [
            r for r in self.segments.values() if answers.is_amiss(r) and r.verdict_code != whole
        ]

    def risers(self) -> list[Any]:
        risen = [row for row in self.changes.values() if (row.change or 0) >= wording.LEAST_CHANGE]
        return sorted(risen, key=lambda row: (-row.change, row.rank))[:_MOST_RISERS]

    def causes(self) -> list[Any]:
        return [row for row in self.rows("area_causes") if row.area_kind == "grid"]

    def main_causes(self, kind: str) -> dict[str | None, str]:
        """Each area's largest group of causes that has a name, with its share."""
        totals = {row.area: row.expected_faults for row in self.rows(f"{kind}s")}
        return {
            row.area: f"{row.cause_group} {row.expected_faults / totals[row.area]:.0%}"
            for row in reversed(self.rows("area_causes"))  # so that the largest is written last
            if row.area_kind == kind and row.cause_group not in (UNKNOWN_CAUSES, OTHER_CAUSES)
        }

    def reliability_diagram(self) -> Markup | None:
        bins = [row for row in self.rows("bins") if row.n_forecasts >= plots.FEWEST_IN_BIN]
        return plots.reliability_diagram(bins, f"reliability {self.days}") if bins else None

    def capture_diagram(self) -> Markup | None:
        points = self.rows("capture")
        return plots.capture_diagram(points, f"capture {self.days}") if points else None
