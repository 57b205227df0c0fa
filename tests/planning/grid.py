"""Small grids, built by hand, whose right answers are known."""

from datetime import timedelta

import polars as pl

from gridjob.planning.past import FaultRecord
from gridjob.settings import Settings
from gridjob.states.build import build_states
from gridjob.states.feature_plan import plan_features
from tests.records import day, records_at

NOW = 800
SETTINGS = Settings()


def fault(feeder_id, when, customers_out=None, minutes=None, cause=None):
    return {
        "feeder_id": feeder_id,
        "occurred_at": day(when),
        "restored_at": None if minutes is None else day(when) + timedelta(minutes=minutes),
        "customers_out": customers_out,
        "cause": cause,
    }


def known(feeders, faults, settings=SETTINGS, **others):
    """The records, state and past on day NOW."""
    rows = {"feeder": feeders, "fault": faults, **others}
    tables = {name: pl.DataFrame(table, infer_schema_length=None) for name, table in rows.items()}
    records = records_at(tables, day(NOW), settings)
    (state,) = build_states(records, settings, [day(NOW)], plan_features(records, settings))
    return records, state, FaultRecord.of(records, state, settings)
