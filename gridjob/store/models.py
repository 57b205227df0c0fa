"""Trained models, kept as JSON and plain arrays, and which one is pinned."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSON, JSONB, insert

from gridjob.errors import InputError, JobError
from gridjob.members import LATER_MEMBERS, MEMBERS
from gridjob.settings import Settings
from gridjob.store.database import Connection, lock
from gridjob.store.definitions import TIMESTAMPTZ, View, key, required, table
from gridjob.store.ledger import NEWEST_SLOT

MODEL = table(
    "model",
    key("model_id", sa.Integer, sa.Identity()),
    required("cutoff", TIMESTAMPTZ),
    required("settings_hash", sa.ForeignKey("settings.settings_hash")),
    required("run_id", sa.ForeignKey("run.run_id")),
    required("input_fingerprint", sa.Text),
    required("digest", sa.Text),
    required("inputs", JSONB),
    required("card", JSONB),
    # JSON rather than JSONB, which would reorder the keys.
    required("document", JSON),
    required("arrays", sa.LargeBinary),
    sa.UniqueConstraint("settings_hash", "cutoff", "input_fingerprint", "digest"),
)
PIN = table(
    "pin",
    key("settings_hash", sa.ForeignKey("settings.settings_hash")),
    required("model_id", sa.ForeignKey("model.model_id")),
    required("pinned_at", TIMESTAMPTZ),
)
SLOT_DRIFT = table(
    "slot_drift",
    key("slot_id", sa.ForeignKey("slot.slot_id", ondelete="CASCADE")),
    key("feature", sa.Text),
    sa.Column("stability_index", sa.REAL),
)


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
    arrays = io.BytesIO()
    np.savez_compressed(arrays, allow_pickle=False, **model.plain.arrays)
    contents = {"card": model.card, "document": model.plain.document, "arrays": arrays.getvalue()}
    identity = {
        "settings_hash": settings.hash,
        "cutoff": model.cutoff,
        "input_fingerprint": model.fingerprint,
        "digest": model.plain.digest(),
    }
    if twin := connection.core.scalar(sa.select(MODEL.c.model_id).filter_by(**identity)):
        connection.core.execute(MODEL.update().filter_by(model_id=twin).values(contents))
        return twin, False
    new = MODEL.insert().values(**identity, **contents, run_id=run_id, inputs=model.inputs)
    return connection.core.execute(new.returning(MODEL.c.model_id)).scalar_one(), True


def load_model(connection: Connection, model_id: int) -> PlainModel:
    query = sa.select(*MODEL.c["document", "arrays", "digest"]).filter_by(model_id=model_id)
    row = connection.core.execute(query).one()
    with np.load(io.BytesIO(row.arrays), allow_pickle=False) as arrays:
        plain = PlainModel(row.document, dict(arrays))
    if plain.digest() != row.digest:
        raise JobError("It has changed since it was stored.")
    return plain


def has_trained(connection: Connection, cutoff: datetime, settings: Settings) -> bool:
    query = _usable_at(cutoff, settings).filter_by(cutoff=cutoff)
    return bool(connection.core.scalar(sa.select(query.exists())))


def find_model(
    connection: Connection, cutoff: datetime, fingerprint: str, settings: Settings
) -> int | None:
    """The model trained on just these inputs and settings, if there is one."""
    newest = sa.select(sa.func.max(MODEL.c.model_id))
    return connection.core.scalar(
        newest.filter_by(settings_hash=settings.hash, cutoff=cutoff, input_fingerprint=fingerprint)
    )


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


def _usable_at(moment: datetime, settings: Settings) -> sa.Select[Any]:
    query = sa.select(MODEL.c.model_id).filter_by(settings_hash=settings.hash)
    return query.where(MODEL.c.cutoff <= moment)


def trained_models(connection: Connection, cutoff: datetime, settings: Settings) -> list[int]:
    """The models that saw nothing after the cut-off, newest first."""
    query = _usable_at(cutoff, settings).where(MODEL.c.input_fingerprint != HISTORY_ALONE)
    newest_first = query.order_by(MODEL.c.cutoff.desc(), MODEL.c.model_id.desc())
    return list(connection.core.scalars(newest_first))


def pinned_model(connection: Connection, as_of: datetime, settings: Settings) -> int | None:
    """A pin does not reach slots before its model's cut-off, whose future it has seen."""
    return connection.core.scalar(_usable_at(as_of, settings).join(PIN))


