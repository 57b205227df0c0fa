"""Reading the published views, for people."""

from typing import Any

from gridjob.store.database import Connection

_LATEST_EVALUATION = (
    "segment = 'all' AND as_of = (SELECT max(as_of) FROM gridjob_store.slot WHERE is_current)"
)


def health(connection: Connection) -> list[Any]:
    return connection.execute("SELECT * FROM gridjob.health").fetchall()


def newest_slot(connection: Connection) -> Any:
    """None until a slot is published. `settings` are those that it was made under."""
    query = """
        SELECT as_of, model_id, is_live, stale_at, now() > stale_at AS is_stale, now() AS read_at,
               settings_hash, document AS settings
        FROM gridjob_store.slot JOIN gridjob_store.settings USING (settings_hash)
        WHERE is_current ORDER BY as_of DESC LIMIT 1
    """
    return connection.execute(query).fetchone()


def current_risk(connection: Connection) -> list[Any]:
    query = "SELECT * FROM gridjob.current_risk ORDER BY horizon_days, rank"
    return connection.execute(query).fetchall()


def latest_calibration(connection: Connection) -> list[Any]:
    query = f"""
        SELECT * FROM gridjob.calibration_report WHERE {_LATEST_EVALUATION}
        ORDER BY horizon_days, model <> 'published', model LIKE '%raw', model
    """
    return connection.execute(query).fetchall()
