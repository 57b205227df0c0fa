"""The first screen, in words: is it current, can it be trusted, and is a bad day coming."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from gridjob import wording
from gridjob.reports import labels, outlook
from gridjob.reports.newest_slot import NewestSlot

Tone = Literal["good", "unsure", "caution", "bad", "plain"]

SHORTLIST, CREW_LIST = 20, 10
UNCHECKED = "Past forecasts have not been checked against faults yet."
_NOT_YET: tuple[Tone, str] = ("unsure", "Too early to tell")
_VERDICTS: Mapping[str, tuple[Tone, str]] = {
    "well_calibrated": ("good", "Has held up"),
    "unsettled": ("caution", "Useful, but uneven"),
    "too_high": ("caution", "Fewer faults than forecast"),
    "too_low": ("caution", "More faults than forecast"),
    "overconfident": ("caution", "Overstates differences"),
    "underconfident": ("caution", "Understates differences"),
    "unproven": ("unsure", "Not proven"),
    "no_skill": ("bad", "Has not helped"),
}


@dataclass(frozen=True)
class Answer:
    tone: Tone
    headline: str
    sentences: Sequence[str]


def is_judged(row: Any) -> bool:
    """Whether a calibration row rests on enough faults for its figures to be quoted."""
    return row is not None and row.verdict_code in _VERDICTS


def is_amiss(row: Any) -> bool:
    return is_judged(row) and _VERDICTS[row.verdict_code][0] in ("caution", "bad")


def freshness(slot: NewestSlot, health: Sequence[Any]) -> Answer:
    zone = slot.settings.zone
    sentences = [
        f"Made from the records up to {wording.day_and_time(slot.as_of, zone)}.",
        f"The next forecast {'was' if slot.is_stale else 'is'} due by "
        f"{wording.day(slot.stale_at, zone)}.",
    ]
    if not slot.is_live:
        sentences.append("It was worked out afterwards, not by the scheduled job.")
    silent = [row for row in health if row.item == "feed" and not row.is_healthy]
    sentences += [
        f"{labels.FEEDS[row.subject]}: {row.detail}"
        if row.happened_at
        else f"{labels.FEEDS[row.subject]}: there are no records."
        for row in silent
    ]
    arriving = {row.subject for row in health if row.item == "feed" and row.is_healthy}
    arriving -= set(slot.settings.operations.retired_feeds)
    if arriving and not silent and not slot.is_stale:
        sentences.append("No feed is silent.")
    if slot.settings_changed:
        sentences.append("The settings have changed since it was made.")
    failing = any(
        row.item in ("failures", "missed_slots", "model") and not row.is_healthy for row in health
    )
    if failing:
        sentences.append("Some scheduled work has failed or is missing: see gridjob status.")

    if slot.is_stale:
        return Answer("bad", "Out of date", sentences)
    if silent:
        return Answer("caution", "Current, but records are missing", sentences)
    return Answer("caution" if failing or slot.settings_changed else "good", "Current", sentences)


def expired(slot: NewestSlot) -> Answer:
    """For a reader who opens the file after the next forecast was due."""
    as_of, due = (wording.day(at, slot.settings.zone) for at in (slot.as_of, slot.stale_at))
    return Answer(
        "bad",
        "Out of date",
        [f"Made from the records up to {as_of}.", f"A newer forecast was due by {due}."],
    )


def trust(
    models: Mapping[str, Any], n_live: int, flags: Mapping[str, int], n_feeders: int
) -> Answer:
    """For one horizon: each model's calibration row, and how many feeders carry each flag."""
    record = _record(models.get("published"), models.get("history"), n_live)
    # The record is of past forecasts. It says less about one that was made with less to go on.
    common = [labels.flag(flag) for flag, count in flags.items() if count > n_feeders / 2]
    if not common:
        return record
    sentences = [*record.sentences, f"This forecast is weaker than usual: {', '.join(common)}."]
    if record.tone == "good":
        return Answer("caution", "Has held up, but weaker now", sentences)
    return Answer(record.tone, record.headline, sentences)


