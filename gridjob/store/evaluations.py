"""Which evaluations are stored, and whether they still stand."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from gridjob.settings import Settings
from gridjob.store.database import Connection, lock, value
from gridjob.store.extent import outcomes_digest

# Raise it when a release computes the report differently: every evaluation is then redone.
FORMAT = 1


@dataclass(frozen=True)
class Inputs:
    newest_slot: datetime
    digest: str  # changes with any slot, fault or feeder that an evaluation could read


@dataclass(frozen=True)
class Stamp:
    """What one evaluation was made from."""

    inputs: str  # quick to work out, but also changes with rows that make no difference
    evidence: str


def rules(settings: Settings) -> str:
    return f"{FORMAT} {settings.hash} {settings.evaluation.model_dump_json()}"


def unevaluated_inputs(connection: Connection, settings: Settings) -> Inputs | None:
    """The inputs as they stand, or None if the stored evaluations were made from just these."""
    newest, slots = connection.execute(
        """
        SELECT max(as_of), sum(hashtextextended(slot_id::text, 0))
        FROM gridjob_store.slot WHERE is_current AND settings_hash = %s
        """,
        [settings.hash],
    ).fetchall()[0]
    if newest is None:
        return None
    parts = rules(settings), slots, outcomes_digest(connection, newest, settings)
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    query = "SELECT digest FROM gridjob_store.evaluated_inputs WHERE settings_hash = %s"
    return None if digest == value(connection, query, [settings.hash]) else Inputs(newest, digest)


def stamps(connection: Connection, settings: Settings) -> dict[datetime, Stamp]:
    rows = connection.execute(
        "SELECT as_of, inputs, evidence FROM gridjob_store.evaluation WHERE settings_hash = %s",
        [settings.hash],
    )
    return {row.as_of: Stamp(row.inputs, row.evidence) for row in rows}


def take_turn(connection: Connection) -> None:
    lock(connection, "evaluations")


def begin_writing(connection: Connection, settings: Settings) -> None:
    """Take the lock, and withdraw the claim that everything is evaluated."""
    take_turn(connection)
    connection.execute(
        "DELETE FROM gridjob_store.evaluated_inputs WHERE settings_hash = %s", [settings.hash]
    )


def restamp(connection: Connection, as_of: datetime, stamp: Stamp, settings: Settings) -> bool:
    """If the stored evaluation rests on the same evidence, note that it was checked again."""
    return bool(
        value(
            connection,
            """
            UPDATE gridjob_store.evaluation SET inputs = %s
            WHERE (settings_hash, as_of, evidence) = (%s, %s, %s) RETURNING true
            """,
            [stamp.inputs, settings.hash, as_of, stamp.evidence],
        )
    )


def replace(
    connection: Connection, as_of: datetime, stamp: Stamp, settings: Settings, run_id: int
) -> int:
    """Drop the slot's evaluation, and return the id of a new one that has no rows yet."""
    connection.execute(
        "DELETE FROM gridjob_store.evaluation WHERE (settings_hash, as_of) = (%s, %s)",
        [settings.hash, as_of],
    )
    return value(
        connection,
        """
        INSERT INTO gridjob_store.evaluation
            (settings_hash, as_of, inputs, evidence, run_id, evaluated_at)
        VALUES (%s, %s, %s, %s, %s, now()) RETURNING evaluation_id
        """,
        [settings.hash, as_of, stamp.inputs, stamp.evidence, run_id],
    )


def mark_evaluated(connection: Connection, inputs: Inputs, settings: Settings) -> None:
    connection.execute(
        "INSERT INTO gridjob_store.evaluated_inputs VALUES (%s, %s)", [settings.hash, inputs.digest]
    )
