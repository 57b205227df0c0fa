"""The list of stored models, and which one is pinned."""

from datetime import datetime
from typing import Any, Literal

from gridjob.errors import InputError
from gridjob.settings import Settings
from gridjob.store.database import Connection, value

Choice = Literal["own", "pinned", "older", "history"]

# In place of a fingerprint, so that such a model is never taken for its period's own.
HISTORY_ALONE = "fault history alone"


def model_cards(connection: Connection, model_id: int | None = None) -> list[Any]:
    return connection.execute(
        """
        SELECT * FROM gridjob.model_card WHERE model_id = coalesce(%s, model_id)
        ORDER BY cutoff, model_id, horizon_days
        """,
        [model_id],
    ).fetchall()


def trained_models(connection: Connection, cutoff: datetime, settings: Settings) -> list[int]:
    """The models that saw nothing after the cut-off, newest first."""
    rows = connection.execute(
        """
        SELECT model_id FROM gridjob_store.model
        WHERE settings_hash = %s AND cutoff <= %s AND input_fingerprint <> %s
        ORDER BY cutoff DESC, model_id DESC
        """,
        [settings.hash, cutoff, HISTORY_ALONE],
    )
    return [row.model_id for row in rows]


def pinned_model(connection: Connection, as_of: datetime, settings: Settings) -> int | None:
    """A pin does not reach slots before its model's cut-off, whose future it has seen."""
    return value(
        connection,
        """
        SELECT model_id FROM gridjob_store.pin JOIN gridjob_store.model m USING (model_id)
        WHERE m.settings_hash = %s AND cutoff <= %s
        """,
        [settings.hash, as_of],
    )


def pin(connection: Connection, model_id: int, settings: Settings) -> None:
    query = "SELECT settings_hash FROM gridjob_store.model WHERE model_id = %s::numeric"
    trained_under = value(connection, query, [model_id])
    if trained_under is None:
        raise InputError(f"There is no model {model_id}. List them with: gridjob models")
    if trained_under != settings.hash:
        raise InputError(f"Model {model_id} was trained under other settings than today's.")
    connection.execute(
        """
        INSERT INTO gridjob_store.pin AS old VALUES (%s, %s, now())
        ON CONFLICT (settings_hash) DO UPDATE SET model_id = excluded.model_id, pinned_at = now()
        WHERE old.model_id <> excluded.model_id
        """,
        [settings.hash, model_id],
    )


def unpin(connection: Connection) -> bool:
    return connection.execute("DELETE FROM gridjob_store.pin").rowcount > 0
