"""Which remedies on which feeders remove the most expected loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridjob.errors import InputError
from gridjob.planning.knapsack import best_choices
from gridjob.settings.planning import Planning, Remedy

_LOSSES = ("expected_cost", "expected_customer_minutes", "expected_faults")
_EXAMPLE = """
[[planning.remedies]]
name = "trim trees"
cost = 1000
cost_per_km = 400
removes = { trees = 0.6, weather = 0.2 }"""


@dataclass(frozen=True)
class Visit:
    feeder_id: str
    name: str | None
    district: str | None
    remedy: str
    cost: float | None
    faults_removed: float
    customer_minutes_removed: float | None
    cost_removed: float | None
    flags: list[str]


@dataclass(frozen=True)
class WorkPlan:
    by: str  # the loss that it removes the most of: a column of current_priority
    visits: list[Visit]  # those that remove the most come first
    cost: float | None
    removed: float
    at_stake: float  # on all the feeders considered
    at_most: float  # no plan within the same limits removes more
    assumptions: list[str]

    @property
    def costs_more_than_it_removes(self) -> bool:
        return self.by == "expected_cost" and self.removed < (self.cost or 0)


def plan(
    stakes: Sequence[Any],
    planning: Planning,
    *,
    budget: float | None = None,
    visits: int | None = None,
    by: str | None = None,
) -> WorkPlan:
    """`stakes` are the store's. By default the loss is money, else minutes, else faults."""
    _check(stakes, planning, budget)
    losses = {name: np.array([getattr(row, name) for row in stakes], float) for name in _LOSSES}
    by = by or next(name for name in _LOSSES if not np.isnan(losses[name]).all())
    remedies = planning.remedies
    lengths = np.array([row.length_km for row in stakes], float)
    costs = np.column_stack([_cost(remedy, lengths) for remedy in remedies])
    shares = {g: np.array([row.shares[g] for row in stakes]) for g in stakes[0].shares}
    removed = np.column_stack(
        [sum(shares[g] * share for g, share in remedy.removes.items()) for remedy in remedies]
    )
    gains = np.nan_to_num(losses[by])[:, None] * removed
    if budget is not None:
        gains[np.isnan(costs)] = 0
    choice, at_most = best_choices(gains, np.nan_to_num(costs), budget, visits)

    rows = np.flatnonzero(choice >= 0)
    rows = rows[np.argsort(-gains[rows, choice[rows]], kind="stable")]
    chosen = [
        Visit(
            stakes[row].feeder_id,
            stakes[row].name,
            stakes[row].district,
            remedies[remedy].name,
            _known(costs[row, remedy]),
            float(losses["expected_faults"][row] * removed[row, remedy]),
            _known(losses["expected_customer_minutes"][row] * removed[row, remedy]),
            _known(losses["expected_cost"][row] * removed[row, remedy]),
            stakes[row].flags,
        )
        for row, remedy in zip(rows.tolist(), choice[rows].tolist(), strict=True)
    ]
    assumptions = [*(_described(r, planning.currency) for r in remedies), *_prices(planning)]
    assumptions.append("One remedy a feeder. Its effect starts at once and lasts the horizon.")
    if n_unknown := np.isnan(losses[by]).sum():
        assumptions.append(f"Feeders left out because this loss is unknown: {n_unknown:,}.")
    if budget is not None and (n_unknown := np.isnan(costs).any(axis=1).sum()):
        assumptions.append(f"Feeders with no length, so no remedy priced per km: {n_unknown:,}.")
    total = float(gains[rows, choice[rows]].sum())
    spent = _known(costs[rows, choice[rows]].sum())
    return WorkPlan(
        by, chosen, spent, total, float(np.nansum(losses[by])), max(at_most, total), assumptions
    )


def _check(stakes: Sequence[Any], planning: Planning, budget: float | None) -> None:
    if not planning.remedies:
        raise InputError(
            "No remedy is set, and gridjob does not guess what yours achieve. "
            f"Add at least one to the settings file, like this:{_EXAMPLE}"
        )
    if not stakes:
        raise InputError("No feeder there has a forecast in the newest slot.")
    for remedy in planning.remedies:
        if budget is not None and remedy.cost is None and remedy.cost_per_km is None:
            raise InputError(f"The remedy {remedy.name!r} needs a cost to be fitted to a budget.")
        if unknown := sorted(set(remedy.removes) - set(stakes[0].shares)):
            raise InputError(
                f"The newest slot was published before {unknown[0]!r} became a group of causes. "
                "Plan again after the next slot."
            )


def _cost(remedy: Remedy, lengths: Any) -> Any:
    if remedy.cost_per_km:
        return (remedy.cost or 0) + remedy.cost_per_km * np.where(lengths > 0, lengths, np.nan)
    is_priced = (remedy.cost, remedy.cost_per_km) != (None, None)
    return np.full(len(lengths), (remedy.cost or 0) if is_priced else np.nan, float)


def _known(number: float) -> float | None:
    return None if np.isnan(number) else float(number)


def _amounts(currency: str, **per: float | None) -> str:
    return " + ".join(
        f"{amount:,.12g} {currency}".rstrip() + f" per {unit.replace('_', ' ')}"
        for unit, amount in per.items()
        if amount is not None
    )


def _described(remedy: Remedy, currency: str) -> str:
    price = _amounts(currency, visit=remedy.cost, km=remedy.cost_per_km)
    effects = ", ".join(f"{group} {100 * share:.4g}%" for group, share in remedy.removes.items())
    cost = f"costs {price}" if price else "has no cost set"
    return f"{remedy.name}: {cost}, and removes these shares of faults: {effects}."


def _prices(planning: Planning) -> list[str]:
    prices = _amounts(
        planning.currency,
        fault=planning.cost_per_fault,
        customer_out=planning.cost_per_customer_out,
        customer_minute=planning.cost_per_customer_minute,
    )
    return [f"Losses are priced at {prices}."] if prices else []
