"""The year before the slot, for charting a feeder's risk against its faults, alarms and work."""

from datetime import datetime, timedelta
from typing import Any

from gridjob import wording
from gridjob.inputs import ALARM, FAULT, MAINTENANCE
from gridjob.reports.contents import Contents
from gridjob.reports.details import Table
from gridjob.states.coverage import Coverage
from gridjob.store.report_rows import WEEKS

_LANES = {FAULT.name: "faults", ALARM.name: "alarms", MAINTENANCE.name: "work"}


class RiskChart:
    """Times are given in weeks from the start of that year."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._zone = contents.slot.settings.zone
        self._start = contents.slot.as_of - timedelta(weeks=WEEKS)
        self._slots = sorted({row.as_of for row in contents.grid["averages"]})

    def frame(self) -> dict[str, Any]:
        """What every feeder's chart shares."""
        contents = self._contents
        days = [(self._start + timedelta(days=n)).astimezone(self._zone) for n in range(7 * WEEKS)]
        averages: dict[int, dict[datetime, float]] = {
            horizon: {} for horizon in contents.slot.horizons
        }
        for row in contents.grid["averages"]:
            averages.get(row.horizon_days, {})[row.as_of] = row.probability
        return {
            "weeks": WEEKS,
            "week_starts": [wording.day(day, self._zone) for day in days[::7]],
            "months": [{"week": self._week(d), "name": f"{d:%b %Y}"} for d in days if d.day == 1],
            "slots": [
                {"week": self._week(s), "day": wording.day(s, self._zone)} for s in self._slots
            ],
            "averages": {horizon: self._percents(by_slot) for horizon, by_slot in averages.items()},
            "lanes": [
                {
                    "name": name,
                    "label": name.title(),
                    "unknown": self._unknown(known) if known else [],
                }
                for feed, name in _LANES.items()
                for known in [contents.coverage.get(feed)]
                if feed == FAULT.name or (known and not known.is_absent)
            ],
        }

    def tables(self) -> dict[str, Table]:
        return {
            "risks": (
                (
                    row.feeder_id,
                    {
                        "horizon_days": row.horizon_days,
                        "chances": self._percents(
                            dict(zip(row.slots, row.probabilities, strict=True))
                        ),
                    },
                )
                for row in self._contents.feeders["risks"]
            ),
            "events": (
                (feeder_id, {"lane": _LANES[feed], "week": week, "count": count})
                for feed, rows in self._contents.weekly.items()
                for feeder_id, week, count in sorted(rows)
            ),
        }

    def _week(self, moment: datetime) -> float:
        return round(min(max((moment - self._start) / timedelta(weeks=1), 0), WEEKS), 2)

    def _percents(self, by_slot: dict[datetime, float]) -> list[float | None]:
        return [
            float(wording.chance(by_slot[slot]).strip("<>%")) if slot in by_slot else None
            for slot in self._slots
        ]

    def _unknown(self, coverage: Coverage) -> list[tuple[float, float]]:
        """Where an empty lane means that nothing is known, not that nothing happened."""
        edges = [0, *(self._week(edge) for span in coverage.spans for edge in span), WEEKS]
        return [
            (start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end
        ]
