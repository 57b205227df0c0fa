"""How fast faults rise as feeders age, as the records show."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from scipy.optimize import minimize

from gridjob.arrays import Floats, Mask
from gridjob.planning.past import cause_places
from gridjob.planning.suitability import YEAR
from gridjob.settings.plan_columns import BUILT
from gridjob.settings.planning import Planning

_WEARS = "equipment"
_FEWEST_FEEDERS, _FEWEST_FAULTS = 20, 50
_Z = 1.96


@dataclass(frozen=True)
class Ageing:
    groups: tuple[str, ...]  # of causes, whose faults rise
    rate: float  # a year
    sentence: str


def ageing(
    columns: pl.DataFrame,
    lengths: Floats,
    is_buried: Mask,
    faults: pl.DataFrame,
    as_of: datetime,
    planning: Planning,
) -> Ageing:
    """A Poisson regression across feeders, of faults on age, length and construction.

    A date of entering service is no age, since it often marks only the start of the log.
    """
    groups = (_WEARS,) if _WEARS in planning.groups else planning.groups
    subject = "Equipment faults" if len(groups) == 1 else "Faults"
    if (rate := planning.ageing_rate) is not None:
        return Ageing(groups, rate, f"{subject} rise by {100 * rate:.3g}% a year, as set.")
    now = 1970 + as_of.timestamp() / YEAR.total_seconds()
    dated = {c.name: _year(c) for c in columns if BUILT.fullmatch(c.name)}
    name = max(dated, key=lambda name: (dated[name] < now).sum(), default=None)
    if name is None or faults.is_empty():
        lacking = "the feeders have no column such as install_year" if not name else "no faults"
        return Ageing(groups, 0, f"Assets do not age in this plan: {lacking}.")

    when = 1970 + faults["occurred_at"].dt.epoch("s").to_numpy() / YEAR.total_seconds()
    entered = columns["in_service_from"].str.slice(0, 10).str.to_date("%F", strict=False)
    entered_in = 1970 + entered.dt.epoch("d").to_numpy() / (YEAR.total_seconds() / 86400)
    since = np.fmax(np.maximum(dated[name], when.min()), entered_in)
    place = {feeder_id: n for n, feeder_id in enumerate(columns["feeder_id"])}
    feeder = np.array([place.get(feeder_id, -1) for feeder_id in faults["feeder_id"]])
    wears = np.isin(planning.groups, groups)[cause_places(faults["cause"], planning)]
    counts = np.bincount(feeder[wears & (feeder >= 0) & (when >= since[feeder])], None, len(place))
    used = (dated[name] < now) & (since < now)
    ages = ((since + now) / 2 - dated[name])[used]
    if used.sum() < _FEWEST_FEEDERS or counts[used].sum() < _FEWEST_FAULTS or ages.std() < 1:
        return Ageing(groups, 0, f"Assets do not age in this plan: too few records by {name}.")

    has_length = lengths > 0
    others = np.log(np.where(has_length, lengths, 1)), has_length, is_buried
    design = np.column_stack([ages, *(column[used] for column in others)])
    slope, error = _slope(design, counts[used].astype(float), (now - since)[used])
    low, rate, high = np.expm1([slope - _Z * error, slope, slope + _Z * error]).tolist()
    found = f"{rate:.1%} a year (95% range {low:.1%} to {high:.1%}), by {name}"
    if not low > 0:
        return Ageing(groups, 0, f"Assets do not age in this plan: no sure rise, at {found}.")
    return Ageing(
        groups, rate, f"{subject} rise with age, as between old and new feeders: {found}."
    )


def _year(labels: pl.Series) -> Floats:
    return labels.str.extract(r"\b((18|19|20)\d\d)\b").cast(pl.Float64).to_numpy() + 0.5


def _slope(columns: Floats, counts: Floats, exposure: Floats) -> tuple[float, float]:
    """Of the first column, with a sandwich standard error: feeders differ by more than chance."""
    columns = columns[:, columns.std(axis=0) > 1e-9]
    spread = columns.std(axis=0)
    design = np.column_stack([(columns - columns.mean(axis=0)) / spread, np.ones(len(counts))])
    usual = exposure * counts.sum() / exposure.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        mean = usual * np.exp(design @ weights)
        return mean.sum() - counts @ design @ weights, (mean - counts) @ design

    weights = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    mean = usual * np.exp(design @ weights)
    influence = design @ np.linalg.pinv(design.T * mean @ design)[0] * (counts - mean)
    return weights[0] / spread[0], float(np.linalg.norm(influence) / spread[0])
