"""All that the views say about one feeder's newest forecast."""

from datetime import datetime
from typing import Any

from gridjob.store.database import Connection

_FEEDER = "feeder_id = %(feeder_id)s"
_SLOT = f"{_FEEDER} AND as_of = %(as_of)s"
_FORECAST = f"{_SLOT} AND horizon_days = %(days)s"
_QUERIES = {
    "reasons": f"""
        SELECT rank, topic, reason, factor, typical_faults FROM gridjob.forecast_reason
        WHERE {_FORECAST} ORDER BY rank""",
    "per_km": f"""
        SELECT faults_per_100km_year, peers_per_100km_year, times_peers, verdict
        FROM gridjob.feeder_per_km WHERE {_FORECAST} AND times_peers IS NOT NULL""",
    "change": f"""
        SELECT previous_as_of, previous_probability, previous_rank, change_from_data,
               change_from_model, driver
        FROM gridjob.risk_change WHERE {_FORECAST} AND previous_rank IS NOT NULL""",
    "causes": f"""
        SELECT cause_group, share, expected_faults FROM gridjob.feeder_cause
        WHERE {_FORECAST} AND share > 0 ORDER BY share DESC, cause_group""",
    "pattern": f"SELECT pattern_id, description FROM gridjob.feeder_pattern WHERE {_SLOT}",
    "similar_faults": f"""
        SELECT similar_feeder_id, occurred_at, cause, dissimilarity FROM gridjob.similar_fault
        WHERE {_SLOT} ORDER BY rank""",
    "flags": f"SELECT flag, meaning FROM gridjob.forecast_flag WHERE {_FORECAST} ORDER BY flag",
    "latest_faults": f"""
        SELECT c.occurred_at, c.cause, b.as_of, b.probability, b.rank, b.was_published_before
        FROM (SELECT * FROM gridjob.counted_fault WHERE {_FEEDER}
              ORDER BY occurred_at DESC LIMIT 5) c
        LEFT JOIN gridjob.forecast_before_fault b ON b.{_FEEDER} AND b.horizon_days = %(days)s
             AND b.occurred_at = c.occurred_at
        ORDER BY c.occurred_at DESC""",
}


def feeder_answers(
    connection: Connection, feeder_id: str, as_of: datetime, horizon_days: int
) -> dict[str, list[Any]]:
    keys = {"feeder_id": feeder_id, "as_of": as_of, "days": horizon_days}
    return {name: connection.execute(query, keys).fetchall() for name, query in _QUERIES.items()}
