"""Where a remedy can be done, and from which year of the plan it would be no repeat."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gridjob.arrays import Floats, Mask
from gridjob.errors import InputError
from gridjob.settings.plan_columns import CONSTRUCTION, OVERHEAD, UNDERGROUND
from gridjob.settings.remedies import Range, Remedy
from gridjob.states.columns import as_labels

YEAR = timedelta(days=365.25)
_TRUTHS = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}
_BURIED = r"^(ug|u/g|u|under ?ground( cable)?|cable|buried)$"
_AERIAL = r"^(oh|o/h|o|ohl|over ?head( line)?|aerial|mixed)$"
# Work that logs and planners name in different words.
_TREE_WORK = re.compile(r"(?i)\b(trim|prun|veg|trees?\b)")
_ANIMAL_WORK = re.compile(r"(?i)\b(bird|avian|animal|wildlife|squirrel)")
_STEM = 4  # letters


@dataclass(frozen=True)
class Suitability:
    """Each array is by feeder."""

    suits: Mask  # by the remedy's own conditions
    needs_overhead: bool
    lacks_overhead: Mask  # where it needs some
    kinds: list[str]  # of recorded maintenance that are this work
    years_left: Floats  # of recorded work's effect, at the plan's start


def suitability(
    remedy: Remedy, columns: pl.DataFrame, is_buried: Mask, work: pl.DataFrame, start: datetime
) -> Suitability:
    """`work` has feeder_id, kind and performed_at."""
    suits = np.ones(columns.height, bool)
    for name, wanted in remedy.suits.items():
        if name not in columns:
            raise InputError(
                f"The remedy {remedy.name!r} suits feeders by {name!r}, which is no column of "
                "theirs. A role that reads only results sees a newly named column after the next "
                "`gridjob run` with these settings."
            )
        suits &= _meets(columns[name], wanted)
    work = work.with_columns(as_labels(work["kind"])).drop_nulls("kind")
    kinds = [kind for kind in work["kind"].unique().sort() if _is_same_work(remedy, kind)]
    latest = work.filter(pl.col("kind").is_in(kinds)).group_by("feeder_id").max()
    done = columns.select("feeder_id").join(latest, "feeder_id", "left", maintain_order="left")
    ago = (start.timestamp() - done["performed_at"].dt.epoch("s").to_numpy()) / YEAR.total_seconds()
    needs = _needs_overhead(remedy)
    left = np.nan_to_num(remedy.lasts_years - ago).clip(min=0)
    return Suitability(suits, needs, is_buried & needs, kinds, left)


def buried(columns: pl.DataFrame, lengths: Floats) -> tuple[Mask, list[str]]:
    """The feeders with no overhead line, and the columns that tell."""
    found = {}
    for column in columns:
        name, numbers, labels = column.name, _numbers(column), column.fill_null("")
        is_number = not np.isnan(numbers).all()
        if is_number and OVERHEAD.fullmatch(name):
            found[name] = numbers == 0
        elif is_number and UNDERGROUND.fullmatch(name):
            if "km" in name:
                found[name] = (numbers >= lengths) & (lengths > 0)
            elif not re.search(r"length|mi|(\b|_)m\b", name):
                is_percent = re.search("pct|percent|%", name) or np.nanmax(numbers) > 1
                found[name] = numbers == (100 if is_percent else 1)
        elif (
            any(known.fullmatch(name) for known in (OVERHEAD, UNDERGROUND, CONSTRUCTION))
            and labels.str.contains(f"{_BURIED}|{_AERIAL}").any()
        ):
            found[name] = labels.str.contains(_BURIED).to_numpy()
    return np.any([np.zeros(columns.height, bool), *found.values()], axis=0), list(found)


def _numbers(labels: pl.Series) -> Floats:
    return labels.replace(_TRUTHS).cast(pl.Float64, strict=False).to_numpy()


def _meets(labels: pl.Series, wanted: Range | tuple[str | float, ...]) -> Mask:
    """An unknown value meets no condition."""
    numbers = _numbers(labels)
    if not isinstance(wanted, Range):
        is_named = labels.is_in([value for value in wanted if isinstance(value, str)])
        amounts = [float(value) for value in wanted if not isinstance(value, str)]
        return is_named.fill_null(False).to_numpy() | np.isin(numbers, amounts)
    if np.isnan(numbers).all() and labels.is_not_null().any():
        raise InputError(f"{labels.name} holds no numbers, so list its values under suits.")
    low = -np.inf if wanted.min is None else wanted.min
    return (numbers >= low) & (numbers <= (np.inf if wanted.max is None else wanted.max))


def _needs_overhead(remedy: Remedy) -> bool:
    """Tree work does, and so does any remedy aimed more at trees than at what cables suffer."""
    if remedy.needs_overhead is not None:
        return remedy.needs_overhead
    others = [s for g, s in remedy.removes.items() if g not in ("trees", "weather", "animals")]
    is_aimed = remedy.removes.get("trees", 0) > max(others, default=0)
    return is_aimed or bool(_TREE_WORK.search(remedy.name))


def _is_same_work(remedy: Remedy, kind: str) -> bool:
    if remedy.recorded_as is not None:
        return kind in remedy.recorded_as
    if any(
        words.search(remedy.name) and words.search(kind) for words in (_TREE_WORK, _ANIMAL_WORK)
    ):
        return True
    ours, theirs = (
        {word[:_STEM] for word in re.findall(rf"[^\W_]{{{_STEM},}}", text.lower())}
        for text in (remedy.name, kind)
    )
    return kind == remedy.name.strip().lower() or bool(ours and ours <= theirs)
