"""Building the panel: which past states are kept, and with what weights."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Ints, Mask
from gridjob.forecasting.panel import Covariates, Outcomes, Panel, Worked
from gridjob.settings import Settings
from gridjob.states.after_work import EFFECTS
from gridjob.states.clock import DAY, local_days, ticks
from gridjob.states.columns import places
from gridjob.states.coverage import Coverage
from gridjob.states.lookback import training_step, training_times
from gridjob.states.outcomes import Labels
from gridjob.states.past import StateAt
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.states.work import RECENT

_WARM_UP = timedelta(days=14)
_ROWS_PER_FEEDER, _FEWEST_ROWS, _MOST_ROWS = 30, 16_000, 110_000


class _Sample(NamedTuple):
    """The rows of one time."""

    feeder: Ints
    weight: Floats
    inputs: Covariates
    worked: Worked | None


def build_panel(
    records: Records, settings: Settings, state_at: StateAt, now: State, horizons: list[int]
) -> Panel | None:
    """None if no horizon has closed. `now` is the state at the cut-off."""
    step = training_step(settings)
    feed = now.coverage["fault"]
    times = _training_times(feed, settings, horizons[0])
    if not times:
        return None
    labels, random = Labels(records, settings), np.random.default_rng(settings.forecast.seed)
    # The states may come from later records, which list more feeders.
    listed = places(now.after_work.fleet.ids, labels.feeder_ids).astype(np.int64)
    n_rows = np.clip(_ROWS_PER_FEEDER * len(labels.feeder_ids), _FEWEST_ROWS, _MOST_ROWS)
    closed = {
        days: np.array([feed.covers(time, time + timedelta(days=days)) for time in times])
        for days in horizons
    }
    # Recent work teaches nothing, or recording it could raise a forecast through the new model.
    settled = ticks(records.as_of) - RECENT

    def sampled(place: int) -> _Sample:
        """One state at a time, since a large grid's next one may come from other records."""
        state = state_at(times[place], now.features)
        start = ticks(state.as_of)
        faulted = [labels.ahead(listed[state.places], start, days).faulted for days in horizons[:2]]
        # Where a district's faults are unknown, its feeders have no labels.
        end = state.as_of + timedelta(days=max(days for days in horizons if closed[days][place]))
        labelled = np.flatnonzero(feed.knows(state.places, start, ticks(end)))
        rows, weight = _sample(_importance(state, faulted)[labelled], n_rows / len(times), random)
        rows = labelled[rows]
        return _Sample(state.places[rows], weight, *_with_work(state, rows, settled))

    samples = [sampled(place) for place in range(len(times))]
    time = np.repeat(np.arange(len(times)), [len(sample.weight) for sample in samples])
    feeder = np.concatenate([sample.feeder for sample in samples])
    starts = np.array([ticks(moment) for moment in times])
    ahead = {days: labels.ahead(listed[feeder], starts[time], days) for days in horizons}
    is_first = labels.faults["starts_fault"].to_numpy()
    day = local_days(labels.faults["occurred_at"], settings) - now.fleet.first_day
    damped = is_first * now.fleet.weight[np.maximum(day, 0)]
    return Panel(
        step_days=step,
        ages=np.array([(records.as_of - moment) / timedelta(days=1) for moment in times]),
        closed=closed,
        time=time,
        weight=np.concatenate([sample.weight for sample in samples]),
        feeder_ids=labels.feeder_ids,
        feeder=listed[feeder],
        next_fault_at=labels.first_at(ahead[horizons[-1]]),
        inputs=Covariates.joined([sample.inputs for sample in samples]),
        worked=_joined(samples),
        outcomes={
            days: Outcomes(
                own.faulted,
                own.total(is_first),
                np.maximum(own.total(damped), _findings(now, starts, days, time, feeder)),
            )
            for days, own in ahead.items()
        },
    )


def _with_work(state: State, rows: Ints, settled: int) -> tuple[Covariates, Worked | None]:
    """These rows as the work before `settled` left them, and any that it touched."""
    plain, work = Covariates.of(state, rows), state.after_work.done(EFFECTS, settled, rows)
    if not len(own := rows.searchsorted(work.rows)):
        return plain, None
    after = {e: Covariates.after(state, state.after_work.alone(e, work)) for e in EFFECTS}
    return plain.with_rows(own, Covariates.after(state, work)), Worked(own, plain.take(own), after)


def _joined(samples: list[_Sample]) -> Worked | None:
    firsts = np.cumsum([0, *(len(sample.weight) for sample in samples[:-1])])
    parts = [(first, s.worked) for first, s in zip(firsts, samples, strict=True) if s.worked]
    if not parts:
        return None
    return Worked(
        np.concatenate([first + part.rows for first, part in parts]),
        Covariates.joined([part.without for _, part in parts]),
        {e: Covariates.joined([part.after[e] for _, part in parts]) for e in EFFECTS},
    )


def _findings(now: State, starts: Ints, days: int, time: Ints, feeder: Ints) -> Floats:
    """A defect found within a row's horizon is a fault that was coming."""
    work, cutoff = now.after_work.work, ticks(now.as_of)
    is_settled = work.is_defect | (work.at < cutoff - RECENT)
    counted = work.is_finding & is_settled & work.is_known(cutoff)
    is_found = np.zeros((len(starts), now.after_work.fleet.size), bool)
    at, found_on = work.at[counted], work.feeder[counted]
    for row, start in zip(is_found, starts, strict=True):
        row[found_on[(at >= start) & (at < start + days * DAY)]] = True
    return priors.FINDING_WORTH * is_found[time, feeder].astype(np.float64)


def _training_times(feed: Coverage, settings: Settings, days: int) -> list[datetime]:
    """Those whose shortest horizon the fault feed covers."""
    if feed.begins is None:
        return []
    return [
        time
        for time in training_times(feed.as_of, settings)
        if time >= feed.begins + _WARM_UP and feed.covers(time, time + timedelta(days=days))
    ]


def _importance(state: State, faulted: list[Mask]) -> Floats:
    """Rows teach most where a fault followed, or where one looked likely."""
    if not len(state.places):
        return np.zeros(0)
    signs = [f.measure in ("rate", "surge") and f.table != "maintenance" for f in state.features]
    risk = np.exp(np.fmax.reduce(state.values[:, signs], axis=1, initial=0), dtype=np.float64)
    importance = np.zeros(len(risk))
    for outcome in faulted:
        share = (outcome.sum() + 1) / len(risk)
        importance += outcome / share + 3 * risk / risk.mean()
    return importance


def _sample(importance: Floats, size: float, random: np.random.Generator) -> tuple[Ints, Floats]:
    """About `size` rows, drawn in proportion to importance, and one over each one's chance."""
    if len(importance) <= size:
        return np.arange(len(importance)), np.ones(len(importance))
    chance = importance
    for _ in range(5):
        chance = np.minimum(chance * size / chance.sum(), 1)
    # Evenly spaced draws through a shuffle within like rows keep the weights' sums steady.
    order = np.lexsort((random.random(len(chance)), chance))
    draws = np.floor(np.cumsum(chance[order]) + random.random())
    rows = np.sort(order[np.diff(draws, prepend=0) > 0])
    return rows, 1 / chance[rows]