def pin(connection: Connection, model_id: int, settings: Settings) -> None:
    is_chosen = MODEL.c.model_id == sa.cast(model_id, sa.Numeric)  # a typed id may be of any size
    trained_under = connection.core.scalar(sa.select(MODEL.c.settings_hash).where(is_chosen))
    if trained_under is None:
        raise InputError(f"There is no model {model_id}. List them with: gridjob models")
    if trained_under != settings.hash:
        raise InputError(f"Model {model_id} was trained under other settings than today's.")
    pinned = {"model_id": model_id, "pinned_at": sa.func.now()}
    new = insert(PIN).values(settings_hash=settings.hash, **pinned)
    connection.core.execute(
        new.on_conflict_do_update(PIN.primary_key, set_=pinned, where=PIN.c.model_id != model_id)
    )


def unpin(connection: Connection) -> bool:
    return connection.core.execute(PIN.delete()).rowcount > 0


_WEIGHT = ", coalesce((h.value->'weights'->>'{0}')::float8, 0) AS weight_{0}"
_WEIGHTS = "".join(_WEIGHT.format(name) for name in MEMBERS if name not in LATER_MEMBERS)
_LATER_WEIGHTS = "".join(map(_WEIGHT.format, LATER_MEMBERS))

VIEWS = (
    View(
        "model_card",
        "One row per model and horizon: what it learned from, and how it did on held-out records.",
        f"""
        SELECT model_id, h.key::int AS horizon_days, cutoff,
               (card->>'window_start')::timestamptz AS window_start,
               (card->>'window_end')::timestamptz AS window_end,
               (card->>'n_feeders')::int AS n_feeders, (card->>'n_faults')::int AS n_faults,
               (h.value->>'check_passed')::boolean AS check_passed, h.value->>'why_not' AS why_not,
               (h.value->>'extended_from')::int AS extended_from{_WEIGHTS},
               nullif(h.value->'held_out', 'null') AS metrics,
               ARRAY(SELECT jsonb_array_elements_text(h.value->'suspected_leaks'))
                   AS suspected_leaks,
               t.document AS settings, (card->>'seed')::int AS seed,
               card->'versions' || jsonb_build_object('gridjob', r.version) AS versions,
               model_id IN (SELECT model_id FROM gridjob_store.pin) AS is_pinned,
               model_id IN (SELECT model_id FROM gridjob_store.slot WHERE slot_id = {NEWEST_SLOT})
                   AS is_in_use,
               r.finished_at AS trained_at, run_id, m.settings_hash,
               h.value->'work_effects' AS work_effects{_LATER_WEIGHTS},
               nullif(card->'weather', 'null') AS weather
        FROM gridjob_store.model m JOIN gridjob_store.settings t USING (settings_hash)
        JOIN gridjob_store.run r USING (run_id), jsonb_each(card->'horizons') AS h
        """,
        {
            "model_id": "The model's id, as in feeder_forecast.",
            "cutoff": "The model saw nothing that was not known at this moment.",
            "window_start": "When the fault records that it learned from begin.",
            "window_end": "When they end.",
            "n_feeders": "Feeders in service at the cut-off.",
            "n_faults": "Counted faults in the window.",
            "check_passed": "True if this horizon was checked on held-out records, and passed.",
            "why_not": "Why check_passed is false.",
            "extended_from": "The horizon that stands in for this one, if the records are short.",
            **{
                f"weight_{member}": f"The {member} member's weight in the published probability."
                for member in MEMBERS
            },
            "metrics": "The held-out records, and each member's skill and AUC on them.",
            "suspected_leaks": "Columns that alone foretell faults too well to be believed.",
            "settings": "The settings that affect results, where they differ from the defaults.",
            "seed": "The seed of every random choice in training.",
            "versions": "Of gridjob and its libraries, in training.",
            "is_pinned": "True if `gridjob models pin` holds this model in use.",
            "is_in_use": "True if the newest slot used it.",
            "work_effects": "How strongly visits and renewals act, and whether that was learned.",
            "weather": "What was learned of the weather, and how far its forecasts are trusted.",
            "trained_at": "When training ended.",
        },
    ),
    View(
        "input_drift",
        "One row per slot and feature: how far the fleet has moved since the model was trained.",
        """
        SELECT as_of, feature, f.label, stability_index::float8,
               stability_index > 0.25 AS has_drifted, model_id
        FROM gridjob_store.slot JOIN gridjob_store.slot_drift USING (slot_id)
        JOIN gridjob_store.model USING (model_id)
        JOIN jsonb_to_recordset(card->'features') AS f(name text, label text) ON f.name = feature
        WHERE is_current
        """,
        {
            "feature": "The feature's name.",
            "label": "The feature in words.",
            "stability_index": "The population stability index against the last training year.",
            "has_drifted": "True above 0.25, the usual mark of a large shift.",
        },
    ),
)
