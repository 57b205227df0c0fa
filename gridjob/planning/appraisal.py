"""What each remedy would cost and remove, on each feeder and in each year."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from gridjob.arrays import Floats
from gridjob.planning.ageing import ageing
from gridjob.planning.suitability import YEAR, buried, suitability
from gridjob.settings.planning import Planning
from gridjob.settings.remedies import Remedy
from gridjob.wording import counted

FAULTS, CUSTOMERS, MINUTES, COST = (
    "expected_faults",
    "expected_customers_out",
    "expected_customer_minutes",
    "expected_cost",
)
_NEARLY_A_YEAR = 330  # days
# Records begin a little before their first fault. That must not cost them a whole year.
_YEARS_TO_FIRST_FAULT = 0.05


@dataclass(frozen=True)
class Grid:
    """What a plan rests on. All of it covers the whole grid."""

    as_of: datetime
    horizon_days: int
    stakes: Sequence[Any]  # each feeder's expected losses, and its shares by group of causes
    columns: pl.DataFrame  # the feeders', as labels under lower-case names
    work: pl.DataFrame  # feeder_id, kind and the latest performed_at
    faults: pl.DataFrame  # of the last few years: feeder_id, occurred_at and cause


class Appraisal:
    """Arrays are by feeder, remedy and year, in that order. NaN is unknown."""

    def __init__(self, grid: Grid, rows: list[int], planning: Planning, n_years: int) -> None:
        """`rows` are the places in `grid.stakes` of the feeders to plan for."""
        remedies = planning.remedies
        self.planning, self.n_years = planning, n_years
        self.stakes = [grid.stakes[row] for row in rows]
        ids = pl.DataFrame({"feeder_id": [row.feeder_id for row in grid.stakes]})
        columns = ids.join(grid.columns, "feeder_id", "left", maintain_order="left")
        lengths = np.array([row.length_km for row in grid.stakes], float)
        is_buried, self.overhead_columns = buried(columns, lengths)
        self.ageing = ageing(columns, lengths, is_buried, grid.faults, grid.as_of, planning)
        self.suitability = [
            suitability(remedy, columns[rows], is_buried[rows], grid.work, grid.as_of)
            for remedy in remedies
        ]
        self.is_possible = np.stack(
            [
                (s.suits & ~s.lacks_overhead)[:, None] & (s.years_left[:, None] <= range(n_years))
                for s in self.suitability
            ],
            axis=1,
        )
        self.costs = np.column_stack([_cost(remedy, lengths[rows]) for remedy in remedies])
        self.lasts = np.array([remedy.lasts_years for remedy in remedies])

        years, groups = np.arange(n_years + self.lasts.max() - 1), list(self.stakes[0].shares)
        age = years - np.arange(n_years)[:, None]
        self.discount = (1.0 + planning.discount_rate) ** -years
        # By remedy, the year of the job, and the year of its effect.
        self.in_effect = (age >= 0) & (age < self.lasts[:, None, None])
        growth = (1.0 + self.ageing.rate * np.isin(groups, self.ageing.groups)[:, None]) ** years
        shares = np.array([[row.shares[group] for group in groups] for row in self.stakes])
        scale, self.basis = _to_a_year(grid)
        left = 1 - np.array([[r.removes.get(group, 0) for group in groups] for r in remedies])
        customers_left = left * [[1 - remedy.cuts_customers] for remedy in remedies]
        minutes_left = customers_left * [[1 - remedy.cuts_minutes] for remedy in remedies]
        self.before: dict[str, Floats] = {}  # by feeder and year
        self.removed: dict[str, Floats] = {}  # while the remedy is in effect
        for name, part in ((FAULTS, left), (CUSTOMERS, customers_left), (MINUTES, minutes_left)):
            loss = scale * np.array([[getattr(row, name)] for row in self.stakes], float) * shares
            self.before[name] = loss @ growth
            self.removed[name] = (loss[:, None] * (1 - part)) @ growth
        prices = {
            FAULTS: planning.cost_per_fault,
            CUSTOMERS: planning.cost_per_customer_out,
            MINUTES: planning.cost_per_customer_minute,
        }
        # Work that pays without a loss which the records lack also pays with it.
        self.lacking = [n for n in prices if prices[n] and np.isnan(self.before[n]).all()]
        for losses in (self.before, self.removed):
            parts = [
                price * losses[n] for n, price in prices.items() if price and n not in self.lacking
            ]
            losses[COST] = np.sum(parts or [losses[FAULTS] * np.nan], axis=0)

    def present_value(self, loss: str) -> Floats:
        """Of what a job removes over its whole life."""
        return np.einsum("frt,ryt->fry", self.removed[loss], self.in_effect * self.discount)

    @property
    def present_cost(self) -> Floats:
        return self.costs[:, :, None] * self.discount[: self.n_years]


def _to_a_year(grid: Grid) -> tuple[float, str]:
    """A short forecast holds one season, so its total is taken from whole years of records."""
    days, scale = grid.horizon_days, 365 / grid.horizon_days
    rests = f"Yearly losses come from the {days}-day forecast"
    if days >= _NEARLY_A_YEAR:
        return scale, f"{rests}."
    advice = "A horizon of 365 days would be a better basis."
    faults = grid.faults.filter(pl.col("feeder_id").is_in([row.feeder_id for row in grid.stakes]))
    ago = (grid.as_of.timestamp() - faults["occurred_at"].dt.epoch("s")) / YEAR.total_seconds()
    span = float(ago.to_numpy().max(initial=0))
    if not (n_years := int(span + _YEARS_TO_FIRST_FAULT)):
        return scale, f"{rests}, as if its season lasted all year. {advice}"
    yearly = float((ago < n_years).sum()) / min(n_years, span)
    return yearly / sum(row.expected_faults for row in grid.stakes), (
        f"{rests}, scaled to the {yearly:,.0f} faults a year that the grid has had over "
        f"{counted(n_years, 'year')}. {advice}"
    )


def _cost(remedy: Remedy, lengths: Floats) -> Floats:
    if remedy.cost_per_km:
        return (remedy.cost or 0) + remedy.cost_per_km * np.where(lengths > 0, lengths, np.nan)
    return np.full(len(lengths), (remedy.cost or 0) if remedy.is_priced else np.nan, float)
