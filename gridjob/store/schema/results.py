"""The ledger, the models and the forecasts."""

from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Interval,
    LargeBinary,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import JSON, JSONB

from gridjob.store.schema.base import TIME, metadata, required

Table(
    "settings",
    metadata,
    Column("settings_hash", Text, primary_key=True),
    required("document", JSONB),
)
Table(
    "calendar",
    metadata,
    Column("timezone", Text, primary_key=True),
    Column("score_every", Text, primary_key=True),
    required("wait_for_data", Interval),
    required("live_since", TIME),
    Column("slots", ARRAY(TIME), nullable=False, server_default="{}"),
)
Table(
    "run",
    metadata,
    Column("run_id", BigInteger, Identity(), primary_key=True),
    required("kind", Text),
    required("as_of", TIME),
    required("settings_hash", ForeignKey("settings.settings_hash")),
    required("status", Text),
    required("started_at", TIME),
    Column("finished_at", TIME),
    Column("error", Text),
    required("version", Text),
    Index("run_by_work", "kind", "as_of"),
    Index(
        "run_unsettled",
        "status",
        "started_at",
        postgresql_where=text("status IN ('running', 'failed')"),
    ),
)
Table(
    "model",
    metadata,
    Column("model_id", Integer, Identity(), primary_key=True),
    required("cutoff", TIME),
    required("settings_hash", ForeignKey("settings.settings_hash")),
    required("run_id", ForeignKey("run.run_id")),
    required("input_fingerprint", Text),
    required("digest", Text),
    required("inputs", JSONB),
    required("card", JSONB),
    # JSON rather than JSONB, which would reorder the keys.
    required("document", JSON),
    required("arrays", LargeBinary),
    UniqueConstraint("settings_hash", "cutoff", "input_fingerprint", "digest"),
)
Table(
    "pin",
    metadata,
    Column("settings_hash", ForeignKey("settings.settings_hash"), primary_key=True),
    required("model_id", ForeignKey("model.model_id")),
    required("pinned_at", TIME),
)
Table(
    "slot",
    metadata,
    Column("slot_id", Integer, Identity(), primary_key=True),
    required("as_of", TIME),
    required("revision", Integer),
    required("is_current", Boolean),
    required("is_live", Boolean),
    required("settings_hash", ForeignKey("settings.settings_hash")),
    required("model_id", ForeignKey("model.model_id")),
    required("run_id", ForeignKey("run.run_id")),
    required("digest", Text),
    required("published_at", TIME),
    required("stale_at", TIME),
    required("model_choice", Text),
    required("inputs", JSONB),
    UniqueConstraint("as_of", "revision"),
    Index("slot_current", "as_of", unique=True, postgresql_where=text("is_current")),
)
Table(
    "slot_feed",
    metadata,
    Column("slot_id", ForeignKey("slot.slot_id", ondelete="CASCADE"), primary_key=True),
    Column("feed", Text, primary_key=True),
    required("last_row_at", TIME),
    required("is_silent", Boolean),
    Column("silent_after", Interval),  # only in slots of 0.1.0
    Column("problem", Text),  # of the grid or any area; is_silent speaks of the grid alone
)
Table(
    "feed",
    metadata,
    Column("feed", Text, primary_key=True),
    required("last_row_at", TIME),
    required("is_silent", Boolean),
    required("is_retired", Boolean),
    Column("problem", Text),
)
Table(
    "slot_drift",
    metadata,
    Column("slot_id", ForeignKey("slot.slot_id", ondelete="CASCADE"), primary_key=True),
    Column("feature", Text, primary_key=True),
    Column("stability_index", REAL),
)
# No foreign key: checking one row by row would double the time to publish.
Table(
    "forecast",
    metadata,
    required("slot_id", Integer),
    required("rank", Integer),
    required("probability", REAL),
    Column("probability_low", REAL),
    Column("probability_high", REAL),
    Column("p_occ", REAL),
    Column("p_gmm", REAL),
    Column("p_history", REAL),
    Column("p_boosted", REAL),
    Column("occ_raw", REAL),
    Column("gmm_raw", REAL),
    required("expected_faults", REAL),
    required("expected_faults_ordinary", REAL),
    required("failure_rate_per_year", REAL),
    required("horizon_days", SmallInteger),
    required("feeder_id", Text),
    required("flags", ARRAY(Text)),
    PrimaryKeyConstraint("slot_id", "feeder_id", "horizon_days"),
)
