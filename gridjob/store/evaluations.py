"""Which evaluations are stored, and whether they still stand."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from gridjob.settings import Settings
from gridjob.store.database import Connection, lock, value
from gridjob.store.extent import outcomes_digest

# Raise it when a release computes the report differently: every evaluation is then redone.
FORMAT = 2


def counted_as(document: str) -> str:
    """SQL for the part of a settings document that says which faults count."""
    paths = "faults,exclude_causes", "sources,fault,where", "sources,fault,query"
    return "jsonb_build_array({})".format(", ".join(f"{document} #> '{{{p}}}'" for p in paths))


# The track record to which some settings belong: the current slots that count the same faults.
RECORD = f"""(
    SELECT slot.*, document
    FROM gridjob_store.slot JOIN gridjob_store.settings USING (settings_hash)
    WHERE is_current AND {counted_as("document")} = {counted_as("%(settings)s::jsonb")}
) record"""


@dataclass(frozen=True)
class Inputs:
    newest_slot: datetime
    digest: str  # changes with any slot, fault or feeder that an evaluation could read


@dataclass(frozen=True)
class Digests:
    """Of what one evaluation was made from."""

    inputs: str  # quick to work out, but also changes with rows that make no difference
    outcomes: str


def rules(settings: Settings) -> str:
    """The settings by which outcomes are judged. Today's hold for the whole record."""
    keys = {"timezone", "faults", "gaps", "evaluation"}
    judging = settings.model_dump_json(include=keys, exclude_defaults=True)
    return f"{FORMAT} {settings.schedule.wait_for_data} {judging}"


def unevaluated_inputs(connection: Connection, settings: Settings) -> Inputs | None:
    """The inputs as they stand, or None if the stored evaluations were made from just these."""
    newest, slots = connection.execute(
        f"SELECT max(as_of), sum(hashtextextended(slot_id::text, 0)) FROM {RECORD}",
        {"settings": settings.affecting_results()},
    ).fetchall()[0]
    if newest is None:
        return None
    parts = rules(settings), slots, outcomes_digest(connection, newest, settings)
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    query = "SELECT true FROM gridjob_store.evaluated_inputs WHERE digest = %s"
    return None if value(connection, query, [digest]) else Inputs(newest, digest)


def digests(connection: Connection) -> dict[datetime, Digests]:
    rows = connection.execute(
        """
        SELECT as_of, e.inputs, e.outcomes FROM gridjob_store.evaluation e
        JOIN gridjob_store.slot USING (as_of, settings_hash) WHERE is_current
        """
    )
    return {row.as_of: Digests(row.inputs, row.outcomes) for row in rows}


def begin_writing(connection: Connection) -> None:
    """Take the lock, and withdraw the claim that everything is evaluated."""
    lock(connection, "evaluations")
    connection.execute("DELETE FROM gridjob_store.evaluated_inputs")


def confirm(connection: Connection, as_of: datetime, settings_hash: str, new: Digests) -> bool:
    """If the stored evaluation rests on the same outcomes, note that it was checked again."""
    query = """
        UPDATE gridjob_store.evaluation SET inputs = %s
        WHERE (settings_hash, as_of, outcomes) = (%s, %s, %s) RETURNING true
    """
    return bool(value(connection, query, [new.inputs, settings_hash, as_of, new.outcomes]))


def replace(
    connection: Connection, as_of: datetime, settings_hash: str, new: Digests, run_id: int
) -> int:
    """Drop the slot's evaluation, and return the id of a new one that has no rows yet."""
    connection.execute(
        "DELETE FROM gridjob_store.evaluation WHERE (settings_hash, as_of) = (%s, %s)",
        [settings_hash, as_of],
    )
    return value(
        connection,
        """
        INSERT INTO gridjob_store.evaluation
            (settings_hash, as_of, inputs, outcomes, run_id, evaluated_at)
        VALUES (%s, %s, %s, %s, %s, now()) RETURNING evaluation_id
        """,
        [settings_hash, as_of, new.inputs, new.outcomes, run_id],
    )


def mark_evaluated(connection: Connection, inputs: Inputs, settings: Settings) -> None:
    connection.execute(
        "INSERT INTO gridjob_store.evaluated_inputs VALUES (%s, %s)", [settings.hash, inputs.digest]
    )
