"""The investment plan, read and worded alike for the command, the sheet and the report."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gridjob.errors import InputError
from gridjob.planning.appraisal import COST, Grid
from gridjob.planning.plan import Visit, WorkPlan, plan
from gridjob.reports.labels import MEASURES
from gridjob.reports.newest_slot import PLANNING_DAYS, NewestSlot
from gridjob.store.database import Connection
from gridjob.store.planning import plans, stakes
from gridjob.wording import amount, counted, day, filled, price, share

QUESTION = (
    "The plan asks where money spent on lasting work removes the most loss over the years. "
    "The ranking asks where a fault is likeliest, and the work list where a visit this week "
    "prevents most, so the three name different feeders."
)
_UNPRICED_VISITS = 20

Table = list[dict[str, str]]


def read_grid(connection: Connection, slot: NewestSlot, days: int) -> Grid:
    return Grid(
        slot.as_of,
        days,
        stakes(connection, slot.settings.planning, days),
        plans.feeder_columns(connection, slot.settings),
        plans.latest_work(connection),
        plans.recent_faults(connection, slot.as_of),
    )


@dataclass(frozen=True)
class WordedPlan:
    plan: WorkPlan
    slot: NewestSlot
    most_visits: int | None = None
    area: str = "the whole grid"
    question = QUESTION

    @property
    def title(self) -> str:
        years, start = len(self.plan.years), day(self.slot.as_of, self.slot.settings.zone)
        return f"Investment plan for {self.area}: {counted(years, 'year')} from {start}"

    @property
    def summary(self) -> list[str]:
        made, worth = self.plan, self.plan.net_present_value
        cost = "an unknown cost" if made.cost is None else self._money(price, made.cost)
        loss = self._money(amount, made.removed) + " of losses"
        if made.by != COST:
            loss = f"{amount(made.removed)} {MEASURES[made.by]}"
        said = [
            f"{counted(len(made.visits), 'visit')} for {cost} would remove {loss} within the "
            f"plan's years, {share(made.removed / (made.at_stake or 1))} of what is expected."
        ]
        if worth is not None and made.visits:
            value = f"After its cost, its net present value is {self._money(amount, worth)}."
            said.append(f"The work goes on saving for as long as it lasts. {value}")
        if n_losing := sum((visit.net_present_value or 0) < 0 for visit in made.visits):
            said.append(f"Jobs that cost more than they save: {n_losing:,}. Plan by cost for none.")
        if made.budget_left is not None:
            said.append(f"Budget left: {self._money(price, made.budget_left)}.")
        if made.is_exhausted:
            said.append(f"No further work {'pays' if made.by == COST else 'would remove any'}.")
        else:
            said.append("Higher limits, in at least one year, would gain more.")
        if made.years[0].saifi_before is None:
            said.append("SAIFI and SAIDI need each feeder's customers, and faults' customers_out.")
        return said

    @property
    def assumptions(self) -> list[str]:
        made = self.plan
        budgets = [self._money(price, y.budget) for y in made.years if y.budget is not None]
        aim = "net present value" if made.by == COST else f"discounted {MEASURES[made.by]} removed"
        limits = f"Yearly budgets: {'; '.join(budgets) or 'no limit'}."
        if self.most_visits is not None:
            limits += f" At most {counted(self.most_visits, 'visit')} a year."
        reached = f"It reaches {amount(made.gain)}, and no plan can exceed {amount(made.at_most)}."
        return [
            f"The plan seeks the most {aim} in {self.area}. {limits} {reached}",
            *made.assumptions,
        ]

    @property
    def jobs(self) -> Table:
        return filled(
            {
                "Feeder": visit.feeder_id,
                "Year": str(visit.year) if len(self.plan.years) > 1 else "",
                "District": visit.district or "",
                "Substation": visit.substation or "",
                "Remedy": visit.remedy,
                self._priced("Cost"): price(visit.cost),
                self._priced("Net present value"): amount(visit.net_present_value),
                "Faults removed a year": amount(visit.faults_removed),
                "Customer-minutes removed a year": amount(visit.customer_minutes_removed),
                "Flags": ", ".join(visit.flags),
            }
            for visit in self.plan.visits
        )

    @property
    def years(self) -> Table:
        return filled(
            {
                "Year": str(year.year),
                "Jobs": f"{year.n_jobs:,}",
                self._priced("Cost"): price(year.cost),
                self._priced("Budget left"): price(year.budget_left),
                "Faults before → after": _change(year.faults_before, year.faults_after, 1),
                "SAIFI before → after": _change(year.saifi_before, year.saifi_after, 3),
                "SAIDI before → after, minutes": _change(year.saidi_before, year.saidi_after, 1),
            }
            for year in self.plan.years
        )

    def totals(self, by: str) -> Table:
        """By district or by remedy."""
        parts: dict[str, list[Visit]] = defaultdict(list)
        for visit in self.plan.visits:
            parts[getattr(visit, by) or "none given"].append(visit)
        return filled(
            {
                by.capitalize(): name,
                "Jobs": f"{len(visits):,}",
                self._priced("Cost"): price(_sum([visit.cost for visit in visits])),
                self._priced("Net present value"): amount(
                    _sum([visit.net_present_value for visit in visits])
                ),
            }
            for name, visits in sorted(parts.items())
        )

    @property
    def benefit(self) -> str:
        is_money = self.plan.by == COST
        return self._priced("Benefit") if is_money else f"Benefit ({MEASURES[self.plan.by]})"

    @property
    def curve(self) -> Table:
        return filled(
            {
                self._priced("Budget in all"): price(point.budget),
                "Jobs": f"{point.n_jobs:,}",
                self._priced("Cost"): price(point.cost),
                self.benefit: amount(point.benefit),
                self._priced("Net present value"): amount(point.net_present_value),
            }
            for point in self.plan.curve
        )

    def _priced(self, words: str) -> str:
        currency = self.slot.settings.planning.currency
        return f"{words} ({currency})" if currency else words

    def _money(self, worded: Callable[[float], str], value: float) -> str:
        return f"{worded(value)} {self.slot.settings.planning.currency}".rstrip()


def standing_plan(connection: Connection, slot: NewestSlot) -> WordedPlan | str | None:
    """The report's plan, or why the remedies give none. None without remedies.

    With no budget in the settings it holds all the work that pays, if that can be known.
    """
    planning = slot.settings.planning
    if not planning.remedies:
        return None
    try:
        grid = read_grid(connection, slot, slot.nearest_horizon(PLANNING_DAYS))
        is_priced = all(remedy.is_priced for remedy in planning.remedies) and any(
            planning.cost_per_fault or row.expected_cost is not None for row in grid.stakes
        )
        visits = None if planning.budgets or is_priced else _UNPRICED_VISITS
        return WordedPlan(
            plan(grid, planning, budgets=planning.budgets, visits=visits), slot, visits
        )
    except InputError as error:
        return str(error)


def _sum(values: Sequence[Any]) -> float | None:
    return None if None in values else sum(values)


def _change(before: float | None, after: float | None, digits: int) -> str:
    return "" if before is None else f"{before:,.{digits}f} → {after:,.{digits}f}"
