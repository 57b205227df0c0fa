"""One feeder's forecast from everything known at this moment, beside the published one."""

from dataclasses import asdict
from typing import Any

import polars as pl

from gridjob.errors import InputError
from gridjob.forecasting.flags import MEANINGS
from gridjob.inputs import ALARM
from gridjob.planning import bursts
from gridjob.reports.newest_slot import NewestSlot
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.states.faults import merged_faults
from gridjob.states.records import Records
from gridjob.steps.train import open_model
from gridjob.steps.unpublished import Unpublished, end_of_records, reasons_of
from gridjob.store.database import Connection
from gridjob.store.inputs.records import read_records, read_rows
from gridjob.store.inputs.sources import open_inputs
from gridjob.store.planning import priorities

_MEASURES = ("probability", "expected_faults", "rank")


def explain_now(job: Job, slot: NewestSlot, feeder_id: str, days: int) -> dict[str, Any]:
    settings, model = slot.settings, open_model(job, slot.model_id, slot.model_choice)
    with job.database.snapshot() as connection:
        published = priorities(connection, settings.planning, days, feeder_id=feeder_id)
        ended_at = end_of_records(connection, slot)
        as_of = ended_at or max(slot.read_at, slot.as_of)
        records = read_records(connection, as_of, settings)
        alarms = _alarms_for_bursts(connection, records, feeder_id, settings)
    burst = bursts.burst(feeder_id, alarms, records, settings, days)
    del alarms  # a large grid's years of them would add to the forecast's peak

    now = Unpublished(slot, model, records)
    found = now.forecasts.filter(feeder_id=feeder_id, horizon_days=days).to_dicts()
    if not found:
        raise InputError(f"No feeder with the feeder_id {feeder_id!r} is in service now.")
    forecast = found[0]
    with job.database.snapshot() as connection:
        reasons = reasons_of(connection, now, forecast)

    def since_slot(rows: pl.DataFrame, *columns: str) -> list[dict[str, Any]]:
        rows = rows.filter(pl.col("occurred_at") >= slot.as_of, feeder_id=feeder_id)
        return rows.select("occurred_at", *columns).sort("occurred_at").to_dicts()

    return {
        "as_of": as_of,
        "records_have_ended": ended_at is not None,
        "horizon_days": days,
        "feeder_id": feeder_id,
        "model_id": slot.model_id,
        **{name: forecast[name] for name in (*_MEASURES, "probability_low", "probability_high")},
        "average_probability": now.forecasts.filter(horizon_days=days)["probability"].mean(),
        "flags": [{"flag": flag, "meaning": MEANINGS.get(flag)} for flag in forecast["flags"]],
        "published": next(
            ({name: getattr(row, name) for name in ("as_of", *_MEASURES)} for row in published),
            None,
        ),
        "reasons": reasons,
        "alarms_since_slot": since_slot(records.tables[ALARM.name], "kind", "duration_s"),
        "faults_since_slot": since_slot(merged_faults(records, settings), "cause"),
        "burst": burst and asdict(burst),
    }


def _alarms_for_bursts(
    connection: Connection, records: Records, feeder_id: str, settings: Settings
) -> pl.DataFrame:
    """The records' own, and the years before them if the feeder has a burst to compare."""
    as_of, alarms = records.as_of, records.tables[ALARM.name].select(ALARM.required)
    if alarms.filter(pl.col(ALARM.clock) >= as_of - bursts.RECENT, feeder_id=feeder_id).is_empty():
        return alarms
    with open_inputs(connection, settings) as inputs:
        older = (
            inputs.rows(ALARM, as_of).since(as_of - bursts.LOOKBACK).before(as_of - ALARM.lookback)
        )
        return pl.concat([read_rows(older.only(ALARM.required)), alarms])
