"""Trained models, kept as JSON and plain arrays."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from psycopg.types.json import Json, Jsonb

from gridjob.errors import JobError
from gridjob.settings import Settings
from gridjob.store.database import Connection, lock, value


@dataclass(frozen=True)
class PlainModel:
    document: dict[str, Any]
    arrays: Mapping[str, Any]

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.document).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class TrainedModel:
    plain: PlainModel
    card: Mapping[str, Any]
    cutoff: datetime
    fingerprint: str  # of the inputs, as the database can work it out
    inputs: Mapping[str, Any]  # digests of the rows that were read


def save_model(
    connection: Connection, model: TrainedModel, settings: Settings, run_id: int
) -> tuple[int, bool]:
    """The model's id, and whether it is new. An identical one is written over, which mends it."""
    lock(connection, "models")
    key = [settings.hash, model.cutoff, model.fingerprint, model.plain.digest()]
    arrays = io.BytesIO()
    np.savez_compressed(arrays, allow_pickle=False, **model.plain.arrays)
    contents = [Jsonb(model.card), Json(model.plain.document), arrays.getvalue()]
    twin = value(
        connection,
        """
        UPDATE gridjob_store.model SET card = %s, document = %s, arrays = %b
        WHERE (settings_hash, cutoff, input_fingerprint, digest) = (%s, %s, %s, %s)
        RETURNING model_id
        """,
        [*contents, *key],
    )
    if twin:
        return twin, False
    model_id = value(
        connection,
        """
        INSERT INTO gridjob_store.model
            (settings_hash, cutoff, input_fingerprint, digest, run_id,
             inputs, card, document, arrays)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %b) RETURNING model_id
        """,
        [*key, run_id, Jsonb(model.inputs), *contents],
    )
    return model_id, True


def load_model(connection: Connection, model_id: int) -> PlainModel:
    query = "SELECT document, arrays, digest FROM gridjob_store.model WHERE model_id = %s"
    (row,) = connection.execute(query, [model_id], binary=True)
    with np.load(io.BytesIO(row.arrays), allow_pickle=False) as arrays:
        plain = PlainModel(row.document, dict(arrays))
    if plain.digest() != row.digest:
        raise JobError("It has changed since it was stored.")
    return plain


def find_model(
    connection: Connection, cutoff: datetime, fingerprint: str, settings: Settings
) -> int | None:
    """The model trained on just these inputs and settings, if there is one."""
    return value(
        connection,
        """
        SELECT max(model_id) FROM gridjob_store.model
        WHERE (settings_hash, cutoff, input_fingerprint) = (%s, %s, %s)
        """,
        [settings.hash, cutoff, fingerprint],
    )
