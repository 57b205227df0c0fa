"""The rows that the report and `gridjob explain` show, about the grid and about chosen feeders."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from psycopg import sql

from gridjob.store import outlook
from gridjob.store.database import Connection, value
from gridjob.store.inputs.sources import Rows

Tables = dict[str, list[Any]]

WEEKS = 52
_SLOT = "as_of = %(as_of)s"
_CHOSEN = "feeder_id = ANY(%(feeder_ids)s)"
_WEEK = "interval '168 hours'"
_YEAR_AGO = f"%(as_of)s - {WEEKS} * {_WEEK}"
# At most one slot a week, the newest among them, however often the job scores.
_PAST_SLOTS = f"""(
    SELECT DISTINCT ON (1) floor(extract(epoch FROM %(as_of)s - as_of) / 604800), slot_id, as_of
    FROM gridjob_store.slot WHERE is_current AND as_of >= {_YEAR_AGO} ORDER BY 1, as_of DESC
) past"""

_GRID = {
    "changes": f"SELECT * FROM gridjob.risk_change WHERE {_SLOT}",
    "days": outlook.DAYS_OF_SLOT,
    "outlook_calibration": outlook.CALIBRATION,
    "per_km": "SELECT * FROM gridjob.feeder_per_km WHERE length_km IS NOT NULL",
    "totals": f"SELECT * FROM gridjob.grid_risk WHERE {_SLOT}",
    **{
        f"{kind}s": f"""
            SELECT {kind} AS area, * FROM gridjob.{kind}_risk WHERE {_SLOT}
            ORDER BY expected_faults DESC, 1"""
        for kind in ("district", "substation")
    },
    "area_causes": f"""
        SELECT * FROM gridjob.area_cause WHERE {_SLOT} AND expected_faults > 0
        ORDER BY expected_faults DESC, cause_group""",
    "calibration": f"SELECT * FROM gridjob.calibration_report WHERE {_SLOT} ORDER BY segment",
    "settings_changes": "SELECT * FROM gridjob.settings_change ORDER BY as_of",
    "bins": f"""
        SELECT * FROM gridjob.reliability_bin
        WHERE {_SLOT} AND segment = 'all' AND model = 'published' ORDER BY bin""",
    "capture": f"""
        SELECT * FROM gridjob.capture_curve WHERE {_SLOT} AND segment = 'all' ORDER BY top_share""",
    "latest_faults": f"""
        SELECT * FROM (
            SELECT *, row_number() OVER (
                PARTITION BY horizon_days ORDER BY occurred_at DESC, feeder_id) AS place
            FROM gridjob.forecast_before_fault WHERE occurred_at >= %(as_of)s - 14 * {_WEEK}
        ) faults WHERE place <= 10 ORDER BY place""",
    "averages": f"""
        SELECT as_of, horizon_days, avg(probability) AS probability
        FROM {_PAST_SLOTS} JOIN gridjob_store.forecast USING (slot_id) GROUP BY 1, 2 ORDER BY 1""",
    "patterns": """
        SELECT * FROM gridjob.fault_pattern WHERE model_id = %(model_id)s ORDER BY pattern_id""",
    "features": """
        SELECT topic AS label, sum(importance) AS importance FROM gridjob.feature_importance
        WHERE model_id = %(model_id)s AND importance > 0 GROUP BY topic ORDER BY 2 DESC, 1""",
    "maintenance": "SELECT * FROM gridjob.maintenance_effect ORDER BY n_jobs DESC, kind",
}


def _latest(view: str, clock: str) -> str:
    return f"""(
        SELECT latest.* FROM unnest(%(feeder_ids)s::text[]) AS chosen, LATERAL (
            SELECT * FROM gridjob.{view} AS listed WHERE feeder_id = chosen
            ORDER BY {clock} DESC, listed LIMIT 5
        ) latest
    )"""


_FEEDERS = {
    "reasons": f"SELECT * FROM gridjob.forecast_reason WHERE {_SLOT} AND {_CHOSEN} ORDER BY rank",
    "causes": f"""
        SELECT feeder_id, cause_group, min(share) AS share FROM gridjob.feeder_cause
        WHERE {_SLOT} AND {_CHOSEN} AND share >= 0.005 GROUP BY 1, 2 ORDER BY 3 DESC, 2""",
    "pattern": f"SELECT * FROM gridjob.feeder_pattern WHERE {_SLOT} AND {_CHOSEN}",
    "similar": f"SELECT * FROM gridjob.similar_fault WHERE {_SLOT} AND {_CHOSEN} ORDER BY rank",
    "faults": f"""
        SELECT * FROM {_latest("counted_fault", "occurred_at")} c ORDER BY occurred_at DESC""",
    "said_before": f"""
        SELECT said.* FROM {_latest("counted_fault", "occurred_at")} c, LATERAL (
            SELECT * FROM gridjob.forecast_before_fault
            WHERE feeder_id = c.feeder_id AND occurred_at = c.occurred_at OFFSET 0
        ) said""",
    "work": f"""
        SELECT * FROM {_latest("maintenance", "performed_at")} m
        ORDER BY performed_at DESC, kind""",
    "risks": f"""
        SELECT feeder_id, horizon_days,
               array_agg(as_of ORDER BY as_of) AS slots,
               array_agg(probability ORDER BY as_of) AS probabilities
        FROM {_PAST_SLOTS} JOIN gridjob_store.forecast USING (slot_id)
        WHERE {_CHOSEN} GROUP BY 1, 2""",
    "weekly_faults": f"""
        SELECT feeder_id, floor(extract(epoch FROM occurred_at - ({_YEAR_AGO})) / 604800)::int,
               count(*)
        FROM gridjob.counted_fault
        WHERE {_CHOSEN} AND occurred_at >= {_YEAR_AGO} AND occurred_at < %(as_of)s GROUP BY 1, 2""",
}


def grid_rows(connection: Connection, as_of: datetime, model_id: int) -> Tables:
    keys = {"as_of": as_of, "model_id": model_id}
    return {name: connection.execute(query, keys).fetchall() for name, query in _GRID.items()}


def feeder_rows(connection: Connection, as_of: datetime, feeder_ids: Sequence[str]) -> Tables:
    keys = {"as_of": as_of, "feeder_ids": list(feeder_ids)}
    return {name: connection.execute(query, keys).fetchall() for name, query in _FEEDERS.items()}


def may_read_inputs(connection: Connection) -> bool:
    return value(connection, "SELECT has_schema_privilege('grid', 'USAGE')")


def weekly_counts(feed: Rows, as_of: datetime, feeder_ids: Sequence[str]) -> list[Any]:
    """Like weekly_faults, for a feed that may be in another database."""
    start = as_of - timedelta(weeks=WEEKS)
    feeder = feed.column("feeder_id")
    chosen = feed.since(start).where(sql.SQL("{} = ANY({})").format(feeder, list(feeder_ids)))
    query = sql.SQL(
        "SELECT {}, floor(extract(epoch FROM {} - {}) / 604800)::int, count(*) {} GROUP BY 1, 2"
    ).format(feeder, feed.clock.value, start, chosen.source)
    return feed.connection.execute(query).fetchall()


_FEEDER = "feeder_id = %(feeder_id)s"
_FORECAST = f"{_FEEDER} AND {_SLOT} AND horizon_days = %(days)s"
_ANSWERS = {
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
    "pattern": f"""
        SELECT pattern_id, name, description FROM gridjob.feeder_pattern
        WHERE {_FEEDER} AND {_SLOT}""",
    "similar_faults": f"""
        SELECT similar_feeder_id, occurred_at, cause, dissimilarity FROM gridjob.similar_fault
        WHERE {_FEEDER} AND {_SLOT} ORDER BY rank""",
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
) -> Tables:
    """All that the views say about one feeder's newest forecast."""
    keys = {"feeder_id": feeder_id, "as_of": as_of, "days": horizon_days}
    return {name: connection.execute(query, keys).fetchall() for name, query in _ANSWERS.items()}
