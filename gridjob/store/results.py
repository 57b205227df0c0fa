"""Reading the published views, for people."""

from typing import Any

from gridjob.store.database import Connection

_LATEST_EVALUATION = (
    "segment = 'all' AND as_of = (SELECT max(as_of) FROM gridjob_store.slot WHERE is_current)"
)


def health(connection: Connection) -> list[Any]:
    return connection.execute("SELECT * FROM gridjob.health").fetchall()


def current_risk(connection: Connection) -> list[Any]:
    query = "SELECT * FROM gridjob.current_risk ORDER BY horizon_days, rank"
    return connection.execute(query).fetchall()


def latest_calibration(connection: Connection) -> list[Any]:
    query = f"""
        SELECT * FROM gridjob.calibration_report WHERE {_LATEST_EVALUATION}
        ORDER BY horizon_days, model <> 'published', model LIKE '%raw', model
    """
    return connection.execute(query).fetchall()


def latest_reliability(connection: Connection) -> list[Any]:
    query = f"""
        SELECT * FROM gridjob.reliability_bin WHERE {_LATEST_EVALUATION} AND model = 'published'
        ORDER BY horizon_days, bin
    """
    return connection.execute(query).fetchall()
