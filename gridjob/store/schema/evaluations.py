"""The evaluations, their sums, and the feeders and faults that they last read."""

from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSONB

from gridjob.store.schema.base import TIME, metadata, required

_METRICS = (
    *("brier", "log_loss", "skill", "skill_vs_history", "auc", "observed_expected"),
    *("calibration_slope", "calibration_intercept", "capture_10", "capture_20"),
)

Table(
    "evaluated_inputs",
    metadata,
    Column("settings_hash", ForeignKey("settings.settings_hash"), primary_key=True),
    required("digest", Text),
)
Table(
    "period_sums",
    metadata,
    Column("digest", BigInteger, primary_key=True, autoincrement=False),
    required("content", LargeBinary),
)
Table(
    "judged_feeder",
    metadata,
    Column("feeder_id", Text, primary_key=True),
    required("listed_until", TIME),
    required("digest", BigInteger),
    Column("in_service_from", TIME),
    Column("in_service_to", TIME),
    required("texts", JSONB),
)
Table(
    "judged_fault",
    metadata,
    required("feeder_id", ForeignKey("judged_feeder.feeder_id", ondelete="CASCADE")),
    required("occurred_at", TIME),
    Column("recorded_at", TIME),
    Column("restored_at", TIME),
    Column("cause", Text),
    Column("customers_out", Double),
    Index("judged_fault_by_feeder", "feeder_id"),
)
Table(
    "evaluation",
    metadata,
    Column("evaluation_id", Integer, Identity(), primary_key=True),
    required("settings_hash", ForeignKey("settings.settings_hash")),
    required("as_of", TIME),
    required("inputs", Text),
    required("outcomes", Text),
    required("run_id", ForeignKey("run.run_id")),
    required("evaluated_at", TIME),
    UniqueConstraint("as_of", "settings_hash"),
)
Table(
    "evaluation_row",
    metadata,
    Column(
        "evaluation_id",
        ForeignKey("evaluation.evaluation_id", ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("horizon_days", SmallInteger, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("segment", Text, primary_key=True),
    required("n_blocks", SmallInteger),
    required("n_settings", Integer),
    Column("window_start", TIME),
    Column("window_end", TIME),
    *(required(name, BigInteger) for name in ("n_forecasts", "n_faults", "n_fault_days")),
    *(Column(name, Double) for name in _METRICS),
    *(Column(f"{name}_{end}", REAL) for name in _METRICS for end in ("low", "high")),
    required("hindsight", Boolean),
    required("verdict_code", Text),
    required("verdict", Text),
    Column("warning", Text),
    *(required(name, ARRAY(BigInteger)) for name in ("bin_forecasts", "bin_faults")),
    required("bin_probability", ARRAY(Double)),
    *(required(name, ARRAY(REAL)) for name in ("bin_rate_low", "bin_rate_high", "capture_curve")),
)
