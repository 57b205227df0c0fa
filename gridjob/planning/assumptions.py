"""Everything that an investment plan assumes, in sentences."""

from collections.abc import Iterator

import numpy as np

from gridjob.planning.appraisal import COST, Appraisal
from gridjob.planning.suitability import Suitability
from gridjob.settings.remedies import Range, Remedy
from gridjob.wording import counted, listed


def assumptions(appraisal: Appraisal, by: str, needs_costs: bool) -> Iterator[str]:
    planning = appraisal.planning
    for remedy, where in zip(planning.remedies, appraisal.suitability, strict=True):
        yield _described(remedy, planning.currency)
        yield " ".join(_where(remedy, where, appraisal.overhead_columns))
        if by == COST and not remedy.is_priced:
            yield f"Whether {remedy.name} pays is unknown, since it has no cost."
    if prices := _amounts(
        planning.currency,
        fault=planning.cost_per_fault,
        customer_out=planning.cost_per_customer_out,
        customer_minute=planning.cost_per_customer_minute,
    ):
        yield f"Losses are priced at {prices}. A fault's cause does not change its price."
    for name in appraisal.lacking:
        loss = name.removeprefix("expected_").replace("_", " ")
        yield f"The records do not give {loss}, so that price is left out of the benefits."
    yield appraisal.basis
    yield appraisal.ageing.sentence
    yield (
        f"Sums are at today's prices, discounted by {_percent(planning.discount_rate)}"
        " a year after the first. A job works from its year's start, and its whole life counts."
    )
    yield "One remedy at a time on a feeder. Money left in one year is not carried to the next."
    yield "SAIFI and SAIDI cover the counted faults of the feeders planned for, storms included."
    if n_unknown := np.isnan(appraisal.before[by][:, 0]).sum():
        yield f"Feeders left out because this loss is unknown: {n_unknown:,}."
    per_km = [bool(remedy.cost_per_km) for remedy in planning.remedies]
    if needs_costs and (n_unknown := np.isnan(appraisal.costs[:, per_km]).any(axis=1).sum()):
        yield f"Feeders with no length, so no remedy priced per km: {n_unknown:,}."


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _amounts(currency: str, **per: float | None) -> str:
    return " + ".join(
        f"{amount:,.12g} {currency}".rstrip() + f" per {unit.replace('_', ' ')}"
        for unit, amount in per.items()
        if amount is not None
    )


def _described(remedy: Remedy, currency: str) -> str:
    price = _amounts(currency, visit=remedy.cost, km=remedy.cost_per_km)
    shares = ", ".join(f"{group} {_percent(share)}" for group, share in remedy.removes.items())
    effects = {
        f"removes these shares of faults: {shares}": remedy.removes,
        f"cuts the customers out in a fault by {_percent(remedy.cuts_customers)}": (
            remedy.cuts_customers
        ),
        f"shortens outages by {_percent(remedy.cuts_minutes)}": remedy.cuts_minutes,
    }
    does = "; ".join(words for words, applies in effects.items() if applies)
    cost = f"costs {price}" if price else "has no cost set"
    return f"{remedy.name}: {cost}, lasts {counted(remedy.lasts_years, 'year')}, and {does}."


def _where(remedy: Remedy, where: Suitability, overhead_columns: list[str]) -> Iterator[str]:
    possible = where.suits & ~where.lacks_overhead
    conditions = " and ".join(f"{name} is {_wanted(v)}" for name, v in remedy.suits.items())
    yield (
        f"{remedy.name} suits {possible.sum():,} of {counted(len(possible), 'feeder')}"
        + (f", where {conditions}." if conditions else ".")
    )
    if where.needs_overhead and overhead_columns:
        by = " and ".join(overhead_columns)
        yield f"It needs overhead line, and by {by}, {where.lacks_overhead.sum():,} have none."
    elif where.needs_overhead and not remedy.suits:
        yield "It needs overhead line, and no column says which feeders have some: check each job."
    if where.kinds:
        n_lasting = (possible & (where.years_left > 0)).sum()
        kinds = listed(where.kinds, 8)
        yield f"Feeders that wait, because work recorded as {kinds} still lasts: {n_lasting:,}."
    else:
        yield "No recorded maintenance counts as this work; recorded_as can name its kinds."


def _wanted(wanted: Range | tuple[str | float, ...]) -> str:
    if isinstance(wanted, Range):
        ends = {"at least": wanted.min, "at most": wanted.max}
        said = [f"{words} {end:.12g}" for words, end in ends.items() if end is not None]
        return " and ".join(said) or "known"
    return " or ".join(f"{v:.12g}" if isinstance(v, float) else str(v).lower() for v in wanted)
