"""What a row of the report comes to, in plain words."""

from collections.abc import Mapping
from typing import Any

FEWEST_FAULT_DAYS = 100
LEAST_SKILL = 0.002
LEAST_AUC = 0.55
# Departures smaller than these would change no plan, however sure they are.
LEVEL_TOLERANCE = 1.1
SLOPE_TOLERANCE = 1.15
# Beyond these, forecasts are not called well calibrated merely because the intervals are wide.
LEVEL_LIMIT = 1.25
SLOPE_LIMIT = 1.4

Row = Mapping[str, Any]  # NaN where a metric is undefined, so that comparing with it is false


def verdict(row: Row, *, any_closed: bool, spans_two_horizons: bool) -> tuple[str, str]:
    """A code for programs, and a sentence for people."""
    if not row["n_forecasts"]:
        why = "this model gave no forecast for the horizons that closed"
        if not any_closed:
            why = "no horizon has closed yet in time that the fault records cover"
        return "nothing_closed", f"Too few to tell: {why}."
    if row["n_faults"] in (0, row["n_forecasts"]):
        which = "every" if row["n_faults"] else "no"
        return "one_outcome", f"Too few to tell: one outcome only, as {which} forecast saw a fault."
    if (seen := min(row["n_fault_days"], row["n_faults"])) < FEWEST_FAULT_DAYS:
        return "too_few", (
            f"Too few to tell: it takes {FEWEST_FAULT_DAYS} separate faults, "
            f"and these forecasts saw {seen:.0f}."
        )
    if not spans_two_horizons:
        return "too_few", "Too few to tell: it takes two horizons that do not overlap."
    if row["n_blocks"] < 2:
        return "too_few", "Too few to tell: all forecasts come from one short stretch of time."

    findings = _findings(row)
    if row["skill"] < LEAST_SKILL:
        if findings and row["auc_low"] > LEAST_AUC:
            findings.append(("", "They rank feeders usefully, but as probabilities show no skill."))
        else:
            findings.insert(0, ("no_skill", "No skill: no better than one rate for every feeder."))
    if findings:
        return findings[0][0], " ".join(words for _, words in findings)
    if not (row["skill_low"] > 0 or row["auc_low"] > 0.5):
        return "unproven", "No skill shown yet: the lead over one rate for all may be chance."
    level, slope = row["observed_expected"], row["calibration_slope"]
    if _within(level, LEVEL_LIMIT) and _within(slope, SLOPE_LIMIT):
        return "well_calibrated", f"Well calibrated: {_level(row)}."
    return "unsettled", f"Skilful, but too uneven over time to call calibrated: {_level(row)}."


def _within(ratio: float, limit: float) -> bool:
    return 1 / limit <= ratio <= limit


def _level(row: Row) -> str:
    return f"{100 * row['observed_expected']:.0f} feeders faulted for every 100 forecast"


def _findings(row: Row) -> list[tuple[str, str]]:
    found = []
    if not _within(row["observed_expected"], LEVEL_TOLERANCE):
        if row["observed_expected_high"] < 1:
            found.append(("too_high", f"Too high: {_level(row)}."))
        if row["observed_expected_low"] > 1:
            found.append(("too_low", f"Too low: {_level(row)}."))
    if not _within(row["calibration_slope"], SLOPE_TOLERANCE):
        if row["calibration_slope_high"] < 1:
            found.append(("overconfident", "Overconfident: the chances were spread too widely."))
        if row["calibration_slope_low"] > 1:
            found.append(("underconfident", "Underconfident: the chances were too much alike."))
    return found
