"""Stored models in format 2, in which the members stand side by side under their names."""

import hashlib
import io
import json
import logging
from typing import Any

import numpy as np
from alembic import op
from sqlalchemy import text

revision = "0010"
down_revision = "0009"

_READ = "SELECT document::text, arrays, digest FROM gridjob_store.model WHERE model_id = :id"
_WRITE = """
    UPDATE gridjob_store.model SET document = CAST(:document AS json), digest = :digest
    WHERE model_id = :id
"""


def upgrade() -> None:
    connection = op.get_bind()
    for model_id in connection.scalars(text("SELECT model_id FROM gridjob_store.model")).all():
        stored = connection.execute(text(_READ), {"id": model_id}).one()
        try:
            converted = _converted(*stored)
        except Exception as error:  # whatever the damage, the job will train or use another model
            logging.getLogger("gridjob").warning("Model %s is left as it is: %r", model_id, error)
            continue
        connection.execute(text(_WRITE), {"id": model_id, **converted})


def _converted(stored: str, packed: bytes, digest: str) -> dict[str, str]:
    document = json.loads(stored)
    with np.load(io.BytesIO(packed), allow_pickle=False) as file:
        arrays = dict(file)
    # A new digest must not vouch for a model that was changed.
    if _digest(document, arrays) != digest or document["format"] != 1:
        raise ValueError("It is not a whole model of format 1.")

    forecaster = document["forecaster"]["model"]["state"]
    shared = []
    if recognisers := forecaster.pop("recognisers"):
        view = recognisers["state"]["view"]
        view["state"]["history"] = forecaster["history"]
        for name in ("occ", "gmm"):
            state = {"view": view, "classifier": recognisers["state"][name]}
            shared.append([name, {"class": f"{name}_member", "state": state}])
    forecaster["shared"] = {"dict": shared}
    forecaster.pop("_latest", None)
    for _, horizon in forecaster["models"]["dict"]:
        boosted = horizon["state"].pop("boosted")
        regression = boosted["state"]["regression"]["state"]
        regression["nonlinear"] = [
            term | {"class": "nonlinear_term"} for term in regression.pop("bends")
        ]
        roles = regression["roles"]["state"]
        roles["excitations"] = roles.pop("troubles")
        members = [["history", regression["history"]], ["boosted", boosted]]
        horizon["state"]["members"] = {"dict": members}
    document["format"] = 2
    return {"document": json.dumps(document), "digest": _digest(document, arrays)}


def _digest(document: Any, arrays: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(document).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