def _record(published: Any, history: Any, n_live: int) -> Answer:
    if published is None:
        return Answer(*_NOT_YET, [UNCHECKED])
    if published.warning:
        return Answer("bad", "Too good to be true", [published.warning])
    if not is_judged(published):
        return Answer(*_NOT_YET, [published.verdict, "Treat the chances as unchecked estimates."])
    held = wording.share(published.capture_20)
    caught = f"The top 20% of the ranking held {held} of the faulted feeders"
    if is_judged(history):
        caught += f"; a worst-feeder list held {wording.share(history.capture_20)}"
    basis = f"Checked against {wording.counted(published.n_fault_days, 'fault')}"
    if n_live < published.n_forecasts:
        basis += f", with {'some' if n_live else 'all'} forecasts replayed afterwards"
    return Answer(
        *_VERDICTS[published.verdict_code], [published.verdict, f"{caught}.", f"{basis}."]
    )


def replayed(n_forecasts: int, n_live: int) -> str:
    if n_live >= n_forecasts:
        return "All were published at the time."
    which = f"{n_forecasts - n_live:,} of the forecasts" if n_live else "All the forecasts"
    return f"{which} were replayed: worked out afterwards from the records of their dates."


def against_history(published: Any) -> str:
    """Does it beat the worst-feeder list? Yes or no only if the whole 95% range agrees."""
    if not is_judged(published) or published.skill_vs_history_low is None:
        return "There is too little to compare it with a worst-feeder list."
    if published.skill_vs_history_low > 0:
        return "Yes: its chances were more accurate than the list's, by more than luck explains."
    if published.skill_vs_history_high < 0:
        return "No: its chances were less accurate than the list's, by more than luck explains."
    return "Not clearly: any difference in accuracy from the list could be luck."


def week_ahead(days: Sequence[Any], today: date, *, is_stale: bool) -> Answer:
    """For the slot's rows of daily_outlook. Days that have passed are not coming."""
    if not days:
        return Answer("unsure", "Not known", ["This forecast has no daily outlook."])
    ahead = [row for row in days if row.day >= today]
    if is_stale or not ahead:
        return Answer("unsure", "Not known now", [f"This outlook was for {outlook.span(days)}."])
    grid, bad = [row for row in ahead if row.district is None], outlook.bad_days(ahead)
    if bad:
        worst = max(bad, key=lambda row: row.expected_faults - row.usual_faults)
        more = f", and {wording.counted(len(bad) - 1, 'other day')}" if len(bad) > 1 else ""
        headline = f"Yes: {outlook.day_name(worst.day)}{more}"
        return Answer("caution", headline, [outlook.warning(worst)])
    expected = wording.amount(sum(row.expected_faults for row in grid))
    usual = wording.amount(sum(row.usual_faults for row in grid))
    total = f"{outlook.span(grid)}: {expected} faults expected in the whole grid. Usual is {usual}."
    note = outlook.weather_note(grid)
    sentences = [total, note] if note else [total]
    if not any(row.has_weather_forecast for row in grid):
        return Answer("unsure", "Cannot tell", sentences)
    return Answer("good", "None is forecast", sentences)


def crew_warning(ranking: Sequence[Any], trusted: Answer, *, is_stale: bool) -> str | None:
    """Why not to follow the work list as it stands. `ranking` is one horizon's."""
    if is_flat(ranking):
        return "No feeder stands out: all have the same chance, so the ranking means nothing."
    if is_stale:
        return "Get a newer forecast before sending crews: this list is out of date."
    if trusted.tone == "bad":
        return "Do not plan from this list alone: the forecast behind it has not held up."
    return None


def is_flat(ranking: Sequence[Any]) -> bool:
    return len(ranking) > 1 and ranking[0].probability == ranking[-1].probability
