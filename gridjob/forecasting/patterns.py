"""Names and sentences for the clusters of past faults."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.panel import Panel
from gridjob.inputs import ALARM, FAULT, MAINTENANCE
from gridjob.states.features import ON_RECORD, Feature, spelled_levels
from gridjob.states.fleet import Values
from gridjob.units import name_and_unit, with_unit
from gridjob.wording import period, rough, sentence

_N_TRAITS, _N_IN_NAME = 3, 2
_LEAST_SPREADS, _LEAST_RATIO, _FLEET_ROWS = 0.4, 1.5, 2000
_PLAIN = ("number", "years", "category", "count", "mean", "max", "result", "defect")
_NO_SIGNS = "No marked signs"
_UNMARKED = "Nothing in the records marked these feeders out before their faults."


class Trait(NamedTuple):
    spreads: float  # how far from the fleet, in its standard deviations
    name: str
    text: str  # a sentence


def named_patterns(
    clusters: Ints, features: tuple[Feature, ...], feeders: pl.DataFrame, panel: Panel, rows: Ints
) -> tuple[Ints, list[dict[str, Any]]]:
    """Each fault's pattern, and the patterns. `rows` are the panel's, before those faults."""
    # The fleet on the same dates.
    running = np.cumsum(panel.weight * np.isin(panel.time, panel.time[rows]))
    quantiles = (np.arange(_FLEET_ROWS) + 0.5) / _FLEET_ROWS * running[-1]
    values = panel.inputs.values
    features = tuple(f._replace(levels=tuple(spelled_levels(f, feeders))) for f in features)
    return described(clusters, features, values[rows], values[running.searchsorted(quantiles)])


def described(
    clusters: Ints, features: tuple[Feature, ...], before_faults: Values, fleet: Values
) -> tuple[Ints, list[dict[str, Any]]]:
    """Clusters that would have the same name are one pattern. The largest is number 1."""
    while True:
        _, ids, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        traits = [_traits(features, before_faults, ids == i, fleet) for i in range(len(sizes))]
        names = [{trait.name for trait in own[:_N_IN_NAME]} for own in traits]
        first = np.array([names.index(name) for name in names])
        if len(set(first)) == len(first):
            break
        clusters = first[ids]
    order = np.argsort(-sizes, kind="stable")
    return np.argsort(order)[ids] + 1, [
        {
            "pattern_id": number,
            "n_faults": int(sizes[i]),
            "share": float(sizes[i] / len(ids)),
            "name": sentence(", ".join(t.name for t in traits[i][:_N_IN_NAME])) or _NO_SIGNS,
            "description": _description(traits[i]),
        }
        for number, i in enumerate(order, start=1)
    ]


def _description(traits: list[Trait]) -> str:
    if not traits:
        return _UNMARKED
    return "Before these faults, " + " ".join(
        [traits[0].text, *(sentence(trait.text) for trait in traits[1:])]
    )


def _traits(
    features: tuple[Feature, ...], before_faults: Values, is_own: Mask, fleet: Values
) -> list[Trait]:
    """The ways in which these feeders stood furthest from the fleet, each subject once."""
    found = []
    for place, feature in enumerate(features):
        if not _is_plain(feature):
            continue
        columns = before_faults[is_own, place], fleet[:, place], before_faults[:, place]
        mine, theirs, faulted = (v[~np.isnan(v)].astype(np.float64) for v in columns)
        if 2 * len(mine) < is_own.sum() or not len(theirs):
            continue
        # To stand on the safe side of the fleet, as with a good test result, is no sign.
        is_sign = (mine.mean() > theirs.mean()) == (faulted.mean() > theirs.mean())
        if (is_sign or feature.measure == "category") and (trait := _trait(feature, mine, theirs)):
            found.append((trait, feature))
    by_subject: dict[tuple[str, str | None], Trait] = {}
    for trait, feature in sorted(found, key=lambda pair: -pair[0].spreads):
        if trait.spreads >= _LEAST_SPREADS:
            by_subject.setdefault((feature.table, feature.column), trait)
    return list(by_subject.values())[:_N_TRAITS]


def _is_plain(feature: Feature) -> bool:
    """Whether its values mean something as they stand, and tell one feeder from another."""
    is_sign = not feature.is_fleet_wide and feature.group != "place" and feature.label != ON_RECORD
    return (
        is_sign and feature.measure in _PLAIN and not (feature.measure == "defect" and feature.days)
    )


def _trait(feature: Feature, mine: Floats, theirs: Floats) -> Trait | None:
    """The fleet's figure is not quoted: a feeder's reasons give the usual one, as of their slot."""
    if feature.measure == "category":
        code = int(np.bincount(mine.astype(int).clip(0)).argmax())
        mine, theirs = (mine == code) * 1.0, (theirs == code) * 1.0
    typical, usual = float(mine.mean()), float(theirs.mean())
    spreads = float((typical - usual) / (theirs.std() or np.inf))
    if abs(spreads) < _LEAST_SPREADS:
        return None
    label, unit = feature.worded
    if feature.measure == "category":
        level = feature.levels[code]
        return Trait(
            spreads, f"{label} {level}", f"{label} was {level} on {typical:.0%} of the feeders."
        )
    if feature.measure == "defect":
        return Trait(spreads, "open defects", f"{typical:.0%} of the feeders had an open defect.")
    if feature.measure == "count":
        ratio = typical / usual if usual else 0
        text = f"the feeders averaged {rough(typical)} {unit} in {period(feature.days)}, "
        text += f"{rough(ratio)} times the usual"
        text += ", which can mark a large feeder." if feature.table == MAINTENANCE.name else "."
        return Trait(spreads * (ratio >= _LEAST_RATIO), _name_of_count(feature, typical), text)
    subject = label if feature.table == "feeder" else name_and_unit(str(feature.column))[0]
    low, high = f"low {subject}", f"high {subject}"
    if feature.column == "length_km":
        low, high = "short feeders", "long feeders"
    elif "year" in subject.split():
        low, high = f"early {subject}", f"late {subject}"
    side = "above" if spreads > 0 else "below"
    amount = with_unit(rough(typical), unit)
    text = f"{label.replace(' its ', ' the ')} averaged {amount}, {side} the usual."
    return Trait(abs(spreads), high if spreads > 0 else low, text)


def _name_of_count(feature: Feature, typical: float) -> str:
    names = {
        ALARM.name: "burst of alarms" if typical >= 3 else "recent alarms",
        FAULT.name: "poor fault record" if feature.is_lasting else "repeat faults",
        MAINTENANCE.name: "much past maintenance",
    }
    return names.get(feature.table, f"many {feature.unit}")
