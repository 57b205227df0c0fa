"""Forecasts made on request by the newest slot's model, and never stored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from gridjob.forecasting.prediction import Prediction
from gridjob.inputs import (
    ALARM,
    ALL_TABLES,
    ASSET_CHANGE,
    FAULT,
    FEEDER,
    InputTable,
)
from gridjob.planning.evidence import EvidenceFinder
from gridjob.planning.past import FaultRecord
from gridjob.planning.reasons import reasons
from gridjob.reports.newest_slot import NewestSlot
from gridjob.states.clock import TICK
from gridjob.states.records import Records
from gridjob.states.state import State
from gridjob.steps.score import flagged_forecasts, ranked
from gridjob.steps.train import Model
from gridjob.store.database import Connection, value
from gridjob.store.inputs.extent import end_of
from gridjob.store.inputs.overlay import laid_over
from gridjob.store.inputs.records import read_records
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.planning.explanations import ordered_sentences

_ENDED_AFTER = timedelta(days=28)


def end_of_records(connection: Connection, slot: NewestSlot) -> datetime | None:
    """When the faults and alarms end, if that was long ago, as in a backtest."""
    if not slot.is_stale:
        return None
    with open_inputs(connection, slot.settings) as inputs:
        feeds = [inputs.rows(feed).before(slot.read_at) for feed in (FAULT, ALARM)]
        ends = [value(rows.connection, end_of(rows, "DESC")) for rows in feeds]
    end: datetime = max([slot.as_of, *(end + TICK for end in ends if end)])
    return end if slot.read_at - end > _ENDED_AFTER else None


@dataclass(frozen=True)
class Unpublished:
    slot: NewestSlot
    model: Model
    records: Records

    @cached_property
    def state(self) -> State:
        return self.model.forecaster.state(self.records, self.slot.settings)

    @cached_property
    def prediction(self) -> Prediction:
        return Prediction(self.model.forecaster, self.state, self.slot.horizons)

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        return ranked(flagged_forecasts(self.model, self.prediction))

    def with_rows(
        self,
        connection: Connection,
        rows: Mapping[InputTable, pl.DataFrame],
        moved: Mapping[InputTable, pl.DataFrame],
    ) -> "Unpublished":
        """With these rows over the inputs. Only the inputs that they bear on are read again."""
        tables = ALL_TABLES if {FEEDER, ASSET_CHANGE} & rows.keys() else tuple(rows)
        old = self.records
        new = read_records(
            connection, old.as_of, self.slot.settings, tables, overlay=laid_over(rows, moved)
        )
        parts: dict[str, Any] = {
            name: {**part, **getattr(new, name)}
            for name, part in vars(old).items()
            if isinstance(part, Mapping)
        }
        return replace(self, records=replace(old, **parts))


def reasons_of(
    connection: Connection, now: Unpublished, forecast: dict[str, Any]
) -> list[dict[str, Any]]:
    """One forecast's rows as forecast_reason would give them."""
    prediction, state, days = now.prediction, now.state, forecast["horizon_days"]
    finder = EvidenceFinder(
        now.records, state, FaultRecord.of(now.records, state, now.slot.settings)
    )
    why = reasons(prediction.contributions, state, finder, prediction.days_ahead)
    own = why.feeders.filter(state.feeder_ids == forecast["feeder_id"]).row(0, named=True)
    phrases = why.phrases.rows_by_key("phrase", named=True, unique=True)
    used, n = [phrases[code] for code in (*own["phrases"], 0)], len(own["phrases"])
    typical = float(prediction.horizons[days].numbers["expected_faults"].mean())
    parts = own["log_factors"][list(prediction.horizons).index(days) * n :][:n]
    rest = forecast["expected_faults"] / typical / math.exp(sum(parts) / 1000)
    return [
        {
            "rank": rank,
            "reason": row.reason,
            "topic": row.topic,
            "factor": rest if row.part is None else math.exp(row.part),
            "typical_faults": typical,
        }
        for rank, row in enumerate(ordered_sentences(connection, used, own["evidence"], parts), 1)
    ]
